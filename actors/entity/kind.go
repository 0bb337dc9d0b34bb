// Package entity is the one runtime of all entities: protoactor actors whose
// state is the fold of their own event stream.
//
// A kind of entity supplies pure functions, and the runtime supplies the order.
// It promises that:
//   - an entity handles one message at a time;
//   - events are durable before any effect runs and before the sender is answered;
//   - effects run off the mailbox, and each reports back as a message;
//   - an entity that lost an effect, by a crash or otherwise, derives what it
//     owes from its state before it handles another message;
//   - a panic costs one message: the entity is restarted from its stream;
//   - mailboxes and idle entities are bounded.
//
// Time, randomness and goroutines come only from an Environment, so that a
// simulation can run the same code under a seeded scheduler.
package entity

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/events"
)

// A Kind is the logic of one kind of entity, with state S, messages M and
// effects F. A new entity's state is the zero S.
//
// Decide, Evolve and Recover are pure. They do no I/O, read no clock, and do not
// modify anything that the state refers to.
type Kind[S, M, F any] struct {
	// StreamPrefix, followed by an entity's id, names its stream.
	StreamPrefix string
	// StateVersion labels snapshots, which hold the exported fields of S. Raise
	// it when S or Evolve changes, and the older snapshots are ignored.
	StateVersion uint8

	// Decide answers a message that is handled at the time now.
	Decide func(state S, message M, now time.Time) Decision[F]
	// Evolve returns the state after an event. It cannot rely on the event's
	// position, which is not known until the event is stored.
	Evolve func(state S, event events.Event) S
	// Recover, if not nil, derives what is still owed from the state. It is
	// called once after each load, as soon as none of the entity's effects runs.
	Recover func(state S) Decision[F]

	// Perform carries out an effect and returns its result. It runs at least once
	// for each effect, so it is idempotent; and it returns soon after ctx ends.
	// The effect and the result carry an attempt number, by which Decide knows a
	// result that comes late.
	Perform func(ctx context.Context, id string, effect F) M
}

// A Decision is what an entity does about a message, in the order of its fields.
// The zero value ignores the message.
type Decision[F any] struct {
	// Events are appended atomically. If that fails, nothing else happens.
	Events []events.Payload
	// Cancel ends the contexts of the entity's running effects. They still report.
	Cancel bool
	// Effects are started. The kind bounds how many it has running.
	Effects []F
	// Err is the answer to the sender.
	Err error
}

type originKey struct{}

// WithCaller returns a context whose messages are journalled as caller's doing.
func WithCaller(ctx context.Context, caller string) context.Context {
	origin := originOf(ctx)
	origin.Caller = caller
	return withOrigin(ctx, origin)
}

// withOrigin marks an effect's context, so that its result and whatever it asks
// of other entities are traced to the event behind it.
func withOrigin(ctx context.Context, origin events.Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

func originOf(ctx context.Context) events.Origin {
	origin, _ := ctx.Value(originKey{}).(events.Origin)
	return origin
}
