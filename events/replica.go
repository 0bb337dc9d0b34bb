package events

import "time"

// ReplicaStreamPrefix and an id derived from a dataset's name together name the stream of its replication, on whichever
// side this host is. Each event gives whole values, so the last of each type is all that a base needs.
const ReplicaStreamPrefix = "replica/"

// ReplicaPaused stops the sending of a dataset's changes.
type ReplicaPaused struct{ Dataset string }

// ReplicaResumed undoes ReplicaPaused.
type ReplicaResumed struct{ Dataset string }

// ReplicaHeld says that the guard has stopped the sending: Displaced of Files were to be removed or rewritten.
type ReplicaHeld struct {
	Dataset          string
	Displaced, Files uint64
}

// ReplicaApproved ends a hold, and lets so many files be displaced unguarded. With none, an approval is spent.
type ReplicaApproved struct {
	Dataset   string
	Allowance uint64
}

// ReplicaCounted is what the guard has added up, in the period that Began and in the one before.
type ReplicaCounted struct {
	Dataset string
	Began   time.Time
	// Displaced files were removed or rewritten, of the Peak that the standby held.
	Displaced, Peak [2]uint64
	// Shrunk is by how much removals of new files have outrun additions.
	Shrunk uint64
	// Allowance is what is left of an approval.
	Allowance uint64
}

// ReplicaProgressed says how far the replica has got.
type ReplicaProgressed struct {
	Dataset string
	Peer    string
	Path    string // of the copy, on a standby
	// CurrentAsOf is a time on the primary's clock. All that was changed before it is on the standby's disk.
	CurrentAsOf time.Time
	// Whole is false during the first copy, and between two snapshots.
	Whole    bool
	Snapshot uint64
}

// ReplicaRejoined makes a former primary's directory a replica. While SettingAside, what it never sent is kept.
type ReplicaRejoined struct {
	Dataset      string
	Path         string
	SettingAside bool
}

// Type implements Payload.
func (*ReplicaPaused) Type() Type { return TypeReplicaPaused }

func (e *ReplicaPaused) fields(c *coder) { c.string(&e.Dataset) }

// Type implements Payload.
func (*ReplicaResumed) Type() Type { return TypeReplicaResumed }

func (e *ReplicaResumed) fields(c *coder) { c.string(&e.Dataset) }

// Type implements Payload.
func (*ReplicaHeld) Type() Type { return TypeReplicaHeld }

func (e *ReplicaHeld) fields(c *coder) {
	c.string(&e.Dataset)
	c.unsigned(&e.Displaced)
	c.unsigned(&e.Files)
}

// Type implements Payload.
func (*ReplicaApproved) Type() Type { return TypeReplicaApproved }

func (e *ReplicaApproved) fields(c *coder) {
	c.string(&e.Dataset)
	c.unsigned(&e.Allowance)
}

// Type implements Payload.
func (*ReplicaProgressed) Type() Type { return TypeReplicaProgressed }

func (e *ReplicaProgressed) fields(c *coder) {
	c.string(&e.Dataset)
	c.string(&e.Peer)
	c.string(&e.Path)
	c.time(&e.CurrentAsOf)
	c.bool(&e.Whole)
	c.unsigned(&e.Snapshot)
}

// Type implements Payload.
func (*ReplicaRejoined) Type() Type { return TypeReplicaRejoined }

func (e *ReplicaRejoined) fields(c *coder) {
	c.string(&e.Dataset)
	c.string(&e.Path)
	c.bool(&e.SettingAside)
}

// Type implements Payload.
func (*ReplicaCounted) Type() Type { return TypeReplicaCounted }

func (e *ReplicaCounted) fields(c *coder) {
	c.string(&e.Dataset)
	c.time(&e.Began)
	for period := range e.Displaced {
		c.unsigned(&e.Displaced[period])
		c.unsigned(&e.Peak[period])
	}
	c.unsigned(&e.Shrunk)
	c.unsigned(&e.Allowance)
}
