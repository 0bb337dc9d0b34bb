package entity

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/google/uuid"

	"github.com/holdfast/holdfast/events"
)

// A request is a message in a mailbox.
type request[S, M any] struct {
	cell    *cell
	message M
	ctx     context.Context // the sender's; it carries the origin
	// answer is nil for the result of an effect that nobody waits for.
	answer *answer[S]
	// complete ties the effects to ctx, and makes the answer wait for them.
	complete bool

	effect *runningEffect // if not nil, the message is its result
	lost   error          // the effect panicked, and there is no message
}

// An answer belongs to the actor until ready is closed, and then to the sender.
type answer[S any] struct {
	awaited int // requests that are still to be handled
	state   S
	err     error
	ready   chan struct{}
}

// An instance is the actor of one entity. A restart replaces it.
type instance[S, M, F any] struct {
	set *Set[S, M, F]

	loaded      bool
	recovered   bool
	state       S
	version     uint64
	snapshotted uint64 // the version of the last snapshot
	reloads     uint64 // the runtime's count at the last load
}

// Receive implements actor.Actor.
func (a *instance[S, M, F]) Receive(ctx actor.Context) {
	r, isRequest := ctx.Message().(*request[S, M])
	if !isRequest {
		return
	}
	defer func() {
		if reason := recover(); reason != nil {
			a.finish(r, a.set.panicked(r.cell, reason))
			panic(reason) // on to the supervisor, which restarts the actor
		}
	}()
	a.finish(r, a.handle(r))
}

func (a *instance[S, M, F]) handle(r *request[S, M]) error {
	if r.effect != nil {
		defer a.set.forget(r.cell, r.effect)
	}
	if r.lost != nil {
		a.loaded = false
		return r.lost
	}
	if err := a.activate(r.cell); err != nil {
		return err
	}
	decision := a.set.kind.Decide(a.state, r.message, a.set.runtime.Clock.Now())
	if err := a.carryOut(r, decision); err != nil {
		// If this was a result, it is lost. Loading again leads to Recover.
		a.loaded = false
		return err
	}
	return decision.Err
}

// activate makes the entity fit to decide: loaded, and with nothing forgotten.
func (a *instance[S, M, F]) activate(c *cell) error {
	if reloads := a.set.runtime.reloads.Load(); !a.loaded || a.reloads != reloads {
		if err := a.load(c.stream); err != nil {
			return err
		}
		// A reload alone has lost no effect.
		a.recovered = a.loaded && a.recovered || a.set.kind.Recover == nil
		a.loaded, a.reloads = true, reloads
	}
	// The state cannot tell an effect that was lost from one that still runs.
	if a.recovered || a.set.busy(c) {
		return nil
	}
	// What was owed from before is not the present sender's doing.
	recovery := &request[S, M]{cell: c, ctx: context.Background()}
	err := a.carryOut(recovery, a.set.kind.Recover(a.state))
	a.recovered = err == nil
	return err
}

// carryOut is the one place that orders persisting before acting.
func (a *instance[S, M, F]) carryOut(r *request[S, M], decision Decision[F]) (err error) {
	origin := originOf(r.ctx)
	origin.Correlation = cmp.Or(origin.Correlation, r.cell.stream)
	if len(decision.Events) > 0 {
		if origin.Cause, err = a.persist(r.cell.stream, origin, decision.Events); err != nil {
			return err
		}
	}
	if decision.Cancel {
		a.set.cancel(r.cell)
	}
	for _, effect := range decision.Effects {
		a.set.start(r, origin, effect)
	}
	return nil
}

// persist appends events and returns the id of the last. It folds them first, so
// that an event on which Evolve panics never reaches the stream.
func (a *instance[S, M, F]) persist(stream string, origin events.Origin, payloads []events.Payload) (id uuid.UUID, err error) {
	runtime := a.set.runtime
	write := events.Write{Stream: stream, Expected: a.version, Events: make([]events.Event, len(payloads))}
	state, version, now := a.state, a.version, runtime.Clock.Now().UTC()
	for i, payload := range payloads {
		if id, err = uuid.NewRandomFromReader(runtime.Random); err != nil {
			return id, err
		}
		version++
		write.Events[i] = events.Event{ID: id, Stream: stream, Version: version, Time: now, Origin: origin, Payload: payload}
		state = a.set.kind.Evolve(state, write.Events[i])
	}
	snapshotted := a.snapshotted
	if version-snapshotted >= SnapshotInterval {
		write.Snapshot, snapshotted = a.set.kind.encodeState(state), version
	}
	if err := runtime.Journal.Append(write); err != nil {
		return id, err
	}
	a.state, a.version, a.snapshotted = state, version, snapshotted
	return id, nil
}

// finish gives back what a request held, and answers the sender if it is time.
func (a *instance[S, M, F]) finish(r *request[S, M], err error) {
	if r.effect == nil {
		<-a.set.credits
	}
	a.set.release(r.cell)
	if r.answer == nil {
		if err != nil {
			a.set.runtime.Log.Warn("the result of an effect failed", "stream", r.cell.stream, "error", err)
		}
		return
	}
	r.answer.state = a.state
	if r.answer.err == nil {
		r.answer.err = err
	}
	if r.answer.awaited--; r.answer.awaited == 0 {
		close(r.answer.ready)
	}
}

// panicked is called while a panic's stack is still there to log.
func (s *Set[S, M, F]) panicked(c *cell, reason any) error {
	s.runtime.Log.Error("entity panicked", "stream", c.stream, "reason", reason, "stack", string(debug.Stack()))
	return fmt.Errorf("%s: panic: %v", c.stream, reason)
}
