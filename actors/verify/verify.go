// Package verify is the workflow that reads back a part of the store.
package verify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/storage/store"
	checks "github.com/holdfast/holdfast/storage/verify"
)

// Kind is the kind of job, and also its ordering key.
const Kind = "verify"

// Job is what a verification remembers.
type Job struct {
	Store workspace.Location
	Part  checks.Part
	// Quick reads no contents back, and goes by the damage that the store has noted.
	Quick bool
	// MustExist says that snapshots have been taken into the store.
	MustExist bool
}

// Vanished says that a store is not there although snapshots have been taken into it.
func Vanished(path string) error {
	return fmt.Errorf("the store at %s has vanished, with its snapshots; put it back, or else the next backup starts a new one", path)
}

// namedMax damaged snapshots are named in the job's error. Its messages have more.
const namedMax = 10

// Workflow fails if it finds damage.
func Workflow(in *workspace.Workspace) job.Workflow[Job] {
	read := func(ctx context.Context, run *job.Run, j *Job) error {
		opened, err := in.Open(j.Store)
		if errors.Is(err, store.ErrNoStore) {
			if j.MustExist {
				return Vanished(j.Store.Path)
			}
			run.Message(slog.LevelInfo, "there is no store yet")
			return nil
		}
		if err != nil {
			return err
		}
		options := checks.Options{Part: j.Part, Quick: j.Quick, Scratch: in.Scratch(), Workers: min(in.Workers, 2), Meter: workspace.Meter(run)}
		result, err := checks.Run(ctx, opened, options, func(found checks.Finding) error {
			if found.Path == "" {
				run.Message(slog.LevelError, found.Err.Error())
			} else {
				run.Message(slog.LevelError, fmt.Sprintf("%s %q: %v", found.Snapshot, found.Path, found.Err))
			}
			return nil
		})
		if err != nil {
			return err
		}
		extent := fmt.Sprintf("; read back part %d/%d, %s", j.Part.Number, j.Part.Of, humanize.IBytes(result.BytesRead))
		if j.Quick {
			extent = " against the damage that is known"
		}
		run.Message(slog.LevelInfo, fmt.Sprintf("checked %d snapshots%s", result.Snapshots, extent))
		return verdict(result)
	}
	return job.Workflow[Job]{Kind: Kind, Version: 1, Steps: []job.Step[Job]{{Name: "read", Do: read}}}
}

func verdict(result checks.Result) error {
	switch damaged := result.DamagedSnapshots; {
	case result.IsSound():
		return nil
	case len(damaged) == 0:
		return errors.New("the store has damage, but no snapshot has lost a file")
	default:
		return fmt.Errorf("damage in %d of the snapshots: %s", len(damaged), strings.Join(damaged[:min(len(damaged), namedMax)], ", "))
	}
}
