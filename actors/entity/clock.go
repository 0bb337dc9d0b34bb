package entity

import (
	"context"
	"time"
)

// A Clock tells the time and sets timers.
type Clock interface {
	Now() time.Time
	// AfterFunc runs task as a task of its own after delay, unless stop is
	// called first.
	AfterFunc(delay time.Duration, task func()) (stop func() bool)
}

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) AfterFunc(delay time.Duration, task func()) func() bool {
	return time.AfterFunc(delay, task).Stop
}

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

// Sleep returns after a while, or with the cause when ctx ends first.
func (r *Runtime) Sleep(ctx context.Context, length time.Duration) error {
	elapsed, stop := r.After(length)
	defer stop()
	return r.Await(ctx, elapsed)
}

// WithTimeout returns a context that is cancelled with a cause, which may be nil, once a time has passed on the runtime's clock.
func (r *Runtime) WithTimeout(parent context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	stop := r.Clock.AfterFunc(limit, func() { cancel(cause) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
