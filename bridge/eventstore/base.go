package eventstore

import (
	"context"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/events"
)

// baseAt returns the base that a view's events up to a position make. The position is not below the view's own base.
func baseAt(extent events.Extent, position uint64) events.Base {
	extent.Head = position
	return extent.BaseAtHead().Base
}

// sendBase sends a new base to a stream that has the journal's history up to the position after. It is the earliest base
// that repeats no event and is within the backlog, so that as few events as possible are left out.
func (c *Copier) sendBase(ctx context.Context, reason Reason, after uint64) error {
	view, err := c.Journal.View()
	if err != nil {
		return unreadable(err)
	}
	defer view.Close()
	extent := view.Extent()
	position := max(after, extent.Base.Position)
	// After a take-over, the stream may have any of this journal's events already.
	if reason == ReasonTakeOver || extent.Head-position > c.Backlog {
		position = extent.Head
	}
	next := tip{
		mark:   mark{Format: streamFormat, Journal: extent.Journal, Sent: c.Now().UTC()},
		header: Header{Reason: reason, Base: baseAt(extent, position), After: after},
	}
	if reason != ReasonFirst && reason != ReasonTakeOver && position > after {
		next.header.Gap = Gap{First: after + 1, Last: position}
	}
	for event, err := range view.Events() {
		if err != nil {
			return unreadable(err)
		} else if event.Position > position {
			break
		}
		next.mark, next.header.Time = next.at(event), event.Time.UTC()
	}
	if next.headerID, err = uuid.NewRandomFromReader(c.Random); err != nil {
		return err
	}
	// The header goes alone: only the answer tells its revision in a stream that was once deleted.
	if err := c.send(ctx, []Record{next.mark.header(next.headerID, next.header)}, next); err != nil {
		return err
	}
	c.at.Base = c.at.revision
	c.Log.Info("sending a base to EventStoreDB", "reason", reason, "position", position, "events", next.header.Base.Events)
	if gap := next.header.Gap; gap != (Gap{}) {
		c.Log.Warn("EventStoreDB's copy of the journal has a gap, which the base makes up for", "first", gap.First, "last", gap.Last)
	}
	return c.sendBaseEvents(ctx, view)
}

// finishBase goes on with a base that was cut off, or begins it again if the journal no longer has all of it.
func (c *Copier) finishBase(ctx context.Context, found tip) error {
	view, err := c.Journal.View()
	if err != nil {
		return unreadable(err)
	}
	defer view.Close()
	// Trimming only takes events away, so the same number of them are the same ones.
	if extent := view.Extent(); extent.Base.Position > found.Position || baseAt(extent, found.Position) != found.header.Base {
		return c.sendBase(ctx, found.header.Reason, found.header.After)
	}
	if err := c.arrive(found); err != nil {
		return err
	}
	return c.sendBaseEvents(ctx, view)
}

func (c *Copier) sendBaseEvents(ctx context.Context, view *events.View) error {
	var pending batch
	next := *c.at
	next.Sent = c.Now().UTC()
	for event, err := range view.Events() {
		if err != nil {
			return unreadable(err)
		} else if event.Position > next.Position {
			break
		}
		if event.Position <= next.reached {
			continue
		}
		if record := next.baseEvent(next.headerID, event); !pending.add(record) {
			if err := c.send(ctx, pending.records, next); err != nil {
				return err
			}
			pending = batch{}
			pending.add(record)
		}
		next.reached = event.Position
	}
	if len(pending.records) == 0 {
		return nil
	}
	return c.send(ctx, pending.records, next)
}
