package events

import (
	"context"
	"iter"
)

// Subscribe yields every event after a position, once and in order: first the
// stored ones, then each new one when it is durable. It ends with an error,
// which is ctx's, ErrClosed, or a failed read's.
//
// A subscription is only a cursor into the journal. It buffers nothing, so a
// slow subscriber costs no memory and holds up no writer. It holds trimming
// back, up to the backlog, and past that may end with ErrTrimmed.
func (j *Journal) Subscribe(ctx context.Context, after uint64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		cursor, pin := after, j.Pin(max(after, j.Base().Position))
		defer pin.Close()
		for ctx.Err() == nil {
			for event, err := range j.Read(cursor) {
				if !yield(event, err) || err != nil {
					return
				}
				cursor = event.Position
				if pin.Move(max(cursor, j.Base().Position)); ctx.Err() != nil {
					break
				}
			}
			select {
			case <-j.Advanced(cursor):
			case <-ctx.Done():
			}
		}
		yield(Event{}, ctx.Err())
	}
}

// Advanced returns a channel that is closed when it is worth reading after a
// position again: the head may have passed it, or the journal is closed.
func (j *Journal) Advanced(position uint64) <-chan struct{} {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed || j.Head() > position {
		now := make(chan struct{})
		close(now)
		return now
	}
	if j.advanced == nil {
		j.advanced = make(chan struct{})
	}
	return j.advanced
}

// wakeSubscribers needs j.mu.
func (j *Journal) wakeSubscribers() {
	if j.advanced != nil {
		close(j.advanced)
		j.advanced = nil
	}
}
