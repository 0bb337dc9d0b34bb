package events

import (
	"fmt"

	"github.com/google/uuid"
)

// Encode returns the stored form of an event. The position is no part of it:
// that is the key under which it is stored.
func Encode(event Event) []byte { return encodeAs(event, event.Payload.Type().Schema()) }

func encodeAs(event Event, schema uint8) []byte {
	const typicalBytes = 128
	c := coder{buffer: make([]byte, 0, typicalBytes), schema: schema}
	c.buffer = append(c.buffer, byte(event.Payload.Type()), c.schema)
	event.fields(&c)
	return c.buffer
}

// Decode reads what Encode wrote, and keeps no reference to it. Its errors name
// the position, and wrap ErrDamaged or ErrNewer.
func Decode(position uint64, record []byte) (Event, error) {
	return new(coder).decode(position, record)
}

// decode lets a long read use one coder for all its events.
func (c *coder) decode(position uint64, record []byte) (Event, error) {
	if len(record) < 2 || record[1] == 0 {
		return Event{}, fmt.Errorf("event at position %d: %w", position, ErrDamaged)
	}
	kind, schema := Type(record[0]), record[1]
	if types[kind].blank == nil {
		return Event{}, fmt.Errorf("event at position %d is of unknown %v: %w", position, kind, ErrNewer)
	}
	if err := checkSchema(position, kind, int(schema)); err != nil {
		return Event{}, err
	}
	*c = coder{buffer: record[2:], reading: true, schema: schema}
	event := Event{Position: position, Payload: types[kind].blank()}
	event.fields(c)
	if c.damaged || len(c.buffer) > 0 {
		return Event{}, fmt.Errorf("event at position %d (%v): %w", position, kind, ErrDamaged)
	}
	return event, nil
}

func checkSchema(position uint64, kind Type, schema int) error {
	if schema > int(kind.Schema()) {
		return fmt.Errorf("event at position %d is %v with schema %d, and this build reads up to %d: %w",
			position, kind, schema, kind.Schema(), ErrNewer)
	}
	return nil
}

func (e *Event) fields(c *coder) {
	c.fixed(e.ID[:])
	c.string(&e.Stream)
	c.unsigned(&e.Version)
	c.time(&e.Time)
	c.string(&e.Caller)

	// Most events have no cause or belong to their own stream's work, and
	// spend one byte on saying so.
	caused, foreign := e.Cause != uuid.Nil, e.Correlation != e.Stream
	if c.bool(&caused); caused {
		c.fixed(e.Cause[:])
	}
	if c.bool(&foreign); foreign {
		c.string(&e.Correlation)
	} else {
		e.Correlation = e.Stream
	}
	e.Payload.fields(c)
}
