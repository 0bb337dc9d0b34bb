package events

import (
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/cockroachdb/pebble/v2"
)

// Read yields the events after a position, in order, up to the head as it is
// when the loop begins. An error is the last thing yielded.
func (j *Journal) Read(after uint64) iter.Seq2[Event, error] {
	return j.reader(func(yield func(Event) bool) error {
		head := j.Head()
		if after >= head {
			return nil
		}
		iterator, err := j.db.NewIter(&pebble.IterOptions{LowerBound: eventKey(nil, after+1), UpperBound: eventKey(nil, head+1)})
		if err != nil {
			return err
		}
		defer func() { _ = iterator.Close() }() // it repeats iterator.Error

		var c coder
		position := after + 1
		for iterator.First(); iterator.Valid() && lastNumber(iterator.Key()) == position; iterator.Next() {
			event, err := c.decode(position, iterator.Value())
			if err != nil || !yield(event) {
				return err
			}
			position++
		}
		if position <= head {
			return errors.Join(missing(position), iterator.Error())
		}
		return nil
	})
}

// ReadStream is Read for the events of one stream after a version.
func (j *Journal) ReadStream(stream string, after uint64) iter.Seq2[Event, error] {
	return j.reader(func(yield func(Event) bool) error {
		head := j.Head()
		index, err := j.db.NewIter(&pebble.IterOptions{
			LowerBound: streamKey(nil, stream, after+1),
			UpperBound: streamKey(nil, stream, math.MaxUint64),
		})
		if err != nil {
			return err
		}
		defer func() { _ = index.Close() }() // it repeats index.Error

		for index.First(); index.Valid(); index.Next() {
			position := lastNumber(index.Value())
			if position > head {
				break
			}
			event, err := j.eventAt(position)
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

func (j *Journal) eventAt(position uint64) (Event, error) {
	record, err := j.get(eventKey(nil, position))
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
