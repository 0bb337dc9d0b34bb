package main

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

// completionsMax is more than a shell can usefully offer.
const completionsMax = 2000

// candidates gathers the completions that list offers and that begin as typed. An error just means fewer of them.
func (a *app) candidates(command *cobra.Command, purpose host.Purpose, typed string, list func(context.Context, *client.Client, func(string) error) error) []string {
	var found []string
	_ = a.connected(command.Context(), purpose, func(ctx context.Context, c *client.Client) error {
		return list(ctx, c, func(candidate string) error {
			// Cobra's scripts pass candidates through the shell's expansions, so only plain ones are offered.
			if strings.HasPrefix(candidate, typed) && quoted(candidate) == candidate && !strings.ContainsAny(candidate, "$`\\") {
				found = append(found, candidate)
			}
			if len(found) == completionsMax {
				return errors.New("enough")
			}
			return nil
		})
	})
	slices.Sort(found)
	return slices.Compact(found)
}

func (a *app) offerSnapshots(command *cobra.Command, typed string, names func(api.Snapshot) []string) []string {
	return a.candidates(command, host.ReadStore, typed, func(ctx context.Context, c *client.Client, offer func(string) error) error {
		snapshots, err := c.Snapshots(ctx, "")
		for _, snapshot := range slices.Backward(snapshots) {
			for _, name := range names(snapshot) {
				if err := offer(name); err != nil {
					return err
				}
			}
		}
		return err
	})
}

func (a *app) completeDatasets(otherwise cobra.ShellCompDirective) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		names := a.candidates(command, host.ReadStore, typed, func(ctx context.Context, c *client.Client, offer func(string) error) error {
			datasets, err := c.Datasets(ctx)
			for _, dataset := range datasets {
				if err := offer(dataset.Dataset); err != nil {
					return err
				}
			}
			return err
		})
		return names, otherwise
	}
}

// completeSnapshots completes so many snapshots, and after those paths in the first.
func (a *app) completeSnapshots(snapshots int) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) < snapshots {
			names := func(s api.Snapshot) []string { return []string{s.Snapshot, s.Dataset + "@latest"} }
			return a.offerSnapshots(command, typed, names), cobra.ShellCompDirectiveNoFileComp
		}
		if !strings.Contains(command.Use, "PATH") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.candidates(command, host.ReadStore, typed, func(ctx context.Context, c *client.Client, offer func(string) error) error {
			directory, _ := path.Split(typed)
			return c.Walk(ctx, args[0], directory, false, func(entry api.Entry) error {
				if entry.Type == "directory" {
					return offer(entry.Raw() + "/")
				}
				return offer(entry.Raw())
			})
		}), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}

func (a *app) completeJobs(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.candidates(command, host.ReadJournal, typed, func(ctx context.Context, c *client.Client, offer func(string) error) error {
		jobs, err := c.Jobs(ctx, api.JobFilter{})
		for _, j := range slices.Backward(jobs) {
			if err := offer(j.Job); err != nil {
				return err
			}
		}
		return err
	}), cobra.ShellCompDirectiveNoFileComp
}
