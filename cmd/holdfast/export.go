package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) export() *cobra.Command {
	return &cobra.Command{
		Use:   "export SNAPSHOT [PATH]",
		Short: "Write a snapshot, or part of it, to stdout as a tar stream",
		Long: `Write a snapshot, or part of it, to stdout as a tar stream.

It refuses to write to a terminal. On damage it stops, with exit status 1.`,
		Example:           "  holdfast export projects@latest reports | zstd > reports.tar.zst",
		Args:              exactly("SNAPSHOT", "[PATH]"),
		ValidArgsFunction: a.completeSnapshots(1),
		RunE: a.with(host.ReadStore, func(ctx context.Context, c *client.Client, args []string) error {
			if isTerminal(os.Stdout) {
				return usageError("a tar stream is not for a terminal; redirect it to a file or a pipe")
			}
			return c.Archive(ctx, args[0], optional(args, 1), a.out)
		}),
	}
}
