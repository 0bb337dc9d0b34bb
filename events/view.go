package events

import (
	"iter"
	"math"

	"github.com/cockroachdb/pebble/v2"
)

// A View is a journal as it was at one moment, whatever is appended or trimmed
// later. It is a Source. It keeps the journal from closing, and trimmed events
// on disk, until it is closed. It is not safe for concurrent use.
//
// For a base at the head, take a view: Extent().BaseAtHead() is the header, and
// Events are its events. To go on from there, Hold the head first.
type View struct {
	journal  *Journal
	snapshot *pebble.Snapshot
	extent   Extent
}

// View returns the journal as it is now.
func (j *Journal) View() (*View, error) {
	if err := j.enter(); err != nil {
		return nil, j.wrap(err)
	}
	// The head comes first, so that the snapshot has it. A trim in between moves the
	// base past it, though only as far as what is durable.
	head := j.Head()
	v := &View{journal: j, snapshot: j.db.NewSnapshot()}
	base, err := readBase(v.snapshot)
	if err != nil {
		_ = v.Close() // err says more
		return nil, j.wrap(err)
	}
	v.extent = Extent{Format: BaseFormat, Journal: j.id, Base: base, Head: max(head, base.Position)}
	return v, nil
}

// Extent implements Source.
func (v *View) Extent() Extent { return v.extent }

// Events implements Source. It may be called again.
func (v *View) Events() iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		iterator, err := v.snapshot.NewIter(eventRange(0, v.extent.Head))
		if err == nil {
			err = scan(iterator, tally{Extent: v.extent}, func(event Event) bool { return yield(event, nil) })
		}
		if err != nil {
			yield(Event{}, v.journal.wrap(err))
		}
	}
}

// Snapshots calls visit with each stream's snapshot. One that cannot be read is
// left out, as it is when an entity loads.
func (v *View) Snapshots(visit func(stream string, snapshot Snapshot)) error {
	iterator, err := v.snapshot.NewIter(&pebble.IterOptions{LowerBound: []byte{prefixSnapshot, 0, 0}, UpperBound: []byte{prefixSnapshot + 1}})
	if err != nil {
		return v.journal.wrap(err)
	}
	for iterator.First(); iterator.Valid(); iterator.Next() {
		if snapshot := decodeSnapshot(iterator.Value(), v.extent.Head); snapshot.Version > 0 {
			visit(string(iterator.Key()[2:]), snapshot)
		}
	}
	return v.journal.wrap(iterator.Close())
}

// Close implements Source. Closing again does nothing.
func (v *View) Close() error {
	if v.snapshot == nil {
		return nil
	}
	defer v.journal.users.Done()
	snapshot := v.snapshot
	v.snapshot = nil
	return snapshot.Close()
}

func eventRange(after, head uint64) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: eventKey(nil, after+1), UpperBound: eventKey(nil, head+1)}
}

func streamRange(stream string, after uint64) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: streamKey(nil, stream, after+1), UpperBound: streamKey(nil, stream, math.MaxUint64)}
}
