package eventstore

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/events"
)

// StreamOf names a host's stream. EventStoreDB files it under the category "holdfast".
func StreamOf(host string) string { return "holdfast-" + host }

// A stream is a base and the events after it, then perhaps another base and the events after that. An event's record
// has the event's own type and id. A base repeats events, so its records have other types and ids, and whoever follows
// the stream sees each event once.
const (
	// TypeBase begins a base. Its data is a Header.
	TypeBase = "holdfast.base"
	// TypeBaseEvent holds one event of a base. The one at the base's position is the last.
	TypeBaseEvent = "holdfast.base-event"
)

// streamFormat covers the order of records, marks and headers.
const streamFormat = 1

// A mark is the metadata of every record. The last one is the bridge's cursor.
type mark struct {
	Format  int       `json:"format"`
	Journal uuid.UUID `json:"journal"`
	// Base is the revision of the header that the record follows. A header has none.
	Base uint64 `json:"base,omitempty"`
	// Position, Event and Time are those of the record's event, or of the one that ends its base. Ids are random, so a
	// journal that has this event at this position has the same history up to there.
	Position uint64    `json:"position"`
	Event    uuid.UUID `json:"event"`
	Time     time.Time `json:"time"`
	Sent     time.Time `json:"sent"`
}

// A Header begins a base, and says why there is one.
type Header struct {
	Reason Reason      `json:"reason"`
	Base   events.Base `json:"base"`
	// Time is that of the event that ends the base.
	Time time.Time `json:"time,omitzero"`
	// After is the position up to which the stream had the journal's events already.
	After uint64 `json:"after"`
	// Gap is the events that are never copied as such. The base has those that still matter.
	Gap Gap `json:"gap,omitzero"`
}

// A Gap is a range of positions.
type Gap struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

// A Reason is why a base is sent.
type Reason string

// The reasons.
const (
	ReasonFirst     Reason = "first"     // the stream is empty
	ReasonBacklog   Reason = "backlog"   // it has fallen too far behind
	ReasonHidden    Reason = "hidden"    // the server no longer shows the last base
	ReasonRecovered Reason = "recovered" // the journal was rebuilt from the one in the stream
	ReasonTakeOver  Reason = "take-over" // the settings say that the stream's journal is to be replaced
)

func (m mark) header(id uuid.UUID, header Header) Record {
	return Record{ID: id, Type: TypeBase, Data: marshal(header), Metadata: marshal(m)}
}

func (m mark) baseEvent(headerID uuid.UUID, event events.Event) Record {
	return Record{ID: uuid.NewSHA1(headerID, event.ID[:]), Type: TypeBaseEvent, Data: events.EncodeJSON(event), Metadata: marshal(m)}
}

// at returns the mark for another event.
func (m mark) at(event events.Event) mark {
	m.Position, m.Event, m.Time = event.Position, event.ID, event.Time.UTC()
	return m
}

func (m mark) event(event events.Event) Record {
	m = m.at(event)
	return Record{ID: event.ID, Type: event.Payload.Type().String(), Data: events.EncodeJSON(event), Metadata: marshal(m)}
}

func marshal[T mark | Header](value T) []byte {
	encoded, _ := json.Marshal(value) // numbers, ids and the times of a clock always encode
	return encoded
}

func markOf(record Record) (m mark, _ error) {
	err := json.Unmarshal(record.Metadata, &m)
	switch {
	case m.Format > streamFormat:
		return m, fmt.Errorf("revision %d has format %d, and this build reads up to %d: %w", record.Revision, m.Format, streamFormat, events.ErrNewer)
	case err != nil || m.Format < 1 || record.Type != TypeBase && m.Base >= record.Revision:
		return m, fmt.Errorf("revision %d lacks the metadata that holdfast writes: %w", record.Revision, events.ErrDamaged)
	case record.Type == TypeBase:
		m.Base = record.Revision
	}
	return m, nil
}
