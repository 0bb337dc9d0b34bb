package events

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// A Drop names events of one stream that the state no longer needs.
type Drop struct {
	Stream string
	// Last is the stream's last version that was taken into account.
	Last uint64
	// Versions are the events to drop, all before Last: a stream that stays keeps
	// its last event, and so its version. Without any, the whole stream goes,
	// unless it has grown past Last.
	Versions []uint64
}

// Base returns the journal's base. The first position from which every event is
// retained is the one after its Position.
func (j *Journal) Base() Base { return *j.base.Load() }

// Trim moves the base to a position and drops events before it, all or none. It
// returns the streams that are gone. Which events can go is for the caller to
// know; appends wait meanwhile, so it names a few thousand at a time.
//
// It fails with ErrHeld if a reader has come to need what it would drop.
func (j *Journal) Trim(position uint64, drops []Drop) (gone []string, err error) {
	// Looking up takes longer than writing, and holds up nobody here.
	j.trimming.Lock()
	defer j.trimming.Unlock()
	doomed, err := j.locate(position, drops)
	if err != nil {
		return nil, j.wrap(err)
	}
	err = j.alone(func() error {
		before := j.Base()
		if position < before.Position || position > j.TrimLimit() {
			return fmt.Errorf("the base cannot move to position %d: %w", position, ErrHeld)
		}
		base, batch := Base{Position: position, Events: before.Events + position - before.Position}, j.db.NewBatch()
		streams := seeker{journal: j}
		defer streams.close()
		for i, drop := range drops {
			if len(drop.Versions) == 0 {
				if version, err := streams.versionOf(drop.Stream); err != nil {
					return err
				} else if version != drop.Last {
					continue
				}
				remove(batch, snapshotKey(drop.Stream))
				delete(j.versions, drop.Stream)
				gone = append(gone, drop.Stream)
			}
			removeEvents(batch, drop.Stream, doomed[i])
			base.Events -= uint64(len(doomed[i]))
		}
		setBase(batch, base)
		if err := j.reserve.makeRoom(); err != nil {
			return err
		}
		// Before the write, so that no reader finds a gap and takes it for damage.
		j.base.Store(&base)
		return j.syncOrRefuse(batch)
	})
	if err != nil {
		return nil, err
	}
	return gone, nil
}

// A place is where an event is, in its stream and in the journal.
type place struct{ version, position uint64 }

// locate finds the events of each drop.
func (j *Journal) locate(basePosition uint64, drops []Drop) ([][]place, error) {
	if err := j.enter(); err != nil {
		return nil, err
	}
	defer j.users.Done()
	streams := seeker{journal: j}
	defer streams.close()
	found, named := make([][]place, len(drops)), map[string]bool{}
	for i, drop := range drops {
		if named[drop.Stream] || !slices.IsSorted(drop.Versions) || len(drop.Versions) > 0 && slices.Max(drop.Versions) >= drop.Last {
			return nil, fmt.Errorf("stream %q is named twice in one trim, or its versions are out of order", drop.Stream)
		}
		named[drop.Stream] = true
		places, err := streams.placesOf(drop)
		if err != nil {
			return nil, err
		}
		if len(places) > 0 && places[len(places)-1].position >= basePosition {
			return nil, fmt.Errorf("stream %q: only events before the base's position, %d, can be dropped", drop.Stream, basePosition)
		}
		found[i] = places
	}
	return found, nil
}

func (s *seeker) placesOf(drop Drop) (places []place, err error) {
	after, last := uint64(0), drop.Last
	if len(drop.Versions) > 0 {
		after, last = drop.Versions[0]-1, drop.Versions[len(drop.Versions)-1]
	}
	index, err := s.over(drop.Stream, after+1)
	if err != nil {
		return nil, err
	}
	for index.First(); index.Valid() && lastNumber(index.Key()) <= last; index.Next() {
		version := lastNumber(index.Key())
		if _, listed := slices.BinarySearch(drop.Versions, version); listed || len(drop.Versions) == 0 {
			places = append(places, place{version, lastNumber(index.Value())})
		}
	}
	return places, index.Error()
}

func removeEvents(batch *pebble.Batch, stream string, places []place) {
	var key [2 + StreamBytesMax + numberBytes]byte
	for _, p := range places {
		remove(batch, eventKey(key[:0], p.position))
		remove(batch, streamKey(key[:0], stream, p.version))
	}
}

// setBase also raises the format: a build that knows no base must not read the gaps.
func setBase(batch *pebble.Batch, base Base) {
	c, format := coder{}, uint64(BaseFormat)
	c.unsigned(&format)
	base.fields(&c)
	set(batch, []byte(keyBase), c.buffer)
	set(batch, []byte(keyFormat), binary.BigEndian.AppendUint64(nil, formatVersion))
}

func readBase(from pebble.Reader) (base Base, err error) {
	record, err := get(from, []byte(keyBase))
	if record == nil {
		return base, err
	}
	c, format := coder{buffer: record, reading: true}, uint64(0)
	if c.unsigned(&format); format > BaseFormat {
		return base, fmt.Errorf("the base has format %d, and this build reads up to %d: %w", format, BaseFormat, ErrNewer)
	}
	if base.fields(&c); c.damaged {
		return base, fmt.Errorf("the base: %w", ErrDamaged)
	}
	return base, nil
}

func (b *Base) fields(c *coder) {
	c.unsigned(&b.Position)
	c.unsigned(&b.Events)
}
