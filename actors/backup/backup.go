// Package backup is the workflow that takes a snapshot of a dataset.
package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/names"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// Kind is the kind of job.
const Kind = "backup"

// Key is the ordering key of a dataset's backups, which therefore never overlap.
func Key(dataset string) string { return "dataset/" + dataset }

// Job is what a backup remembers.
type Job struct {
	workspace.Asked
	Dataset string
	Source  scan.Source
	Store   workspace.Location
	// FromDirectory says that the dataset is named after a directory and not configured, so its path must stay the same.
	FromDirectory        bool
	Reread, AcceptVolume bool
	Guard                config.Guard
	Keeping              workspace.Keeping

	// HighestBefore is the dataset's highest number when the job began: a record of its own has a higher one.
	HighestBefore uint64

	Result Result
}

// Result is what a backup made.
type Result struct {
	Number, Parent uint64
	Consistency    store.Consistency
	Totals         tree.Totals
	Changes        changelist.Counts
	Unreadable     uint64
	StoredBytes    uint64
	// Held says that the guard has held the snapshot before.
	Held bool
	// HeldNumber is Parent, unless that was forgotten during the scan. A job of an older build has 0.
	HeldNumber uint64
	// Forgotten counts the snapshots that retention removed afterwards.
	Forgotten int
}

// Workflow has no undos: packs without a record harm nothing, and the next backup reuses them.
func Workflow(in *workspace.Workspace) job.Workflow[Job] {
	s := steps{in}
	return job.Workflow[Job]{Kind: Kind, Version: 1, Steps: []job.Step[Job]{
		{Name: "check", Do: s.check},
		{Name: "capture", Do: s.capture},
		{Name: "retain", Do: s.retain},
	}}
}

type steps struct{ *workspace.Workspace }

// check looks at the source first, so that a mistyped one creates no store.
func (s steps) check(_ context.Context, run *job.Run, j *Job) error {
	if run.Resumed && s.findOwnRecord(run, j) {
		return nil
	}
	if err := s.Sources.Check(j.Source); err != nil {
		return j.explain(err)
	}
	opened, err := s.OpenOrCreate(j.Store)
	if err != nil {
		return err
	}
	dataset, err := opened.Dataset(j.Dataset)
	j.HighestBefore = dataset.Highest
	return err
}

// findOwnRecord is for a job in a recovered journal, which may have got to its end without the journal knowing. Whatever
// keeps it from looking is for the rest of check to report.
func (s steps) findOwnRecord(run *job.Run, j *Job) bool {
	opened, err := s.Open(j.Store)
	if err != nil {
		return false
	}
	record, err := opened.Adopt(j.Dataset, run.JobID, 0)
	if record == nil || err != nil {
		return false
	}
	j.HighestBefore = record.Number - 1
	return true
}

// capture is one step from the first lookup to the record, because the store's lock must be held throughout.
func (s steps) capture(ctx context.Context, run *job.Run, j *Job) error {
	opened, err := s.OpenOrCreate(j.Store)
	if err != nil {
		return err
	}
	record, err := opened.Adopt(j.Dataset, run.JobID, j.HighestBefore)
	if record == nil && err == nil {
		record, err = s.scan(ctx, run, j, opened)
	} else if err == nil {
		err = s.reviewAdopted(ctx, run, j, opened, record)
	}
	if err != nil {
		return j.explain(err)
	}
	taken, err := snapshot.New(record)
	if err != nil {
		return err
	}
	j.Result.Number, j.Result.Parent, j.Result.Consistency = taken.Number, taken.Parent, taken.Consistency
	j.Result.Totals, j.Result.Unreadable = taken.Top.Totals, taken.Unreadable
	return nil
}

func (s steps) scan(ctx context.Context, run *job.Run, j *Job, opened *store.Store) (*store.Record, error) {
	previous, err := snapshot.NewestIntact(opened, j.Dataset)
	if err != nil {
		return nil, err
	}
	if previous != nil && j.FromDirectory && !slices.Equal(previous.Paths(), j.Source.Paths) {
		return nil, NameTaken(previous.Paths())
	}
	writer, err := opened.NewWriter(ctx, s.Workers)
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	run.Message(slog.LevelInfo, fmt.Sprintf("backing up %s to %s", strings.Join(j.Source.Paths, " and "), opened))

	began := s.Now()
	record, err := s.Sources.Scan(ctx, writer, j.Source, scan.Options{
		Previous: previous, Reread: j.Reread, AcceptVolume: j.AcceptVolume,
		Skip: s.Own(j.Store), Scratch: s.Scratch(), Workers: s.Workers, Meter: workspace.Meter(run),
		Notice: func(notice scan.Notice) {
			level := slog.LevelWarn
			if notice.Unreadable {
				level = slog.LevelError
			}
			workspace.Notice(run, level, notice.Path, notice.Err)
		},
	})
	if err != nil {
		return nil, err
	}
	record.Dataset, record.Job, record.HostID, record.HostName = j.Dataset, run.JobID, s.HostID, s.HostName
	record.Time, record.Consistency = began, store.ConsistencyNone
	if err := writer.Flush(); err != nil {
		return nil, err
	}
	if err := s.review(ctx, run, j, writer.Reader, previous, record); err != nil {
		return nil, err
	}
	err = writer.Commit(record)
	j.Result.StoredBytes = writer.Written()
	if top, decodeErr := tree.DecodeEntry(record.Tree); err == nil && decodeErr == nil {
		_ = names.Add(ctx, writer.Reader, j.Dataset, top.Content.ID) // or else the first search does
	}
	return record, err
}

// retain records the checkpoint first, since that pins the snapshot before. A daemon makes up for one that is missed.
func (s steps) retain(ctx context.Context, run *job.Run, j *Job) error {
	if s.Checkpoint != nil {
		if err := s.Checkpoint(context.WithoutCancel(ctx), j.Dataset); err != nil {
			run.Message(slog.LevelWarn, "the index was not told of the snapshot: "+err.Error())
		}
	}
	j.Result.Forgotten = s.ApplyKeep(ctx, run, j.Store, j.Keeping)
	return nil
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
