package events

import "time"

// FeedStreamPrefix and a feed's id together name the stream of one dataset's way
// into one index. Each event gives whole values and not differences, so the last
// of each type is all that a base needs.
const FeedStreamPrefix = "feed/"

// FeedReset says that what the index has is not known: the dataset is new, or its
// snapshots are those of another store.
type FeedReset struct {
	Dataset   string
	Index     string
	DatasetID string
	Version   uint64 // the last that was given out
}

// CheckpointRecorded says that the index is owed a snapshot.
type CheckpointRecorded struct {
	Pending   []uint64 // the snapshots not started, this one last; any that are gone were merged
	OwedSince time.Time
}

// TransferStarted begins the oldest checkpoint, or goes on with the one begun.
type TransferStarted struct {
	Snapshot uint64
	Pending  []uint64
	Version  uint64 // of every document that this attempt writes
}

// TransferProgressed says how many changes of the changelist are acknowledged.
type TransferProgressed struct {
	Acknowledged uint64
	InDoubt      bool        // the changelist alone will not make the index right
	Rejected     uint64      // since every document was last compared
	Rejections   []Rejection // the last few of those
}

// CheckpointReleased says that the index has a snapshot.
type CheckpointReleased struct {
	Snapshot   uint64
	IndexID    string // the server's id for the index
	Documents  uint64 // of the dataset, as the server counted them
	Rejected   uint64
	Rejections []Rejection
}

// Rejection is a document that the index refused.
type Rejection struct{ Path, Reason string }

func rejections(c *coder, all *[]Rejection) {
	list(c, all, func(r *Rejection) {
		c.string(&r.Path)
		c.string(&r.Reason)
	})
}

// Type implements Payload.
func (*FeedReset) Type() Type { return TypeFeedReset }

func (e *FeedReset) fields(c *coder) {
	c.string(&e.Dataset)
	c.string(&e.Index)
	c.string(&e.DatasetID)
	c.unsigned(&e.Version)
}

// Type implements Payload.
func (*CheckpointRecorded) Type() Type { return TypeCheckpointRecorded }

func (e *CheckpointRecorded) fields(c *coder) {
	list(c, &e.Pending, c.unsigned)
	c.time(&e.OwedSince)
}

// Type implements Payload.
func (*TransferStarted) Type() Type { return TypeTransferStarted }

func (e *TransferStarted) fields(c *coder) {
	c.unsigned(&e.Snapshot)
	list(c, &e.Pending, c.unsigned)
	c.unsigned(&e.Version)
}

// Type implements Payload.
func (*TransferProgressed) Type() Type { return TypeTransferProgressed }

func (e *TransferProgressed) fields(c *coder) {
	c.unsigned(&e.Acknowledged)
	c.bool(&e.InDoubt)
	c.unsigned(&e.Rejected)
	rejections(c, &e.Rejections)
}

// Type implements Payload.
func (*CheckpointReleased) Type() Type { return TypeCheckpointReleased }

func (e *CheckpointReleased) fields(c *coder) {
	c.unsigned(&e.Snapshot)
	c.string(&e.IndexID)
	c.unsigned(&e.Documents)
	c.unsigned(&e.Rejected)
	rejections(c, &e.Rejections)
}
