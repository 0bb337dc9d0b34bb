package queue

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

const (
	// progressInterval is how often a watcher looks at a running job's progress.
	progressInterval = 100 * time.Millisecond
	// watchBatchMax is how many events a watcher holds at once.
	watchBatchMax = 32
)

// An Update is a job as it stands after something happened to it.
type Update struct {
	Job      projections.Summary
	Progress job.Progress         // the latest, which is zero until a step reports
	Message  *projections.Message // if that is what happened
}

// Watch follows a job until it ends or is paused, and returns it then. It calls
// report with the job as it stands and its messages so far, and after that with
// every event, in order, and with progress. An error from report ends the watch.
//
// A watcher reads the journal at its own pace, and so never holds up the job, only
// trimming. If
// the job cannot end under this engine, Watch returns it with ErrStopped or an
// error that wraps ErrStalled. It does not claim the job.
func (e *Engine) Watch(ctx context.Context, id string, report func(Update) error) (projections.Job, error) {
	pin := e.runtime.Journal.Pin(e.runtime.Journal.Head())
	defer pin.Close()
	current, err := e.Get(id)
	if err != nil {
		return current, err
	}
	w := watcher{job: current, report: report}
	if err := w.begin(); err != nil {
		return w.job, err
	}
	for {
		seen, err := e.observe(current.ID)
		if err == nil {
			err = w.follow(e.runtime.Journal, seen)
		}
		if err != nil || !w.job.Status.Active() {
			return w.job, err
		}
		pin.Move(seen.position)
		if seen.hopeless != nil {
			return w.job, seen.hopeless
		}
		if err := e.awaitNews(ctx, seen); err != nil {
			return w.job, err
		}
	}
}

// Wait is Watch for a caller who wants only the end.
func (e *Engine) Wait(ctx context.Context, id string) (projections.Job, error) {
	return e.Watch(ctx, id, func(Update) error { return nil })
}

// An observation is what the engine knew of a job at one moment.
type observation struct {
	summary  projections.Summary
	worker   *worker // nil unless it was running
	hopeless error
	position uint64
	changed  <-chan struct{}
}

func (e *Engine) observe(id string) (observation, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	summary, err := e.find(id)
	seen := observation{summary, e.running[id], e.schedule.stallOf(id), e.queue.Position(), e.changes()}
	if e.stopping() && seen.worker == nil {
		seen.hopeless = ErrStopped
	}
	return seen, err
}

func (e *Engine) awaitNews(ctx context.Context, seen observation) error {
	var tick <-chan struct{}
	if seen.worker != nil {
		var stop func() bool
		tick, stop = e.runtime.After(progressInterval)
		defer stop()
	}
	select {
	case <-e.runtime.Journal.Advanced(seen.position):
		return e.runtime.Journal.Err()
	case <-seen.changed:
	case <-tick:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

// A watcher is what one caller of Watch has been told.
type watcher struct {
	job      projections.Job
	progress job.Progress
	told     int // how many of the job's messages
	report   func(Update) error
}

func (w *watcher) begin() error {
	for {
		if err := w.tell(); err != nil || w.told == len(w.job.Messages) {
			return err
		}
	}
}

// follow reports all that lies between what the watcher knows and what was seen.
func (w *watcher) follow(journal *events.Journal, seen observation) error {
	for w.job.Version < seen.summary.Version {
		batch, err := w.read(journal, seen.summary.Version)
		if err != nil {
			return err
		}
		for _, event := range batch {
			w.job.Apply(event)
			if err := w.tell(); err != nil {
				return err
			}
		}
	}
	progress := w.progress
	if seen.worker != nil {
		// A new worker has nothing to report yet.
		progress = cmp.Or(seen.worker.reported(), progress)
	}
	if w.job.Summary == seen.summary && w.progress == progress {
		return nil
	}
	w.job.Summary, w.progress = seen.summary, progress
	return w.tell()
}

// read returns the job's next few events, up to a version. They are reported
// after the read, because an open read keeps the journal from closing.
func (w *watcher) read(journal *events.Journal, last uint64) (batch []events.Event, err error) {
	for event, err := range journal.ReadStream(events.JobStreamPrefix+w.job.ID, w.job.Version) {
		if err != nil {
			return nil, err
		}
		if batch = append(batch, event); event.Version >= last || len(batch) == watchBatchMax {
			return batch, nil
		}
	}
	return nil, fmt.Errorf("job %s: its stream ends before version %d: %w", w.job.ID, last, events.ErrDamaged)
}

// tell reports the job, with its first untold message if it has one.
func (w *watcher) tell() error {
	update := Update{Job: w.job.Summary, Progress: w.progress}
	if w.told < len(w.job.Messages) {
		update.Message = new(w.job.Messages[w.told])
		w.told++
	}
	return w.report(update)
}
