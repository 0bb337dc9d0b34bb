package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) index() *cobra.Command {
	status := &cobra.Command{
		Use:               "status [DATASET]",
		Short:             "Show how far each dataset has got into its index",
		Args:              exactly("[DATASET]"),
		ValidArgsFunction: a.completeDatasets(cobra.ShellCompDirectiveNoFileComp),
		RunE:              show(a, host.ReadJournal, indexesOf, a.printIndexes),
	}
	command := &cobra.Command{Use: "index", Short: "Show, check or rebuild the search index", Args: cobra.NoArgs, RunE: status.RunE}
	command.AddCommand(status,
		a.indexCheck("check", "Compare the index with the newest snapshots, and mend what differs"),
		a.indexCheck("rebuild", "Write every document again, with no gap for searchers"))
	return command
}

func indexesOf(ctx context.Context, c *client.Client, args []string) ([]api.IndexStatus, error) {
	statuses, err := c.Indexes(ctx)
	if only := optional(args, 0); only != "" {
		if statuses = slices.DeleteFunc(statuses, func(s api.IndexStatus) bool { return s.Dataset != only }); err == nil && len(statuses) == 0 {
			err = fmt.Errorf("no dataset %q has an index; give it one with the key index", only)
		}
	}
	return statuses, err
}

func (a *app) printIndexes(statuses []api.IndexStatus) error {
	header := []string{"DATASET", "INDEX", "HAS", "DOCUMENTS", "LAG", "CHECKPOINTS", "REJECTED", "NOTE"}
	if err := emitTable(a, statuses, header, func(s api.IndexStatus) []string {
		lag := (time.Duration(s.LagSeconds) * time.Second).String()
		return []string{s.Dataset, s.Index, cmp.Or(s.Snapshot, "-"), number(s.Documents), lag, strconv.Itoa(len(s.Checkpoints)), number(s.Rejected), s.Error}
	}); err != nil || a.json {
		return err
	}
	if len(statuses) == 0 {
		note("No dataset has an index.")
	}
	for _, status := range statuses {
		for _, rejection := range status.Rejections {
			fmt.Fprintf(a.out, "rejected: %s\n", api.Printable(status.Dataset+"  "+quoted(rejection.Raw())+": "+rejection.Reason))
		}
	}
	return nil
}

func (a *app) indexCheck(verb, short string) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " [DATASET]",
		Short:             short,
		Args:              exactly("[DATASET]"),
		ValidArgsFunction: a.completeDatasets(cobra.ShellCompDirectiveNoFileComp),
		RunE: a.with(host.RunJobs, func(ctx context.Context, c *client.Client, args []string) error {
			statuses, failures := indexesOf(ctx, c, args)
			if failures == nil && len(statuses) == 0 {
				return errors.New("no dataset has an index; give one the key index")
			}
			for _, status := range statuses {
				if ctx.Err() != nil {
					break
				}
				failures = worse(failures, a.runJob(ctx, c, func(id string) error {
					_, err := c.StartIndexCheck(ctx, api.IndexRequest{Job: id, Dataset: status.Dataset, Rebuild: verb == "rebuild"})
					return err
				}))
			}
			return failures
		}),
	}
}

func (a *app) printIndexResult(r api.IndexResult) error {
	if err := emit(a, r, func() string {
		if r.Snapshot == "" {
			return r.Dataset + " has no snapshot to index yet"
		}
		return fmt.Sprintf("%s: %s; %s were missing, %s differed and %s were stray; sent %s",
			r.Snapshot, count(r.Documents, "document", "documents"), number(r.Missing), number(r.Different), number(r.Stray), number(r.Sent))
	}); err != nil || r.Rejected == 0 {
		return err
	}
	return incomplete("the index has rejected %s", count(r.Rejected, "document", "documents"))
}
