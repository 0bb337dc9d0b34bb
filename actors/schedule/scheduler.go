package schedule

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

const (
	// sleepMax is how soon a change of the clock is noticed.
	sleepMax = 30 * time.Second
	// busyPause is how often a run that is due looks whether the one before has finished.
	busyPause = 250 * time.Millisecond
	// faultPause is how long to leave a run that could not be started.
	faultPause = 10 * time.Second
)

// Work is what the host wants scheduled.
type Work interface {
	// Timings returns what has a schedule now.
	Timings() map[projections.Subject]Timing
	// Overview says which of those have a job under way.
	Overview() (projections.Overview, error)
	// NotBegun returns the id of a subject's job that is queued and has never run, or "".
	NotBegun(subject projections.Subject) (string, error)
	// Start submits a subject's job, under an id that it may have been given before. Runs count from 1.
	Start(ctx context.Context, subject projections.Subject, id string, run uint64) error
}

// Scheduler keeps the schedules of one host, and as a module runs them. It is safe for concurrent use.
type Scheduler struct {
	module.Base
	runtime *entity.Runtime
	work    Work
	set     *entity.Set[State, Message, Start]

	host       module.Host
	cancelNext func()

	// asking is held from a message to the keeping of its answer. An older answer kept last could leave a schedule paused.
	asking sync.Locker
	// running is held while RunNow looks for a job and, finding none, submits one.
	running sync.Locker

	mu       sync.Mutex
	stopping bool
	states   map[string]State // by id: what each entity last answered
	subjects map[string]projections.Subject
}

// New returns a host's scheduler. It starts nothing unless it is run as a module.
func New(runtime *entity.Runtime, work Work) *Scheduler {
	s := &Scheduler{runtime: runtime, work: work, states: map[string]State{}, subjects: map[string]projections.Subject{}}
	s.asking, s.running = runtime.NewLock(), runtime.NewLock()
	s.set = entity.NewSet(runtime, entity.Kind[State, Message, Start]{
		StreamPrefix: events.ScheduleStreamPrefix, StateVersion: StateVersion, Decide: Decide, Evolve: Evolve, Perform: s.perform,
	})
	return s
}

// idOf fits any dataset's name into that of a stream.
func idOf(subject projections.Subject) string { return job.DerivedID(subject.Kind, subject.Dataset) }

// StreamOf returns the stream of a subject's schedule.
func StreamOf(subject projections.Subject) string { return events.ScheduleStreamPrefix + idOf(subject) }

func (s *Scheduler) perform(ctx context.Context, id string, start Start) Message {
	s.mu.Lock()
	subject := s.subjects[id]
	s.mu.Unlock()
	started := Started{Start: start, Job: job.DerivedID(s.runtime.Journal.ID().String(), id, strconv.FormatUint(start.Number, 10))}
	started.Err = s.work.Start(ctx, subject, started.Job, start.Number)
	return started
}

func (s *Scheduler) send(ctx context.Context, subject projections.Subject, message Message) (State, error) {
	s.asking.Lock()
	defer s.asking.Unlock()
	id := idOf(subject)
	s.mu.Lock()
	s.subjects[id] = subject
	s.mu.Unlock()
	state, err := s.set.Complete(ctx, id, message)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.states[id] = state; err != nil {
		delete(s.states, id)
	}
	return state, err
}

// State returns how far a subject's schedule has got. It journals nothing.
func (s *Scheduler) State(ctx context.Context, subject projections.Subject) (State, error) {
	s.mu.Lock()
	state, known := s.states[idOf(subject)]
	s.mu.Unlock()
	if known {
		return state, nil
	}
	return s.send(ctx, subject, nil)
}

// SetPaused pauses or resumes a schedule.
func (s *Scheduler) SetPaused(ctx context.Context, subject projections.Subject, paused bool) error {
	_, err := s.send(ctx, subject, Pause{paused})
	s.Wake()
	return err
}

// Reload has the scheduler forget what its entities have answered, and ask them again.
func (s *Scheduler) Reload() {
	defer s.Wake()
	s.asking.Lock()
	defer s.asking.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.states)
}

// RunNow starts a run beside the schedule, and returns its job. One that has not begun yet will do, so that runs do not
// pile up.
func (s *Scheduler) RunNow(ctx context.Context, subject projections.Subject) (id string, err error) {
	s.running.Lock()
	defer s.running.Unlock()
	if id, err = s.work.NotBegun(subject); id != "" || err != nil {
		return id, err
	}
	state, err := s.State(ctx, subject)
	if err != nil {
		return "", err
	}
	if id, err = job.NewID(s.runtime.Random); err != nil {
		return "", err
	}
	return id, s.work.Start(ctx, subject, id, state.Fired+1)
}

// Name implements module.Module.
func (*Scheduler) Name() string { return "scheduler" }

// Configure implements module.Module.
func (s *Scheduler) Configure(_ context.Context, host module.Host) error {
	s.host = host
	return nil
}

// Start implements module.Module.
func (s *Scheduler) Start(context.Context) error { return s.host.Post(s.Name(), module.Message{}) }

// Wake has the scheduler look again, after a change to what is scheduled.
func (s *Scheduler) Wake() {
	if s.host != nil {
		_ = s.host.Post(s.Name(), module.Message{}) // it has looks enough to come, or has stopped
	}
}

// ShutDown implements module.Module.
func (s *Scheduler) ShutDown(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping = true
	return nil
}

// Close refuses further messages.
func (s *Scheduler) Close(ctx context.Context) error { return s.set.Close(ctx) }

// Receive starts what is due, and sleeps until the next slot.
func (s *Scheduler) Receive(ctx context.Context, _ module.Message) {
	s.mu.Lock()
	stopping := s.stopping
	s.mu.Unlock()
	if stopping {
		return
	}
	sleep, overview := sleepMax, sync.OnceValues(s.work.Overview)
	timings := s.work.Timings()
	for _, subject := range projections.Subjects(timings) {
		timing := timings[subject]
		pause, err := s.look(entity.WithCaller(ctx, s.Name()), subject, timing, overview)
		if err != nil {
			s.runtime.Log.Error("a scheduled job could not be started", "kind", subject.Kind, "dataset", subject.Dataset, "error", err)
			pause = faultPause
		}
		sleep = min(sleep, pause)
	}
	if s.cancelNext != nil {
		s.cancelNext()
	}
	s.cancelNext, _ = s.host.After(sleep, module.Message{}) // fails only once the host has terminated
}

// look starts a subject's run if that is due, and returns how long it can be left alone.
func (s *Scheduler) look(ctx context.Context, subject projections.Subject, timing Timing, overview func() (projections.Overview, error)) (time.Duration, error) {
	state, err := s.State(ctx, subject)
	now := s.runtime.Clock.Now()
	if next := state.Next(timing); err == nil && (state.needsAnchor(now) || !next.IsZero() && !next.After(now)) {
		var queue projections.Overview
		if queue, err = overview(); err == nil {
			_, busy := queue.Active[subject]
			state, err = s.send(ctx, subject, Tick{Name: subject.Kind + " " + subject.Dataset, Timing: timing, Busy: busy})
		}
	}
	switch next := state.Next(timing); {
	case next.IsZero():
		return sleepMax, err
	case next.After(now):
		return next.Sub(s.runtime.Clock.Now()), err
	default:
		return busyPause, err
	}
}
