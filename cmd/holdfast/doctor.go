package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/doctor"
)

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine's setup, and say how to fix what is wrong",
		Long: `Check this machine's setup, and say how to fix what is wrong. It changes nothing, and needs no daemon.

  settings     the file, schedules, retention and the certificate
  daemon       that it runs, with this version and these datasets; its port; that somebody can sign in
  permissions  datasets can be read; the file, the state, the store and secrets are private
  space        of the store, the state, vaults and replicas; a store on the disk that it is to protect
  feed         whether backups can look only at what has changed
  watches      inotify's limit, for replicas and on-change schedules that have no feed
  peers        each paired host answers
  vaults       each opens, with its key
  plugins      each finds its application, without holding it; programs exist
  index        each server answers, and takes the credentials
  status       whatever "holdfast status" says needs a person

A result is ok, warning, failed or skipped. It exits with 1 if any has failed, and with 2 if the file cannot be loaded.
Run it as the daemon's user, whose rights are the ones that count.`,
		Args: exactly(),
		RunE: func(command *cobra.Command, _ []string) error {
			if a.parsed = true; a.isForAnotherHost() {
				return usageError("doctor looks at the machine that it runs on, and takes no --server or --on")
			}
			var (
				failed   uint64
				printErr error
			)
			err := doctor.Run(command.Context(), a.flags, a.hostOptions(nil), func(f doctor.Finding) {
				if f.Result == doctor.Failed {
					failed++
				}
				// A check may wait for a server, so each line is shown at once.
				printErr = cmp.Or(printErr, emit(a, f, func() string { return diagnosisText(f) }), a.out.Flush())
			})
			switch {
			case err != nil && exitStatus(err) == exitUsage:
				return usageError("the configuration cannot be loaded")
			case err == nil && failed > 0:
				return fmt.Errorf("%s failed", count(failed, "check has", "checks have"))
			default:
				return cmp.Or(err, printErr)
			}
		},
	}
}

func diagnosisText(f doctor.Finding) string {
	const indent = "\n                      "
	text := fmt.Sprintf("%-8s %-12s %s", f.Result, f.Check, strings.ReplaceAll(f.Text, "\n", indent))
	if f.Fix != "" {
		text += indent + "fix: " + f.Fix
	}
	return text
}
