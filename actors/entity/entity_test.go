package entity_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/events"
)

// A bell is the entity under test. It owes a ring for each order, and keeps its
// events as lines of text.
type bell struct{ Orders, Rings, Notes int }

type decision = entity.Decision[int]

func line(text string) []events.Payload { return []events.Payload{&events.JobMessage{Text: text}} }

func decide(b bell, message string, _ time.Time) decision {
	switch message {
	case "order":
		return decision{Events: line(message), Effects: []int{b.Orders + 1}}
	case "order too much":
		return decision{Events: line(strings.Repeat("x", events.EventBytesMax)), Effects: []int{1}}
	case "cancel":
		return decision{Cancel: true}
	case "look":
		return decision{}
	case "panic":
		panic("cracked")
	default:
		return decision{Events: line(message)}
	}
}

type fixture struct {
	*entity.Set[bell, string, int]
	journal *events.Journal
	evolved atomic.Int64
}

type setup struct {
	disk         vfs.FS
	environment  entity.Environment
	stateVersion uint8
	ring         func(ctx context.Context) string
}

func start(t *testing.T, s setup) *fixture {
	t.Helper()
	if s.disk == nil {
		s.disk = vfs.NewMem()
	}
	journal, err := events.Open("/journal", events.Options{FS: s.disk})
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{journal: journal}
	f.Set = entity.NewSet(entity.NewRuntime(journal, s.environment), entity.Kind[bell, string, int]{
		StreamPrefix: "bell/",
		StateVersion: s.stateVersion,
		Decide:       decide,
		Evolve: func(b bell, event events.Event) bell {
			f.evolved.Add(1)
			switch event.Payload.(*events.JobMessage).Text {
			case "order":
				b.Orders++
			case "rang":
				b.Rings++
			case "poison":
				panic("poisoned")
			default:
				b.Notes++
			}
			return b
		},
		Recover: func(b bell) decision {
			if b.Rings < b.Orders {
				return decision{Effects: []int{b.Orders}}
			}
			return decision{}
		},
		Perform: func(ctx context.Context, _ string, _ int) string {
			if s.ring != nil {
				return s.ring(ctx)
			}
			return "rang"
		},
	})
	t.Cleanup(func() { f.stop(t) })
	return f
}

func (f *fixture) stop(t *testing.T) {
	t.Helper()
	if err := errors.Join(f.Close(context.Background()), f.journal.Close()); err != nil {
		t.Error(err)
	}
}

func (f *fixture) ask(t *testing.T, id, message string) bell {
	t.Helper()
	state, err := f.Ask(t.Context(), id, message)
	if err != nil {
		t.Errorf("%s: %v", message, err)
	}
	return state
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func untilCancelled(ctx context.Context) string {
	<-ctx.Done()
	return "rang"
}

func TestEffectLostInAPowerCutIsOwedAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewCrashableMem()
		var afterCut vfs.FS
		f := start(t, setup{disk: disk, ring: func(context.Context) string {
			afterCut = disk.CrashClone(vfs.CrashCloneCfg{})
			return "rang"
		}})
		state, err := f.Complete(t.Context(), "a", "order")
		want(t, "error", err, nil)
		want(t, "completed", state, bell{Orders: 1, Rings: 1})

		f = start(t, setup{disk: afterCut})
		want(t, "durable when the effect began", f.ask(t, "a", "look"), bell{Orders: 1})
		synctest.Wait()
		want(t, "recovered", f.ask(t, "a", "look"), bell{Orders: 1, Rings: 1})
	})
}

func TestNoEffectRunsIfItsEventIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, setup{})
		if _, err := f.Ask(t.Context(), "a", "order too much"); !errors.Is(err, events.ErrTooLarge) {
			t.Errorf("got %v", err)
		}
		synctest.Wait()
		want(t, "state", f.ask(t, "a", "look"), bell{})
	})
}

func TestEffectRunsOffTheMailboxAndCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, setup{ring: untilCancelled})
		f.ask(t, "a", "order")
		synctest.Wait()
		want(t, "while it runs", f.ask(t, "a", "note"), bell{Orders: 1, Notes: 1})
		f.ask(t, "a", "cancel")
		synctest.Wait()
		want(t, "once cancelled", f.ask(t, "a", "look").Rings, 1)
	})
}

func TestCloseCancelsEffectsAndJournalsTheirResults(t *testing.T) {
	f := start(t, setup{ring: untilCancelled})
	f.ask(t, "a", "order")
	want(t, "close", f.Close(t.Context()), nil)
	want(t, "events", f.journal.Head(), 2)
	_, err := f.Ask(t.Context(), "a", "note")
	want(t, "error", err, entity.ErrClosed)
}

func TestPanicCostsOneMessageHoweverOftenItHappens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rings atomic.Int32
		f := start(t, setup{ring: func(ctx context.Context) string {
			rings.Add(1)
			return untilCancelled(ctx)
		}})
		f.ask(t, "a", "order")
		for i := range 30 {
			message := []string{"panic", "poison"}[i%2]
			if _, err := f.Ask(t.Context(), "a", message); err == nil || !strings.Contains(err.Error(), "bell/a: panic") {
				t.Fatalf("%s: got %v", message, err)
			}
			want(t, "after the restart", f.ask(t, "a", "note"), bell{Orders: 1, Notes: i + 1})
		}
		synctest.Wait()
		want(t, "starts of the effect that ran throughout", rings.Load(), 1)
	})
}

func TestEffectThatPanicsIsOwedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries atomic.Int32
		f := start(t, setup{ring: func(context.Context) string {
			if tries.Add(1) == 1 {
				panic("rope broke")
			}
			return "rang"
		}})
		if _, err := f.Complete(t.Context(), "a", "order"); err == nil || !strings.Contains(err.Error(), "rope broke") {
			t.Errorf("got %v", err)
		}
		f.ask(t, "a", "look")
		synctest.Wait()
		want(t, "state", f.ask(t, "a", "look"), bell{Orders: 1, Rings: 1})
	})
}

func TestIdleEntitiesArePassivatedAndComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, setup{ring: untilCancelled})
		f.ask(t, "busy", "order")
		for i := range entity.IdleMax + 50 {
			f.ask(t, fmt.Sprint(i), "note")
		}
		want(t, "live", f.Live(), entity.IdleMax+1)
		<-time.After(2*entity.IdleTimeout + time.Second)
		want(t, "live after the timeout", f.Live(), 1)
		want(t, "state", f.ask(t, "0", "note"), bell{Notes: 2})
	})
}

func TestLoadingStartsFromASnapshotOfTheSameVersion(t *testing.T) {
	const notes = 3*entity.SnapshotInterval + 5
	disk := vfs.NewMem()
	f := start(t, setup{disk: disk})
	for range notes {
		f.ask(t, "a", "note")
	}
	f.stop(t)
	for version, folded := range []int64{5, notes} {
		f = start(t, setup{disk: disk, stateVersion: uint8(version)})
		want(t, "state", f.ask(t, "a", "look"), bell{Notes: notes})
		want(t, "events folded", f.evolved.Load(), folded)
		f.stop(t)
	}
}

func TestResultIsTracedToItsCause(t *testing.T) {
	var f *fixture
	f = start(t, setup{ring: func(ctx context.Context) string {
		_, _ = f.Ask(ctx, "other", "note")
		return "rang"
	}})
	_, err := f.Complete(entity.WithCaller(t.Context(), "alice"), "a", "order")
	want(t, "error", err, nil)
	origin := events.Origin{Caller: "alice", Correlation: "bell/a"}
	for event, err := range f.journal.Read(0) {
		want(t, "error", err, nil)
		want(t, event.Stream, event.Origin, origin)
		if event.Position == 1 {
			origin.Cause = event.ID
		}
	}
	want(t, "events", f.journal.Head(), 3)
}

// A scheduler runs one task at a time, in an order that a seed decides.
type scheduler struct {
	mu    sync.Mutex
	tasks []func()
}

func (s *scheduler) add(task func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks = append(s.tasks, task)
}

func (s *scheduler) run(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for synctest.Wait(); len(s.tasks) > 0; synctest.Wait() {
		i := random.IntN(len(s.tasks))
		task := s.tasks[i]
		s.tasks = slices.Delete(s.tasks, i, i+1)
		go task()
	}
}

func TestSendersWaitForCredits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tasks scheduler
		f := start(t, setup{environment: entity.Environment{Go: tasks.add}})
		for range entity.CreditsMax {
			go f.ask(t, "a", "look")
		}
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := f.Ask(ctx, "a", "note")
		want(t, "with no credit left", err, context.DeadlineExceeded)

		go f.ask(t, "a", "note")
		tasks.run(1)
		want(t, "events", f.journal.Head(), 1)
	})
}

func TestSameSeedGivesTheSameJournal(t *testing.T) {
	trace := func(seed uint64) (trace string) {
		synctest.Test(t, func(t *testing.T) {
			var tasks scheduler
			f := start(t, setup{environment: entity.Environment{Go: tasks.add, Random: rand.NewChaCha8([32]byte{})}})
			for i := range 30 {
				tasks.add(func() { f.ask(t, fmt.Sprint(i%5), "order") })
			}
			tasks.run(seed)
			want(t, "events", f.journal.Head(), 60)
			for event := range f.journal.Read(0) {
				trace += string(events.Encode(event))
			}
		})
		return trace
	}
	first := trace(1)
	want(t, "same seed, same trace", trace(1) == first, true)
	want(t, "other seed, same trace", trace(2) == first, false)
}
