package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/host/rebuild"
)

func (a *app) recover() *cobra.Command {
	options := rebuild.Options{Version: version, Log: slog.New(plainLog{})}
	command := &cobra.Command{
		Use:   "recover --from STORE",
		Short: "Rebuild a lost host from its store or from one of its vaults",
		Long: `Rebuild a lost host from its store or from one of its vaults: its settings, datasets, schedules and numbering.

STORE is a directory, s3://BUCKET/PREFIX, host://NAME for a vault host that this one has joined, or the token that
"holdfast invite vault --replace HOST" prints there. --key-file and --credentials-file are those of STORE; --config,
--state and --store say where the new host has its own. A file of settings that exists is never overwritten.

"holdfast restore" then brings the files back. A dataset's schedule waits for that.`,
		Example: "  holdfast recover --from /mnt/usb/holdfast --key-file /root/usb.key\n  holdfast restore projects@latest --to /srv/projects",
		Args:    exactly(),
		RunE: func(command *cobra.Command, _ []string) (err error) {
			a.parsed, options.Flags = true, a.flags
			switch {
			case options.From == "":
				return usageError("say what to recover from: --from DIR, --from s3://BUCKET/PREFIX or --from TOKEN")
			case a.isForAnotherHost():
				return usageError("a host is recovered on its own machine, and not through --server or --on")
			}
			if _, err := topology.ParseToken(options.From); err == nil {
				if options.From, err = a.joinVaultHost(command.Context(), options.From); err != nil {
					return err
				}
			}
			report, err := rebuild.Run(command.Context(), options)
			if err != nil {
				return err
			}
			return emit(a, report, func() string { return rebuiltText(report) })
		},
	}
	command.Flags().StringVar(&options.From, "from", "", "read the lost host's `STORE` or vault")
	command.Flags().StringVar(&options.Host, "host", "", "take the settings of the host `NAME`, if there are several")
	command.Flags().Uint64Var(&options.Settings, "settings", 0, "take the stored settings with the number `N`, and not the newest")
	return command
}

// joinVaultHost returns the location of the vault. There may be no file of settings yet.
func (a *app) joinVaultHost(ctx context.Context, token string) (location string, err error) {
	flags := config.Flags{Config: a.flags.Config, State: a.flags.State, CheckExclude: a.flags.CheckExclude}
	file, err := config.FileOf(flags)
	if err != nil {
		return "", err
	}
	settings, err := config.Load(flags)
	if _, missing := os.Stat(file); missing != nil {
		settings, err = config.LoadText(flags, "", nil)
	}
	if err != nil {
		return "", err
	}
	options := a.hostOptions(settings)
	options.Purpose = host.Manage
	c, err := client.Connect(ctx, options)
	if err != nil {
		return "", err
	}
	defer c.Close(ctx)
	joined, err := c.Join(ctx, token)
	if err != nil {
		return "", err
	}
	warnOf(joined.Warnings)
	note("joined %s; the token is spent, and --from host://%s now names the vault", joined.Host, joined.Host)
	return "host://" + joined.Host, nil
}

func rebuiltText(report api.Recovery) string {
	lines := []string{fmt.Sprintf("recovered host %s; its settings are in %s, and its store is at %s", report.Host, quoted(report.Config), quoted(report.Store))}
	if report.ConfigKept {
		lines = []string{fmt.Sprintf("this machine has settings already, and they stay; the lost host's are in %s, and its datasets have been added", quoted(report.Config))}
	}
	if report.Settings > 0 {
		lines = append(lines, fmt.Sprintf("those are its settings number %d, of %s", report.Settings, localTime(report.SettingsTime)))
	}
	var restores []string
	for _, dataset := range report.Datasets {
		lines = append(lines, fmt.Sprintf("%s: the newest snapshot is %s, and the next is number %d", dataset.Dataset, dataset.Snapshot, dataset.Next))
		target := string(dataset.Paths[0])
		if len(dataset.Paths) > 1 {
			target = filepath.Dir(target)
		}
		restore := fmt.Sprintf("holdfast restore %s --to %s", quoted(dataset.Snapshot), quoted(target))
		if dataset.NoHooks {
			restore += " --no-hooks"
		}
		if dataset.AwaitsRestore {
			restores = append(restores, restore)
		}
	}
	for _, section := range []struct {
		title string
		items []string
	}{
		{"Note:", report.Notes},
		{"Supply again, beside any users and tokens of the API:", report.Supply},
		{"Backups of these go on once their files are back:", restores},
	} {
		if len(section.items) > 0 {
			lines = append(lines, "", section.title, "  "+strings.Join(section.items, "\n  "))
		}
	}
	return strings.Join(lines, "\n")
}
