package main

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) history() *cobra.Command {
	return &cobra.Command{
		Use:   "history DATASET PATH",
		Short: "List every version of a path, oldest first",
		Long: `List every version of a path, oldest first.

Each line names the first snapshot that has the version, which "holdfast cat" and "holdfast restore" take. A removal
names the first that lacks the path.`,
		Args:              exactly("DATASET", "PATH"),
		ValidArgsFunction: a.completeDatasets(cobra.ShellCompDirectiveNoFileComp),
		RunE: a.with(host.ReadStore, func(ctx context.Context, c *client.Client, args []string) error {
			// Beside an error come the versions that could be read.
			versions, err := c.History(ctx, args[0], args[1])
			return worse(err, emitTable(a, versions, []string{"SNAPSHOT", "TAKEN", "CHANGE", "SIZE", "MODIFIED"}, func(v api.Version) []string {
				if v.Deleted {
					return []string{v.Snapshot, localTime(v.Time), v.Change}
				}
				size := humanize.IBytes(v.Size)
				if v.Type != "file" {
					size = v.Type
				}
				return []string{v.Snapshot, localTime(v.Time), v.Change, size, modifiedAt(v.Entry)}
			}))
		}),
	}
}
