package entity

import (
	"container/list"
	"context"
	"errors"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
)

// CreditsMax is how many messages from senders the mailboxes of one Set hold
// together. Further senders wait. The result of an effect needs no credit, so
// that work under way can always finish.
const CreditsMax = 4096

// ErrClosed is the answer to a message for a Set that is closed.
var ErrClosed = errors.New("the host is shutting down")

// A Set is all the entities of one kind. An entity is brought to life by a
// message and passivated when idle; senders see neither. A Set is safe for
// concurrent use.
type Set[S, M, F any] struct {
	runtime *Runtime
	kind    Kind[S, M, F]
	props   *actor.Props
	credits chan struct{}

	mu        sync.Mutex
	cells     map[string]*cell
	idle      list.List   // of *cell, longest idle first
	stopSweep func() bool // nil unless a sweep is due
	closed    bool
	drained   chan struct{} // closed when the set is closed and has no cells
}

// NewSet returns the entities of a kind. A runtime has one Set for each kind.
func NewSet[S, M, F any](runtime *Runtime, kind Kind[S, M, F]) *Set[S, M, F] {
	s := &Set[S, M, F]{
		runtime: runtime,
		kind:    kind,
		credits: make(chan struct{}, CreditsMax),
		cells:   map[string]*cell{},
		drained: make(chan struct{}),
	}
	s.props = actor.PropsFromProducer(
		func() actor.Actor { return &instance[S, M, F]{set: s} },
		actor.WithDispatcher(dispatcher(runtime.Go)),
		// The default strategy stops an actor for good at its eleventh panic,
		// and its senders would wait for ever.
		actor.WithGuardian(actor.NewRestartingStrategy()),
	)
	return s
}

// Ask sends a message and returns the entity's state once the decision is
// durable. Its effects go on in the background.
//
// ctx limits only the wait for a credit. After that the answer is at most a few
// syncs away, and waiting for it spares the sender an unknown outcome.
func (s *Set[S, M, F]) Ask(ctx context.Context, id string, message M) (S, error) {
	return s.send(ctx, id, message, false)
}

// Complete is Ask, but returns only when the decision's effects, and all that
// follow from their results, have reported. The end of ctx cancels them. The
// state is the last that they led to, and the error the first.
func (s *Set[S, M, F]) Complete(ctx context.Context, id string, message M) (S, error) {
	return s.send(ctx, id, message, true)
}

func (s *Set[S, M, F]) send(ctx context.Context, id string, message M, complete bool) (state S, err error) {
	if err := s.takeCredit(ctx); err != nil {
		return state, err
	}
	cell, err := s.hold(id)
	if err != nil {
		<-s.credits
		return state, err
	}
	answer := &answer[S]{awaited: 1, ready: make(chan struct{})}
	s.runtime.system.Root.Send(cell.pid, &request[S, M]{
		cell: cell, message: message, ctx: ctx, answer: answer, complete: complete,
	})
	_ = s.runtime.Await(context.Background(), answer.ready) // fails only if its context ends
	return answer.state, answer.err
}

func (s *Set[S, M, F]) takeCredit(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.credits <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close refuses further messages and cancels the running effects. It returns
// when their results are journalled, or when ctx ends.
func (s *Set[S, M, F]) Close(ctx context.Context) error {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		if s.stopSweep != nil {
			s.stopSweep()
		}
		if len(s.cells) == 0 {
			close(s.drained)
		}
		for _, cell := range s.cells {
			cell.cancelEffects()
		}
		for s.idle.Len() > 0 {
			s.passivateOldest()
		}
	}
	s.mu.Unlock()
	return s.runtime.Await(ctx, s.drained)
}
