package queue

import (
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/projections"
)

// Board returns the queue as a person watches it. visible must not call the engine.
func (e *Engine) Board(filter projections.Filter, visible func(projections.Subject) bool) (projections.Board, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.advance(); err != nil {
		return projections.Board{}, err
	}
	return e.queue.Board(filter, visible), nil
}

// Progress returns what a job's running step has last reported, which is zero for any other job.
func (e *Engine) Progress(id string) job.Progress {
	e.mu.Lock()
	running := e.running[id]
	e.mu.Unlock()
	if running == nil {
		return job.Progress{}
	}
	return running.reported()
}
