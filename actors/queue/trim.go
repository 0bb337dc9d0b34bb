package queue

import (
	"context"
	"errors"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

const (
	// TrimIntervalDefault is how many events at least lie between trims, unless
	// Options give another number. As many again, the latest, are never trimmed:
	// they are for replay, and for readers that poll.
	TrimIntervalDefault = 10_000
	// trimRoundEvents bounds how far one round moves the base, and so its memory.
	trimRoundEvents = 200_000
	// trimBatchEvents is about how many events one write drops while appends wait.
	trimBatchEvents = 2048
)

// trimIfDue trims in the background when enough has been appended. It needs e.mu.
//
// The engine trims because every host that writes has one, and because its queue
// must forget the same jobs.
func (e *Engine) trimIfDue() {
	journal := e.runtime.Journal
	base := journal.Base()
	// A round reads the base, so a large base waits for more.
	due := max(base.Position, e.trimFailedAt) + max(e.trimInterval, base.Events/2)
	if e.trimming || e.queue.Position() < due+e.trimInterval || journal.TrimLimit() < due {
		return
	}
	e.trimming = true
	e.runtime.Go(func() {
		err := e.Trim(e.work)
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.trimming = false; err != nil {
			e.trimFailedAt = e.queue.Position()
		}
		if err != nil && !e.stopping() && !errors.Is(err, events.ErrHeld) {
			e.runtime.Log.Warn("the journal could not be trimmed", "error", err)
		}
		e.advanceUnasked()
		e.announce()
	})
}

// Trim runs one round of trimming now: it moves the journal's base towards the
// head, as far as readers allow. A started engine does so by itself.
func (e *Engine) Trim(ctx context.Context) error {
	return e.maintain(ctx, func() error {
		journal := e.runtime.Journal
		head, err := e.caughtUp()
		base := journal.Base()
		position := min(head-min(head, e.trimInterval), journal.TrimLimit(), base.Position+max(trimRoundEvents, base.Events))
		if err != nil || position <= base.Position {
			return err
		}
		drops, err := projections.Unneeded(journal.Read(0), position, e.keep)
		if err != nil {
			return err
		}
		return e.drop(ctx, position, drops)
	})
}

// caughtUp returns the queue's position, once that is the head.
func (e *Engine) caughtUp() (uint64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.catchUp()
	return e.queue.Position(), err
}

func (e *Engine) drop(ctx context.Context, position uint64, drops []events.Drop) error {
	var gone []string
	defer func() {
		// Entities first: one that remembered its job would not let the id be used again.
		e.runtime.Reload()
		e.mu.Lock()
		defer e.mu.Unlock()
		e.queue.Forget(gone, position)
	}()
	for {
		var batch []events.Drop
		batch, drops = nextBatch(drops)
		streams, err := e.runtime.Journal.Trim(position, batch)
		if gone = append(gone, streams...); err != nil || len(drops) == 0 {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// nextBatch takes about trimBatchEvents events from the front. A job that goes
// whole is never split.
func nextBatch(drops []events.Drop) (batch, rest []events.Drop) {
	for room := trimBatchEvents; room > 0 && len(drops) > 0; drops = drops[1:] {
		drop := drops[0]
		if len(drop.Versions) > room {
			drop.Versions, drops[0].Versions = drop.Versions[:room], drop.Versions[room:]
			return append(batch, drop), drops
		}
		if room -= len(drop.Versions); len(drop.Versions) == 0 {
			room -= int(min(drop.Last, trimBatchEvents))
		}
		batch = append(batch, drop)
	}
	return batch, drops
}

// maintain runs a trim, a check or a rebuild, one at a time: during a trim the
// queue has jobs that the journal no longer has.
func (e *Engine) maintain(ctx context.Context, work func() error) error {
	if err := e.await(ctx, func() bool {
		free := !e.maintaining
		e.maintaining = true
		return free
	}); err != nil {
		return err
	}
	defer func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.maintaining = false
		e.announce()
	}()
	return work()
}
