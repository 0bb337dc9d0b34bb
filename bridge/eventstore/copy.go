package eventstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/events"
)

// ErrNoCopy means that a stream has no whole base to start from.
var ErrNoCopy = errors.New("no journal is to be found there")

// A Copy is an events.Source: the last whole base of a host's stream, and the events after it, as they were when it was
// opened. Its errors name the revision and the position.
type Copy struct {
	ctx    context.Context // of the reads, which Source gives none
	server Server
	stream string
	end    tip
	last   uuid.UUID
}

// OpenCopy finds a host's journal. The copy is read under ctx too.
func OpenCopy(ctx context.Context, server Server, host string) (*Copy, error) {
	c := &Copy{ctx: ctx, server: server, stream: StreamOf(host)}
	if err := c.find(); err != nil {
		return nil, c.wrap(err)
	}
	return c, nil
}

func (c *Copy) find() error {
	record, err := c.server.Last(c.ctx, c.stream)
	if err != nil {
		return err
	} else if record == nil {
		return fmt.Errorf("%w; name the host that wrote it with --host", ErrNoCopy)
	}
	c.last = record.ID
	c.end, err = c.endingBy(*record)
	return err
}

// endingBy returns the last whole base, and its events, up to a record. A base that was cut off is of no use, but what
// came before it is.
func (c *Copy) endingBy(record Record) (tip, error) {
	for {
		end, err := readTip(c.ctx, c.server, c.stream, record)
		switch {
		case err != nil:
			return end, err
		case end.headerID == uuid.Nil:
			return end, fmt.Errorf("%w: the server hides the base of position %d, at revision %d; "+
				"remove $maxCount, $maxAge and $tb from the stream's metadata", ErrNoCopy, end.Position, end.Base)
		case !end.inBase():
			return end, nil
		}
		before, err := c.recordBefore(end)
		if before == nil {
			return end, cmp.Or(err, fmt.Errorf("%w: its base was cut off after position %d, and should go on to %d", ErrNoCopy, end.reached, end.Position))
		}
		record = *before
	}
}

func (c *Copy) recordBefore(end tip) (*Record, error) {
	if end.Base == 0 {
		return nil, nil
	}
	return readOne(c.ctx, c.server, c.stream, end.Base-1)
}

// Rewind goes back to the earlier base whose events reach a position or a time, whichever is not zero. If that point is in
// a gap, or before all that the server shows, the copy begins after it.
func (c *Copy) Rewind(position uint64, moment time.Time) error {
	for header := c.end.header; position > 0 && position < header.Base.Position || !moment.IsZero() && moment.Before(header.Time); header = c.end.header {
		before, err := c.recordBefore(c.end)
		if before == nil {
			return c.wrap(err)
		}
		earlier, err := c.endingBy(*before)
		switch {
		case errors.Is(err, ErrNoCopy):
			return nil
		case err != nil:
			return c.wrap(err)
		case position > earlier.Position || moment.After(earlier.Time):
			return nil
		}
		c.end = earlier
	}
	return nil
}

// LastRecord returns the id of the record that the stream ended with.
func (c *Copy) LastRecord() string { return c.last.String() }

// Extent implements events.Source.
func (c *Copy) Extent() events.Extent {
	return events.Extent{Format: events.BaseFormat, Journal: c.end.Journal, Base: c.end.header.Base, Head: c.end.Position}
}

// Events implements events.Source.
func (c *Copy) Events() iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		var position uint64
		fail := func(revision uint64, err error) {
			yield(events.Event{}, c.wrap(fmt.Errorf("revision %d, after position %d: %w", revision, position, err)))
		}
		for revision := c.end.Base + 1; revision <= c.end.revision; {
			records, err := c.server.Read(c.ctx, c.stream, revision, int(min(batchRecordsMax, c.end.revision-revision+1)))
			if err == nil && len(records) == 0 {
				err = errGone
			}
			if err != nil {
				fail(revision, err)
				return
			}
			for _, record := range records {
				event, err := c.decode(revision, record)
				if err != nil {
					fail(revision, err)
					return
				} else if !yield(event, nil) {
					return
				}
				revision, position = revision+1, event.Position
			}
		}
	}
}

var errGone = fmt.Errorf("the server does not show it: %w", events.ErrDamaged)

func (c *Copy) decode(revision uint64, record Record) (events.Event, error) {
	m, err := markOf(record)
	switch {
	case record.Revision != revision:
		return events.Event{}, errGone
	case err != nil:
		return events.Event{}, err
	case m.Journal != c.end.Journal || m.Base != c.end.Base:
		return events.Event{}, fmt.Errorf("it belongs to another journal or base: %w", events.ErrDamaged)
	default:
		return events.DecodeJSON(record.Data)
	}
}

// Close implements events.Source. It closes the server too, if that is a Client.
func (c *Copy) Close() error {
	release(c.server)
	return nil
}

func (c *Copy) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("EventStoreDB stream %q: %w", c.stream, err)
}
