package replay

import (
	"context"
	"strings"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/file"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/actors/replica"
	"github.com/holdfast/holdfast/actors/schedule"
	"github.com/holdfast/holdfast/actors/vault"
	"github.com/holdfast/holdfast/bridge/index"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

// CheckSnapshots compares the state that each entity loads by way of its snapshot with
// the fold of its whole stream. A difference's subject is the stream.
func CheckSnapshots(ctx context.Context, view *events.View) (checked int, found []projections.Difference, err error) {
	audits, streams := map[string]audit{}, []string(nil)
	if err := view.Snapshots(func(stream string, snapshot events.Snapshot) {
		if a := auditOf(stream, snapshot); a != nil {
			audits[stream], streams = a, append(streams, stream)
		}
	}); err != nil {
		return 0, nil, err
	}
	for event, err := range view.Events() {
		if err != nil {
			return 0, nil, err
		}
		if a := audits[event.Stream]; a != nil {
			a.apply(event)
		}
		if ctx.Err() != nil {
			return 0, nil, context.Cause(ctx)
		}
	}
	for _, stream := range streams {
		found = append(found, audits[stream].differences(stream)...)
	}
	return len(streams), found, nil
}

// DropWrongSnapshots deletes the snapshots that CheckSnapshots finds fault with. An entity
// in memory keeps its state until its runtime's Reload.
func DropWrongSnapshots(ctx context.Context, journal *events.Journal) error {
	view, err := journal.View()
	if err != nil {
		return err
	}
	defer func() { _ = view.Close() }() // releasing a view does not fail
	_, found, err := CheckSnapshots(ctx, view)
	for i := 0; err == nil && i < len(found); i++ {
		if i == 0 || found[i].Subject != found[i-1].Subject {
			err = journal.DropSnapshot(found[i].Subject)
		}
	}
	return err
}

// An audit folds one stream twice: from its snapshot, and from nothing.
type audit interface {
	apply(event events.Event)
	differences(stream string) []projections.Difference
}

// auditOf returns nil for a snapshot that no entity would use. A ledger's has no state, and the roster of the policies is
// a ledger. A watchdog has three events at most, which is too few for a snapshot.
func auditOf(stream string, snapshot events.Snapshot) audit {
	switch {
	case strings.HasPrefix(stream, events.JobStreamPrefix):
		return newAudit(snapshot, job.StateVersion, job.Evolve)
	case strings.HasPrefix(stream, events.ModuleStreamPrefix):
		return newAudit(snapshot, module.StateVersion, module.Evolve)
	case strings.HasPrefix(stream, events.ScheduleStreamPrefix):
		return newAudit(snapshot, schedule.StateVersion, schedule.Evolve)
	case strings.HasPrefix(stream, events.FeedStreamPrefix):
		return newAudit(snapshot, index.StateVersion, index.Evolve)
	case strings.HasPrefix(stream, events.DeliveryStreamPrefix):
		return newAudit(snapshot, vault.StateVersion, vault.EvolveDelivery)
	case strings.HasPrefix(stream, events.VaultStreamPrefix):
		return newAudit(snapshot, vault.StateVersion, vault.EvolveCondition)
	case strings.HasPrefix(stream, events.ReplicaStreamPrefix):
		return newAudit(snapshot, replica.StateVersion, replica.Evolve)
	case strings.HasPrefix(stream, events.FileStreamPrefix):
		return newAudit(snapshot, file.StateVersion, file.Evolve)
	}
	return nil
}

type twoFolds[S any] struct {
	evolve         func(S, events.Event) S
	after          uint64 // the snapshot's version
	loaded, folded S
}

func newAudit[S any](snapshot events.Snapshot, stateVersion uint8, evolve func(S, events.Event) S) audit {
	state, usable := entity.DecodeState[S](stateVersion, snapshot.State)
	if !usable {
		return nil
	}
	return &twoFolds[S]{evolve: evolve, after: snapshot.Version, loaded: state}
}

func (t *twoFolds[S]) apply(event events.Event) {
	if t.folded = t.evolve(t.folded, event); event.Version > t.after {
		t.loaded = t.evolve(t.loaded, event)
	}
}

func (t *twoFolds[S]) differences(stream string) []projections.Difference {
	return projections.Compare(stream, t.loaded, t.folded)
}
