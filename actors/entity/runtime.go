package entity

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/holdfast/holdfast/events"
)

// An Environment is all that actors know of the world besides the journal. A
// field left nil is the real thing.
type Environment struct {
	Clock Clock
	// Random is the source of ids. It is safe for concurrent use.
	Random io.Reader
	// Go runs a task later, never within the call: a turn of a mailbox, an
	// effect, or a worker. A task may block until others have run.
	Go func(task func())
	// Await is how one task waits for another: it returns nil once ready is
	// closed, or the cause when ctx ends first.
	Await func(ctx context.Context, ready <-chan struct{}) error
	// NewLock returns a lock that may be held while its holder waits.
	NewLock func() RWLocker
	// Log receives panics with their stacks. Nil discards them.
	Log *slog.Logger
}

// An RWLocker behaves like a sync.RWMutex.
type RWLocker interface {
	sync.Locker
	RLock()
	RUnlock()
}

func await(ctx context.Context, ready <-chan struct{}) error {
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// A Runtime is what all the entities of one host share. It runs nothing by
// itself, and so needs no closing.
type Runtime struct {
	Environment
	Journal *events.Journal

	system  *actor.ActorSystem
	reloads atomic.Uint64
}

// NewRuntime returns a runtime whose entities live in journal.
func NewRuntime(journal *events.Journal, environment Environment) *Runtime {
	silent := slog.New(slog.DiscardHandler)
	environment.Clock = cmp.Or[Clock](environment.Clock, systemClock{})
	environment.Random = cmp.Or(environment.Random, rand.Reader)
	environment.Log = cmp.Or(environment.Log, silent)
	if environment.Go == nil {
		environment.Go = func(task func()) { go task() }
	}
	if environment.Await == nil {
		environment.Await = await
	}
	if environment.NewLock == nil {
		environment.NewLock = func() RWLocker { return new(sync.RWMutex) }
	}
	// protoactor would log the contents of messages, and panics without a stack.
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return silent }))
	return &Runtime{Environment: environment, Journal: journal, system: system}
}

// Reload has every entity in memory load its state again before its next message.
// It is for after a change to the journal other than an append.
func (r *Runtime) Reload() { r.reloads.Add(1) }

// dispatcher runs protoactor's mailboxes as tasks of the environment.
type dispatcher func(task func())

func (d dispatcher) Schedule(task func()) { d(task) }

// Throughput is how many messages a mailbox handles before it yields.
func (dispatcher) Throughput() int { return 300 }
