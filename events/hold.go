package events

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// BacklogDefault is how many events a reader may fall behind the head and still
// hold trimming back, unless Options give another number. Past that it holds
// nothing, and its next read may fail with ErrTrimmed.
const BacklogDefault = 500_000

// Hold keeps the events after a position from being trimmed, for a reader that has
// had those up to it. The hold is durable, so it binds hosts that do not run the
// reader, and it replaces the earlier one of that name. It costs a sync and
// appends no event. It fails with ErrTrimmed if it comes too late.
func (j *Journal) Hold(name string, position uint64) error {
	return j.alone(func() error {
		if base := j.Base(); position < base.Position {
			return trimmed(position, base)
		}
		batch := j.db.NewBatch()
		set(batch, holdKey(name), binary.BigEndian.AppendUint64(nil, position))
		if err := j.write(batch); err != nil {
			return err
		}
		j.mu.Lock()
		defer j.mu.Unlock()
		j.holds[name] = position
		return nil
	})
}

// Held returns the position of a hold, if there is one of that name.
func (j *Journal) Held(name string) (position uint64, held bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	position, held = j.holds[name]
	return position, held
}

// Release ends a hold. Without one of that name it writes nothing.
func (j *Journal) Release(name string) error {
	if _, held := j.Held(name); !held {
		return nil
	}
	return j.alone(func() error {
		batch := j.db.NewBatch()
		remove(batch, holdKey(name))
		if err := j.write(batch); err != nil {
			return err
		}
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.holds, name)
		return nil
	})
}

func (j *Journal) readHolds() error {
	iterator, err := j.db.NewIter(&pebble.IterOptions{LowerBound: []byte{prefixHold}, UpperBound: []byte{prefixHold + 1}})
	if err != nil {
		return err
	}
	for iterator.First(); iterator.Valid(); iterator.Next() {
		j.holds[string(iterator.Key()[1:])] = lastNumber(iterator.Value())
	}
	return iterator.Close()
}

// A Pin is a hold that is kept only in memory, and costs nothing to move.
type Pin struct {
	journal  *Journal
	position atomic.Uint64
}

// Pin keeps the events after a position from being trimmed, until it is closed.
func (j *Journal) Pin(position uint64) *Pin {
	pin := &Pin{journal: j}
	pin.Move(position)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pins[pin] = struct{}{}
	return pin
}

// Move says that the reader has had the events up to a position.
func (p *Pin) Move(position uint64) { p.position.Store(position) }

// Close ends the pin.
func (p *Pin) Close() {
	p.journal.mu.Lock()
	defer p.journal.mu.Unlock()
	delete(p.journal.pins, p)
}

// TrimLimit returns the furthest position to which the base may move: the head,
// or that of the slowest reader within the backlog.
func (j *Journal) TrimLimit() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	head, base := j.Head(), j.Base()
	limit := head
	respect := func(position uint64) {
		if position >= base.Position && position < limit && head-position <= j.backlog {
			limit = position
		}
	}
	for _, position := range j.holds {
		respect(position)
	}
	for pin := range j.pins {
		respect(pin.position.Load())
	}
	return limit
}

func trimmed(after uint64, base Base) error {
	return fmt.Errorf("the events after position %d, up to %d, are %w", after, base.Position, ErrTrimmed)
}
