package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

// toSnapshots makes a command that does one thing to each of some snapshots.
func (a *app) toSnapshots(name, short, done string, act func(*client.Client, context.Context, string) (api.Decision, error)) *cobra.Command {
	return &cobra.Command{
		Use:               name + " SNAPSHOT...",
		Short:             short,
		Args:              exactly("SNAPSHOT", "[SNAPSHOT...]"),
		ValidArgsFunction: a.completeSnapshots(completionsMax),
		RunE: a.with(host.RunJobs, func(ctx context.Context, c *client.Client, snapshots []string) (failures error) {
			for _, snapshot := range snapshots {
				decision, err := act(c, ctx, snapshot)
				if err == nil {
					err = emit(a, decision, func() string { return decision.Snapshot + " " + done })
				}
				failures = errors.Join(failures, err)
			}
			return failures
		}),
	}
}

func (a *app) forget() *cobra.Command {
	return a.toSnapshots("forget", "Remove snapshots; the next prune gives their space back",
		`is forgotten; "holdfast prune" gives its space back`, (*client.Client).Forget)
}

func (a *app) hold() *cobra.Command {
	var request api.HoldRequest
	command := a.toSnapshots("hold", "Keep snapshots until they are released", "is held",
		func(c *client.Client, ctx context.Context, snapshot string) (api.Decision, error) {
			return c.Hold(ctx, snapshot, request)
		})
	command.Flags().StringVar(&request.Reason, "reason", "", "note why, in `TEXT`")
	return command
}

func (a *app) release() *cobra.Command {
	return a.toSnapshots("release", "Leave held snapshots to retention again", "is released", (*client.Client).Release)
}
