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

func longEntry(entry api.Entry) string {
	modified := entry.Mtime
	if parsed, err := time.Parse(time.RFC3339Nano, modified); err == nil {
		modified = localTime(parsed)
	}
	text := fmt.Sprintf("%-9s %s %5d %5d %8s  %s  %s",
		entry.Type, entry.Mode, entry.UID, entry.GID, humanize.IBytes(entry.Size), modified, marked(entry.Raw(), entry.Type))
	if entry.Target != "" {
		text += " -> " + quoted(api.Raw(entry.Target, entry.TargetBase64))
	}
	if entry.Unreadable {
		text += " (unreadable at this backup)"
	}
	return text
}
