package eventstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/events"
)

// ErrOtherHost means that the stream is somebody else's. It is an ErrRefused.
var ErrOtherHost = errors.New("another host writes under this name")

// rebaseEvery bounds how often a hidden base is replaced. Under a small $maxCount it would never end.
const rebaseEvery = time.Hour

// locate finds out how the stream ends, and sends a base if events cannot follow that.
func (c *Copier) locate(ctx context.Context) error {
	known := c.at
	last, err := c.Server.Last(ctx, c.stream)
	if err != nil {
		return err
	}
	if last == nil {
		c.at = nil
		return c.begin(ctx)
	}
	found, err := readTip(ctx, c.Server, c.stream, *last)
	c.at = &found
	switch {
	case errors.Is(err, events.ErrDamaged), errors.Is(err, events.ErrNewer):
		return c.yield(ctx, found, err)
	case err != nil:
		return err
	case found.Journal != c.Journal.ID():
		return c.succeed(ctx, found)
	case known != nil && known.id == found.id && found.headerID != uuid.Nil:
		return nil
	}
	if own, err := c.isOwn(found); err != nil {
		return unreadable(err)
	} else if !own {
		return c.yield(ctx, found, fmt.Errorf("%w: the stream has this journal with another history at position %d, "+
			"so the state directory was cloned or put back from a backup", ErrOtherHost, found.Position))
	}
	return c.resume(ctx, found)
}

// begin begins a stream that shows no record.
func (c *Copier) begin(ctx context.Context) error {
	err := c.sendBase(ctx, ReasonFirst, 0)
	if errors.Is(err, ErrConflict) && c.at == nil {
		if last, err := c.Server.Last(ctx, c.stream); last == nil && err == nil {
			return refusal{errors.New("the stream hides all its records; remove $maxAge and $tb from its metadata, or delete it")}
		}
	}
	return err
}

// resume goes on with a copy of this journal.
func (c *Copier) resume(ctx context.Context, found tip) error {
	hidden := found.headerID == uuid.Nil
	switch {
	case hidden && !c.rebased.IsZero() && c.Now().Sub(c.rebased).Abs() < rebaseEvery:
		return refusal{errors.New("the server hides the stream's base, so nothing can be recovered from it; " +
			"remove $maxCount and $maxAge from the stream's metadata")}
	case hidden:
		c.rebased = c.Now()
		return c.sendBase(ctx, ReasonHidden, found.Position)
	case found.inBase():
		return c.finishBase(ctx, found)
	case c.isPastBacklog(found.Position) || found.Position < c.Journal.Base().Position:
		return c.sendBase(ctx, ReasonBacklog, found.Position)
	default:
		return c.arrive(found)
	}
}

func (c *Copier) isPastBacklog(position uint64) bool { return c.Journal.Head()-position > c.Backlog }

// isOwn says whether a copy that bears this journal's id has its history too.
func (c *Copier) isOwn(found tip) (bool, error) {
	if found.Position > c.Journal.Head() {
		return false, nil
	}
	id, err := idAt(c.Journal, found.Position)
	if id == uuid.Nil {
		return c.holds.mayHaveSent(found.Position), err
	}
	return id == found.Event, err
}

// idAt returns the id of the event at a position, or the nil id if that has been trimmed.
func idAt(journal *events.Journal, position uint64) (uuid.UUID, error) {
	if position == 0 {
		return uuid.Nil, nil
	}
	for event, err := range journal.Read(position - 1) {
		if !errors.Is(err, events.ErrTrimmed) {
			return event.ID, err
		}
	}
	view, err := journal.View()
	if err != nil {
		return uuid.Nil, err
	}
	defer view.Close()
	for event, err := range view.Events() {
		if err != nil || event.Position == position {
			return event.ID, err
		} else if event.Position > position {
			break
		}
	}
	return uuid.Nil, nil
}

// succeed goes on after another journal, if this one was recovered from it and it has been silent since.
func (c *Copier) succeed(ctx context.Context, found tip) error {
	var (
		origin events.JournalRecovered
		when   time.Time
	)
	for event, err := range c.Journal.ReadStream(events.JournalStream, 0) {
		if err != nil {
			return unreadable(err)
		}
		if recovered, ok := event.Payload.(*events.JournalRecovered); ok {
			origin, when = *recovered, event.Time
		}
	}
	isOrigin := origin.From == found.Journal.String()
	switch {
	case isOrigin && (found.Position <= origin.Position || found.Sent.Before(when)):
		return c.sendBase(ctx, ReasonRecovered, min(origin.Position, found.copied()))
	case origin.Record == found.id.String():
		return c.sendBase(ctx, ReasonRecovered, origin.Position)
	case isOrigin:
		return c.yield(ctx, found, fmt.Errorf("%w: the journal that this one was recovered from has been copied there since", ErrOtherHost))
	default:
		return c.yield(ctx, found, fmt.Errorf("%w: the stream has journal %s, and this is %s", ErrOtherHost, found.Journal, c.Journal.ID()))
	}
}

// yield leaves a stream alone that is not this journal's, unless a person has seen how it ends and said to take it.
func (c *Copier) yield(ctx context.Context, found tip, why error) error {
	if c.TakeOver == found.id.String() {
		return c.sendBase(ctx, ReasonTakeOver, 0)
	}
	return refusal{fmt.Errorf(`%w; give one of the hosts another host.name; or, if the stream's is gone, `+
		`rebuild its journal with "holdfast events recover", or go on without it by setting eventstore.take_over to %s`, why, found.id)}
}
