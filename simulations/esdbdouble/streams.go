// Package esdbdouble stands in for EventStoreDB, of which no server is packaged.
//
// Streams is its memory, and by itself an eventstore.Server for simulations. A Node serves Streams over gRPC, with the
// protocol definitions of the client library. Both follow the server's documentation and source for what Holdfast uses:
// appends with an expected revision, their idempotence and size limit, reads, deletion, hidden records, TLS, passwords
// and redirection to the leader. The contract suite of bridge/eventstore holds them and a real server to the same tests.
package esdbdouble

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/bridge/eventstore"
)

// appendBytesMax is the server's default limit up to version 25.0.
const appendBytesMax = 1 << 20

var (
	errTooLarge   = errors.New("maximum append size exceeded")
	errTombstoned = errors.New("the stream is deleted")
)

// Streams holds streams in memory. The zero value is empty, and safe for concurrent use.
type Streams struct {
	mu     sync.Mutex
	byName map[string]*stream
}

type stream struct {
	records []eventstore.Record
	// hiddenBefore is the stream's $tb, which stands for $maxCount and $maxAge too.
	hiddenBefore        uint64
	deleted, tombstoned bool
}

func (s *stream) length() uint64 { return uint64(len(s.records)) }

// exists is false for a deleted stream, but true for one whose records are all hidden.
func (s *stream) exists() bool { return len(s.records) > 0 && !s.deleted }

func (s *Streams) with(name string, use func(*stream)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName == nil {
		s.byName = map[string]*stream{}
	}
	if s.byName[name] == nil {
		s.byName[name] = &stream{}
	}
	use(s.byName[name])
}

// Append implements eventstore.Server.
func (s *Streams) Append(_ context.Context, name string, at uint64, records []eventstore.Record) (last uint64, err error) {
	if sizeOf(records) > appendBytesMax {
		return 0, errTooLarge
	}
	s.with(name, func(in *stream) {
		if in.deleted && at == 0 {
			at = in.length() // its numbers go on
		}
		end := at + uint64(len(records))
		switch {
		case in.tombstoned:
			err = errTombstoned
		case at == in.length():
			for _, record := range records {
				record.Revision = in.length()
				in.records = append(in.records, record)
			}
			in.deleted = false
		case end > in.length() || !slices.EqualFunc(in.records[at:end], records, sameID):
			err = eventstore.ErrConflict
		}
		last = end - 1
	})
	return last, err
}

// sameID is all that the server compares to tell a repeated append.
func sameID(a, b eventstore.Record) bool { return a.ID == b.ID }

func sizeOf(records []eventstore.Record) (sizeBytes int) {
	for _, record := range records {
		sizeBytes += len(record.Data) + len(record.Metadata) + 2*len(record.Type)
	}
	return sizeBytes
}

// view returns the records that can be read. They never change, so they need no lock.
func (s *Streams) view(name string) (visible []eventstore.Record, exists bool, err error) {
	s.with(name, func(in *stream) {
		visible, exists = slices.Clip(in.records[min(in.hiddenBefore, in.length()):]), in.exists()
		if in.tombstoned {
			visible, err = nil, errTombstoned
		}
	})
	return visible, exists, err
}

func forwards(visible []eventstore.Record, from, count uint64) []eventstore.Record {
	if len(visible) > 0 && from > visible[0].Revision {
		visible = visible[min(from-visible[0].Revision, uint64(len(visible))):]
	}
	return slices.Clone(visible[:min(count, uint64(len(visible)))])
}

// Read implements eventstore.Server.
func (s *Streams) Read(_ context.Context, name string, from uint64, count int) ([]eventstore.Record, error) {
	visible, _, err := s.view(name)
	return forwards(visible, from, uint64(count)), err
}

// Last implements eventstore.Server.
func (s *Streams) Last(_ context.Context, name string) (*eventstore.Record, error) {
	visible, _, err := s.view(name)
	if len(visible) == 0 {
		return nil, err
	}
	return new(visible[len(visible)-1]), nil
}

// All returns the records of a stream that can be read.
func (s *Streams) All(name string) []eventstore.Record {
	visible, _, _ := s.view(name)
	return slices.Clone(visible)
}

// Hide hides the records before a revision.
func (s *Streams) Hide(name string, before uint64) {
	s.with(name, func(in *stream) { in.hiddenBefore = before })
}

// Delete deletes a stream in the way that lets it be written again.
func (s *Streams) Delete(name string) {
	s.with(name, func(in *stream) { in.deleted, in.hiddenBefore = true, in.length() })
}

// Tombstone deletes a stream for good.
func (s *Streams) Tombstone(name string) { s.with(name, func(in *stream) { in.tombstoned = true }) }

// Replace changes a stream as no client can: as damage does, or restoring the server from a backup.
func (s *Streams) Replace(name string, records []eventstore.Record) {
	s.with(name, func(in *stream) { *in = stream{records: slices.Clone(records)} })
}
