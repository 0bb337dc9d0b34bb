package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) du() *cobra.Command {
	var (
		by  string
		top int
	)
	command := &cobra.Command{
		Use:   "du SNAPSHOT [PATH]",
		Short: "Show what takes the space in a directory of a snapshot",
		Long: `Show what takes the space in a directory of a snapshot, the largest first and then the total.

A file counts once for each of its names. SIZE is the files' length, and ON DISK what they took in the source.`,
		Example:           "  holdfast du projects@latest --by owner",
		Args:              exactly("SNAPSHOT", "[PATH]"),
		ValidArgsFunction: a.completeSnapshots(1),
		RunE: a.with(host.ReadStore, func(ctx context.Context, c *client.Client, args []string) error {
			// Beside damage come the shares that could be read, and the total.
			lines, err := c.Usage(ctx, args[0], optional(args, 1), by, top)
			if len(lines) == 0 || !lines[len(lines)-1].Total {
				return err
			}
			whole := max(lines[len(lines)-1].Size, 1)
			return worse(err, emitTable(a, lines, []string{"SIZE", "SHARE", "ON DISK", "FILES", strings.ToUpper(by)}, func(u api.Usage) []string {
				share := fmt.Sprintf("%.0f%%", 100*float64(u.Size)/float64(whole))
				return []string{humanize.IBytes(u.Size), share, humanize.IBytes(u.Allocated), number(u.Files), usageKey(u)}
			}))
		}),
	}
	groupings := []string{"directory", "owner", "extension", "age"}
	command.Flags().StringVar(&by, "by", groupings[0], "add up by `WHAT`: "+strings.Join(groupings, ", "))
	command.Flags().IntVar(&top, "top", 1000, "show the largest `N`")
	_ = command.RegisterFlagCompletionFunc("by", cobra.FixedCompletions(groupings, cobra.ShellCompDirectiveNoFileComp))
	return command
}

func usageKey(u api.Usage) string {
	switch {
	case u.Total:
		return "total of " + quoted(u.Raw())
	case u.Owner != nil:
		return quoted(*u.Owner)
	case u.Extension != nil:
		return quoted(cmp.Or(*u.Extension, "(none)"))
	default:
		return cmp.Or(u.Age, marked(u.Raw(), "directory"))
	}
}
