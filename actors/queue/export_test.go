package queue

import "github.com/holdfast/holdfast/projections"

// Spoil does what a bug in the live fold might: it takes a job for done.
func (e *Engine) Spoil(id string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	job := e.queue.Own(id)
	job.Status = projections.Done
	e.schedule.update(job, e.runtime.Clock.Now())
}
