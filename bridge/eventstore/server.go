package eventstore

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/events"
)

// A Server is what the bridge needs of EventStoreDB. Client is the real one.
type Server interface {
	// Append adds all the records or none, provided that the first gets the revision at; 0 also suits a stream that was
	// deleted. It returns the revision of the last. Repeating an append that succeeded succeeds, and adds nothing. After
	// any error but ErrConflict, the append may have happened or may yet happen.
	Append(ctx context.Context, stream string, at uint64, records []Record) (last uint64, err error)
	// Read returns up to count records from a revision on. Those that the stream's metadata hides are passed over.
	Read(ctx context.Context, stream string, from uint64, count int) ([]Record, error)
	// Last returns the last record, or nil if there is none to be seen.
	Last(ctx context.Context, stream string) (*Record, error)
}

// A Record is an event of EventStoreDB's. The word keeps them apart from the journal's.
type Record struct {
	ID       uuid.UUID
	Revision uint64 // in its stream, from 0; set by the server
	Type     string
	// Both are JSON.
	Data, Metadata []byte
}

// AppendBytesMax has room for the largest event, and stays below the 1 MiB that every version of the server takes.
const AppendBytesMax = events.JSONBytesMax + 4<<10

// SizeBytes is what a record counts towards AppendBytesMax.
func (r Record) SizeBytes() int {
	const framingBytes = 128
	return len(r.Type) + len(r.Data) + len(r.Metadata) + framingBytes
}

// A Server's errors, for errors.Is. Any other may pass by itself.
var (
	// ErrConflict means that the stream does not end where an append expected.
	ErrConflict = errors.New("the stream has another revision than expected")
	// ErrRefused means that trying again will not help until a person has changed something.
	ErrRefused = errors.New("refused")
)

// refusal is an ErrRefused in words of its own.
type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, ErrRefused} }
