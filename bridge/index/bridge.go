package index

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/bridge/elastic"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

// Feed is a dataset that has an index, as the settings have it now.
type Feed struct {
	Dataset string
	Index   config.Index
	Store   workspace.Location
	Keeping workspace.Keeping
}

func (f Feed) id() string { return job.DerivedID(f.Dataset, f.Index.Name) }

// StreamOf returns the stream of a dataset's feed into an index.
func StreamOf(dataset, index string) string {
	return events.FeedStreamPrefix + Feed{Dataset: dataset, Index: config.Index{Name: index}}.id()
}

// Settings say which datasets have an index.
type Settings interface {
	Feed(dataset string) (Feed, bool)
	Feeds() []Feed
	Indexes() []config.Index
}

// Bridge is the feeds of one host. It is safe for concurrent use.
type Bridge struct {
	// Engine is set by a host that runs jobs, before it starts.
	Engine *queue.Engine
	// Wire stands in for the network, if not nil.
	Wire http.RoundTripper

	runtime  *entity.Runtime
	space    *workspace.Workspace
	settings Settings
	feeds    *entity.Set[State, Message, noEffect]
	// recording is held from reading which snapshot is the newest until that is recorded, so that none overtakes another.
	recording entity.RWLocker
}

// New returns a host's bridge.
func New(runtime *entity.Runtime, space *workspace.Workspace, settings Settings) *Bridge {
	return &Bridge{runtime: runtime, space: space, settings: settings, recording: runtime.NewLock(), feeds: entity.NewSet(runtime, entity.Kind[State, Message, noEffect]{
		StreamPrefix: events.FeedStreamPrefix, StateVersion: StateVersion, Decide: Decide, Evolve: Evolve,
	})}
}

// Close refuses further messages.
func (b *Bridge) Close(ctx context.Context) error { return b.feeds.Close(ctx) }

// State returns how far a feed has got. It journals nothing.
func (b *Bridge) State(ctx context.Context, feed Feed) (State, error) {
	return b.feeds.Ask(ctx, feed.id(), nil)
}

// Pinned returns the snapshots of a dataset that its checkpoints need.
func (b *Bridge) Pinned(dataset string) ([]uint64, error) {
	feed, indexed := b.settings.Feed(dataset)
	if !indexed {
		return nil, nil
	}
	state, err := b.State(context.Background(), feed)
	return state.Pinned(), err
}

func (b *Bridge) scope(feed Feed) elastic.Scope {
	return elastic.Scope{Host: b.space.HostName, Dataset: feed.Dataset}
}

// Checkpoint makes the index owed a dataset's newest snapshot, and sees to it that a transfer will send that. It does
// not reach the server.
func (b *Bridge) Checkpoint(ctx context.Context, dataset string) error {
	feed, indexed := b.settings.Feed(dataset)
	if !indexed {
		return nil
	}
	if state, err := b.recordNewest(ctx, feed, false); err != nil || !state.Owes() {
		return err
	}
	return b.wake(ctx, dataset, Changes)
}

func (b *Bridge) recordNewest(ctx context.Context, feed Feed, again bool) (State, error) {
	b.recording.Lock()
	defer b.recording.Unlock()
	newest, err := b.newest(feed)
	if err != nil {
		return State{}, err
	}
	if newest == nil {
		return b.State(ctx, feed)
	}
	return b.feeds.Ask(ctx, feed.id(), Record{
		Dataset: feed.Dataset, Index: feed.Index.Name, DatasetID: newest.DatasetID.String(),
		Snapshot: newest.Number, KeepApart: feed.Index.HistoryIndexName != "", Again: again,
	})
}

// newest returns nil for a dataset that has no snapshot.
func (b *Bridge) newest(feed Feed) (*snapshot.Snapshot, error) {
	opened, err := b.space.Open(feed.Store)
	if errors.Is(err, store.ErrNoStore) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return snapshot.NewestIntact(opened, feed.Dataset)
}

// isAwaited says whether a transfer that a person has asked for is queued.
func (b *Bridge) isAwaited(dataset string) bool {
	// If the queue cannot be read, the next attempt looks again.
	page, _ := b.Engine.List(projections.Filter{Kind: Kind, Dataset: dataset, Statuses: []projections.Status{projections.Queued}})
	return slices.ContainsFunc(page.Jobs, func(queued projections.Summary) bool {
		found, _ := b.Engine.Get(queued.ID)
		asked, _ := job.Decode[workspace.Asked](found)
		return asked.Digest != ""
	})
}

// wake starts a transfer, unless one has yet to look at the feed. That one is spared the rest of its back-off.
func (b *Bridge) wake(ctx context.Context, dataset string, mode Mode) error {
	if found, err := b.Hurry(ctx, dataset); err != nil || found {
		return err
	}
	return b.Submit(ctx, "", Job{Dataset: dataset, Mode: mode})
}

// Hurry has a dataset's transfer that is queued or waiting run as soon as it can, and says whether there is one.
func (b *Bridge) Hurry(ctx context.Context, dataset string) (found bool, err error) {
	page, err := b.Engine.List(projections.Filter{Kind: Kind, Dataset: dataset, Statuses: []projections.Status{projections.Queued, projections.Waiting}})
	if err != nil || len(page.Jobs) == 0 {
		return false, err
	}
	return true, b.Engine.Hurry(ctx, page.Jobs[0])
}

// Submit queues a transfer, under an id if that is not empty, and hurries the one that it is behind.
func (b *Bridge) Submit(ctx context.Context, id string, transfer Job) error {
	data, err := job.Encode(transfer)
	if err == nil {
		_, err = b.Engine.Submit(ctx, queue.Request{ID: id, Kind: Kind, Dataset: transfer.Dataset, Key: Kind + "/" + transfer.Dataset, Data: data})
	}
	if err == nil {
		_, err = b.Hurry(ctx, transfer.Dataset)
	}
	return err
}

// Probe says whether a feed's server answers.
func (b *Bridge) Probe(ctx context.Context, feed Feed) error {
	server, err := elastic.Connect(feed.Index, b.Wire)
	if err != nil {
		return err
	}
	defer server.Close()
	_, err = server.Identify(ctx, feed.Index.IndexName)
	return err
}
