package simulator

import (
	"context"
	"encoding/json"
	"time"

	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/simulations/esdbdouble"
)

// eventStore is an EventStoreDB across the network. It gets only durable events, each once and in order, but for the gaps
// that a base states; and in the end it has them all. The verb "eventstore BACKLOG" gives later hosts a bridge to it.
type eventStore struct {
	*world
	backlog int
	returns time.Duration // when an outage ends
	streams esdbdouble.Streams

	// What has been checked: so many records, which bring the history up to a position.
	records, reached uint64
	base             eventstore.Header
}

func newEventStore(w *world) feature {
	e := &eventStore{world: w}
	return feature{
		verbs: []verb{
			{name: "eventstore", do: func(a *arguments) { e.backlog = a.number() }},
			{name: "eventstore-down", do: func(a *arguments) { e.returns = w.elapsed + a.duration() }},
		},
		heal: func() { e.returns = 0 },
		wire: func(p *process) {
			if e.backlog > 0 {
				bridge := eventstore.New(p.runtime, eventStoreLink{e, p}, p.settings.Host.Name, config.EventStore{Backlog: e.backlog})
				p.modules = append(p.modules, bridge)
			}
		},
		owed: func() string {
			if e.backlog > 0 && e.reached < uint64(len(w.journal.seen)) {
				return "EventStoreDB lacks events"
			}
			return ""
		},
	}
}

func (e *eventStore) checkNewRecords(stream string) {
	records, _ := e.streams.Read(context.Background(), stream, e.records, 1<<30) // fails only for a deleted stream
	for _, record := range records {
		e.records++
		if record.Type == eventstore.TypeBase {
			e.checkHeader(record)
			continue
		}
		event, err := events.DecodeJSON(record.Data)
		switch seen := e.journal.seen; {
		case err != nil || event.Position > uint64(len(seen)) || seen[event.Position-1] != event.ID:
			e.violate("EventStoreDB has an event at position %d that the journal has not: %v", event.Position, err)
		case record.Type == eventstore.TypeBaseEvent:
			if event.Position == e.base.Base.Position {
				e.reached = event.Position
			}
		case event.Position != e.reached+1:
			e.violate("EventStoreDB has position %d after %d", event.Position, e.reached)
		default:
			e.reached++
		}
	}
}

func (e *eventStore) checkHeader(record eventstore.Record) {
	e.base = eventstore.Header{}
	err := json.Unmarshal(record.Data, &e.base)
	position := e.base.Base.Position
	e.note("EventStoreDB gets a base (%s) at %d", e.base.Reason, position)
	if stated := e.base.Gap == (eventstore.Gap{First: e.reached + 1, Last: position}); err != nil || e.reached > 0 && position != e.reached && !stated {
		e.violate("EventStoreDB has a base at %d after position %d, with the gap %v: %v", position, e.reached, e.base.Gap, err)
	}
}

// eventStoreLink is the way from a process to the server.
type eventStoreLink struct {
	server  *eventStore
	process *process
}

func callFor[T any](ctx context.Context, l eventStoreLink, what string, handle func() (T, error)) (none T, _ error) {
	var (
		answer  T
		refusal error
	)
	serve := func() {
		if refusal = esdbdouble.ErrLost; l.server.elapsed >= l.server.returns {
			answer, refusal = handle()
		}
	}
	if err := l.process.call(ctx, what, serve); err != nil {
		return none, err
	}
	return answer, refusal
}

func (l eventStoreLink) Append(ctx context.Context, stream string, at uint64, records []eventstore.Record) (uint64, error) {
	return callFor(ctx, l, "an append to EventStoreDB", func() (uint64, error) {
		defer l.server.checkNewRecords(stream)
		return l.server.streams.Append(ctx, stream, at, records)
	})
}

func (l eventStoreLink) Read(ctx context.Context, stream string, from uint64, count int) ([]eventstore.Record, error) {
	return callFor(ctx, l, "a read of EventStoreDB", func() ([]eventstore.Record, error) {
		return l.server.streams.Read(ctx, stream, from, count)
	})
}

func (l eventStoreLink) Last(ctx context.Context, stream string) (*eventstore.Record, error) {
	return callFor(ctx, l, "a read of EventStoreDB", func() (*eventstore.Record, error) { return l.server.streams.Last(ctx, stream) })
}
