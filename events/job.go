package events

import (
	"log/slog"
	"time"
)

// JobStreamPrefix and a job's id together name the job's stream.
const JobStreamPrefix = "job/"

// JobSubmitted begins a job. It lists the steps, so that the job can be shown
// and aborted by a build that does not know its workflow.
type JobSubmitted struct {
	Kind     string
	Workflow int // the workflow's version
	Steps    []JobStep
	Dataset  string
	Key      string // jobs that share a non-empty key run in order
	Data     []byte // the kind's own struct; see EncodeData
}

// JobStep describes one step of a submitted job.
type JobStep struct {
	Name     string
	Undoable bool
}

// JobStepStarted is durable before the step does anything.
type JobStepStarted struct {
	Step    int
	Name    string
	Attempt int // counts the starts of all the job's steps and undos
}

// JobStepDone holds the job's data as the step left it.
type JobStepDone struct {
	Step int
	Data []byte
}

// JobStepFailed makes the undos owed. Data holds any partial result.
type JobStepFailed struct {
	Step  int
	Error string
	Data  []byte
}

// JobWaiting says that a step or an undo is to be tried again later.
type JobWaiting struct {
	Reason  string
	RetryAt time.Time
	Data    []byte
}

// JobUndoStarted is durable before the undo does anything.
type JobUndoStarted struct {
	Step    int
	Name    string
	Attempt int
}

// JobUndone holds the job's data as the undo left it.
type JobUndone struct {
	Step int
	Data []byte
}

// JobAbortRequested makes the undos owed, once any running step has returned.
type JobAbortRequested struct{}

// JobInterrupted says that the host stopped or died while the job was running.
type JobInterrupted struct{}

// JobPaused takes a job out of the queue until somebody retries or aborts it.
type JobPaused struct{ Reason string }

// JobResumed queues a waiting or paused job, to go on from where it was.
type JobResumed struct{}

// JobRetried queues a failed or aborted job, to begin at Step with Data.
type JobRetried struct {
	Step int
	Data []byte
}

// JobEnded says that no step and no undo is left to run.
type JobEnded struct{ Outcome Outcome }

// Outcome is how a job ended.
type Outcome uint8

// The outcomes. The numbers are stored.
const (
	OutcomeDone Outcome = iota + 1
	OutcomeFailed
	OutcomeAborted
)

// JobMessage is a line that a step wrote for whoever follows the job.
type JobMessage struct {
	Level slog.Level
	Text  string
}

// Type implements Payload.
func (*JobSubmitted) Type() Type { return TypeJobSubmitted }

func (e *JobSubmitted) fields(c *coder) {
	c.string(&e.Kind)
	integer(c, &e.Workflow)
	list(c, &e.Steps, func(step *JobStep) {
		c.string(&step.Name)
		c.bool(&step.Undoable)
	})
	c.string(&e.Dataset)
	c.string(&e.Key)
	c.bytes(&e.Data)
}

// Type implements Payload.
func (*JobStepStarted) Type() Type { return TypeJobStepStarted }

func (e *JobStepStarted) fields(c *coder) {
	integer(c, &e.Step)
	c.string(&e.Name)
	integer(c, &e.Attempt)
}

// Type implements Payload.
func (*JobStepDone) Type() Type { return TypeJobStepDone }

func (e *JobStepDone) fields(c *coder) {
	integer(c, &e.Step)
	c.bytes(&e.Data)
}

// Type implements Payload.
func (*JobStepFailed) Type() Type { return TypeJobStepFailed }

func (e *JobStepFailed) fields(c *coder) {
	integer(c, &e.Step)
	c.string(&e.Error)
	c.bytes(&e.Data)
}

// Type implements Payload.
func (*JobWaiting) Type() Type { return TypeJobWaiting }

func (e *JobWaiting) fields(c *coder) {
	c.string(&e.Reason)
	c.time(&e.RetryAt)
	c.bytes(&e.Data)
}

// Type implements Payload.
func (*JobUndoStarted) Type() Type { return TypeJobUndoStarted }

func (e *JobUndoStarted) fields(c *coder) {
	integer(c, &e.Step)
	c.string(&e.Name)
	integer(c, &e.Attempt)
}

// Type implements Payload.
func (*JobUndone) Type() Type { return TypeJobUndone }

func (e *JobUndone) fields(c *coder) {
	integer(c, &e.Step)
	c.bytes(&e.Data)
}

// Type implements Payload.
func (*JobAbortRequested) Type() Type { return TypeJobAbortRequested }

func (*JobAbortRequested) fields(*coder) {}

// Type implements Payload.
func (*JobInterrupted) Type() Type { return TypeJobInterrupted }

func (*JobInterrupted) fields(*coder) {}

// Type implements Payload.
func (*JobPaused) Type() Type { return TypeJobPaused }

func (e *JobPaused) fields(c *coder) {
	c.string(&e.Reason)
}

// Type implements Payload.
func (*JobResumed) Type() Type { return TypeJobResumed }

func (*JobResumed) fields(*coder) {}

// Type implements Payload.
func (*JobRetried) Type() Type { return TypeJobRetried }

func (e *JobRetried) fields(c *coder) {
	integer(c, &e.Step)
	c.bytes(&e.Data)
}

// Type implements Payload.
func (*JobEnded) Type() Type { return TypeJobEnded }

func (e *JobEnded) fields(c *coder) {
	integer(c, &e.Outcome)
}

// Type implements Payload.
func (*JobMessage) Type() Type { return TypeJobMessage }

func (e *JobMessage) fields(c *coder) {
	integer(c, &e.Level)
	c.string(&e.Text)
}
