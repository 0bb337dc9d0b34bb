package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

// entryTypes maps what find(1) and Holdfast call the types to the latter.
var entryTypes = map[string]string{
	"f": "file", "d": "directory", "l": "symlink", "p": "fifo", "s": "socket", "c": "char-device", "b": "block-device",
}

func (a *app) find() *cobra.Command {
	var (
		query      api.FindQuery
		long, null bool
	)
	command := &cobra.Command{
		Use:   "find [PATTERN]",
		Short: "Find files in the newest snapshots, or those that were deleted",
		Long: `Find files in the newest snapshot of each dataset.

PATTERN matches a name that holds it or, if it has *, ? or [ in it, one that it fits as a glob. With a slash in it, it is
matched against the path, which may be absolute. Case matters only if it has a capital.`,
		Example: `  holdfast find budget
  holdfast find '*.iso' --larger 1GB --older 365d
  holdfast find contract --deleted --dataset projects`,
		Args:              exactly("[PATTERN]"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if null && (a.json || long) {
				return errors.New("-0 prints paths alone, so it goes with neither --json nor --long")
			}
			query.Pattern = optional(args, 0)
			return a.connected(command.Context(), host.ReadStore, func(ctx context.Context, c *client.Client) error {
				return c.Find(ctx, query, func(found api.Found) error {
					if null {
						_, err := a.out.WriteString(found.Raw() + "\x00")
						return err
					}
					return emit(a, found, func() string { return foundText(found, long) })
				})
			})
		},
	}
	addFindFlags(command, &query)
	command.Flags().BoolVarP(&long, "long", "l", false, "show type, mode, owner, size and time")
	command.Flags().BoolVarP(&null, "null", "0", false, "print only the paths, as they are, each ended by a NUL")
	return command
}

func addFindFlags(command *cobra.Command, query *api.FindQuery) {
	flags := command.Flags()
	choice := func(into *string, name, short, value, usage string) {
		flags.BoolFuncP(name, short, usage, func(string) error { *into = value; return nil })
	}
	choice(&query.Syntax, "substring", "F", "substring", "take PATTERN as plain text")
	choice(&query.Syntax, "glob", "", "glob", "take PATTERN as a glob")
	choice(&query.Syntax, "regex", "", "regex", "take PATTERN as a regular expression (RE2)")
	choice(&query.Case, "ignore-case", "i", "insensitive", "ignore case")
	choice(&query.Case, "case-sensitive", "s", "sensitive", "mind case")
	command.MarkFlagsMutuallyExclusive("substring", "glob", "regex")
	command.MarkFlagsMutuallyExclusive("ignore-case", "case-sensitive")

	flags.StringVar(&query.Dataset, "dataset", "", "look only in `DATASET`")
	flags.StringVar(&query.Snapshot, "snapshot", "", "look only in `SNAPSHOT`")
	flags.BoolVar(&query.Deleted, "deleted", false, "look among what the newest snapshot no longer has, and name the last one that does")
	flags.Func("type", "only these `TYPES`, separated by commas: file (f), directory (d), symlink (l) and so on", func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			if full, isShort := entryTypes[name]; isShort {
				name = full
			}
			if known := slices.Sorted(maps.Values(entryTypes)); !slices.Contains(known, name) {
				return fmt.Errorf("%q is not a type; choose from %s", name, strings.Join(known, ", "))
			}
			query.Types = append(query.Types, name)
		}
		return nil
	})
	flags.StringVar(&query.Owner, "owner", "", "only what `USER` owns")
	flags.StringVar(&query.Larger, "larger", "", "only files larger than `SIZE`")
	flags.StringVar(&query.Smaller, "smaller", "", "only files smaller than `SIZE`")
	flags.StringVar(&query.Older, "older", "", "only what was last modified over `DURATION` ago")
	flags.StringVar(&query.Newer, "newer", "", "only what was modified within `DURATION`")
	flags.IntVar(&query.Limit, "limit", 0, "stop after `N` entries")
}

func foundText(found api.Found, long bool) string {
	if long {
		return fmt.Sprintf("%s  %s", found.Snapshot, longEntry(found.Entry))
	}
	return fmt.Sprintf("%s  %s", found.Snapshot, marked(found.Raw(), found.Type))
}
