// Package events holds the event envelope, the event types and the journal, a
// host's ordered, durable log of them.
//
// The journal promises that:
//   - an append that returned nil survives a power cut;
//   - an append is atomic, however many streams it spans;
//   - positions start at 1 and have no gaps, and so do each stream's versions,
//     except below the Base, where trimming has dropped what no state needs;
//   - no reader sees an event before it is durable;
//   - a full disk is an error, and the journal still opens on one.
//
// Strings in events are arbitrary bytes, as file names are.
package events

import (
	"time"

	"github.com/google/uuid"
)

// An Event is a fact about one entity, in its envelope.
type Event struct {
	ID       uuid.UUID
	Position uint64 // in the journal; set by Append
	Stream   string // the entity's; set by Append
	Version  uint64 // in the stream; set by Append
	Time     time.Time
	Origin
	Payload Payload // knows its type and schema version
}

// Origin says why an event happened.
type Origin struct {
	// Caller is who asked. It is empty when the host acted by itself.
	Caller string
	// Cause is the event whose effect led to this one, if any.
	Cause uuid.UUID
	// Correlation is shared by all events of one piece of work. It is the
	// stream of the entity that began the work.
	Correlation string
}

// A Payload is a pointer to one of this package's event structs. It is not
// modified once it is in an Event.
type Payload interface {
	Type() Type
	fields(c *coder)
}
