package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) cat() *cobra.Command {
	return &cobra.Command{
		Use:   "cat SNAPSHOT PATH",
		Short: "Write a file of a snapshot to stdout",
		Long: `Write a file of a snapshot to stdout.

On damage it stops, with exit status 1.`,
		Args:              exactly("SNAPSHOT", "PATH"),
		ValidArgsFunction: a.completeSnapshots(1),
		RunE: a.with(host.ReadStore, func(ctx context.Context, c *client.Client, args []string) error {
			return c.Content(ctx, args[0], args[1], a.out)
		}),
	}
}
