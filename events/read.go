package events

import (
	"errors"
	"fmt"
	"iter"

	"github.com/cockroachdb/pebble/v2"
)

// Read yields the events after a position, in order, up to the head as it is
// when the loop begins. An error is the last thing yielded.
//
// After position 0 it yields the base and all that follows. After any other
// position below the base it fails with ErrTrimmed. A trim during the loop does
// not affect it.
func (j *Journal) Read(after uint64) iter.Seq2[Event, error] {
	if after == 0 {
		return j.readAll
	}
	return j.reader(func(yield func(Event) bool) error {
		head := j.Head()
		if after >= head {
			return nil
		}
		iterator, err := j.db.NewIter(eventRange(after, head))
		if err != nil {
			return err
		}
		// Only now: the iterator sees no trim that comes later.
		if base := j.Base(); after < base.Position {
			return errors.Join(trimmed(after, base), iterator.Close())
		}
		return scan(iterator, tally{Extent: Extent{Head: head}, last: after}, yield)
	})
}

func (j *Journal) readAll(yield func(Event, error) bool) {
	view, err := j.View()
	if err != nil {
		yield(Event{}, err)
		return
	}
	defer func() { _ = view.Close() }() // releasing a snapshot does not fail
	view.Events()(yield)
}

// scan yields an iterator's events, which must be those that seen expects, and closes it.
func scan(iterator *pebble.Iterator, seen tally, yield func(Event) bool) error {
	defer func() { _ = iterator.Close() }() // it repeats iterator.Error
	var c coder
	for iterator.First(); iterator.Valid(); iterator.Next() {
		if err := seen.add(lastNumber(iterator.Key())); err != nil {
			return err
		}
		event, err := c.decode(seen.last, iterator.Value())
		if err != nil || !yield(event) {
			return err
		}
	}
	if seen.last < seen.Head {
		return errors.Join(missing(seen.last+1), iterator.Error())
	}
	return nil
}

// ReadStream is Read for the events of one stream after a version. It passes over
// those that are trimmed, so a reader that had begun must look at the versions.
func (j *Journal) ReadStream(stream string, after uint64) iter.Seq2[Event, error] {
	return j.reader(func(yield func(Event) bool) error {
		// The index and the events must be of one moment, and the head no older than its base.
		snapshot := j.db.NewSnapshot()
		defer func() { _ = snapshot.Close() }() // releasing it does not fail
		head := j.Head()
		index, err := snapshot.NewIter(streamRange(stream, after))
		if err != nil {
			return err
		}
		defer func() { _ = index.Close() }() // it repeats index.Error

		for index.First(); index.Valid(); index.Next() {
			position := lastNumber(index.Value())
			if position > head {
				break
			}
			event, err := eventAt(snapshot, position)
			if err != nil || !yield(event) {
				return err
			}
		}
		return index.Error()
	})
}

// reader makes a sequence of a read, and keeps the journal open under it.
func (j *Journal) reader(read func(yield func(Event) bool) error) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		err := j.enter()
		if err == nil {
			defer j.users.Done()
			err = read(func(event Event) bool { return yield(event, nil) })
		}
		if err != nil {
			yield(Event{}, j.wrap(err))
		}
	}
}

func eventAt(from pebble.Reader, position uint64) (Event, error) {
	record, err := get(from, eventKey(nil, position))
	if err != nil {
		return Event{}, fmt.Errorf("event at position %d: %w", position, err)
	}
	if record == nil {
		return Event{}, missing(position)
	}
	return Decode(position, record)
}

func missing(position uint64) error {
	return fmt.Errorf("event at position %d cannot be found: %w", position, ErrDamaged)
}
