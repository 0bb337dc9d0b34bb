package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/host/revision"
)

func (a *app) datasets() *cobra.Command {
	return family(a, "datasets", "List datasets; set, delete or purge them", allDatasets, a.printDatasets,
		a.datasetsSet(),
		a.deletion("delete", "NAME", "Remove a dataset's settings; its snapshots stay",
			`is no longer configured; its snapshots stay until "holdfast datasets purge"`, (*client.Client).DeleteDataset),
		a.datasetsPurge(),
	)
}

func (a *app) printDatasets(datasets []api.Dataset) error {
	header := []string{"DATASET", "FROM", "PROFILE", "SNAPSHOTS", "SIZE", "LAST SUCCESS", "NEXT RUN", "PATHS"}
	return emitByHost(a, datasets, hostOfDataset, header, func(d api.Dataset) []string {
		var paths []string
		for _, path := range d.Paths {
			paths = append(paths, quoted(path))
		}
		return []string{
			d.Dataset, d.Origin, cmp.Or(d.Profile, "-"), strconv.Itoa(d.Snapshots), humanize.IBytes(d.Bytes),
			localTime(d.LastSuccess), nextRun(config.Schedule(d.Schedule), d.NextRun, d.Paused), strings.Join(paths, " "),
		}
	})
}

func (a *app) datasetsSet() *cobra.Command {
	return &cobra.Command{
		Use:   "set NAME KEY=VALUE...",
		Short: "Create or change a dataset that is not in the configuration file",
		Long: `Create or change a dataset that is not in the configuration file.

The keys are those of the file. Keys that are left out stay as they are, and "KEY=" removes one.`,
		Example: `  holdfast datasets set projects paths=/srv/projects schedule=@hourly 'keep={last: 24, daily: 14}'`,
		Args:    exactly("NAME", "KEY=VALUE", "[KEY=VALUE...]"),
		RunE:    show(a, host.Manage, untilNotStale(a.setDataset), one(a.printDatasets)),
	}
}

func (a *app) setDataset(ctx context.Context, c *client.Client, args []string) (api.Dataset, error) {
	was, err := c.Dataset(ctx, args[0])
	seen := revision.Of(was.Revision)
	if client.HasStatus(err, http.StatusForbidden) {
		seen = "" // one who may not view a name may still be allowed to create it, and the host has the last word
	} else if err != nil && !client.HasStatus(err, http.StatusNotFound) {
		return was, err
	}
	definition := cmp.Or(was.Definition, &config.Dataset{Name: args[0], Paths: api.Convert[string](was.Paths)})
	amended, err := a.flags.Amend(config.Catalog{Datasets: []config.Dataset{*definition}}, args[1:])
	if err != nil {
		return was, err
	}
	return c.SetDataset(ctx, amended.Datasets[0], seen)
}

func (a *app) datasetsPurge() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:   "purge NAME",
		Short: "Remove every snapshot of a dataset that is no longer configured",
		Long: `Remove every snapshot of a dataset that is no longer configured.

Its documents in an index go too.`,
		Args:              exactly("NAME"),
		ValidArgsFunction: a.completeDatasets(cobra.ShellCompDirectiveNoFileComp),
		RunE: show(a, host.RunJobs, func(ctx context.Context, c *client.Client, args []string) ([]api.Decision, error) {
			if !yes && !confirm(ctx, fmt.Sprintf("Remove every snapshot of %q, for good?", args[0])) {
				return nil, errors.New("nothing was removed")
			}
			result, err := c.Purge(ctx, args[0])
			return result.Decisions, err
		}, a.printDecisions),
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask on a terminal")
	return command
}
