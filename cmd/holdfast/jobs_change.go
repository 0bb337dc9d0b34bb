package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

// jobChoice is a choice of jobs, by id or by filter.
type jobChoice struct {
	filter api.JobFilter
	all    bool
	// spared is a kind that a filter takes in only by naming it.
	spared string
}

func (choice *jobChoice) addTo(command *cobra.Command) {
	addFilterFlags(command, &choice.filter)
	command.Flags().BoolVar(&choice.all, "all", false, "every job that this applies to")
	command.Args = func(command *cobra.Command, args []string) error {
		filtered := choice.all || len(choice.filter.Statuses) > 0 || choice.filter.Kind != "" || choice.filter.Dataset != ""
		if filtered == (len(args) > 0) {
			return errors.New("name jobs, or else choose them with --status, --kind, --dataset or --all")
		}
		return exactly("[JOB...]")(command, args)
	}
}

// ids returns the jobs named or, if there are none, those that pass the filter, by default with one of some statuses.
func (choice *jobChoice) ids(ctx context.Context, c *client.Client, named []string, statuses ...string) (ids []string, err error) {
	if len(named) > 0 {
		return named, nil
	}
	if len(choice.filter.Statuses) == 0 {
		choice.filter.Statuses = statuses
	}
	jobs, err := c.Jobs(ctx, choice.filter)
	for _, j := range jobs {
		if j.Kind != choice.spared || choice.filter.Kind != "" {
			ids = append(ids, j.Job)
		}
	}
	if err == nil && len(ids) == 0 {
		note("No job matches.")
	}
	return ids, err
}

func (a *app) jobsRetry() *cobra.Command {
	// An old restore would overwrite whatever has been done in its target since.
	choice := jobChoice{spared: "restore"}
	command := &cobra.Command{
		Use:   "retry [JOB...]",
		Short: "Go on with jobs that failed, were interrupted or aborted, or are waiting or paused",
		Long: `Go on with jobs, and wait for them. A filter leaves out aborted jobs and restores, unless it names them.

A retried restore writes all its files again, over whatever has been done to them since.`,
		ValidArgsFunction: a.completeJobs,
		RunE: a.with(host.Manage, func(ctx context.Context, c *client.Client, args []string) error {
			ids, err := choice.ids(ctx, c, args, "failed", "queued", "waiting", "paused")
			if err != nil {
				return err
			}
			retried, failures := c.Retry(ctx, ids)
			for _, j := range retried.Jobs {
				// After Ctrl-C this aborts each in turn: the user wants none of them.
				failures = worse(failures, a.follow(ctx, c, j.Job, retried.Position))
			}
			return failures
		}),
	}
	choice.addTo(command)
	return command
}

func (a *app) jobsAbort() *cobra.Command {
	var (
		choice jobChoice
		yes    bool
	)
	command := &cobra.Command{
		Use:   "abort [JOB...]",
		Short: "End jobs, and undo what they have begun",
		Long: `End jobs, and undo what they have begun.

What a restore has written stays.`,
		Example:           "  holdfast jobs abort --status waiting --dataset projects",
		ValidArgsFunction: a.completeJobs,
		RunE: a.with(host.Manage, func(ctx context.Context, c *client.Client, args []string) error {
			ids, err := choice.ids(ctx, c, args, "queued", "running", "waiting", "paused")
			if err != nil {
				return err
			}
			if len(args) == 0 && len(ids) > 0 && !yes && !confirm(ctx, "Abort "+count(uint64(len(ids)), "job", "jobs")+"?") {
				return errors.New("no job was aborted")
			}
			jobs, refused := c.Abort(ctx, ids)
			return errors.Join(refused, a.printJobs(jobs))
		}),
	}
	choice.addTo(command)
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask before aborting by filter on a terminal")
	return command
}
