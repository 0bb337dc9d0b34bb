package replica

import (
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/events"
)

// StateVersion rises whenever State or Evolve changes.
const StateVersion = 2

// progressEvery is how far a replica advances before that alone is worth an event. After a crash, a host so takes its
// replica for up to that much older than it is.
const progressEvery = time.Minute

// State is what a host must remember of a dataset's replication, as its primary or as its standby.
type State struct {
	Dataset string
	Paused  bool
	// Held is nil unless the guard has stopped the sending.
	Held      *events.ReplicaHeld
	Allowance uint64
	Count     events.ReplicaCounted
	Progress  events.ReplicaProgressed
	Rejoined  events.ReplicaRejoined
}

func (s State) halted() bool { return s.Paused || s.Held != nil }

func (s State) hasCounted(count Count) bool {
	known := s.Count
	known.Dataset, known.Allowance = count.Dataset, s.Allowance
	if known.Began.Equal(count.Began) {
		known.Began = count.Began
	}
	return known == events.ReplicaCounted(count)
}

// A Message is one of the types below.
type Message interface{ isMessage() }

type (
	// Pause stops or resumes the sending.
	Pause struct {
		Dataset string
		Paused  bool
	}
	// Hold reports that the guard has tripped.
	Hold events.ReplicaHeld
	// Count reports what the guard has added up.
	Count events.ReplicaCounted
	// Approve ends a hold.
	Approve events.ReplicaApproved
	// Spend reports that all that was approved has been sent.
	Spend struct{ Dataset string }
	// Advance reports progress. Final has it recorded, however little it is.
	Advance struct {
		events.ReplicaProgressed
		Final bool
	}
	// Rejoin makes the dataset's directory a replica, or reports that the setting aside is over.
	Rejoin events.ReplicaRejoined
)

func (Pause) isMessage()   {}
func (Hold) isMessage()    {}
func (Count) isMessage()   {}
func (Approve) isMessage() {}
func (Spend) isMessage()   {}
func (Advance) isMessage() {}
func (Rejoin) isMessage()  {}

type noEffect struct{}

// Decision is what a dataset's replication does about a message.
type Decision = entity.Decision[noEffect]

func record(payloads ...events.Payload) Decision { return Decision{Events: payloads} }

// Decide answers a message.
func Decide(s State, message Message, _ time.Time) Decision {
	switch m := message.(type) {
	case Pause:
		if m.Paused && !s.Paused {
			return record(&events.ReplicaPaused{Dataset: m.Dataset})
		}
		if !m.Paused && s.Paused {
			return record(&events.ReplicaResumed{Dataset: m.Dataset})
		}
	case Hold:
		if s.Held == nil {
			return record(new(events.ReplicaHeld(m)))
		}
	case Count:
		if s.Held == nil && !s.hasCounted(m) {
			return record(new(events.ReplicaCounted(m)))
		}
	case Approve:
		if s.Held != nil {
			return record(&events.ReplicaCounted{Dataset: m.Dataset}, new(events.ReplicaApproved(m)))
		}
	case Spend:
		if s.Held == nil && s.Allowance > 0 {
			return record(&events.ReplicaApproved{Dataset: m.Dataset})
		}
	case Advance:
		if isNews(s.Progress, m) {
			return record(&m.ReplicaProgressed)
		}
	case Rejoin:
		return rejoin(s, events.ReplicaRejoined(m))
	}
	return Decision{}
}

func isNews(known events.ReplicaProgressed, m Advance) bool {
	ahead := m.CurrentAsOf.Sub(known.CurrentAsOf)
	known.CurrentAsOf = m.CurrentAsOf
	return known != m.ReplicaProgressed || ahead < 0 || ahead >= progressEvery || ahead > 0 && m.Final
}

// rejoin leaves nothing of what the host knew as the primary.
func rejoin(s State, rejoined events.ReplicaRejoined) Decision {
	switch name := rejoined.Dataset; {
	case rejoined.SettingAside:
		return record(&events.ReplicaResumed{Dataset: name}, &events.ReplicaCounted{Dataset: name}, &events.ReplicaApproved{Dataset: name},
			&events.ReplicaProgressed{Dataset: name}, &rejoined)
	case s.Rejoined != rejoined:
		return record(&rejoined)
	default:
		return Decision{}
	}
}

// Evolve returns the state after an event.
func Evolve(s State, event events.Event) State {
	switch e := event.Payload.(type) {
	case *events.ReplicaPaused:
		s.Dataset, s.Paused = e.Dataset, true
	case *events.ReplicaResumed:
		s.Dataset, s.Paused = e.Dataset, false
	case *events.ReplicaHeld:
		s.Dataset, s.Held, s.Allowance = e.Dataset, e, 0
	case *events.ReplicaCounted:
		s.Dataset, s.Count, s.Allowance = e.Dataset, *e, e.Allowance
	case *events.ReplicaApproved:
		s.Dataset, s.Held, s.Allowance = e.Dataset, nil, e.Allowance
	case *events.ReplicaProgressed:
		s.Dataset, s.Progress = e.Dataset, *e
	case *events.ReplicaRejoined:
		s.Dataset, s.Rejoined = e.Dataset, *e
	}
	return s
}
