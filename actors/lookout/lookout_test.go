package lookout

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/scan"
)

const interval = 10 * time.Second

// world is one dataset, whose backups take no time and start as soon as the lookout and the interval allow.
type world struct {
	module.Host
	lookout *Lookout
	began   time.Time
	streak  projections.Streak
	runs    []time.Duration

	hinted, stirred bool
	// changed is when the dataset came to differ from its snapshot, or zero.
	changed time.Time
	// afterRun is what a backup leaves behind.
	afterRun func()
}

type wallClock struct{ entity.Clock }

func (wallClock) Now() time.Time { return time.Now() }

func newWorld(hinted bool) *world {
	w := &world{began: time.Now(), hinted: hinted}
	w.afterRun = func() { w.changed = time.Time{} }
	w.lookout = New(&entity.Runtime{Environment: entity.Environment{Clock: wallClock{}, Log: slog.Default()}}, w, w, func() {})
	w.lookout.host = w
	return w
}

func (*world) After(time.Duration, module.Message) (func(), error) { return nil, nil }
func (*world) OnChange() map[string]time.Duration                  { return map[string]time.Duration{"data": interval} }
func (*world) Follow([]string)                                     {}
func (w *world) Stirred(string) (stirred, hinted bool)             { return w.stirred && w.hinted, w.hinted }

func (w *world) Overview() (projections.Overview, error) {
	return projections.Overview{Streaks: map[projections.Subject]projections.Streak{{Kind: backup.Kind, Dataset: "data"}: w.streak}}, nil
}

func (w *world) Look(_ context.Context, _ string, _ bool, since time.Time) (scan.Sighting, error) {
	switch w.stirred = false; {
	case w.changed.IsZero():
		return scan.Same, nil
	case w.changed.After(since):
		return scan.Fresh, nil
	}
	return scan.Stale, nil
}

func (w *world) change() { w.changed, w.stirred = time.Now(), true }

// wantRuns lets time pass, and compares the moments of the runs in it, in seconds from its start.
func (w *world) wantRuns(t *testing.T, length time.Duration, seconds ...time.Duration) {
	t.Helper()
	for w.began, w.runs = time.Now(), nil; time.Since(w.began) < length; time.Sleep(roundEvery) {
		w.lookout.Receive(t.Context(), module.Message{})
		if !w.lookout.Changed("data").IsZero() && time.Since(w.streak.Last.Ended) >= interval {
			w.runs = append(w.runs, time.Since(w.began)/time.Second)
			w.streak.Last = projections.Summary{ID: fmt.Sprint(time.Now()), Ended: time.Now()}
			w.afterRun()
		}
	}
	if !slices.Equal(w.runs, seconds) {
		t.Fatalf("runs after %d seconds, want %d", w.runs, seconds)
	}
}

func TestAChangeCostsOneRunAndIdlenessNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(true)
		w.wantRuns(t, time.Hour)
		w.change()
		w.wantRuns(t, time.Hour, 0)
	})
}

func TestAChangeWithoutAHintIsFoundByPolling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for hinted, after := range map[bool]time.Duration{false: 9, true: 29} {
			w := newWorld(hinted)
			w.wantRuns(t, time.Second)
			w.changed = time.Now()
			w.wantRuns(t, time.Hour, after)
		}
	})
}

func TestRunsThatChangeTheDatasetThemselvesDieDownUntilSomebodyElseDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(true)
		w.afterRun = w.change
		for range 2 {
			w.change()
			w.wantRuns(t, 2*time.Hour, 0, 10, 90, 730, 5850)
		}
	})
}

func TestABackupThatFailsIsTriedAtLeastOnceAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(true)
		w.streak.Failing, w.afterRun = true, func() {}
		w.change()
		w.wantRuns(t, 3*time.Hour, 0, 10, 90, 730, 4330, 7930)
	})
}
