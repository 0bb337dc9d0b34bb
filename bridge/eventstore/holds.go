package eventstore

import (
	"errors"

	"github.com/holdfast/holdfast/events"
)

// The bridge's two holds on the journal. Neither is its cursor, and neither is an event.
const (
	// copiedHold keeps what is still to be copied from being trimmed, also by a host without a bridge.
	copiedHold = "eventstore"
	// offeredHold is there while the bridge is not sending, and says that it has sent nothing past its position. That
	// tells a clone's records from its own when the events to compare them with have been trimmed.
	offeredHold = "eventstore/offered"
)

// holdStrideMax is how far copiedHold may fall behind. Moving it takes a sync that local work would wait for.
const holdStrideMax = 4096

// JournalBacklog is the backlog to open a journal with, for a bridge that has the given one. It allows for the stride.
func JournalBacklog(backlog uint64) uint64 { return backlog + strideFor(backlog) }

func strideFor(backlog uint64) uint64 { return min(holdStrideMax, backlog/4) }

type holds struct {
	journal *events.Journal
	backlog uint64

	// copied and offered are what this run has learnt and sent, if it has.
	copied, offered *uint64
}

// move says that the stream needs no event up to a position.
func (h *holds) move(position uint64) error {
	h.copied = &position
	if held, exists := h.journal.Held(copiedHold); exists && held <= position && position-held < strideFor(h.backlog) {
		return nil
	}
	return h.save()
}

func (h *holds) save() error {
	if held, exists := h.journal.Held(copiedHold); exists && held == *h.copied {
		return nil
	}
	// The copying goes on without its hold: it finds out when it is overtaken, and matters most when the disk is full.
	if err := h.journal.Hold(copiedHold, *h.copied); !errors.Is(err, events.ErrTrimmed) && !errors.Is(err, events.ErrFull) {
		return err
	}
	return nil
}

// offer comes before records up to a position are sent.
func (h *holds) offer(position uint64) error {
	if earlier, exists := h.journal.Held(offeredHold); exists {
		position = max(position, earlier) // an append from before may still be on its way
	} else if h.offered != nil {
		position = max(position, *h.offered)
	}
	h.offered = &position
	return h.journal.Release(offeredHold)
}

// suspend brings both holds up to date, before the journal goes on without the stream.
func (h *holds) suspend() error {
	if h.copied == nil {
		h.copied = new(lastKnown(h.journal))
	}
	if err := h.save(); err != nil {
		return err
	}
	if _, exists := h.journal.Held(offeredHold); exists {
		return nil
	}
	if h.offered != nil && h.journal.Hold(offeredHold, *h.offered) == nil {
		return nil
	}
	return h.journal.Hold(offeredHold, h.journal.Head())
}

// mayHaveSent says whether a record for a position can be this journal's.
func (h *holds) mayHaveSent(position uint64) bool {
	offered, exists := h.journal.Held(offeredHold)
	return !exists || position <= offered
}

// lastKnown is how far the copy had got at least, as far as the journal can tell.
func lastKnown(journal *events.Journal) uint64 {
	if position, held := journal.Held(copiedHold); held {
		return position
	}
	return journal.Base().Position
}

// Detach lets a journal that is no longer copied be trimmed.
func Detach(journal *events.Journal) error {
	return errors.Join(journal.Release(copiedHold), journal.Release(offeredHold))
}
