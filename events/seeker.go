package events

import (
	"math"

	"github.com/cockroachdb/pebble/v2"
)

// A seeker looks up many streams with one iterator, which costs far more to open than to move. It sees the database as it
// was at its first use.
type seeker struct {
	journal  *Journal
	iterator *pebble.Iterator
}

// over returns the iterator, within a stream's versions from first on.
func (s *seeker) over(stream string, first uint64) (_ *pebble.Iterator, err error) {
	lower, upper := streamKey(nil, stream, first), streamKey(nil, stream, math.MaxUint64)
	if s.iterator == nil {
		s.iterator, err = s.journal.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	} else {
		s.iterator.SetBounds(lower, upper)
	}
	return s.iterator, err
}

// versionOf is for the leader of a commit.
func (s *seeker) versionOf(stream string) (version uint64, err error) {
	if version, cached := s.journal.versions[stream]; cached {
		return version, nil
	}
	index, err := s.over(stream, 0)
	if err != nil {
		return 0, err
	}
	if index.Last() {
		version = lastNumber(index.Key())
	}
	return version, index.Error()
}

// close lets the seeker be used again, on the database as it is then.
func (s *seeker) close() {
	if s.iterator != nil {
		_ = s.iterator.Close() // each lookup has returned its own error
		s.iterator = nil
	}
}
