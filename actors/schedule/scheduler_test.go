package schedule_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/schedule"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/lifecycle" //nolint:depguard // the scheduler is a module, and this runs those
	"github.com/holdfast/holdfast/projections"
)

const (
	day = 24 * time.Hour
	// The world's time runs this much faster than the bubble's, in which the journal has timers of its own to work through.
	speed = 1000
)

var subject = projections.Subject{Kind: "backup", Dataset: "data"}

// world is a scheduler, a wall clock that can be set, and a queue that notes when each job was first submitted.
type world struct {
	*schedule.Scheduler
	t       *testing.T
	runtime *entity.Runtime
	stop    func()

	mu sync.Mutex
	// The wall clock was set to setTo at the bubble's time setAt.
	setTo, setAt time.Time
	timing       schedule.Timing
	busy         bool
	// cutOff has a submission take effect and not be acknowledged, as in a crash.
	cutOff    bool
	ids, runs []string
}

// inWorld runs a test from a time in UTC.
func inWorld(t *testing.T, now string, timing schedule.Timing, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		journal, err := events.OpenMemory()
		must(t, err)
		defer journal.Close()
		w := &world{t: t, timing: timing}
		w.runtime = entity.NewRuntime(journal, entity.Environment{Clock: w})
		w.setClock(now)
		w.start()
		defer func() { w.stop() }()
		test(w)
	})
}

func (w *world) start() {
	w.Scheduler = schedule.New(w.runtime, queue{w})
	group, err := lifecycle.Start(w.t.Context(), w.runtime, lifecycle.Options{}, w.Scheduler)
	must(w.t, err)
	w.stop = func() { must(w.t, errors.Join(group.Stop(w.t.Context()), w.Close(w.t.Context()))) }
	synctest.Wait()
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) setClock(text string) {
	to, err := time.Parse("2006-01-02 15:04", text)
	must(w.t, err)
	w.locked(func() { w.setTo, w.setAt = to, time.Now() })
}

func (w *world) Now() (now time.Time) {
	w.locked(func() { now = w.setTo.Add(speed * time.Since(w.setAt)) })
	return now
}

func (*world) AfterFunc(delay time.Duration, task func()) func() bool {
	return time.AfterFunc(delay/speed, task).Stop
}

// after lets time pass, and requires the runs since it was last called.
func (w *world) after(length time.Duration, want ...string) {
	w.t.Helper()
	time.Sleep(length / speed)
	synctest.Wait()
	var got []string
	if w.locked(func() { got, w.runs = w.runs, nil }); !slices.Equal(got, want) {
		w.t.Fatalf("by %v it ran at %q, want %q", w.Now(), strings.Join(got, ", "), strings.Join(want, ", "))
	}
}

type queue struct{ *world }

func (q queue) Timings() (timings map[projections.Subject]schedule.Timing) {
	q.locked(func() { timings = map[projections.Subject]schedule.Timing{subject: q.timing} })
	return timings
}

func (q queue) Overview() (overview projections.Overview, _ error) {
	q.locked(func() {
		if q.busy {
			overview.Active = map[projections.Subject]projections.Summary{subject: {}}
		}
	})
	return overview, nil
}

func (queue) NotBegun(projections.Subject) (string, error) { return "", nil }

func (q queue) Start(_ context.Context, _ projections.Subject, id string, _ uint64) (err error) {
	now := q.Now()
	q.locked(func() {
		if !slices.Contains(q.ids, id) {
			q.ids, q.runs = append(q.ids, id), append(q.runs, now.Format("06-01-02 15:04"))
		}
		if q.cutOff {
			err = errors.New("cut off")
		}
	})
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var (
	hourly  = schedule.Timing{Schedule: "@hourly", Zone: "UTC"}
	nightly = schedule.Timing{Schedule: "30 1 * * *", Zone: "UTC"}
)

func TestClockJumpsNineteenYearsAheadAndBack(t *testing.T) {
	inWorld(t, "2027-01-10 12:00", nightly, func(w *world) {
		w.after(day, "27-01-11 01:30")
		w.setClock("2046-01-11 12:00")
		w.after(day, "46-01-11 12:00", "46-01-12 01:30")
		w.setClock("2027-01-11 13:00")
		w.after(2*day, "27-01-12 01:30", "27-01-13 01:30")
	})
}

func TestSlotRunsOnceWhenTheClockIsSetBackOverIt(t *testing.T) {
	inWorld(t, "2027-01-10 11:50", hourly, func(w *world) {
		w.after(20*time.Minute, "27-01-10 12:00")
		w.setClock("2027-01-10 11:30")
		w.after(2*time.Hour, "27-01-10 13:00")
	})
}

func TestDaylightSavingLeavesOneRunForEachSlot(t *testing.T) {
	// In Berlin, 02:30 comes twice on the first of these nights, and not at all on the second.
	nightly, hourly := schedule.Timing{Schedule: "30 2 * * *", Zone: "Europe/Berlin"}, schedule.Timing{Schedule: "@hourly", Zone: "Europe/Berlin"}
	inWorld(t, "2027-10-30 23:00", nightly, func(w *world) { w.after(4*time.Hour, "27-10-31 01:30") })
	inWorld(t, "2027-03-27 23:00", nightly, func(w *world) { w.after(4*time.Hour, "27-03-28 01:30") })
	inWorld(t, "2027-10-30 23:30", hourly, func(w *world) { w.after(3*time.Hour, "27-10-31 00:00", "27-10-31 01:00", "27-10-31 02:00") })
}

func TestMissedRunsAreMadeUpOnce(t *testing.T) {
	inWorld(t, "2027-01-10 12:20", hourly, func(w *world) {
		w.stop()
		time.Sleep(3 * day / speed)
		w.start()
		w.after(time.Hour, "27-01-13 12:20", "27-01-13 13:00")
	})
}

func TestRunWaitsForTheOneBeforeAndNonePileUp(t *testing.T) {
	inWorld(t, "2027-01-10 12:20", schedule.Timing{Schedule: "*/2 * * * *", Zone: "UTC"}, func(w *world) {
		w.locked(func() { w.busy = true })
		w.after(9 * time.Minute)
		w.locked(func() { w.busy = false })
		w.after(2*time.Minute, "27-01-10 12:29", "27-01-10 12:30")
	})
}

func TestCrashBetweenSubmittingAndRecordingStartsNoSecondJob(t *testing.T) {
	inWorld(t, "2027-01-10 12:59", hourly, func(w *world) {
		w.locked(func() { w.cutOff = true })
		w.after(time.Minute, "27-01-10 13:00")
		w.stop()
		w.locked(func() { w.cutOff = false })
		w.start()
		w.after(time.Hour, "27-01-10 14:00")
	})
}

func TestPauseRunNowResumeAndChange(t *testing.T) {
	inWorld(t, "2027-01-10 12:20", hourly, func(w *world) {
		must(t, w.SetPaused(w.t.Context(), subject, true))
		w.stop()
		w.start()
		w.after(3 * time.Hour)
		_, err := w.RunNow(w.t.Context(), subject)
		must(t, err)
		w.after(time.Hour, "27-01-10 15:20")
		must(t, w.SetPaused(w.t.Context(), subject, false))
		w.after(time.Hour, "27-01-10 17:00")
		w.locked(func() { w.timing = nightly })
		w.Wake()
		w.after(day, "27-01-11 01:30")
	})
}
