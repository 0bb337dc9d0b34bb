package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) restore() *cobra.Command {
	var (
		request api.RestoreRequest
		to      string
		dryRun  bool
	)
	command := &cobra.Command{
		Use:   "restore SNAPSHOT [PATH...] --to DIR",
		Short: "Write a snapshot, or parts of it, back as files",
		Long: `Write a snapshot, or parts of it, back as files.

DIR takes the place of the dataset's directory, so reports/2027 lands in DIR/reports/2027. If the dataset has several, each
lands under its last element. A link inside DIR is replaced, never followed. --delete needs --overwrite, and stays within
the PATHs. --dry-run prints each create, overwrite, delete or skip.

An entry that cannot be restored is named, the others are restored, and the exit status is 1. It is 3 if the snapshot lacks
entries that its backup could not read. Only root can restore other users' ownership; anybody else gets a warning.

With --store and no --state or HOLDFAST_STATE, it uses no journal. If it is then cut off, run it again with --overwrite.`,
		Example:           "  holdfast restore projects@latest reports/2027 --to /tmp/recovered",
		Args:              exactly("SNAPSHOT", "[PATH...]"),
		ValidArgsFunction: a.completeSnapshots(1),
		RunE: func(command *cobra.Command, args []string) error {
			if to == "" {
				return errors.New("--to DIR is missing")
			}
			return a.connected(command.Context(), a.restorePurpose(dryRun), func(ctx context.Context, c *client.Client) error {
				target, err := hostPath(c, to)
				if err != nil {
					return err
				}
				request.Snapshot, request.Paths, request.To = args[0], api.Convert[api.Bytes](args[1:]), api.Bytes(target)
				if dryRun {
					return a.previewRestore(ctx, c, request)
				}
				return a.runJob(ctx, c, func(id string) error {
					request.Job = id
					_, err := c.StartRestore(ctx, request)
					return err
				})
			})
		},
	}
	flags := command.Flags()
	flags.StringVar(&to, "to", "", "restore into `DIR`, which must be new or empty")
	flags.BoolVar(&request.Overwrite, "overwrite", false, "allow a DIR that is not empty, and replace the files in it")
	flags.BoolVar(&request.Delete, "delete", false, "also remove what the snapshot does not have, apart from what it excluded")
	flags.BoolVar(&request.NoHooks, "no-hooks", false, "run none of the hooks and plug-ins that the dataset's settings name")
	flags.BoolVar(&dryRun, "dry-run", false, "print what would be done, and change nothing")
	_ = command.MarkFlagDirname("to") // fails only for an unknown flag
	return command
}

// restorePurpose leaves the state alone when only a store is named: the state may be what has been lost.
func (a *app) restorePurpose(dryRun bool) host.Purpose {
	switch {
	case dryRun:
		return host.ReadStore
	case a.flags.Store != "" && a.flags.State == "" && os.Getenv("HOLDFAST_STATE") == "":
		return host.RunAlone
	default:
		return host.RunJobs
	}
}

func (a *app) previewRestore(ctx context.Context, c *client.Client, request api.RestoreRequest) error {
	return c.PreviewRestore(ctx, request, func(step api.RestoreAction) error {
		return emit(a, step, func() string {
			if step.Reason != "" {
				return fmt.Sprintf("%-9s  %s: %s", step.Action, quoted(step.Raw()), step.Reason)
			}
			return fmt.Sprintf("%-9s  %s", step.Action, quoted(step.Raw()))
		})
	})
}

func (a *app) printRestore(j api.JobDetail) error {
	done := j.Restore
	if err := emit(a, done, func() string {
		text := fmt.Sprintf("restored %s of %s to %s, in %s",
			count(done.Restored, "entry", "entries"), done.Snapshot, quoted(done.To), elapsed(j.Started, j.Ended))
		if done.Deleted > 0 {
			text += "; deleted " + number(done.Deleted)
		}
		return text
	}); err != nil || done.Absent == 0 {
		return err
	}
	return incomplete("%s lacks %s that the backup could not read", done.Snapshot, count(done.Absent, "entry", "entries"))
}
