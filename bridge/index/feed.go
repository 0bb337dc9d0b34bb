// Package index keeps a search index in step with the newest snapshot of each dataset.
//
// A backup records a checkpoint in the dataset's feed, and is done. A transfer job then sends the changelist from the
// snapshot that the index has, and releases the checkpoint once all of it is acknowledged. It promises that:
//   - checkpoints are sent one at a time, oldest first, and pin their snapshots until they are released;
//   - a transfer that is cut off goes on from the last acknowledged batch;
//   - an index that is not as a transfer left it is compared with the snapshot, and mended;
//   - no backup waits for any of this.
//
// Read feed.go, the entity, and then transfer.go, the workflow.
package index

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/events"
)

// StateVersion rises whenever State or Evolve changes.
const StateVersion = 1

const (
	// pendingMax checkpoints stay apart for the sake of a history, and pin their snapshots. More than that are merged.
	pendingMax = 32
	// RejectionsMax rejections are kept as examples.
	RejectionsMax = 10
)

// State is how far one dataset has got into one index. Snapshots are numbers, and 0 is none.
type State struct {
	DatasetID string

	// Indexed is the snapshot that the index has, and the rest how the index was when it got that.
	Indexed   uint64
	IndexID   string
	Documents uint64

	// Current is the checkpoint that has been started, from Indexed.
	Current      uint64
	Acknowledged uint64
	InDoubt      bool
	Version      uint64

	// Pending have not been started. OwedSince is when the oldest checkpoint that is not released was recorded.
	Pending   []uint64
	OwedSince time.Time

	// Rejects count since every document was last compared.
	Rejects
}

// Owes says whether there is a checkpoint to send.
func (s State) Owes() bool { return s.Current != 0 || len(s.Pending) > 0 }

// Pinned returns the snapshots that the checkpoints need.
func (s State) Pinned() []uint64 {
	if !s.Owes() {
		return nil
	}
	return slices.DeleteFunc(append([]uint64{s.Indexed, s.Current}, s.Pending...), func(number uint64) bool { return number == 0 })
}

// Target returns the snapshot that the index will have once it is owed nothing.
func (s State) Target() uint64 {
	if pinned := s.Pinned(); len(pinned) > 0 {
		return pinned[len(pinned)-1]
	}
	return s.Indexed
}

// Message is one of the types below.
type Message interface{ isMessage() }

// Record says which snapshot is the newest.
type Record struct {
	Dataset, Index, DatasetID string
	Snapshot                  uint64
	// KeepApart says that each snapshot's changes are wanted by themselves.
	KeepApart bool
	// Again asks for a checkpoint even if the index has the snapshot.
	Again bool
}

// Begin starts an attempt at the oldest checkpoint.
type Begin struct{}

// Rejects are documents that the index has refused: how many, and the last few.
type Rejects struct {
	Rejected   uint64
	Rejections []events.Rejection
}

func (r Rejects) plus(newer Rejects) Rejects {
	all := slices.Concat(r.Rejections, newer.Rejections)
	return Rejects{r.Rejected + newer.Rejected, all[max(0, len(all)-RejectionsMax):]}
}

// Progress reports acknowledged batches. Here and in Release, Version is that of the attempt.
type Progress struct {
	Version, Acknowledged uint64
	InDoubt               bool
	// Rejects are those of these batches.
	Rejects
}

// Release reports that the index has the current checkpoint's snapshot.
type Release struct {
	Version   uint64
	IndexID   string
	Documents uint64
	// Compared, if every document was looked at, holds all the rejects that there now are.
	Compared *Rejects
}

// Forget reports that the index no longer has any of the dataset's documents.
type Forget struct{ Dataset, Index string }

func (Forget) isMessage()   {}
func (Record) isMessage()   {}
func (Begin) isMessage()    {}
func (Progress) isMessage() {}
func (Release) isMessage()  {}

// A feed has no effects: sending is a job's work.
type noEffect = struct{}

// Decision is what a feed does about a message.
type Decision = entity.Decision[noEffect]

var errOvertaken = errors.New("the dataset's feed was started afresh during the transfer")

// Decide answers a message.
func Decide(s State, message Message, now time.Time) Decision {
	switch m := message.(type) {
	case Record:
		return record(s, m, now)
	case Begin:
		return begin(s, now)
	case Progress:
		rejects := s.plus(m.Rejects)
		return ofAttempt(s, m.Version, &events.TransferProgressed{
			Acknowledged: m.Acknowledged, InDoubt: s.InDoubt || m.InDoubt, Rejected: rejects.Rejected, Rejections: rejects.Rejections,
		})
	case Release:
		rejects := cmp.Or(m.Compared, &s.Rejects)
		return ofAttempt(s, m.Version, &events.CheckpointReleased{
			Snapshot: s.Current, IndexID: m.IndexID, Documents: m.Documents, Rejected: rejects.Rejected, Rejections: rejects.Rejections,
		})
	case Forget:
		return decided(&events.FeedReset{Dataset: m.Dataset, Index: m.Index, Version: s.Version})
	default:
		return Decision{}
	}
}

func record(s State, m Record, now time.Time) Decision {
	recorded := &events.CheckpointRecorded{Pending: []uint64{m.Snapshot}, OwedSince: now}
	switch {
	case m.DatasetID != s.DatasetID:
		return decided(&events.FeedReset{Dataset: m.Dataset, Index: m.Index, DatasetID: m.DatasetID, Version: s.Version}, recorded)
	case m.Snapshot == s.Target() && (s.Owes() || !m.Again):
		return Decision{}
	}
	if s.Owes() {
		recorded.OwedSince = s.OwedSince
	}
	if m.KeepApart && len(s.Pending) < pendingMax {
		recorded.Pending = slices.Concat(s.Pending, recorded.Pending)
	}
	return decided(recorded)
}

func begin(s State, now time.Time) Decision {
	if !s.Owes() {
		return Decision{}
	}
	// Versions come from the clock so that they also rise past those of a journal that was lost.
	started := &events.TransferStarted{Snapshot: s.Current, Pending: s.Pending, Version: max(s.Version+1, uint64(max(now.UnixMilli(), 0)))}
	if s.Current == 0 {
		started.Snapshot, started.Pending = s.Pending[0], s.Pending[1:]
	}
	return decided(started)
}

func ofAttempt(s State, version uint64, payload events.Payload) Decision {
	if s.Current == 0 || version != s.Version {
		return Decision{Err: errOvertaken}
	}
	return decided(payload)
}

func decided(payloads ...events.Payload) Decision { return Decision{Events: payloads} }

// Evolve returns the state after an event.
func Evolve(s State, event events.Event) State {
	switch e := event.Payload.(type) {
	case *events.FeedReset:
		s = State{DatasetID: e.DatasetID, Version: e.Version}
	case *events.CheckpointRecorded:
		s.Pending, s.OwedSince = e.Pending, e.OwedSince
	case *events.TransferStarted:
		s.Current, s.Pending, s.Version = e.Snapshot, e.Pending, e.Version
	case *events.TransferProgressed:
		s.Acknowledged, s.InDoubt, s.Rejects = e.Acknowledged, e.InDoubt, Rejects{e.Rejected, e.Rejections}
	case *events.CheckpointReleased:
		s.Indexed, s.IndexID, s.Documents, s.Rejects = e.Snapshot, e.IndexID, e.Documents, Rejects{e.Rejected, e.Rejections}
		s.Current, s.Acknowledged, s.InDoubt = 0, 0, false
	}
	return s
}
