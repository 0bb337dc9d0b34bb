package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

// StepsMax is the most steps that a workflow has.
const StepsMax = 64

// A Workflow defines a kind of job. D is the kind's own struct of settings,
// progress and result; its exported fields are what the job remembers.
type Workflow[D any] struct {
	Kind string
	// Version rises when the steps or D change so that a job submitted before
	// could not go on. Such a job is then paused.
	Version int
	Steps   []Step[D]
}

// A Step is one resumable part of a job. Do and Undo are idempotent, since
// either may be cut off at any point and run again, and they return soon after
// ctx ends.
//
// Changes to data are recorded when the function returns, unless the host is
// stopping and it returns an error. That is like a crash: the next attempt is
// given the same data as this one.
type Step[D any] struct {
	Name string
	// Do returns nil when it is done, and the error of Wait or WaitUntil to be
	// tried again later. Any other error, or a panic, fails the job.
	Do func(ctx context.Context, run *Run, data *D) error
	// Undo, if not nil, reverses Do, however little of it ran. It is tried again
	// with back-off until it returns nil.
	Undo func(ctx context.Context, run *Run, data *D) error
}

// Encode returns the form of a job's data that is submitted and stored.
func Encode[D any](data D) ([]byte, error) {
	encoded, err := events.EncodeData(data)
	if err != nil {
		return nil, fmt.Errorf("encode the job's data: %w", err)
	}
	return encoded, checkSize(encoded)
}

func checkSize(data []byte) error {
	if len(data) > DataBytesMax {
		return fmt.Errorf("the job's data takes %d bytes, and the limit is %d", len(data), DataBytesMax)
	}
	return nil
}

// Decode returns a job's data as last recorded.
func Decode[D any](job projections.Job) (D, error) {
	data, err := events.DecodeData[D](job.Data)
	if err != nil {
		return data, fmt.Errorf("job %s: decode its data: %w", job.ID, err)
	}
	return data, nil
}

// A Definition is a Workflow of any data type.
type Definition interface {
	plan() (Plan, error)
	check(data []byte) error
	// run returns the data to record, even when it also returns an error.
	run(ctx context.Context, run *Run, effect Effect) ([]byte, error)
}

func (w Workflow[D]) plan() (Plan, error) {
	if w.Kind == "" || len(w.Steps) == 0 || len(w.Steps) > StepsMax {
		return Plan{}, fmt.Errorf("workflow %q needs a kind and 1 to %d steps", w.Kind, StepsMax)
	}
	plan := Plan{Kind: w.Kind, Version: w.Version}
	for i, step := range w.Steps {
		taken := slices.ContainsFunc(plan.Steps, func(s events.JobStep) bool { return s.Name == step.Name })
		if step.Name == "" || taken || step.Do == nil {
			return Plan{}, fmt.Errorf("workflow %q: step %d needs a name of its own and a Do", w.Kind, i+1)
		}
		plan.Steps = append(plan.Steps, events.JobStep{Name: step.Name, Undoable: step.Undo != nil})
	}
	return plan, nil
}

func (w Workflow[D]) check(data []byte) error {
	if err := checkSize(data); err != nil {
		return err
	}
	if _, err := events.DecodeData[D](data); err != nil {
		return fmt.Errorf("the data is not that of a %s job: %w", w.Kind, err)
	}
	return nil
}

func (w Workflow[D]) run(ctx context.Context, run *Run, effect Effect) ([]byte, error) {
	data, err := events.DecodeData[D](effect.Data)
	if err != nil {
		return effect.Data, fmt.Errorf("decode the job's data: %w", err)
	}
	action := w.Steps[effect.Step].Do
	if effect.Undo {
		action = w.Steps[effect.Step].Undo
	}
	err = action(ctx, run, &data)
	encoded, encodeErr := Encode(data)
	if encodeErr != nil {
		return effect.Data, errors.Join(err, encodeErr)
	}
	return encoded, err
}
