package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/projections"
)

func (a *app) jobs() *cobra.Command {
	jobs := a.jobsList("jobs", "List the process queue; show, retry or abort jobs")
	jobs.AddCommand(a.jobsList("list", "List jobs, oldest first"), a.jobsShow(), a.jobsRetry(), a.jobsAbort())
	return jobs
}

func (a *app) jobsList(name, short string) *cobra.Command {
	var filter api.JobFilter
	command := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE: show(a, host.ReadJournal, func(ctx context.Context, c *client.Client, _ []string) ([]api.Job, error) {
			return gathered(ctx, c, func(c *client.Client) ([]api.Job, error) { return c.Jobs(ctx, filter) }, hostOfJob)
		}, a.printJobs),
	}
	addFilterFlags(command, &filter)
	return command
}

func addFilterFlags(command *cobra.Command, filter *api.JobFilter) {
	statuses := api.Convert[string](projections.Statuses())
	flags := command.Flags()
	flags.Func("status", "only jobs with one of these, separated by commas: `STATUS` is "+strings.Join(statuses, ", "), func(list string) error {
		for status := range strings.SplitSeq(strings.ToLower(list), ",") {
			if status = strings.TrimSpace(status); !slices.Contains(statuses, status) {
				return fmt.Errorf("write %s", strings.Join(statuses, ", "))
			}
			filter.Statuses = append(filter.Statuses, status)
		}
		return nil
	})
	flags.StringVar(&filter.Kind, "kind", "", "only jobs of this `KIND`, such as backup or restore")
	flags.StringVar(&filter.Dataset, "dataset", "", "only jobs of this `DATASET`")
	_ = command.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions([]string{"backup", "restore", "prune", "verify", "index", "vault", "provision", "notify"}, cobra.ShellCompDirectiveNoFileComp))
	_ = command.RegisterFlagCompletionFunc("dataset", cobra.NoFileCompletions)
	_ = command.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(statuses, cobra.ShellCompDirectiveNoFileComp))
}

func (a *app) printJobs(jobs []api.Job) error {
	return emitByHost(a, jobs, hostOfJob, []string{"JOB", "KIND", "DATASET", "STATUS", "CREATED", "TOOK", "NOTE"}, func(j api.Job) []string {
		return []string{j.Job, j.Kind, cmp.Or(j.Dataset, "-"), j.Status, localTime(j.Created), elapsed(j.Started, j.Ended), cmp.Or(j.Reason, j.Error)}
	})
}

func (a *app) jobsShow() *cobra.Command {
	return &cobra.Command{
		Use:               "show JOB",
		Short:             "Show a job's steps, messages and result",
		Long:              "Show a job's steps, messages and result. The start of a job's id is enough.",
		Args:              exactly("JOB"),
		ValidArgsFunction: a.completeJobs,
		RunE: show(a, host.ReadJournal, func(ctx context.Context, c *client.Client, args []string) (api.JobDetail, error) {
			return c.Job(ctx, args[0])
		}, func(j api.JobDetail) error {
			if err := emit(a, j, func() string { return jobText(j) }); err != nil || a.json {
				return err
			}
			return a.printHistory(j)
		}),
	}
}

func jobText(j api.JobDetail) string {
	var text strings.Builder
	field := func(name, value string) {
		if value != "" && value != "-" {
			fmt.Fprintf(&text, "%-9s %s\n", name, value)
		}
	}
	field("job", j.Job.Job)
	field("kind", j.Kind)
	field("dataset", j.Dataset)
	field("status", j.Status)
	field("reason", j.Reason)
	field("error", j.Error)
	field("retry at", localTime(j.RetryAt))
	field("caller", j.Caller)
	field("created", localTime(j.Created))
	field("took", elapsed(j.Started, j.Ended))
	if j.Backup != nil {
		if j.Backup.Unchanged {
			field("snapshot", "none, as nothing has changed since "+j.Backup.Snapshot)
		} else {
			field("snapshot", j.Backup.Snapshot)
		}
		field("scan", strings.TrimSpace(describeScan(j.Backup)))
	}
	if j.Restore != nil {
		field("snapshot", j.Restore.Snapshot)
		field("to", quoted(j.Restore.To))
	}
	return text.String()
}

func (a *app) printHistory(j api.JobDetail) error {
	if err := emitTable(a, j.Steps, []string{"STEP", "ATTEMPTS", "STARTED", "TOOK", "NOTE"}, func(s api.Step) []string {
		remark := s.Error
		if !s.Undone.IsZero() {
			remark = strings.TrimSpace(remark + " (undone)")
		}
		return []string{s.Name, strconv.Itoa(s.Attempts), localTime(s.Started), elapsed(s.Started, s.Ended), remark}
	}); err != nil || len(j.Messages) == 0 {
		return err
	}
	fmt.Fprintln(a.out)
	return emitTable(a, j.Messages, []string{"TIME", "MESSAGE"}, func(m api.Message) []string {
		return []string{localTime(m.Time), messageText(m)}
	})
}
