// Package schedule starts jobs on time.
//
// It promises that a slot starts one job at most, also across a crash or a change of the clock; that slots which were
// missed are made up by one run; and that no run starts while the one before is unfinished.
package schedule

import (
	"slices"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
)

// StateVersion rises whenever State or Evolve changes.
const StateVersion = 2

// recentMax slots are remembered, so that they do not run again when the clock is set back over them.
const recentMax = events.ScheduleSlotsKept

// State is how far a schedule has got.
type State struct {
	// From is the time after which slots count. It is zero for a schedule that no daemon has seen yet.
	From   time.Time
	Recent []int64 // slots that have fired, in Unix seconds
	Fired  uint64
	Paused bool
}

// Timing is when something runs.
type Timing struct {
	Schedule config.Schedule
	Zone     config.Zone
	// Changed is when an on-change schedule's dataset was last seen to need a run, or zero.
	Changed time.Time
}

// Message is one of the types below.
type Message interface{ isMessage() }

// Tick has the schedule look at the time.
type Tick struct {
	Name   string
	Timing Timing
	// Busy says that the last run has not finished.
	Busy bool
}

// Pause stops or resumes the schedule.
type Pause struct{ Paused bool }

// Started reports the result of a Start.
type Started struct {
	Start
	Job string
	Err error
}

// Start is the effect of starting a run. Its number names its job, so starting it again after a crash starts no second one.
type Start struct {
	Number     uint64
	Slot, From time.Time
}

func (Tick) isMessage()    {}
func (Pause) isMessage()   {}
func (Started) isMessage() {}

// Decision is what a schedule does about a message.
type Decision = entity.Decision[Start]

// Next returns the first slot that has not run, which may be in the past, or the zero time.
func (s State) Next(timing Timing) time.Time {
	if s.Paused || s.From.IsZero() {
		return time.Time{}
	}
	slot := timing.Schedule.Next(s.From, timing.Zone)
	if timing.Schedule.IsOnChange() && !timing.Changed.After(s.From) {
		return time.Time{}
	} else if timing.Schedule.IsOnChange() && timing.Changed.After(slot) {
		return timing.Changed
	}
	for timing.Schedule.Interval() == 0 && !slot.IsZero() && slices.Contains(s.Recent, slot.Unix()) {
		slot = timing.Schedule.Next(slot, timing.Zone)
	}
	return slot
}

// needsAnchor says that the schedule is new, or that the clock has gone back.
func (s State) needsAnchor(now time.Time) bool { return s.From.IsZero() || now.Before(s.From) }

// Decide answers a message.
func Decide(s State, message Message, now time.Time) Decision {
	now = now.Round(0) // slots go by the wall clock
	switch m := message.(type) {
	case Tick:
		return tick(s, m, now)
	case Started:
		if m.Err != nil || m.Number != s.Fired+1 {
			return Decision{Err: m.Err}
		}
		return record(&events.ScheduleFired{Slot: m.Slot, From: m.From, Job: m.Job, Number: m.Number})
	case Pause:
		if m.Paused && !s.Paused {
			return record(&events.SchedulePaused{})
		}
		if !m.Paused && s.Paused {
			return record(&events.ScheduleResumed{From: now})
		}
	}
	return Decision{}
}

func tick(s State, m Tick, now time.Time) Decision {
	if s.needsAnchor(now) {
		return record(&events.ScheduleAnchored{Name: m.Name, From: now})
	}
	slot := s.Next(m.Timing)
	if slot.IsZero() || slot.After(now) || m.Busy {
		return Decision{}
	}
	// Counting on from now passes over every other slot that was missed. A run on time counts from its slot, or else
	// an interval would drift. That of an on-change schedule is the least there may be.
	start := Start{Number: s.Fired + 1, Slot: slot, From: now}
	if now.Sub(slot) < m.Timing.Schedule.Interval()/2 && !m.Timing.Schedule.IsOnChange() {
		start.From = slot
	}
	return Decision{Effects: []Start{start}}
}

func record(payload events.Payload) Decision { return Decision{Events: []events.Payload{payload}} }

// Evolve returns the state after an event.
func Evolve(s State, event events.Event) State {
	switch e := event.Payload.(type) {
	case *events.ScheduleAnchored:
		s.From = e.From
	case *events.ScheduleFired:
		s.From, s.Fired = e.From, max(e.Number, s.Fired+1)
		if !e.Late() {
			s.Recent = append(slices.Clone(s.Recent[max(0, len(s.Recent)-recentMax+1):]), e.Slot.Unix())
		}
	case *events.SchedulePaused:
		s.Paused = true
	case *events.ScheduleResumed:
		s.Paused, s.From = false, e.From
	}
	return s
}
