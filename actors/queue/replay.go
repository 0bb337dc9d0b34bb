package queue

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/holdfast/holdfast/projections"
)

// Check compares the queue with a fresh fold of the journal. Jobs go on meanwhile.
func (e *Engine) Check(ctx context.Context) (found []projections.Difference, err error) {
	err = e.maintain(ctx, func() error {
		e.mu.Lock()
		err := e.catchUp()
		live := e.queue.Contents()
		e.mu.Unlock()
		if err != nil {
			return err
		}
		folded, err := projections.FoldQueue(e.runtime.Journal, live.Position)
		if err == nil {
			found = live.Differences(folded.Contents())
		}
		return err
	})
	return found, err
}

// Rebuild replaces the queue, and the schedule made from it, with a fresh fold of
// the journal. Entities load their states again, and running jobs keep their
// workers. If the journal cannot be read, nothing changes.
func (e *Engine) Rebuild(ctx context.Context) error {
	return e.maintain(ctx, func() error {
		journal := e.runtime.Journal
		folded, err := projections.FoldQueue(journal, journal.Head())
		if err != nil {
			return err
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		for event, err := range journal.Read(folded.Position()) {
			if err != nil {
				return err
			}
			folded.Apply(event)
		}
		e.queue, e.schedule = folded, e.schedule.rebuilt(folded, e.runtime.Clock.Now())
		e.runtime.Reload()
		e.announce()
		return e.advance()
	})
}

// rebuilt returns a schedule of a new queue's jobs, with what only this one knows:
// which are claimed, stalled or taken.
func (s *schedule) rebuilt(queue *projections.Queue, now time.Time) *schedule {
	fresh := newSchedule(s.mode, s.poolOf, nil, now)
	fresh.claimedKeys = s.claimedKeys
	// A worker gives back the very slot that it took, which stays first in its line.
	for _, old := range slices.SortedFunc(maps.Values(s.slots), func(a, b *slot) int { return cmp.Compare(a.joined, b.joined) }) {
		if old.taken {
			old.job = cmp.Or(queue.Own(old.job.ID), old.job)
			fresh.insert(old)
		}
	}
	for _, job := range queue.Active() {
		if fresh.slots[job.ID] != nil {
			continue
		}
		job.MarkInterrupted()
		added := fresh.add(job)
		if old := s.slots[job.ID]; old != nil {
			added.claimed, added.undoTries, added.stall = old.claimed, old.undoTries, old.stall
		}
		fresh.file(added, now)
	}
	return fresh
}
