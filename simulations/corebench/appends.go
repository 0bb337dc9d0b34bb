package corebench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/events"
)

// The size of the comparison of appends that the project's target is set for.
const (
	Entities        = 1000
	EventsPerEntity = 200
)

// serialShare makes the slow side of the comparison last about as long as the
// fast one, when the target is met.
const serialShare = 20

// AppendRates are durable events per second.
type AppendRates struct {
	// Serial is one synced append at a time, straight to the journal.
	Serial float64
	// Concurrent is many entities, through the entity runtime, each waiting for
	// one event to be durable before it is sent its next message.
	Concurrent float64
}

// Ratio is how many times faster the entities are.
func (r AppendRates) Ratio() float64 { return r.Concurrent / r.Serial }

// Appends measures group commit, in journals that it makes and removes under dir.
func Appends(ctx context.Context, dir string, entities, eventsPerEntity int) (AppendRates, error) {
	var rates AppendRates
	rate := func(result *float64, count int, work func(*events.Journal) error) error {
		return inScratch(dir, func(dir string) error {
			return withJournal(dir, func(journal *events.Journal) error {
				begun := time.Now()
				if err := work(journal); err != nil {
					return err
				}
				*result = float64(count) / time.Since(begun).Seconds()
				if journal.Head() != uint64(count) {
					return fmt.Errorf("%d events were appended, not %d", journal.Head(), count)
				}
				return nil
			})
		})
	}
	serial := max(entities*eventsPerEntity/serialShare, 1)
	if err := rate(&rates.Serial, serial, func(journal *events.Journal) error {
		return appendSerially(journal, serial)
	}); err != nil {
		return rates, err
	}
	err := rate(&rates.Concurrent, entities*eventsPerEntity, func(journal *events.Journal) error {
		return appendConcurrently(ctx, journal, entities, eventsPerEntity)
	})
	return rates, err
}

const line = "a line of the length that a step might write"

func appendSerially(journal *events.Journal, count int) error {
	for version := range uint64(count) {
		event := events.Event{ID: uuid.New(), Time: time.Now(), Payload: &events.JobMessage{Text: line}}
		if err := journal.Append(events.Write{Stream: "serial", Expected: version, Events: []events.Event{event}}); err != nil {
			return err
		}
	}
	return nil
}

func appendConcurrently(ctx context.Context, journal *events.Journal, entities, eventsPerEntity int) error {
	counters := entity.NewSet(entity.NewRuntime(journal, entity.Environment{}), entity.Kind[int, string, struct{}]{
		StreamPrefix: "counter/",
		Decide: func(_ int, text string, _ time.Time) entity.Decision[struct{}] {
			return entity.Decision[struct{}]{Events: []events.Payload{&events.JobMessage{Text: text}}}
		},
		Evolve: func(count int, _ events.Event) int { return count + 1 },
	})
	var senders errgroup.Group
	for i := range entities {
		senders.Go(func() error {
			id := fmt.Sprintf("%016x", i)
			for range eventsPerEntity {
				if _, err := counters.Ask(ctx, id, line); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return errors.Join(senders.Wait(), counters.Close(ctx))
}
