package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/host/replay"
	"github.com/holdfast/holdfast/host/server"
)

func (a *app) replay() *cobra.Command {
	var until point
	var copied elsewhere
	var check, rebuild bool
	command := &cobra.Command{
		Use:   "replay [ENTITY]",
		Short: "Show the queue or an entity as it was; check or rebuild the projections",
		Long: `Fold the journal's events, and show the queue or one entity as it was. No effect is run.

ENTITY is a job's id or a stream, or the start of either: module/queue, ledger/access, "schedule/backup DATASET".
` + pointHelp,
		Args:              exactly("[ENTITY]"),
		ValidArgsFunction: a.completeJobs,
		RunE: func(command *cobra.Command, args []string) error {
			request := api.ReplayRequest{Position: until.position, Time: until.last, Entity: optional(args, 0)}
			if err := copied.check(); err != nil {
				return err
			}
			switch {
			case (check || rebuild) && len(args) > 0:
				return errors.New("--check and --rebuild apply to everything, and take no ENTITY")
			case copied.from != "":
				a.parsed = true
				return a.replayFrom(command.Context(), copied, request, check)
			case check:
				return show(a, host.ReadJournal, func(ctx context.Context, c *client.Client, _ []string) (api.ReplayCheck, error) {
					return c.CheckReplay(ctx)
				}, a.printCheck)(command, args)
			case rebuild:
				return show(a, host.Manage, func(ctx context.Context, c *client.Client, _ []string) (api.ReplayCheck, error) {
					return c.Rebuild(ctx)
				}, a.printCheck)(command, args)
			}
			return show(a, host.ReadJournal, func(ctx context.Context, c *client.Client, _ []string) ([]api.Replayed, error) {
				return c.Replay(ctx, request)
			}, a.printReplayed)(command, args)
		},
	}
	flags := command.Flags()
	flags.Func("until", "stop at this `POINT` (default: the last event)", parseInto(&until))
	copied.addFlags(command)
	flags.BoolVar(&check, "check", false, "compare the live projections and entities' saved states with a fresh fold; with --from, check that it is whole")
	flags.BoolVar(&rebuild, "rebuild", false, "replace the live projections with a fresh fold, and check them")
	command.MarkFlagsMutuallyExclusive("until", "check", "rebuild")
	command.MarkFlagsMutuallyExclusive("from", "rebuild")
	return command
}

// replayFrom needs no host and no state directory.
func (a *app) replayFrom(ctx context.Context, copied elsewhere, request api.ReplayRequest, check bool) error {
	source, err := copied.open(ctx, a.flags, replay.Until{Position: request.Position, Time: request.Time})
	if err != nil {
		return err
	}
	extent := source.Extent()
	replayed, err := server.Replay(ctx, source, request)
	if err := errors.Join(err, source.Close()); err != nil {
		return err
	}
	if !check {
		return a.printReplayed(replayed)
	}
	return emit(a, api.ReplayCheck{Position: extent.Head, Events: extent.Count()}, func() string {
		return fmt.Sprintf("whole: %s up to position %d", count(extent.Count(), "event", "events"), extent.Head)
	})
}

func (a *app) printReplayed(replayed []api.Replayed) error {
	if a.json || len(replayed) == 0 {
		return emitTable(a, replayed, nil, nil)
	}
	first := replayed[0]
	note("as of position %d", first.Until)
	switch {
	case first.Detail != nil:
		fmt.Fprintln(a.out, api.Printable(jobText(*first.Detail)))
		return a.printHistory(*first.Detail)
	case first.Job != nil:
		jobs := make([]api.Job, len(replayed))
		for i, each := range replayed {
			jobs[i] = *each.Job
		}
		return a.printJobs(jobs)
	case first.Module != nil:
		return emitTable(a, replayed, []string{"MODULE", "RUN", "PHASE"}, func(r api.Replayed) []string {
			return []string{strings.TrimPrefix(string(r.Stream), events.ModuleStreamPrefix), fmt.Sprint(r.Module.Run), r.Module.Phase}
		})
	case first.Feed != nil:
		return emitTable(a, replayed, []string{"DATASET", "INDEX", "HAS", "DOCUMENTS", "CHECKPOINTS", "REJECTED"}, func(r api.Replayed) []string {
			return []string{r.Feed.Dataset, r.Feed.Index, cmp.Or(r.Feed.Snapshot, "-"), number(r.Feed.Documents), fmt.Sprint(len(r.Feed.Checkpoints)), number(r.Feed.Rejected)}
		})
	case first.Schedule != nil:
		return emitTable(a, replayed, []string{"STREAM", "RUNS", "PAUSED", "COUNTING FROM"}, func(r api.Replayed) []string {
			return []string{string(r.Stream), number(r.Schedule.Runs), fmt.Sprint(r.Schedule.Paused), localTime(r.Schedule.From)}
		})
	}
	return emitTable(a, first.Entries, []string{"TYPE", "TIME", "BY", "DATA"}, func(e api.LedgerEntry) []string {
		return []string{e.Type, localTime(e.ChangedAt), cmp.Or(e.ChangedBy, "-"), gist(e.Data)}
	})
}

func (a *app) printCheck(outcome api.ReplayCheck) error {
	if err := emit(a, outcome, func() string { return checkText(outcome) }); err != nil || outcome.Different == 0 {
		return err
	}
	return fmt.Errorf(`%s from a fresh fold; "holdfast replay --rebuild" replaces what is kept`, count(uint64(outcome.Different), "difference", "differences"))
}

func checkText(outcome api.ReplayCheck) string {
	var text strings.Builder
	for _, d := range outcome.Differences {
		fmt.Fprintf(&text, "%s is %s, and folds to %s\n", strings.TrimSpace(d.Subject+" "+d.Field), d.Live, d.Folded)
	}
	compared := count(uint64(outcome.Snapshots), "saved state", "saved states")
	if outcome.Live {
		compared = "the live projections and " + compared
	} else {
		compared += " (no host is running, so no projection is live)"
	}
	fmt.Fprintf(&text, "folded %s up to position %d, and compared %s: %s",
		count(outcome.Events, "event", "events"), outcome.Position, compared, count(uint64(outcome.Different), "difference", "differences"))
	return text.String()
}
