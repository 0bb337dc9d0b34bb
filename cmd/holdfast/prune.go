package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) prune() *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use:   "prune [DATASET]",
		Short: "Apply keep, and give back the space that no snapshot needs",
		Long: `Apply keep, and give back the space that no snapshot needs.

Each backup of a dataset that has keep does this by itself. The newest snapshot, held ones, and those that a job needs
always stay.`,
		Args:              exactly("[DATASET]"),
		ValidArgsFunction: a.completeDatasets(cobra.ShellCompDirectiveNoFileComp),
		RunE: func(command *cobra.Command, args []string) error {
			request := api.PruneRequest{Dataset: optional(args, 0)}
			if dryRun {
				return a.previewPrune(request)(command, args)
			}
			return a.connected(command.Context(), host.RunJobs, func(ctx context.Context, c *client.Client) error {
				return a.runJob(ctx, c, func(id string) error {
					request.Job = id
					_, err := c.StartPrune(ctx, request)
					return err
				})
			})
		},
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "print what would become of each snapshot and why, and change nothing")
	return command
}

func (a *app) previewPrune(request api.PruneRequest) func(*cobra.Command, []string) error {
	return show(a, host.ReadJournal, func(ctx context.Context, c *client.Client, _ []string) (decisions []api.Decision, err error) {
		err = c.PreviewPrune(ctx, request, func(decision api.Decision) error {
			decisions = append(decisions, decision)
			return nil
		})
		return decisions, err
	}, a.printDecisions)
}

func (a *app) printDecisions(decisions []api.Decision) error {
	return emitTable(a, decisions, []string{"SNAPSHOT", "ACTION", "REASON"}, func(d api.Decision) []string {
		return []string{d.Snapshot, d.Action, d.Reason}
	})
}

// printPrune keeps the sum out of stdout, which has a line for each snapshot.
func (a *app) printPrune(result api.PruneResult) error {
	if err := a.printDecisions(result.Decisions); err != nil {
		return err
	}
	sum := fmt.Sprintf("removed %s and kept %d; freed %s",
		count(uint64(result.Removed), "snapshot", "snapshots"), result.Kept, humanize.IBytes(result.FreedBytes))
	if unlisted := result.Removed + result.Kept - len(result.Decisions); unlisted > 0 {
		sum += fmt.Sprintf("; %d are not listed", unlisted)
	}
	err := a.out.Flush()
	note("%s", sum)
	return err
}
