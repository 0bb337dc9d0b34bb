package index

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/bridge/elastic"
	"github.com/holdfast/holdfast/projections"
)

// auditPauseMax is how soon an index that has been added to the settings is looked at.
const auditPauseMax = 5 * time.Second

// Module returns the module with which a daemon watches its indexes between backups. It starts a transfer for an index
// that is owed a snapshot, or that somebody has deleted, replaced or emptied.
func (b *Bridge) Module() module.Module {
	return &auditor{bridge: b, due: map[string]time.Time{}, answers: map[string]bool{}}
}

type auditor struct {
	module.Base
	bridge *Bridge
	host   module.Host
	due    map[string]time.Time // by feed
	// answers says, by feed, that the server has answered ever since its waiting transfer was last hurried.
	answers map[string]bool

	running context.Context
	stop    context.CancelFunc
}

func (*auditor) Name() string { return "index" }

func (a *auditor) Configure(_ context.Context, host module.Host) error {
	a.host = host
	a.running, a.stop = context.WithCancel(entity.WithCaller(context.Background(), a.Name()))
	return nil
}

func (a *auditor) Start(context.Context) error { return a.host.Post(a.Name(), module.Message{}) }

// ShutDown does not wait for a server that does not answer.
func (a *auditor) ShutDown(context.Context) error {
	a.stop()
	return nil
}

func (a *auditor) Receive(context.Context, module.Message) {
	pause, clock := auditPauseMax, a.bridge.runtime.Clock
	// One look at a server that is down is enough for all of its datasets.
	down := map[string]bool{}
	for _, feed := range a.bridge.settings.Feeds() {
		every := time.Duration(feed.Index.CheckEvery)
		pause = min(pause, every)
		if down[feed.Index.Name] {
			delete(a.answers, feed.id())
			continue
		}
		if wait := a.due[feed.id()].Sub(clock.Now()); wait > 0 && wait <= every {
			continue
		}
		a.due[feed.id()] = clock.Now().Add(every)
		// A transfer would only wait for the same reason, and the next backup's will say what that is.
		if a.audit(a.running, feed) != nil {
			down[feed.Index.Name] = true
			delete(a.answers, feed.id())
		}
	}
	_, _ = a.host.After(pause, module.Message{}) // fails only once the host has terminated
}

func (a *auditor) audit(ctx context.Context, feed Feed) error {
	b := a.bridge
	state, err := b.recordNewest(ctx, feed, false)
	if err != nil || !state.Owes() && state.Indexed == 0 {
		return nil //nolint:nilerr // the store's faults are for backups and status to report
	}
	overview, err := b.Engine.Overview()
	if err != nil {
		return err
	}
	active, underWay := overview.Active[projections.Subject{Kind: Kind, Dataset: feed.Dataset}]
	switch {
	case underWay && active.Status == projections.Waiting:
		// A server that is back need not wait for the end of a long back-off. One that answers and still refuses must.
		if err := b.Probe(ctx, feed); err != nil || a.answers[feed.id()] {
			return err
		}
		a.answers[feed.id()] = true
		_, err := b.Hurry(ctx, feed.Dataset)
		return err
	case underWay:
		return nil
	case state.Owes():
		return b.wake(ctx, feed.Dataset, Changes)
	}
	if intact, err := a.isIntact(ctx, feed, state); intact || err != nil {
		return err
	}
	// The count may be of a transfer that began just now.
	if now, err := b.State(ctx, feed); err != nil || now.Version != state.Version {
		return err
	}
	if newest, _ := b.newest(feed); newest == nil {
		return nil // there is nothing to refill it from
	}
	return b.wake(ctx, feed.Dataset, Check)
}

func (a *auditor) isIntact(ctx context.Context, feed Feed, state State) (bool, error) {
	server, err := elastic.Connect(feed.Index, a.bridge.Wire)
	if err != nil {
		return false, err
	}
	defer server.Close()
	if id, err := server.Identify(ctx, feed.Index.IndexName); err != nil || id != state.IndexID {
		return false, err
	}
	documents, err := server.Count(ctx, feed.Index.IndexName, a.bridge.scope(feed))
	return documents == state.Documents, err
}
