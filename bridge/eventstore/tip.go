package eventstore

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/events"
)

// A tip is what a stream holds, if it is taken to end with one record.
type tip struct {
	id       uuid.UUID
	revision uint64
	mark

	// headerID is nil if the server hides the header, as $maxCount, $maxAge and deletion do.
	headerID uuid.UUID
	header   Header
	// reached is the position of the record's own event, or 0 for a header.
	reached uint64
}

// inBase says that the base has not been sent to its end.
func (t tip) inBase() bool { return t.reached < t.Position }

// copied is the position up to which the stream has the journal's history.
func (t tip) copied() uint64 {
	if t.inBase() {
		return t.header.After
	}
	return t.Position
}

func readTip(ctx context.Context, server Server, stream string, record Record) (t tip, err error) {
	t.id, t.revision = record.ID, record.Revision
	if t.mark, err = markOf(record); err != nil {
		return t, err
	}
	switch t.reached = t.Position; record.Type {
	case TypeBase:
		t.reached = 0
	case TypeBaseEvent:
		event, err := events.DecodeJSON(record.Data)
		if err != nil {
			return t, fmt.Errorf("revision %d: %w", record.Revision, err)
		}
		t.reached = event.Position
	}
	first, err := readOne(ctx, server, stream, t.Base)
	if first == nil {
		return t, err
	}
	if first.Type != TypeBase || json.Unmarshal(first.Data, &t.header) != nil {
		return t, fmt.Errorf("revision %d should begin the base for position %d: %w", t.Base, t.Position, events.ErrDamaged)
	}
	t.headerID = first.ID
	return t, nil
}

// readOne returns nil for a record that is hidden.
func readOne(ctx context.Context, server Server, stream string, revision uint64) (*Record, error) {
	records, err := server.Read(ctx, stream, revision, 1)
	if len(records) == 0 || records[0].Revision != revision {
		return nil, err
	}
	return &records[0], nil
}
