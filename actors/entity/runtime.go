package entity

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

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

// A Clock tells the time and sets timers.
type Clock interface {
	Now() time.Time
	// AfterFunc runs task as a task of its own after delay, unless stop is
	// called first.
	AfterFunc(delay time.Duration, task func()) (stop func() bool)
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

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) AfterFunc(delay time.Duration, task func()) func() bool {
	return time.AfterFunc(delay, task).Stop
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

// After returns a channel that is closed after delay, unless stop is called first.
func (r *Runtime) After(delay time.Duration) (elapsed <-chan struct{}, stop func() bool) {
	channel := make(chan struct{})
	return channel, r.Clock.AfterFunc(delay, func() { close(channel) })
}

// UntilBeat returns how long it is to the next multiple of a period. Work that recurs on the beat wakes an idle host once
// for all of it.
func (r *Runtime) UntilBeat(period time.Duration) time.Duration {
	now := r.Clock.Now()
	return now.Truncate(period).Add(period).Sub(now)
}

// dispatcher runs protoactor's mailboxes as tasks of the environment.
type dispatcher func(task func())

func (d dispatcher) Schedule(task func()) { d(task) }

// Throughput is how many messages a mailbox handles before it yields.
func (dispatcher) Throughput() int { return 300 }
