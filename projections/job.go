package projections

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/holdfast/holdfast/events"
)

// A Job is everything known about one job. It is read from the job's stream on
// demand, so that the queue need hold only the Summary.
type Job struct {
	Summary
	Workflow int // the workflow's version
	Steps    []Step
	Data     []byte // the kind's own struct, as last recorded
	Messages []Message

	// Attempt is the number of the last step or undo begun.
	Attempt int
}

// A Step is the history of one of a job's steps. Times are zero until they apply.
type Step struct {
	Name     string
	Attempts int
	Started  time.Time // the first attempt since the job was last retried
	Ended    time.Time // done or failed
	Undone   time.Time
	Error    string
}

// A Message is a line that one of a job's steps wrote.
type Message struct {
	Position uint64 // in the journal: it orders and identifies messages
	Time     time.Time
	Level    slog.Level
	Text     string
}

// ReadJob completes a summary from the journal, as of the summary's version.
func ReadJob(journal *events.Journal, summary Summary) (Job, error) {
	var job Job
	for event, err := range journal.ReadStream(events.JobStreamPrefix+summary.ID, 0) {
		if err != nil {
			return Job{}, err
		}
		if event.Version > summary.Version {
			break
		}
		job.Apply(event)
	}
	if job.Version == 0 {
		return Job{}, fmt.Errorf("job %q: %w", summary.ID, ErrNoJob) // it has just been trimmed
	}
	// The summary also knows whether anybody is running the job.
	job.Summary = summary
	return job, nil
}

// Apply folds in the job's next event.
func (j *Job) Apply(event events.Event) {
	j.Summary.Apply(event)
	switch e := event.Payload.(type) {
	case *events.JobSubmitted:
		j.Workflow, j.Data = e.Workflow, e.Data
		for _, step := range e.Steps {
			j.Steps = append(j.Steps, Step{Name: step.Name})
		}
	case *events.JobStepStarted:
		step := j.step(e.Step)
		// Attempts are not counted, since those that only waited may be trimmed.
		step.Attempts, j.Attempt = step.Attempts+max(e.Attempt-j.Attempt, 1), e.Attempt
		if step.Started.IsZero() {
			step.Started = event.Time
		}
	case *events.JobUndoStarted:
		j.Attempt = e.Attempt
	case *events.JobStepDone:
		j.step(e.Step).Ended, j.Data = event.Time, e.Data
	case *events.JobStepFailed:
		step := j.step(e.Step)
		step.Ended, step.Error, j.Data = event.Time, e.Error, e.Data
	case *events.JobWaiting:
		j.Data = e.Data
	case *events.JobUndone:
		j.step(e.Step).Undone, j.Data = event.Time, e.Data
	case *events.JobRetried:
		j.Data = e.Data
		for i, step := range j.Steps {
			if i >= e.Step {
				j.Steps[i] = Step{Name: step.Name, Attempts: step.Attempts}
			}
		}
	case *events.JobMessage:
		j.Messages = append(j.Messages, Message{event.Position, event.Time, e.Level, e.Text})
	}
}

// step tolerates a number out of range, so that a bad event spoils one line of
// a report and not the program that prints it.
func (j *Job) step(number int) *Step {
	if number < 0 || number >= len(j.Steps) {
		return new(Step)
	}
	return &j.Steps[number]
}
