package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) ls() *cobra.Command {
	var recursive, long bool
	command := &cobra.Command{
		Use:               "ls SNAPSHOT [PATH]",
		Short:             "List a directory of a snapshot",
		Args:              exactly("SNAPSHOT", "[PATH]"),
		ValidArgsFunction: a.completeSnapshots(1),
		RunE: a.with(host.ReadStore, func(ctx context.Context, c *client.Client, args []string) error {
			return c.Walk(ctx, args[0], optional(args, 1), recursive, func(entry api.Entry) error {
				return emit(a, entry, func() string {
					if long {
						return longEntry(entry)
					}
					return marked(entry.Raw(), entry.Type)
				})
			})
		}),
	}
	command.Flags().BoolVarP(&recursive, "recursive", "r", false, "list everything below the directory")
	command.Flags().BoolVarP(&long, "long", "l", false, "show type, mode, owner, size and time")
	return command
}

func modifiedAt(entry api.Entry) string {
	if parsed, err := time.Parse(time.RFC3339Nano, entry.Mtime); err == nil {
		return localTime(parsed)
	}
	return entry.Mtime
}

func longEntry(entry api.Entry) string {
	text := fmt.Sprintf("%-9s %s %5d %5d %8s  %s  %s",
		entry.Type, entry.Mode, entry.UID, entry.GID, humanize.IBytes(entry.Size), modifiedAt(entry), marked(entry.Raw(), entry.Type))
	if entry.Target != "" {
		text += " -> " + quoted(api.Raw(entry.Target, entry.TargetBase64))
	}
	if entry.Unreadable {
		text += " (unreadable at this backup)"
	}
	return text
}
