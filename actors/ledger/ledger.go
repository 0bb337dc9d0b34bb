// Package ledger is the entity for changes that need only be recorded: settings, access, and what people did to
// snapshots. It has no state and no effects. Whoever writes to a ledger checks the change against its projection first.
package ledger

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/events"
)

type none = struct{}

// Ledgers are the ledgers of one host.
type Ledgers struct {
	set *entity.Set[none, []events.Payload, none]
}

// New returns a host's ledgers.
func New(runtime *entity.Runtime) *Ledgers {
	return &Ledgers{entity.NewSet(runtime, entity.Kind[none, []events.Payload, none]{
		StateVersion: 1,
		Decide: func(_ none, changes []events.Payload, _ time.Time) entity.Decision[none] {
			return entity.Decision[none]{Events: changes}
		},
		Evolve: func(none, events.Event) none { return none{} },
	})}
}

// Record appends changes to a stream, all or none, as the doing of the context's caller.
func (l *Ledgers) Record(ctx context.Context, stream string, changes ...events.Payload) error {
	_, err := l.set.Ask(ctx, stream, changes)
	return err
}

// Close refuses further changes.
func (l *Ledgers) Close(ctx context.Context) error { return l.set.Close(ctx) }
