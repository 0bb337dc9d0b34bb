package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) diff() *cobra.Command {
	return &cobra.Command{
		Use:   "diff A B",
		Short: "Print the changelist from one snapshot to another",
		Long: `Print the changelist from one snapshot to another.

An entry is modified if a restore would give other contents, mode, owner, attributes or, for a file, time. A renamed
directory is one line.`,
		Example:           "  holdfast diff projects@1 projects@latest",
		Args:              exactly("A", "B"),
		ValidArgsFunction: a.completeSnapshots(2),
		RunE: a.with(host.ReadStore, func(ctx context.Context, c *client.Client, args []string) error {
			return c.Changes(ctx, args[0], args[1], func(change api.Change) error {
				return emit(a, change, func() string { return changeText(change) })
			})
		}),
	}
}

func changeText(change api.Change) string {
	text := marked(change.Raw(), change.Type)
	if change.From != "" {
		text = marked(api.Raw(change.From, change.FromBase64), change.Type) + " -> " + text
	}
	if change.Modified {
		text += " (and modified)"
	}
	return fmt.Sprintf("%-8s  %s", change.Change, text)
}

// marked shows a directory's path with a slash at its end.
func marked(path, entryType string) string {
	if entryType == "directory" {
		path += "/"
	}
	return quoted(path)
}
