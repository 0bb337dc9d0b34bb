// Package restore is the workflow that writes a snapshot back as files.
package restore

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/workspace"
	files "github.com/holdfast/holdfast/storage/restore"
)

// Kind is the kind of job. Restores have no ordering key, so no other command picks up one that was interrupted.
const Kind = "restore"

// Job is what a restore remembers.
type Job struct {
	workspace.Asked
	// Snapshot is NAME@N, so that it is the same one after an interruption.
	Snapshot string
	Request  files.Request
	Store    workspace.Location

	Result files.Result
}

// Workflow has no undos: what has been restored is the user's, also when the rest cannot be.
func Workflow(in *workspace.Workspace) job.Workflow[Job] {
	s := steps{in}
	return job.Workflow[Job]{Kind: Kind, Version: 1, Steps: []job.Step[Job]{
		{Name: "check", Do: s.check},
		{Name: "write", Do: s.write},
	}}
}

// Options returns the surroundings of a restore from a store.
func Options(in *workspace.Workspace, from workspace.Location) files.Options {
	return files.Options{Protect: in.Own(from), Scratch: in.Scratch(), Workers: in.Workers}
}

type steps struct{ *workspace.Workspace }

// check is a step of its own so that a second attempt at write is not refused because of what the first one wrote.
func (s steps) check(ctx context.Context, _ *job.Run, j *Job) error {
	from, err := s.Read(ctx, j.Store, j.Snapshot)
	if err != nil {
		return err
	}
	defer from.Close()
	return files.Check(from.Reader, from.Snapshot, j.Request, Options(s.Workspace, j.Store))
}

func (s steps) write(ctx context.Context, run *job.Run, j *Job) error {
	from, err := s.Read(ctx, j.Store, j.Snapshot)
	if err != nil {
		return err
	}
	defer from.Close()
	options := Options(s.Workspace, j.Store)
	options.Meter = workspace.Meter(run)
	options.Notice = func(path string, err error) { workspace.Notice(run, slog.LevelError, path, err) }
	if j.Result, err = files.Run(ctx, from.Reader, from.Snapshot, j.Request, options); err != nil {
		return err
	}
	if j.Result.Unprivileged > 0 {
		run.Message(slog.LevelWarn, fmt.Sprintf("only root can restore the owner or attributes of %d of the entries", j.Result.Unprivileged))
	}
	if j.Result.Failed > 0 {
		return fmt.Errorf("%d of the entries could not be restored exactly; all others were", j.Result.Failed)
	}
	return nil
}
