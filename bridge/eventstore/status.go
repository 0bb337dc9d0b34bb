package eventstore

import (
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/events"
)

// A State is what the bridge is doing.
type State string

// The states.
const (
	Stopped    State = "stopped"    // no daemon runs it
	Connecting State = "connecting" // it has not yet had an answer or a failure
	Copying    State = "copying"    // also when there is nothing to copy
	Waiting    State = "waiting"    // for a fault to pass
	Blocked    State = "blocked"    // until a person has changed something
)

// outageMax is how long a fault may take to pass before a person should look.
const outageMax = time.Hour

// Status is how far the copy has got.
type Status struct {
	State State
	// Copied is the position up to which the stream has the journal, and Lag the number of events after it.
	Copied, Lag uint64
	// Gap is that before the stream's last base, if it has one.
	Gap Gap
	// Err is the last step's failure, and Since when steps have been failing.
	Err   error
	Since time.Time
	// Attention, unless empty, says why a person is needed.
	Attention string
}

// StatusAtRest is the status of a journal that no bridge is copying just now.
func StatusAtRest(journal *events.Journal) Status {
	copied := lastKnown(journal)
	return Status{State: Stopped, Copied: copied, Lag: journal.Head() - copied}
}

// Status never waits for the server.
func (c *Copier) Status() Status {
	c.mu.Lock()
	status := c.status
	c.mu.Unlock()
	status.Lag = c.Journal.Head() - status.Copied
	switch {
	case status.State == Blocked:
		status.Attention = status.Err.Error()
	case status.State == Waiting && c.Now().Sub(status.Since) > outageMax:
		status.Attention = fmt.Sprintf("it has failed since %s: %v", status.Since.Format(time.DateTime), status.Err)
	case status.State == Waiting && status.Lag > c.Backlog/2 && !isStumble(status.Err):
		status.Attention = fmt.Sprintf("%d events wait, and past %d the copy has a gap: %v", status.Lag, c.Backlog, status.Err)
	}
	return status
}

// isStumble tells the failures that the next step mends, with the server at hand.
func isStumble(err error) bool {
	return errors.Is(err, ErrConflict) || errors.Is(err, events.ErrTrimmed)
}

func (c *Copier) progressed(at tip) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status.Copied, c.status.Gap = at.copied(), at.header.Gap
}

func (c *Copier) succeeded() {
	if before := c.become(Copying, nil); before != Copying {
		c.Log.Info("copying the journal to EventStoreDB", "stream", c.stream)
	}
}

// failed logs a change of state, and not each attempt.
func (c *Copier) failed(err error) {
	if errors.Is(err, ErrRefused) {
		if c.become(Blocked, err) != Blocked {
			c.Log.Error("the journal is not copied to EventStoreDB", "stream", c.stream, "error", err)
		}
	} else if c.become(Waiting, err) != Waiting {
		c.Log.Warn("the copy of the journal waits for EventStoreDB", "stream", c.stream, "error", err)
	}
}

func (c *Copier) become(state State, err error) (before State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.status.Since = time.Time{}
	} else if c.status.Err == nil {
		c.status.Since = c.Now()
	}
	before, c.status.State, c.status.Err = c.status.State, state, err
	return before
}
