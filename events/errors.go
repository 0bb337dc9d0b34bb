package events

import "errors"

// The journal's errors, for errors.Is.
var (
	// ErrLocked means that the journal is open elsewhere, if only for reading.
	ErrLocked = errors.New("in use by another holdfast process")
	// ErrFull means that the reserve is spent too. Nothing was appended.
	ErrFull = errors.New("the disk is full; free some space on it and try again")
	// ErrNewer means an unknown format, event type or schema.
	ErrNewer = errors.New("written by a newer holdfast; upgrade this one")
	// ErrDamaged means that stored bytes make no sense.
	ErrDamaged = errors.New("the record is damaged")
	// ErrConflict means that a stream was not at the expected version. Nothing
	// was appended.
	ErrConflict = errors.New("wrong expected version")
	// ErrTooLarge means that an event or an append exceeds its limit.
	ErrTooLarge = errors.New("too large for the journal")
	// ErrTrimmed means that a reader asked for events that the base has replaced.
	ErrTrimmed = errors.New("trimmed from the journal")
	// ErrHeld means that a reader still needs what was to be trimmed.
	ErrHeld = errors.New("a reader holds it back")
	// ErrReadOnly is the answer to an append when Options.ReadOnly is set.
	ErrReadOnly = errors.New("the journal is open for reading only")
	// ErrClosed is the answer to everything after Close.
	ErrClosed = errors.New("the journal is closed")
)
