package backup

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/holdfast/holdfast/actors/agent"
	"github.com/holdfast/holdfast/actors/hook"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/storage/store"
)

// goOnAfter puts off a failure that comes after the record until the last step. A hook that fails every night must not
// keep the snapshots from their vaults, nor let the store fill up.
func (a *attempt) goOnAfter(ctx context.Context, failure error) error {
	if failure == nil || ctx.Err() != nil {
		return failure
	}
	a.run.Message(slog.LevelError, failure.Error())
	a.Failure = cmp.Or(a.Failure, hook.Reason(failure))
	return nil
}

// around runs a stage that comes after the record, whatever becomes of the hooks before it.
func (a *attempt) around(ctx context.Context, stage config.Stage, do func()) error {
	if err := a.goOnAfter(ctx, a.hooks.At(ctx, stage.Before())); err != nil {
		return err
	}
	do()
	return a.goOnAfter(ctx, a.hooks.At(ctx, stage.After()))
}

// trimLogs deletes, so unlike the stages after it, it is stopped by a hook that fails: that may be what ships the logs.
func (a *attempt) trimLogs(ctx context.Context) error {
	defer a.Agent.End(a.run.JobID) //nolint:errcheck // nothing has been quiesced since the window
	return a.goOnAfter(ctx, a.hooks.Around(ctx, config.StageLogs, func() error {
		if a.Result.Consistency != store.ConsistencyApplication || a.Result.Unchanged {
			return nil
		}
		opened, err := a.Open(a.Store)
		if err != nil {
			return err
		}
		record, err := opened.Record(a.Dataset, a.Result.Number)
		if err != nil {
			return err
		}
		session, err := a.Agent.Open(agent.Workflow{
			ID: a.run.JobID, Dataset: a.Dataset, Paths: a.Source.Paths, Plugins: a.settings.Plugins, Log: a.run.Logger(),
		})
		if err != nil {
			return err
		}
		return session.TrimLogs(ctx, Notes(record))
	}))
}

// Notes returns what the plug-ins have kept in a record.
func Notes(record *store.Record) (notes []agent.Note) {
	for _, note := range record.Plugins {
		notes = append(notes, agent.Note{Name: note.Name, Type: note.Type, Metadata: note.Metadata})
	}
	return notes
}

// checkpoint makes the snapshot owed to the vaults and the index, which have jobs of their own. It comes before retention,
// since it pins what they have yet to get. A daemon makes up for one that is missed.
func (a *attempt) checkpoint(ctx context.Context) error {
	return a.around(ctx, config.StageVaults, func() {
		if a.Checkpoint == nil || a.Result.Unchanged {
			return
		}
		if err := a.Checkpoint(context.WithoutCancel(ctx), a.Dataset); err != nil {
			a.run.Message(slog.LevelWarn, "the vaults and the index were not all told of the snapshot: "+err.Error())
		}
	})
}

func (a *attempt) retain(ctx context.Context) error {
	err := a.around(ctx, config.StageRetain, func() {
		if a.PutsOffPrune {
			a.Result.Forgotten = a.ForgetUnkept(a.run, a.Store, a.Keeping)
		} else {
			a.Result.Forgotten = a.ApplyKeep(ctx, a.run, a.Store, a.Keeping)
		}
		if err := a.trimViews(ctx); err != nil {
			a.run.Message(slog.LevelWarn, "old views were not removed: "+err.Error())
		}
	})
	if err == nil && a.Failure != "" {
		return fmt.Errorf("%s is taken, but %s", store.SnapshotName(a.Dataset, a.Result.Number), a.Failure)
	}
	return err
}

func (a *attempt) trimViews(ctx context.Context) error {
	if a.FromDirectory {
		return nil // any views of that name are another dataset's, in another store
	}
	opened, err := a.Open(a.Store)
	if err != nil {
		return err
	}
	dataset, err := opened.Dataset(a.Dataset)
	if err != nil {
		return err
	}
	return a.Volumes.Trim(ctx, a.Dataset, *a.settings.KeepNative, dataset.Numbers, a.run.Logger())
}
