package events

import "time"

// ScheduleStreamPrefix and a schedule's id together name its stream.
const ScheduleStreamPrefix = "schedule/"

// ScheduleSlotsKept is how many of its latest slots a schedule remembers.
const ScheduleSlotsKept = 256

// ScheduleAnchored makes slots count from a time: when the schedule is new, or the
// clock has been set back.
type ScheduleAnchored struct {
	Name string
	From time.Time
}

// ScheduleFired says that a slot has its job.
type ScheduleFired struct {
	Slot time.Time
	From time.Time // later slots count from here
	Job  string
	// Number counts the schedule's runs from 1, so that the earlier ones can be
	// trimmed. It is 0 in schema 1.
	Number uint64
}

// Late says that the run does not count as its slot's. The clock may have been years
// ahead, and once that is put right the slot is still to come.
func (e *ScheduleFired) Late() bool { return e.From.Sub(e.Slot) > 24*time.Hour }

// SchedulePaused stops a schedule.
type SchedulePaused struct{}

// ScheduleResumed starts it again. The slots in between are not made up.
type ScheduleResumed struct{ From time.Time }

// Type implements Payload.
func (*ScheduleAnchored) Type() Type { return TypeScheduleAnchored }

func (e *ScheduleAnchored) fields(c *coder) {
	c.string(&e.Name)
	c.time(&e.From)
}

// Type implements Payload.
func (*ScheduleFired) Type() Type { return TypeScheduleFired }

func (e *ScheduleFired) fields(c *coder) {
	c.time(&e.Slot)
	c.time(&e.From)
	c.string(&e.Job)
	if c.schema >= 2 {
		c.unsigned(&e.Number)
	}
}

// Type implements Payload.
func (*SchedulePaused) Type() Type { return TypeSchedulePaused }

func (*SchedulePaused) fields(*coder) {}

// Type implements Payload.
func (*ScheduleResumed) Type() Type { return TypeScheduleResumed }

func (e *ScheduleResumed) fields(c *coder) {
	c.time(&e.From)
}
