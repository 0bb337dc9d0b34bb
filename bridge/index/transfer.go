package index

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/bridge/elastic"
	"github.com/holdfast/holdfast/storage/meter"
	"github.com/holdfast/holdfast/storage/owner"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

// Kind is the kind of job.
const Kind = "index"

// Mode says how much a transfer does. Each does what the one before does, too.
type Mode string

// The modes.
const (
	// Changes sends the checkpoints.
	Changes Mode = "changes"
	// Check compares every document with the snapshot, and mends those that differ.
	Check Mode = "check"
	// Rebuild writes every document again. It does so in place, so that searchers miss nothing meanwhile.
	Rebuild Mode = "rebuild"
	// Remove is apart from the others: it deletes the documents of a dataset that has been purged.
	Remove Mode = "remove"
)

// Job is what a transfer remembers. How far it has got is the feed's to remember.
type Job struct {
	// Asked is set if a person is waiting. The job then fails where it would otherwise wait for the server.
	workspace.Asked
	Dataset string
	Mode    Mode

	Result Result
}

// Result counts what a transfer did.
type Result struct {
	// Snapshot is the one that the index has now.
	Snapshot, Documents uint64
	Sent, Rejected      uint64
	// These are what a comparison found, and mended.
	Missing, Different, Stray uint64
}

// Workflow has no undos: whatever was sent is nearer to the snapshot than what was there.
func (b *Bridge) Workflow() job.Workflow[Job] {
	return job.Workflow[Job]{Kind: Kind, Version: 1, Steps: []job.Step[Job]{{Name: "transfer", Do: b.transferStep}}}
}

func (b *Bridge) transferStep(ctx context.Context, run *job.Run, j *Job) error {
	feed, indexed := b.settings.Feed(j.Dataset)
	switch {
	case !indexed && j.Mode == Remove:
		return b.removeStep(ctx, run, j)
	case !indexed:
		run.Message(slog.LevelInfo, "the dataset no longer has an index")
		return nil
	case j.Mode == Remove:
		j.Mode = Check // the dataset is back, and its old documents are strays
	}
	err := b.newTransfer(feed, run, j).drain(ctx)
	if err == nil || ctx.Err() != nil {
		return err
	}
	switch err = fmt.Errorf("index %q: %w", feed.Index.Name, err); {
	case j.Digest != "":
		// The checkpoints are still owed.
		return errors.Join(err, b.wake(ctx, j.Dataset, Changes))
	case b.isAwaited(j.Dataset):
		// To wait would keep a person waiting too, for as long as the fault lasts.
		run.Message(slog.LevelWarn, "left to the check that is next: "+err.Error())
		return nil
	default:
		return job.Wait(err.Error())
	}
}

func (b *Bridge) newTransfer(feed Feed, run *job.Run, j *Job) *transfer {
	return &transfer{Bridge: b, Feed: feed, job: j, run: run, scope: b.scope(feed), owners: owner.NewNames(), meter: workspace.Meter(run)}
}

// transfer is one attempt at a feed's checkpoints.
type transfer struct {
	*Bridge
	Feed
	job     *Job
	run     *job.Run
	scope   elastic.Scope
	owners  *owner.Names
	meter   *meter.Meter
	server  *elastic.Client
	state   State
	objects objects
}

func (t *transfer) tell(ctx context.Context, message Message) error {
	state, err := t.feeds.Ask(ctx, t.id(), message)
	if err == nil {
		t.state = state
	}
	return err
}

// drain starts no checkpoint until the server has answered, so that those of an outage can still be merged.
func (t *transfer) drain(ctx context.Context) (err error) {
	if t.state, err = t.recordNewest(ctx, t.Feed, t.job.Mode != Changes); err != nil || !t.state.Owes() {
		return err
	}
	if t.server, err = elastic.Connect(t.Index, t.Wire); err != nil {
		return err
	}
	defer t.server.Close()
	for t.state.Owes() {
		if err := t.checkpoint(ctx); err != nil {
			return err
		}
		// A snapshot that has been taken meanwhile pins the one just sent, which its changelist starts from.
		if t.state, err = t.recordNewest(ctx, t.Feed, false); err != nil {
			return err
		}
		t.space.ApplyKeep(ctx, t.run, t.Store, t.Keeping) // to what only the checkpoint was keeping
	}
	return nil
}

// checkpoint sends the oldest checkpoint, and releases it.
func (t *transfer) checkpoint(ctx context.Context) error {
	indexID, err := t.server.Prepare(ctx, t.Index.IndexName, t.Index.Shards)
	if history := t.Index.HistoryIndexName; err == nil && history != "" {
		_, err = t.server.Prepare(ctx, history, t.Index.Shards)
	}
	if err != nil {
		return err
	}
	if err := t.tell(ctx, Begin{}); err != nil {
		return err
	}
	opened, err := t.space.Open(t.Store)
	if err != nil {
		return err
	}
	t.objects = objects{ctx: ctx, store: opened, now: t.runtime.Clock.Now}
	to, err := snapshot.Load(opened, t.Dataset, t.state.Current)
	if err == nil {
		if err = t.sendChanges(ctx, to); err == nil {
			err = t.settle(ctx, to, indexID)
		}
	}
	if (isLost(err) || errors.Is(err, errUnsettled)) && len(t.state.Pending) > 0 {
		// A later snapshot will do. With no id for the index, its checkpoint compares every document.
		t.run.Message(slog.LevelWarn, fmt.Sprintf("passing over %s: %v", store.SnapshotName(t.Dataset, t.state.Current), err))
		return t.tell(ctx, Release{Version: t.state.Version})
	}
	return err
}

func isLost(err error) bool {
	return errors.Is(err, store.ErrDamaged) || errors.Is(err, snapshot.ErrNotFound)
}

// settle releases a checkpoint whose changes have been sent, after mending the index if anything about it is odd.
func (t *transfer) settle(ctx context.Context, to *snapshot.Snapshot, indexID string) error {
	released := Release{Version: t.state.Version, IndexID: indexID}
	if err := t.count(ctx, &released); err != nil {
		return err
	}
	mode := t.job.Mode
	if len(t.state.Pending) > 0 {
		mode = Changes // what was asked for is done once, with the last
	}
	if why := t.doubt(to, released); why != "" || mode != Changes {
		if why != "" {
			t.run.Message(slog.LevelInfo, why+", so every document is compared with "+to.Name())
		}
		// An index that is half mended can have the right count, so the doubt must outlast this attempt.
		if err := t.tell(ctx, Progress{Version: t.state.Version, Acknowledged: t.state.Acknowledged, InDoubt: true}); err != nil {
			return err
		}
		if err := t.reconcile(ctx, to, mode == Rebuild, &released); err != nil {
			return err
		}
	}
	t.job.Result.Snapshot, t.job.Result.Documents = to.Number, released.Documents
	return t.tell(ctx, released)
}

// count makes what was sent searchable, and fails if that is not all in the index that the checkpoint began with.
func (t *transfer) count(ctx context.Context, released *Release) error {
	name := t.Index.IndexName
	err := t.server.Refresh(ctx, name)
	if history := t.Index.HistoryIndexName; err == nil && history != "" {
		err = t.server.Refresh(ctx, history)
	}
	if err == nil {
		released.Documents, err = t.server.Count(ctx, name, t.scope)
	}
	if err != nil {
		return err
	}
	id, err := t.server.Identify(ctx, name)
	if err == nil && id != released.IndexID {
		return fmt.Errorf("%q was replaced during the transfer", name)
	}
	return err
}

// addsUp allows for a rejected document being either missing or out of date.
func addsUp(documents, rejected, entries uint64) bool {
	return documents <= entries && entries-documents <= rejected
}

// doubt returns why the changelist may not have been enough, or "".
func (t *transfer) doubt(to *snapshot.Snapshot, now Release) string {
	switch entries := to.Top.Totals.Entries(); {
	case t.state.InDoubt:
		return "the changelist alone may not be enough"
	case t.state.Indexed != 0 && t.state.IndexID != now.IndexID:
		return "the index is not the one that was last written to"
	case !addsUp(now.Documents, t.state.Rejected, entries):
		return fmt.Sprintf("the index has %d documents and not %d", now.Documents, entries)
	default:
		return ""
	}
}
