package entity

import (
	"context"
	"slices"

	"github.com/holdfast/holdfast/events"
)

// start runs an effect that was decided for cause, and mails its result back.
func (s *Set[S, M, F]) start(cause *request[S, M], origin events.Origin, effect F) {
	result := &request[S, M]{cell: cause.cell, ctx: withOrigin(context.Background(), origin)}
	if cause.complete {
		result.ctx, result.answer, result.complete = withOrigin(cause.ctx, origin), cause.answer, true
		result.answer.awaited++
	}
	// Cancelling this effect must not cancel those that its result leads to,
	// such as an undo, so the result keeps the parent context.
	ctx, cancel := context.WithCancel(result.ctx)
	result.effect = &runningEffect{cancel}

	s.mu.Lock()
	result.cell.holds++
	result.cell.effects = append(result.cell.effects, result.effect)
	if s.closed {
		cancel()
	}
	s.mu.Unlock()

	s.runtime.Go(func() {
		defer func() {
			if reason := recover(); reason != nil {
				result.lost = s.panicked(result.cell, reason)
			}
			cancel()
			s.runtime.system.Root.Send(result.cell.pid, result)
		}()
		result.message = s.kind.Perform(ctx, result.cell.id, effect)
	})
}

// forget drops an effect whose result has been handled.
func (s *Set[S, M, F]) forget(c *cell, effect *runningEffect) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.effects = slices.DeleteFunc(c.effects, func(e *runningEffect) bool { return e == effect })
}

func (s *Set[S, M, F]) cancel(c *cell) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.cancelEffects()
}

// busy reports whether an entity has an effect whose result is yet to be handled.
func (s *Set[S, M, F]) busy(c *cell) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(c.effects) > 0
}
