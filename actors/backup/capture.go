package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast/holdfast/actors/agent"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/storage/names"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// capture is one step from the first lookup to the record, because the store's lock must be held throughout, and because
// a window that was interrupted is worth nothing.
func (a *attempt) capture(ctx context.Context) error {
	if err := a.Agent.Release(a.run.JobID); err != nil {
		return err
	}
	a.removeViews(ctx, a.run, a.Dataset)
	opened, err := a.OpenOrCreate(a.Store)
	if err != nil {
		return err
	}
	record, err := opened.Adopt(a.Dataset, a.run.JobID, a.HighestBefore)
	if record == nil && err == nil {
		record, err = a.takeBest(ctx, opened)
	} else if err == nil {
		err = a.reviewAdopted(ctx, opened, record)
	}
	if err != nil {
		return err
	}
	taken, err := snapshot.New(record)
	if err != nil {
		return err
	}
	a.Result.Number, a.Result.Parent, a.Result.Consistency = taken.Number, taken.Parent, taken.Consistency
	a.Result.Totals, a.Result.Unreadable = taken.Top.Totals, taken.Unreadable
	a.tellHooksOfSnapshot()
	if !a.Result.Unchanged && len(record.Plugins) > 0 && record.Consistency == store.ConsistencyNone && *a.settings.Consistency != config.ConsistencyNone {
		a.Failure = inDoubt
	}
	return a.goOnAfter(ctx, a.hooks.At(ctx, config.StageCapture.After()))
}

// inDoubt fails a job whose plug-ins all held, and whose snapshot is less than the dataset asks for even so.
const inDoubt = `it is not called consistent, since a file changed inside the window; name the application's files in the plug-in's "files", and others may change`

// A pluginError is a failure that a backup without plug-ins would not meet.
type pluginError struct{ error }

func (e pluginError) Unwrap() error { return e.error }

func ofPlugin(err error) error {
	if err == nil {
		return nil
	}
	return pluginError{err}
}

// takeBest begins again without the plug-ins if one fails and the dataset accepts that. What they had left out, such as a
// database's log, is then needed.
func (a *attempt) takeBest(ctx context.Context, opened *store.Store) (*store.Record, error) {
	if a.HasPlugins && len(a.settings.Plugins) == 0 && !a.Source.MetadataOnly {
		return nil, errors.New("it had plug-ins when the backup was asked for, and this host's settings have none; back it up again")
	}
	record, err := a.take(ctx, opened, a.settings.Plugins, config.ConsistencyNone)
	accepted := *a.settings.Consistency
	if !errors.As(err, new(pluginError)) || accepted == config.ConsistencyApplication || errors.Is(err, agent.ErrStillHeld) || ctx.Err() != nil {
		return record, err
	}
	a.run.Message(slog.LevelWarn, fmt.Sprintf("going on without the plug-ins, as the dataset accepts consistency %q: %v", accepted, err))
	record, weakerErr := a.take(ctx, opened, nil, accepted)
	if weakerErr != nil {
		return nil, fmt.Errorf("%w; and without plug-ins: %w", err, weakerErr)
	}
	return record, nil
}

var errNotCrashConsistent = errors.New(`no view has all of the dataset at one instant, as consistency "crash" asks`)

// take makes a snapshot that is at least so consistent.
func (a *attempt) take(ctx context.Context, opened *store.Store, with []config.Plugin, least config.Consistency) (*store.Record, error) {
	record, err := a.takeOnce(ctx, opened, with, least)
	if !errors.Is(err, errBuiltOnDamage) {
		return record, err
	}
	a.run.Message(slog.LevelWarn, "beginning again with a full scan: "+err.Error())
	return a.takeOnce(ctx, opened, with, least)
}

// errBuiltOnDamage ends a scan that took listings over unread. Others may be lost with the one that it could not read.
var errBuiltOnDamage = errors.New("part of the snapshot before cannot be read")

func (a *attempt) takeOnce(ctx context.Context, opened *store.Store, with []config.Plugin, least config.Consistency) (*store.Record, error) {
	began := a.Now()
	previous, err := snapshot.NewestIntact(opened, a.Dataset)
	if err != nil {
		return nil, err
	}
	if previous != nil && a.FromDirectory && !slices.Equal(previous.Paths(), a.Source.Paths) {
		return nil, NameTaken(previous.Paths())
	}
	defer a.removeViews(ctx, a.run, a.Dataset)
	w, err := a.openWindow(ctx, with)
	if err != nil {
		return nil, err
	}
	defer w.close()
	if least == config.ConsistencyCrash && !w.terms.Plan.IsAtomic() {
		return nil, errNotCrashConsistent
	}
	writer, err := opened.NewWriter(ctx, a.Workers)
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	a.run.Message(slog.LevelInfo, fmt.Sprintf("backing up %s to %s", strings.Join(w.terms.Source.Paths, " and "), opened))
	options := a.scanOptions(previous, w.guarded)
	options.Feed = w.beginRound(writer, previous)
	defer options.Feed.Close()
	capture, err := a.Volumes.Capture(w.order(), writer, options)
	if err != nil {
		return nil, err
	}
	defer capture.Close()
	record, err := w.pass(ctx, capture)
	if err != nil {
		return nil, err
	}
	if least == config.ConsistencyCrash && record.Consistency != store.ConsistencyCrash {
		return nil, errNotCrashConsistent
	}
	record.Dataset, record.Job, record.HostID, record.HostName, record.Time = a.Dataset, a.run.JobID, a.HostID, a.HostName, began
	record.AtRest = a.AtRest
	if a.reportScan(options.Feed); a.Result.FromFeed && !writer.IsWhole(previous.Record) {
		return nil, errBuiltOnDamage
	}
	if a.Result.Unchanged, err = a.isNeedless(writer, previous, record); err != nil {
		return nil, err
	} else if a.Result.Unchanged {
		options.Feed.Commit(FeedName(previous.Record))
		return previous.Record, nil
	}
	if err := a.commit(ctx, writer, previous, record); err != nil {
		return nil, err
	}
	options.Feed.Commit(FeedName(record))
	if a.Result.Driver, a.Result.Window = w.terms.Plan.Driver(), w.lasted; *a.settings.KeepNative > 0 {
		if err := capture.Keep(record); err != nil {
			a.run.Message(slog.LevelWarn, "the view is not kept: "+err.Error())
		}
	}
	return record, nil
}

func (a *attempt) scanOptions(previous *snapshot.Snapshot, guarded *guarded) scan.Options {
	return scan.Options{
		Previous: previous, Reread: a.Reread, AcceptVolume: a.AcceptVolume,
		Skip: a.Own(a.Store), Scratch: a.Scratch(), Workers: a.Workers, Meter: workspace.Meter(a.run),
		Notice: func(notice scan.Notice) {
			level := slog.LevelWarn
			if notice.Unreadable {
				level = slog.LevelError
			}
			guarded.note(notice)
			workspace.Notice(a.run, level, notice.Path, notice.Err)
		},
	}
}

func (a *attempt) commit(ctx context.Context, writer *store.Writer, previous *snapshot.Snapshot, record *store.Record) error {
	if err := writer.Flush(); err != nil {
		return err
	}
	// The cache of names is keyed by listings, so it can be filled while the record waits for its syncs.
	var indexing sync.WaitGroup
	defer indexing.Wait()
	if top, err := tree.DecodeEntry(record.Tree); err == nil {
		index := func() { _ = names.Add(ctx, writer.Reader, a.Dataset, top.Content.ID) } // or else the first search does
		if a.Workers > 1 {
			indexing.Go(index)
		} else {
			defer index()
		}
	}
	if err := a.review(ctx, writer.Reader, previous, record); err != nil {
		return err
	}
	err := writer.Commit(record)
	a.Result.StoredBytes = writer.Written()
	return err
}
