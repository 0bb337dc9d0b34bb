package events

import (
	"fmt"
	"iter"

	"github.com/google/uuid"
)

// BaseFormat is the version of the base that this build writes, and the newest
// that it reads. It covers an Extent too.
const BaseFormat = 1

// A Base stands in for a journal's events up to a position. It is those of them
// that the state at that position still needs, unchanged: they keep their
// positions and versions, with gaps between, and the folds that read any other
// event read them. The event at the position itself is always among them.
//
// A base therefore travels as this header and then its events, one at a time,
// each within JSONBytesMax. The zero Base is that of an untrimmed journal.
type Base struct {
	// Position is the last that it stands for. Every event after it is retained.
	Position uint64 `json:"position"`
	// Events is how many it has, which is how a missing one is noticed.
	Events uint64 `json:"events"`
}

// An Extent says which events a Source has: those of a base, and then every one
// up to a head.
type Extent struct {
	Format  int       `json:"format"` // BaseFormat
	Journal uuid.UUID `json:"journal"`
	Base    Base      `json:"base"`
	Head    uint64    `json:"head"`
}

// Count returns the number of events.
func (e Extent) Count() uint64 { return e.Base.Events + e.Head - e.Base.Position }

// BaseAtHead returns the same events as one base that ends at the head. They are
// more than the state needs only by what the next trim would drop.
func (e Extent) BaseAtHead() Extent {
	e.Base = Base{Position: e.Head, Events: e.Count()}
	return e
}

func (e Extent) check() error {
	switch {
	case e.Format > BaseFormat:
		return fmt.Errorf("the base at position %d has format %d, and this build reads up to %d: %w", e.Base.Position, e.Format, BaseFormat, ErrNewer)
	case e.Format < 1 || e.Base.Position > e.Head || e.Base.Events > e.Base.Position:
		return fmt.Errorf("a base of %d events at position %d, with the head at %d: %w", e.Base.Events, e.Base.Position, e.Head, ErrDamaged)
	}
	return nil
}

// A Source is the history of one journal: a View of it, an Export, or a copy
// kept elsewhere. Read it through Checked.
type Source interface {
	Extent() Extent
	// Events yields the base's events and then the others, in order of position.
	// An error is the last thing yielded. It may be called once.
	Events() iter.Seq2[Event, error]
	Close() error
}

// Checked yields a source's events, and ends with an error that names the position
// unless they are exactly those of its extent.
func Checked(source Source) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		seen := tally{Extent: source.Extent()}
		if err := seen.check(); err != nil {
			yield(Event{}, err)
			return
		}
		for event, err := range source.Events() {
			if err == nil {
				err = seen.add(event.Position)
			}
			if !yield(event, err) || err != nil {
				return
			}
		}
		if err := seen.end(); err != nil {
			yield(Event{}, err)
		}
	}
}

// A tally compares the positions read with an extent.
type tally struct {
	Extent
	last, count uint64
}

func (t *tally) add(position uint64) error {
	switch {
	case position <= t.last:
		return fmt.Errorf("event at position %d comes after that at %d: %w", position, t.last, ErrDamaged)
	case position > t.Head:
		return fmt.Errorf("event at position %d is past the head at %d: %w", position, t.Head, ErrDamaged)
	case position > max(t.last+1, t.Base.Position):
		return missing(max(t.last+1, t.Base.Position))
	}
	t.last, t.count = position, t.count+1
	if position == t.Base.Position && t.count != t.Base.Events {
		return fmt.Errorf("the base up to position %d has %d events, and should have %d: %w", position, t.count, t.Base.Events, ErrDamaged)
	}
	return nil
}

func (t *tally) end() error {
	if t.last < t.Head {
		return fmt.Errorf("cut short after position %d, and should go on to %d: %w", t.last, t.Head, ErrDamaged)
	}
	return nil
}
