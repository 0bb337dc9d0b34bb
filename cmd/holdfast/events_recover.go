package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/actors/recovery"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/replay"
)

func (a *app) eventsRecover() *cobra.Command {
	var copied elsewhere
	command := &cobra.Command{
		Use:   "recover --from URL|FILE",
		Short: "Rebuild a lost journal from EventStoreDB or from an export",
		Long: `Rebuild a lost journal from EventStoreDB or from an export.

The copy may be behind, so unfinished jobs are paused and all tokens are revoked. Passwords are not in the journal: if the
state directory's secrets are lost too, users need new ones. A journal that exists is never overwritten.`,
		Args: exactly(),
		RunE: func(command *cobra.Command, _ []string) error {
			a.parsed = true
			switch {
			case copied.from == "":
				return usageError("say what to recover from: --from esdb://... or --from FILE")
			case a.isForAnotherHost():
				return usageError("a journal is recovered on its own machine, and not through --server or --on")
			}
			if err := copied.check(); err != nil {
				return err
			}
			settings, err := config.Load(a.flags)
			if err != nil {
				return err
			}
			source, err := copied.open(command.Context(), a.flags, replay.Until{})
			if err != nil {
				return err
			}
			defer source.Close()
			report, err := host.RecoverJournal(command.Context(), settings.State, source)
			if err != nil {
				return err
			}
			if copied.host != "" && copied.host != settings.Host.Name {
				note("warning: this host is named %q; to go on in the stream of %q, set host.name to that", settings.Host.Name, copied.host)
			}
			return emit(a, report, func() string { return recoveryText(report) })
		},
	}
	copied.addFlags(command)
	return command
}

func recoveryText(report recovery.Report) string {
	lines := []string{fmt.Sprintf("recovered the journal up to position %d, of %s; it knows of nothing later",
		report.Position, localTime(report.Time))}
	if report.PausedJobs > 0 {
		lines = append(lines, fmt.Sprintf(`paused %s; see "holdfast jobs --status paused", and retry or abort each`,
			count(uint64(report.PausedJobs), "unfinished job", "unfinished jobs")))
	}
	if report.RevokedTokens > 0 {
		lines = append(lines, "revoked "+count(uint64(report.RevokedTokens), "token", "tokens"))
	}
	if len(report.LostPasswords) > 0 {
		lines = append(lines, fmt.Sprintf(`the passwords of %q are lost, or were changed later; set new ones with "holdfast access users set NAME --password"`, report.LostPasswords))
	}
	return strings.Join(lines, "\n")
}
