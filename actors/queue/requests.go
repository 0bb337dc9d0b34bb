package queue

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/projections"
)

const (
	// LabelBytesMax bounds a request's dataset, key and caller.
	LabelBytesMax = 4096
	// LengthMax bounds the jobs that are queued, running or waiting.
	LengthMax = 1_000_000
	// batchMax is how many jobs Abort and Retry ask at once, to share syncs.
	batchMax = 512
)

// A Request asks for a job.
type Request struct {
	// ID, if not empty, comes from job.NewID and makes the request safe to repeat.
	ID      string
	Kind    string
	Dataset string
	Key     string // the ordering key; empty for a job that may run beside any other
	Caller  string
	Data    []byte // from job.Encode
}

// Submit queues a job and returns its id once it is durable. If the id exists,
// that job is claimed and otherwise left as it is.
func (e *Engine) Submit(ctx context.Context, request Request) (id string, err error) {
	if id = request.ID; id == "" {
		if id, err = job.NewID(e.runtime.Random); err != nil {
			return "", err
		}
	}
	if err := errors.Join(job.CheckID(id), e.registry.Check(request.Kind, request.Data)); err != nil {
		return "", fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if max(len(request.Dataset), len(request.Key), len(request.Caller)) > LabelBytesMax {
		return "", fmt.Errorf("%w: its dataset, key or caller is longer than %d bytes", ErrInvalid, LabelBytesMax)
	}
	if e.length() >= LengthMax {
		return "", ErrFull
	}
	if request.Caller != "" {
		ctx = entity.WithCaller(ctx, request.Caller)
	}
	submit := job.Submit{Plan: *e.registry.Plan(request.Kind), Dataset: request.Dataset, Key: request.Key, Data: request.Data}
	if err := e.ask(ctx, id, submit); err != nil {
		return "", err
	}
	return id, e.claimQueued(id)
}

// claimQueued claims a job that the caller has just queued. If the queue no longer
// knows it, it has already ended and been trimmed, and the request has not failed.
func (e *Engine) claimQueued(id string) error {
	if err := e.Claim(id); !errors.Is(err, projections.ErrNoJob) {
		return err
	}
	return nil
}

func (e *Engine) length() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.schedule.slots)
}

// Claim brings a job, and the others of its ordering key, into the scope of a
// one-command host. It journals nothing, and means nothing to a daemon.
//
// Here and below, a job is named by its id or by any prefix that is unique.
func (e *Engine) Claim(id string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	summary, err := e.find(id)
	if err != nil {
		return err
	}
	e.schedule.claim(summary.ID, e.runtime.Clock.Now())
	return e.advance()
}

// Retry queues and claims jobs that failed, were aborted or interrupted, or are
// paused or waiting. One whose undos have run begins again at its first step, and
// any other at the step that it had reached. The errors of all jobs are joined.
func (e *Engine) Retry(ctx context.Context, ids ...string) error {
	retried, err := e.askAll(ctx, ids, job.Retry{})
	for _, id := range retried {
		err = errors.Join(err, e.claimQueued(id))
	}
	return err
}

// Abort cancels the running step of each job, waits for it, and runs the undos.
// It returns when each has ended, or has an undo that must wait. A job whose last
// step succeeds all the same ends as done. The errors of all jobs are joined.
func (e *Engine) Abort(ctx context.Context, ids ...string) error {
	aborted, refusals := e.askAll(ctx, ids, job.Abort{})
	return errors.Join(refusals, e.await(ctx, func() bool {
		for len(aborted) > 0 && !e.underWay(aborted[0]) {
			aborted = aborted[1:]
		}
		return len(aborted) == 0
	}))
}

// underWay reports whether a job is running or about to. It needs e.mu.
func (e *Engine) underWay(id string) bool {
	return e.running[id] != nil || e.started && !e.stopping() && e.schedule.isReady(id)
}

// Get returns all that is known of a job.
func (e *Engine) Get(id string) (projections.Job, error) {
	e.mu.Lock()
	summary, err := e.find(id)
	e.mu.Unlock()
	if err != nil {
		return projections.Job{}, err
	}
	return projections.ReadJob(e.runtime.Journal, summary)
}

// List returns one page of the jobs that pass a filter, oldest first.
func (e *Engine) List(filter projections.Filter) (projections.Page, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.advance(); err != nil {
		return projections.Page{}, err
	}
	return e.queue.List(filter), nil
}

// Overview sums up the queue.
func (e *Engine) Overview() (projections.Overview, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.advance(); err != nil {
		return projections.Overview{}, err
	}
	return e.queue.Overview(), nil
}

// find looks a job up as the journal has it now. It needs e.mu.
func (e *Engine) find(id string) (projections.Summary, error) {
	if err := e.advance(); err != nil {
		return projections.Summary{}, err
	}
	return e.queue.Find(id)
}

func (e *Engine) ask(ctx context.Context, id string, message job.Message) error {
	// Work can be queued until termination. It then runs under the next engine.
	if _, isSubmit := message.(job.Submit); !isSubmit && e.stopping() {
		return ErrStopped
	}
	if _, err := e.jobs.Ask(ctx, id, message); err != nil {
		return fmt.Errorf("job %s: %w", id, err)
	}
	return nil
}

// askAll sends one message to many jobs, and returns the full ids of those that
// accepted it.
func (e *Engine) askAll(ctx context.Context, prefixes []string, message job.Message) (accepted []string, err error) {
	ids, errs := make([]string, len(prefixes)), make([]error, len(prefixes))
	e.mu.Lock()
	for i, prefix := range prefixes {
		var summary projections.Summary
		summary, errs[i] = e.find(prefix)
		ids[i] = summary.ID
	}
	// Holding the queue still keeps it from starting a job that is about to be
	// aborted, merely because the one ahead of it just was.
	e.held++
	e.mu.Unlock()

	var asking sync.WaitGroup
	places := make(chan struct{}, batchMax)
	for i, id := range ids {
		if errs[i] != nil {
			continue
		}
		places <- struct{}{}
		asking.Add(1)
		e.runtime.Go(func() {
			defer asking.Done()
			errs[i] = e.ask(ctx, id, message)
			<-places
		})
	}
	asking.Wait()

	e.mu.Lock()
	defer e.mu.Unlock()
	e.held--
	for i, id := range ids {
		if errs[i] == nil {
			accepted = append(accepted, id)
		}
	}
	return accepted, errors.Join(errors.Join(errs...), e.advance())
}
