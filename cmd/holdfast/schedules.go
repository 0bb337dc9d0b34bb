package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) schedules() *cobra.Command {
	switching := func(act func(*client.Client, context.Context, api.ScheduleName) (api.Schedule, error)) scheduleAction {
		return func(ctx context.Context, c *client.Client, name api.ScheduleName) error {
			changed, err := act(c, ctx, name)
			if err != nil {
				return err
			}
			return one(a.printSchedules)(changed)
		}
	}
	return family(a, "schedules", "List schedules; run, pause, resume or change them", (*client.Client).Schedules, a.printSchedules,
		a.toSchedule("run", "Run a schedule now, and wait for it", func(ctx context.Context, c *client.Client, name api.ScheduleName) error {
			started, err := c.RunSchedule(ctx, name)
			if err != nil {
				return err
			}
			return a.follow(ctx, c, started.Job, 0)
		}),
		a.toSchedule("pause", "Stop a schedule", switching((*client.Client).PauseSchedule)),
		a.toSchedule("resume", "Start a paused schedule again, from its next slot", switching((*client.Client).ResumeSchedule)),
		a.schedulesSet(),
	)
}

type scheduleAction func(context.Context, *client.Client, api.ScheduleName) error

func (a *app) toSchedule(verb, short string, act scheduleAction) *cobra.Command {
	var verify bool
	command := &cobra.Command{
		Use:   verb + " DATASET|--verify",
		Short: short,
		Args: func(command *cobra.Command, args []string) error {
			if verify == (len(args) > 0) {
				return errors.New("name a dataset, or else give --verify")
			}
			return exactly("[DATASET]")(command, args)
		},
		ValidArgsFunction: a.completeDatasets(cobra.ShellCompDirectiveNoFileComp),
		RunE: a.with(host.RunJobs, func(ctx context.Context, c *client.Client, args []string) error {
			if verify {
				return act(ctx, c, api.ScheduleName{Kind: "verify"})
			}
			return act(ctx, c, api.ScheduleName{Kind: "backup", Dataset: args[0]})
		}),
	}
	command.Flags().BoolVar(&verify, "verify", false, "the schedule on which the store is read back")
	return command
}

func (a *app) schedulesSet() *cobra.Command {
	var timing api.Timing
	command := &cobra.Command{
		Use:               "set DATASET SCHEDULE",
		Short:             "Change when a dataset is backed up, unless it is in the configuration file",
		Example:           "  holdfast schedules set projects '30 2 * * *' --time-zone Europe/Berlin",
		Args:              exactly("DATASET", "SCHEDULE"),
		ValidArgsFunction: a.completeDatasets(cobra.ShellCompDirectiveNoFileComp),
		RunE: show(a, host.Manage, func(ctx context.Context, c *client.Client, args []string) (api.Schedule, error) {
			if err := timing.Schedule.UnmarshalText([]byte(args[1])); err != nil {
				return api.Schedule{}, usageError("%w", err)
			}
			return c.ChangeSchedule(ctx, args[0], timing)
		}, one(a.printSchedules)),
	}
	command.Flags().Func("time-zone", "read the schedule in `ZONE`", parseInto(&timing.TimeZone))
	return command
}

func (a *app) printSchedules(schedules []api.Schedule) error {
	return emitTable(a, schedules, []string{"KIND", "DATASET", "SCHEDULE", "ZONE", "NEXT RUN"}, func(s api.Schedule) []string {
		return []string{s.Kind, cmp.Or(s.Dataset, "-"), string(s.Schedule), cmp.Or(string(s.TimeZone), "-"), nextRun(s.Schedule, s.NextRun, s.Paused)}
	})
}

func nextRun(schedule config.Schedule, at time.Time, paused bool) string {
	switch {
	case paused:
		return "paused"
	case at.IsZero() && schedule.IsOnChange():
		return "at a change"
	default:
		return localTime(at)
	}
}
