// Package crew runs recursive work on a fixed number of workers.
//
// A task goes to an idle worker if there is one, and otherwise runs at once on the worker that made it. Nothing is
// queued, so memory follows the depth of the work and not its size, and a crew of one runs in program order.
package crew

import (
	"context"
	"sync"
)

// Worker is the right to run, and the tools that come with it.
type Worker[T any] struct {
	// Tools belong to the running task alone. Group.Wait and Group.Hand may exchange them for another set.
	Tools T

	idle chan T
	ctx  context.Context
	stop context.CancelCauseFunc
}

// Task is a piece of work. The first one to fail stops the crew.
type Task[T any] func(*Worker[T]) error

// Run runs a task with one worker for each set of tools, and returns the first error.
func Run[T any](ctx context.Context, tools []T, task Task[T]) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	idle := make(chan T, len(tools))
	for _, spare := range tools[1:] {
		idle <- spare
	}
	first := &Worker[T]{Tools: tools[0], idle: idle, ctx: ctx, stop: stop}
	first.run(task)
	return first.Err()
}

// Context ends when the crew stops.
func (w *Worker[T]) Context() context.Context { return w.ctx }

// Err says why the crew has stopped, or is nil.
func (w *Worker[T]) Err() error {
	if w.ctx.Err() == nil {
		return nil
	}
	return context.Cause(w.ctx)
}

func (w *Worker[T]) run(task Task[T]) {
	if w.ctx.Err() != nil {
		return
	}
	if err := task(w); err != nil {
		w.stop(err)
	}
}

// Group is a set of tasks that one task starts and waits for.
type Group[T any] struct {
	owner     *Worker[T]
	alone     bool
	delegated bool
	running   sync.WaitGroup
}

// Group starts a group. With alone set, its tasks run one after another on this worker.
func (w *Worker[T]) Group(alone bool) *Group[T] { return &Group[T]{owner: w, alone: alone} }

// Go runs a task on an idle worker or, when there is none, before it returns.
func (g *Group[T]) Go(task Task[T]) {
	owner := g.owner
	if !g.alone {
		select {
		case tools := <-owner.idle:
			g.delegate(tools, task)
			return
		default:
		}
	}
	owner.run(task)
}

// Hand is Go for one of a long row of tasks that start no others. It gives the task the owner's worker, and takes the next
// that is idle. An owner that ran the task itself would leave the others without work meanwhile.
func (g *Group[T]) Hand(task Task[T]) {
	if g.alone || cap(g.owner.idle) == 1 {
		g.owner.run(task)
		return
	}
	g.delegate(g.owner.Tools, task)
	g.owner.Tools = <-g.owner.idle
}

func (g *Group[T]) delegate(tools T, task Task[T]) {
	g.delegated = true
	helper := &Worker[T]{Tools: tools, idle: g.owner.idle, ctx: g.owner.ctx, stop: g.owner.stop}
	g.running.Go(func() {
		helper.run(task)
		helper.idle <- helper.Tools
	})
}

// Wait returns when all tasks so far have ended. It lends out the owner's worker in the meantime.
func (g *Group[T]) Wait() error {
	if g.delegated {
		g.delegated = false
		g.owner.idle <- g.owner.Tools
		g.running.Wait()
		g.owner.Tools = <-g.owner.idle
	}
	return g.owner.Err()
}

// Finish waits like Wait, for an owner whose own work ended with err. An error stops the crew first.
func (g *Group[T]) Finish(err error) error {
	if err != nil {
		g.owner.stop(err)
	}
	return g.Wait()
}
