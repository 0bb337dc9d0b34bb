// Package projections holds read models folded from the journal.
//
// A projection is disposable: it is a function of the events alone, so building
// it again gives the same answers. Building or reading one appends nothing.
package projections

import (
	"strings"
	"time"

	"github.com/holdfast/holdfast/events"
)

// Status is where a job stands.
type Status string

// The statuses.
const (
	Queued  Status = "queued"
	Running Status = "running"
	Waiting Status = "waiting"
	Paused  Status = "paused"
	Done    Status = "done"
	Failed  Status = "failed"
	Aborted Status = "aborted"
)

// Statuses lists every status.
func Statuses() []Status {
	return []Status{Queued, Running, Waiting, Paused, Done, Failed, Aborted}
}

// StatusOf returns the status of a job that has ended.
func StatusOf(outcome events.Outcome) Status {
	switch outcome {
	case events.OutcomeDone:
		return Done
	case events.OutcomeAborted:
		return Aborted
	default:
		return Failed
	}
}

// Ended reports whether the job is done, failed or aborted.
func (s Status) Ended() bool { return s == Done || s == Failed || s == Aborted }

// Active reports whether the job goes on without anybody's help.
func (s Status) Active() bool { return s == Queued || s == Running || s == Waiting }

// ReasonInterrupted is the Reason of a job whose host stopped while running it.
const ReasonInterrupted = "interrupted: its host stopped while it was running"

// A Summary is what the queue keeps in memory for each job, about 400 bytes.
type Summary struct {
	ID      string
	Kind    string
	Dataset string
	Key     string // the ordering key
	Caller  string

	Status  Status
	Step    string // the step or undo begun last
	Undoing bool   // it failed or was aborted, and has not ended yet
	Reason  string // why it is waiting, paused, or queued again
	Error   string // what made a step fail

	// Each is zero until it applies.
	Created, Started, Ended, RetryAt time.Time
	Updated                          time.Time // of the last event

	Submitted uint64 // the position of the first event
	Joined    uint64 // the position at which it last joined the queue

	// Of the last event.
	Version, Position uint64
	Type              events.Type
}

// Apply folds in the job's next event.
func (s *Summary) Apply(event events.Event) {
	s.Version, s.Position, s.Type, s.Updated = event.Version, event.Position, event.Payload.Type(), event.Time
	switch e := event.Payload.(type) {
	case *events.JobSubmitted:
		s.ID = strings.TrimPrefix(event.Stream, events.JobStreamPrefix)
		s.Kind, s.Dataset, s.Key, s.Caller = e.Kind, e.Dataset, e.Key, event.Caller
		s.Created, s.Submitted = event.Time, event.Position
		s.requeue(event)
	case *events.JobStepStarted:
		s.start(e.Name, event.Time)
	case *events.JobUndoStarted:
		s.start(e.Name, event.Time)
	case *events.JobStepFailed:
		s.Undoing, s.Error = true, e.Error
	case *events.JobAbortRequested:
		s.Undoing = true
	case *events.JobWaiting:
		s.become(Waiting, e.Reason)
		s.RetryAt = e.RetryAt
	case *events.JobInterrupted:
		s.become(Queued, ReasonInterrupted)
	case *events.JobPaused:
		s.become(Paused, e.Reason)
	case *events.JobResumed:
		s.requeue(event)
	case *events.JobRetried:
		s.Step, s.Error, s.Ended = "", "", time.Time{}
		s.requeue(event)
	case *events.JobEnded:
		s.become(StatusOf(e.Outcome), "")
		s.Undoing, s.Ended = false, event.Time
	}
}

func (s *Summary) become(status Status, reason string) {
	s.Status, s.Reason, s.RetryAt = status, reason, time.Time{}
}

func (s *Summary) start(step string, now time.Time) {
	s.become(Running, "")
	s.Step = step
	if s.Started.IsZero() {
		s.Started = now
	}
}

// requeue sends a job that had left the queue to the back of it: later jobs of
// its key may be running by now.
func (s *Summary) requeue(event events.Event) {
	if !s.Status.Active() {
		s.Joined = event.Position
	}
	s.become(Queued, "")
}
