// Package eventstore copies a host's journal to one stream of EventStoreDB, and reads such a copy back.
//
// It promises that:
//   - the stream begins with a base, and then has each event once and in order, whatever is lost, repeated or late;
//   - where events are left out, a new base follows and says which;
//   - nothing is added to the copy of another journal, or of a clone that has gone its own way;
//   - the host never waits for the server, and the copying appends nothing to the journal.
//
// The stream is its own cursor. Each append names the revision that it expects, so of two that might both arrive only one
// is written. After any failure the bridge forgets where it was, and reads the stream's last record to find out.
//
// Read record.go for the stream, then copier.go, locate.go and base.go. They know only the Server interface and a clock.
package eventstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/holdfast/holdfast/events"
)

const (
	// batchRecordsMax bounds an append, as AppendBytesMax does. One is in flight at a time.
	batchRecordsMax = 1000
	// RecheckEvery is how often a stream that gives no trouble is looked at, since appends do not notice a hidden base,
	// and an idle host would notice nothing.
	RecheckEvery = time.Minute

	// The back-off doubles from backoffMin to backoffMax.
	backoffMin = 100 * time.Millisecond
	backoffMax = 15 * time.Second
)

// Options say what a Copier copies, and where to.
type Options struct {
	Journal *events.Journal
	Server  Server
	Host    string
	// Backlog is the lag past which events are given up for a new base.
	Backlog uint64
	// TakeOver is the id of a record. A stream that ends with it is this host's to go on with.
	TakeOver string

	Now    func() time.Time
	Random io.Reader
	Log    *slog.Logger
}

// A Copier is the logic of the bridge. It starts no goroutine and sets no timer: its owner calls Step. Only Status may be
// called at the same time as another method.
type Copier struct {
	Options
	stream string
	holds  holds

	// at is how the stream ends, or nil if that has to be found out.
	at       *tip
	located  time.Time
	rebased  time.Time
	failures int

	mu     sync.Mutex
	status Status
}

// NewCopier returns a copier that has not yet looked at its stream.
func NewCopier(options Options) *Copier {
	return &Copier{
		Options: options, stream: StreamOf(options.Host), holds: holds{journal: options.Journal, backlog: options.Backlog},
		status: Status{State: Connecting, Copied: lastKnown(options.Journal)},
	}
}

// Step sends what is next: a base, or one batch of events. It returns how long to pause before the next step, and whether
// the copy has caught up, so that the next need only come when the journal has grown or RecheckEvery has passed.
func (c *Copier) Step(ctx context.Context) (pause time.Duration, caughtUp bool) {
	err := c.advance(ctx)
	if err == nil {
		c.failures = 0
		c.succeeded()
		return 0, c.at.Position == c.Journal.Head()
	}
	c.at = nil
	if ctx.Err() == nil {
		c.failed(errors.Join(err, c.holds.suspend()))
	}
	const doublingsMax = 10 // past backoffMax, and short of overflow
	c.failures++
	return min(backoffMin<<min(c.failures-1, doublingsMax), backoffMax), false
}

// Close notes in the journal how far the copy has got. Without it, the next run only holds back more than it need.
func (c *Copier) Close() error { return c.holds.suspend() }

func (c *Copier) advance(ctx context.Context) error {
	if since := c.Now().Sub(c.located); c.at == nil || since >= RecheckEvery || since < 0 {
		if err := c.locate(ctx); err != nil {
			return err
		}
		c.located = c.Now()
	}
	return c.sendEvents(ctx)
}

func (c *Copier) sendEvents(ctx context.Context) error {
	var pending batch
	next := *c.at
	next.Sent = c.Now().UTC()
	for event, err := range c.Journal.Read(next.Position) {
		if err != nil {
			return unreadable(err)
		}
		if !pending.add(next.event(event)) {
			break
		}
		next.mark, next.reached = next.at(event), event.Position
	}
	if len(pending.records) == 0 {
		return nil
	}
	return c.send(ctx, pending.records, next)
}

// send appends records where the stream is known to end, which makes it next.
func (c *Copier) send(ctx context.Context, records []Record, next tip) (err error) {
	if err := c.holds.offer(next.Position); err != nil {
		return err
	}
	var at uint64
	if c.at != nil {
		at = c.at.revision + 1
	}
	next.id = records[len(records)-1].ID
	if next.revision, err = c.Server.Append(ctx, c.stream, at, records); err != nil {
		return err
	}
	return c.arrive(next)
}

func (c *Copier) arrive(at tip) error {
	c.at = &at
	c.progressed(at)
	return c.holds.move(at.Position)
}

// unreadable is for a person to see to, unless trimming has overtaken the copy, which the next step mends.
func unreadable(err error) error {
	if errors.Is(err, events.ErrTrimmed) {
		return err
	}
	return refusal{fmt.Errorf("the journal cannot be read: %w", err)}
}

// A batch is the records of one append.
type batch struct {
	records   []Record
	sizeBytes int
}

// add reports whether there was room. There is always room for one.
func (b *batch) add(record Record) bool {
	if len(b.records) == batchRecordsMax || len(b.records) > 0 && b.sizeBytes+record.SizeBytes() > AppendBytesMax {
		return false
	}
	b.records, b.sizeBytes = append(b.records, record), b.sizeBytes+record.SizeBytes()
	return true
}
