// Package backup is the workflow that takes a snapshot of a dataset.
//
// It calls a snapshot consistent only if every plug-in held its application for the whole window, and lets logs be
// trimmed only once the record is durable.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/holdfast/holdfast/actors/agent"
	"github.com/holdfast/holdfast/actors/hook"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/plugins/command"
	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/feed"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// Kind is the kind of job.
const Kind = "backup"

// Key is the ordering key of a dataset's backups, which therefore never overlap.
func Key(dataset string) string { return "dataset/" + dataset }

// Job is what a backup remembers. It has no plug-in and no command, since those may hold secrets: each step looks them up.
type Job struct {
	workspace.Asked
	Dataset string
	Source  scan.Source
	Store   workspace.Location
	// FromDirectory says that the dataset is named after a directory and not configured, so its path must stay the same.
	FromDirectory        bool
	Reread, AcceptVolume bool
	// Rescan asks for a full scan. OnlyIfChanged adds no snapshot if the latest has the files as they are.
	Rescan, OnlyIfChanged bool
	// PutsOffPrune leaves the space of the snapshots that it forgets for a later backup to give back.
	PutsOffPrune bool
	Guard        config.Guard
	Keeping      workspace.Keeping
	// HasPlugins keeps a host that lacks the dataset's settings from going on without them.
	HasPlugins bool
	// AtRest says that the dataset's services have been stopped, so that a plug-in which fails has nothing to hold.
	AtRest bool

	// HighestBefore is the dataset's highest number when the job began: a record of its own has a higher one.
	HighestBefore uint64
	// Failure is why the job fails, for its failure hooks.
	Failure string

	Result Result
}

// Result is what a backup made.
type Result struct {
	Number, Parent uint64
	Consistency    store.Consistency
	// Driver names the volume drivers, and Window is how long the plug-ins held their applications.
	Driver      string
	Window      time.Duration
	Totals      tree.Totals
	Changes     changelist.Counts
	Unreadable  uint64
	StoredBytes uint64
	// Held says that the guard has held the snapshot before.
	Held bool
	// HeldNumber is Parent, unless that was forgotten during the scan. A job of an older build has 0.
	HeldNumber uint64
	// Forgotten counts the snapshots that retention removed afterwards.
	Forgotten int
	// WhyFull is why every file was looked at. FromFeed says instead that only those were that the change feed gave. A job
	// that adopted its record after a crash has neither.
	WhyFull  string
	FromFeed bool
	// Unchanged says that no snapshot was added. Number is then that of the latest.
	Unchanged bool
}

// Means are what a backup needs of its host, besides the workspace.
type Means struct {
	// Settings returns a dataset's as they are now, which are the built-in ones if it is not configured.
	Settings func(dataset string) (config.Settings, error)
	Agent    *agent.Agent
	Volumes  Volumes
	// Feeds is nil but in a daemon.
	Feeds *feed.Hub
	// Surveyed, if not nil, is told what a backup reads of a dataset, once its plug-ins have had their say.
	Surveyed func(dataset string, asked, read scan.Source)
	// Execute, if not nil, takes the place of running a hook's command.
	Execute func(context.Context, command.Command) error
}

// Workflow undoes nothing in the store: packs without a record harm nothing, and the next backup reuses them.
func Workflow(in *workspace.Workspace, means Means) job.Workflow[Job] {
	s := steps{in, means}
	return job.Workflow[Job]{Kind: Kind, Version: 1, Steps: []job.Step[Job]{
		{Name: "check", Do: s.step((*attempt).check), Undo: s.announceFailure},
		{Name: "capture", Do: s.step((*attempt).capture), Undo: s.letGo},
		{Name: "logs", Do: s.step((*attempt).trimLogs)},
		{Name: "vaults", Do: s.step((*attempt).checkpoint)},
		{Name: "retain", Do: s.step((*attempt).retain)},
	}}
}

type steps struct {
	*workspace.Workspace
	Means
}

// An attempt is one run of one step.
type attempt struct {
	steps
	*Job
	run      *job.Run
	settings config.Settings
	hooks    hook.Runner
}

func (s steps) begin(run *job.Run, j *Job) (a *attempt, err error) {
	a = &attempt{steps: s, Job: j, run: run, settings: config.Resolve()}
	if !j.FromDirectory {
		if a.settings, err = s.Settings(j.Dataset); err != nil {
			return nil, err
		}
	}
	if j.AtRest {
		a.settings.Consistency = new(config.ConsistencyNone)
	}
	// Such a snapshot restores no application, so it must not hold one up, let alone trim its logs.
	if j.Source.MetadataOnly {
		a.settings.Plugins = nil
	}
	a.hooks = hook.Runner{Hooks: a.settings.Hooks, Dataset: j.Dataset, Job: run.JobID, Log: run.Logger(), Execute: s.Execute}
	if j.Result.Number > 0 {
		a.tellHooksOfSnapshot()
	}
	return a, nil
}

func (a *attempt) tellHooksOfSnapshot() {
	a.hooks = a.hooks.With("HOLDFAST_SNAPSHOT", store.SnapshotName(a.Dataset, a.Result.Number)).With("HOLDFAST_CONSISTENCY", string(a.Result.Consistency))
}

func (s steps) step(do func(*attempt, context.Context) error) func(context.Context, *job.Run, *Job) error {
	return func(ctx context.Context, run *job.Run, j *Job) error {
		a, err := s.begin(run, j)
		if err == nil {
			err = do(a, ctx)
		}
		if err == nil {
			return nil
		}
		if err = j.explain(err); ctx.Err() == nil {
			j.Failure = hook.Reason(err)
		}
		return err
	}
}

// check looks at the source first, so that a mistyped one creates no store.
func (a *attempt) check(ctx context.Context) error {
	if a.Failure = ""; a.run.Resumed && a.findOwnRecord() {
		return nil
	}
	a.Result = Result{}
	return a.hooks.Around(ctx, config.StageCheck, func() error {
		// A plug-in may know where the directories have gone.
		if err := a.Volumes.Check(a.Source); err != nil && len(a.settings.Plugins) == 0 {
			return err
		}
		opened, err := a.OpenOrCreate(a.Store)
		if err != nil {
			return err
		}
		dataset, err := opened.Dataset(a.Dataset)
		a.HighestBefore = dataset.Highest
		return err
	})
}

// findOwnRecord is for a job that is retried, or is in a recovered journal, and may have got past its record. Whatever
// keeps it from looking is for the rest of check to report.
func (a *attempt) findOwnRecord() bool {
	opened, err := a.Open(a.Store)
	if err != nil {
		return false
	}
	record, err := opened.Adopt(a.Dataset, a.run.JobID, 0)
	if record == nil || err != nil {
		return false
	}
	a.HighestBefore = record.Number - 1
	return true
}

// letGo releases the applications and removes the views. Neither can hold up the dataset's next backup: a watchdog goes
// on trying the one, and that backup the other.
func (s steps) letGo(ctx context.Context, run *job.Run, j *Job) error {
	if err := s.Agent.End(run.JobID); err != nil {
		run.Message(slog.LevelError, err.Error())
	}
	s.removeViews(ctx, run, j.Dataset)
	return context.Cause(ctx)
}

func (s steps) removeViews(ctx context.Context, run *job.Run, dataset string) {
	if err := s.Volumes.Remove(ctx, dataset, run.Logger()); err != nil && ctx.Err() == nil {
		run.Message(slog.LevelWarn, "a view is left for the next backup to remove: "+err.Error())
	}
}

// announceFailure is the first step's undo, and so comes last, also after a crash.
func (s steps) announceFailure(ctx context.Context, run *job.Run, j *Job) error {
	a, err := s.begin(run, j)
	if err != nil {
		run.Message(slog.LevelWarn, "no failure hook is run: "+err.Error())
		return nil //nolint:nilerr // the job has failed already, and no further attempt would have the settings
	}
	return a.hooks.Failed(ctx, cmp.Or(j.Failure, hook.Aborted))
}

// NameTaken is the error for a directory whose name is that of a dataset with other paths.
func NameTaken(paths []string) error {
	return fmt.Errorf("that name belongs to %s; give this directory another with --name", strings.Join(paths, " and "))
}

func (j *Job) explain(err error) error {
	if errors.Is(err, scan.ErrVolume) {
		return fmt.Errorf("dataset %q: %w; mount the right disk, or run the backup with --accept-volume", j.Dataset, err)
	}
	return fmt.Errorf("dataset %q: %w", j.Dataset, err)
}
