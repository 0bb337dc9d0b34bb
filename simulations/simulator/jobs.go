package simulator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/bridge/index"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
)

// jobs holds the process queue to its promises. It folds the events itself, so that a fault in a projection cannot hide.
type jobs struct {
	*world
	byID       map[string]*trackedJob
	all        []*trackedJob
	unfinished []*trackedJob // in the order in which they joined the queue
	unanswered int           // requests of clients
}

type trackedJob struct {
	*events.JobSubmitted
	id      string
	data    []byte
	attempt int
	// done counts the steps that are recorded as done, and standing those that were begun and not undone.
	done, standing int
	outcome        events.Outcome // 0 while unfinished
	failure        string
	// mayBeDropped says that it has been finished for long enough to be trimmed away.
	mayBeDropped bool
	// runningIn is the process in which one of its steps is under way, if that is alive.
	runningIn *process
}

func newJobs(w *world) feature {
	j := &jobs{world: w, byID: map[string]*trackedJob{}}
	w.jobs = j
	change := func(route string, eligible func(*trackedJob) bool) func(*arguments) {
		return func(*arguments) {
			for _, latest := range slices.Backward(j.all) {
				if eligible(latest) {
					request(w, route, api.JobIDs{Jobs: []string{latest.id}}, nil)
					return
				}
			}
		}
	}
	// Messages and notices are promised to arrive only if nobody aborts them.
	abortable := func(t *trackedJob) bool {
		return t.outcome == 0 && !strings.HasPrefix(t.Kind, "message/") && t.Kind != "notify" && t.Kind != index.Kind
	}
	return feature{
		verbs: []verb{
			{name: "abort", weight: 2, fault: true, do: change("POST /v1/jobs/abort", abortable)},
			{name: "abort-transfer", weight: 1, fault: true, do: change("POST /v1/jobs/abort", func(t *trackedJob) bool { return t.outcome == 0 && t.Kind == index.Kind })},
			{name: "retry", weight: 1, do: change("POST /v1/jobs/retry", func(t *trackedJob) bool { return t.outcome > events.OutcomeDone })},
		},
		observe: j.observe,
		owed: func() string {
			if len(j.unfinished) > 0 {
				return "job " + j.unfinished[0].id + " has not ended"
			}
			if j.unanswered > 0 {
				return "a request has not been answered"
			}
			return ""
		},
		conclude: j.compareProjection,
	}
}

func (j *jobs) acknowledge(id string) {
	if j.byID[id] == nil {
		j.violate("rule 1: job %s was acknowledged, and is not in the journal", id)
	}
}

// of returns the job that an event is about, or nil.
func (j *jobs) of(event events.Event) *trackedJob {
	return j.byID[strings.TrimPrefix(event.Stream, events.JobStreamPrefix)]
}

func (j *jobs) observe(event events.Event) {
	t := j.of(event)
	switch e := event.Payload.(type) {
	case *events.JobSubmitted:
		if t != nil {
			j.violate("job %s was submitted twice", t.id)
		}
		t = &trackedJob{JobSubmitted: e, id: strings.TrimPrefix(event.Stream, events.JobStreamPrefix), data: e.Data}
		j.byID[t.id], j.all, j.unfinished = t, append(j.all, t), append(j.unfinished, t)
		j.report.Jobs++
	case *events.JobStepStarted:
		if e.Step != t.done || t.outcome != 0 {
			j.violate("job %s starts step %d, and has done %d", t.id, e.Step, t.done)
		}
		t.attempt, t.standing = e.Attempt, e.Step+1
		j.checkTurn(t)
	case *events.JobStepDone:
		t.done, t.data = e.Step+1, e.Data
	case *events.JobStepFailed:
		t.failure = e.Error
	case *events.JobUndoStarted:
		if t.attempt = e.Attempt; e.Step != t.lastUndoOwed() {
			j.violate("job %s undoes step %d, and owes step %d first", t.id, e.Step, t.lastUndoOwed())
		}
	case *events.JobUndone:
		t.standing = e.Step
	case *events.JobRetried:
		t.done, t.standing, t.outcome, j.unfinished = e.Step, e.Step, 0, append(j.unfinished, t)
	case *events.JobPaused:
		j.violate("job %s is paused: %s", t.id, e.Reason)
	case *events.JobEnded:
		j.end(t, e.Outcome)
	}
}

func (t *trackedJob) lastUndoOwed() int {
	step := t.standing - 1
	for step >= 0 && !t.Steps[step].Undoable {
		step--
	}
	return step
}

func (j *jobs) checkTurn(t *trackedJob) {
	first := slices.IndexFunc(j.unfinished, func(other *trackedJob) bool { return other.Key == t.Key })
	if t.Key != "" && first >= 0 && j.unfinished[first] != t {
		j.violate("job %s has overtaken job %s, which has the same ordering key", t.id, j.unfinished[first].id)
	}
}

func (j *jobs) end(t *trackedJob, outcome events.Outcome) {
	t.outcome = outcome
	j.unfinished = slices.DeleteFunc(j.unfinished, func(other *trackedJob) bool { return other == t })
	text := fmt.Sprintf("%s %s: job %s", t.Kind, projections.StatusOf(outcome), t.id)
	if outcome == events.OutcomeFailed {
		text += ": " + strings.ReplaceAll(t.failure, j.scratch, "")
	}
	j.note("%s", text)
	switch {
	case outcome == events.OutcomeDone && t.done < len(t.Steps):
		j.violate("job %s is done after %d of its steps", t.id, t.done)
	case outcome != events.OutcomeDone && t.lastUndoOwed() >= 0:
		j.violate("job %s has ended, and still owes the undo of step %d", t.id, t.lastUndoOwed())
	}
}

// mustSucceed runs until a job that was submitted after the faults stopped has ended.
func (j *jobs) mustSucceed(id string) {
	j.settle()
	if t := j.byID[id]; t == nil {
		j.violate("rule 6: job %s is refused although the faults have stopped", id)
	} else if t.outcome != events.OutcomeDone {
		j.violate("rule 6: %s job %s fails although the faults have stopped: %s", t.Kind, id, t.failure)
	}
}

func (j *jobs) compareProjection() {
	for _, t := range j.all {
		shown, err := j.machine.process.server.Engine.Get(t.id)
		switch {
		case errors.Is(err, projections.ErrNoJob) && t.mayBeDropped:
		case err != nil:
			j.violate("rule 1: %v", err)
		case shown.Status != projections.StatusOf(t.outcome):
			j.violate("job %s is shown as %s, and is %s", t.id, shown.Status, projections.StatusOf(t.outcome))
		}
	}
}

// register adds a workflow to a process, with a check before each step and undo.
func register[D any](p *process, workflow job.Workflow[D]) {
	type action = func(context.Context, *job.Run, *D) error
	watch := func(do action) action {
		if do == nil {
			return nil
		}
		return func(ctx context.Context, run *job.Run, data *D) error {
			if !p.alive() {
				return errKilled
			}
			t := p.world.jobs.begin(p, run)
			err := do(ctx, run, data)
			if p.alive() {
				t.runningIn = nil
			}
			return err
		}
	}
	workflow.Steps = slices.Clone(workflow.Steps)
	for i, step := range workflow.Steps {
		workflow.Steps[i].Do, workflow.Steps[i].Undo = watch(step.Do), watch(step.Undo)
	}
	p.workflows = append(p.workflows, workflow)
}

func (j *jobs) begin(p *process, run *job.Run) *trackedJob {
	t, running := j.byID[run.JobID], 0
	if t == nil || t.attempt != run.Attempt {
		j.violate("attempt %d of job %s acts before its start is durable", run.Attempt, run.JobID)
		return new(trackedJob)
	}
	if t.runningIn == p {
		j.violate("job %s runs twice at once", t.id)
	}
	t.runningIn = p
	for _, other := range j.unfinished {
		if outside := j.queueOptions.Outside; other.runningIn == p && slices.Contains(outside, other.Kind) == slices.Contains(outside, t.Kind) {
			running++
		}
	}
	if running > workers {
		j.violate("rule 8: %d jobs run on %d workers", running, workers)
	}
	return t
}
