package events

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"

	"github.com/google/uuid"
)

// JSONBytesMax bounds the JSON form of an event, so that any one fits into an
// EventStoreDB append of 1 MiB with room for metadata.
const JSONBytesMax = 960 << 10

// jsonEvent is the JSON form of an event. The data's keys are the payload's field
// names in snake case, so renaming a field changes the schema.
type jsonEvent struct {
	Position    uint64          `json:"position"`
	Stream      jsonText        `json:"stream"`
	Type        string          `json:"type"`
	Schema      int             `json:"schema"`
	Version     uint64          `json:"version"`
	Time        jsonTime        `json:"time"`
	ID          uuid.UUID       `json:"id"`
	Caller      jsonText        `json:"caller,omitempty"`
	Cause       uuid.UUID       `json:"cause,omitzero"`
	Correlation jsonText        `json:"correlation"`
	Data        json.RawMessage `json:"data"`
	Checksum    string          `json:"checksum"`
	// Export is on the first line of an export, and nowhere else.
	Export *jsonExtent `json:"export,omitempty"`
}

// jsonExtent has a checksum of its own, since it is what the rest of an export is
// checked against, and names the journal that a recovery succeeds.
type jsonExtent struct {
	Extent
	Checksum string `json:"checksum"`
}

func sealed(extent *Extent) *jsonExtent {
	if extent == nil {
		return nil
	}
	c := coder{buffer: slices.Clone(extent.Journal[:])}
	extent.Base.fields(&c)
	return &jsonExtent{*extent, checksumOf(extent.Head, c.buffer)}
}

// EncodeJSON returns an event with its envelope as one line of JSON, without the
// line's end. Nothing is lost: a string that is not text is {"base64": "..."}.
//
// The checksum is of the values and not of their spelling, so the line may be
// reformatted, or its keys sorted.
func EncodeJSON(event Event) []byte { return encodeJSON(event, nil) }

func encodeJSON(event Event, export *Extent) []byte {
	kind := event.Payload.Type()
	return marshal(jsonEvent{
		Position: event.Position, Stream: jsonText(event.Stream), Type: kind.String(), Schema: int(kind.Schema()),
		Version: event.Version, Time: jsonTime(event.Time), ID: event.ID,
		Caller: jsonText(event.Caller), Cause: event.Cause, Correlation: jsonText(event.Correlation),
		Data: EncodePayloadJSON(event.Payload), Checksum: checksumOf(event.Position, Encode(event)), Export: sealed(export),
	})
}

// EncodePayloadJSON returns the "data" of an event's JSON form.
func EncodePayloadJSON(payload Payload) []byte {
	return appendValue(nil, reflect.ValueOf(payload).Elem())
}

// DecodeJSON reads what EncodeJSON wrote. Its errors wrap ErrDamaged or ErrNewer,
// and name the position if the line is whole enough to have one.
func DecodeJSON(line []byte) (Event, error) {
	event, _, err := decodeJSON(line)
	return event, err
}

func decodeJSON(line []byte) (Event, *Extent, error) {
	var form jsonEvent
	if err := json.Unmarshal(line, &form); err != nil {
		return Event{}, nil, fmt.Errorf("not an event (%w): %w", err, ErrDamaged)
	}
	if form.Position == 0 || form.Version == 0 || form.Type == "" || form.Schema < 1 {
		return Event{}, nil, fmt.Errorf("not an event (it lacks a position, version, type or schema): %w", ErrDamaged)
	}
	kind, known := TypeNamed(form.Type)
	if !known {
		return Event{}, nil, fmt.Errorf("event at position %d is of unknown type %q: %w", form.Position, form.Type, ErrNewer)
	}
	if err := checkSchema(form.Position, kind, form.Schema); err != nil {
		return Event{}, nil, err
	}
	event := Event{
		ID: form.ID, Position: form.Position, Stream: string(form.Stream), Version: form.Version, Time: form.Time.value(),
		Origin:  Origin{Caller: string(form.Caller), Cause: form.Cause, Correlation: string(form.Correlation)},
		Payload: types[kind].blank(),
	}
	if err := readValue(form.Data, reflect.ValueOf(event.Payload).Elem()); err != nil {
		return Event{}, nil, fmt.Errorf("event at position %d (%v): %w: %w", form.Position, kind, err, ErrDamaged)
	}
	// What an older schema lacks is outside its checksum, and must not get in by this way.
	record := encodeAs(event, uint8(form.Schema))
	if checksumOf(event.Position, record) != form.Checksum {
		return Event{}, nil, fmt.Errorf("event at position %d (%v) does not match its checksum: %w", form.Position, kind, ErrDamaged)
	}
	event, err := Decode(event.Position, record)
	if err != nil || form.Export == nil {
		return event, nil, err
	}
	// Another format is for Extent.check to refuse.
	extent := &form.Export.Extent
	if extent.Format == BaseFormat && *sealed(extent) != *form.Export {
		return Event{}, nil, fmt.Errorf(`the key "export" at position %d does not match its checksum: %w`, form.Position, ErrDamaged)
	}
	return event, extent, nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksumOf(position uint64, record []byte) string {
	sum := crc32.Checksum(binary.BigEndian.AppendUint64(nil, position), castagnoli)
	return fmt.Sprintf("%08x", crc32.Update(sum, castagnoli, record))
}
