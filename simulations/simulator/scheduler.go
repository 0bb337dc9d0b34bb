package simulator

import (
	"math/rand/v2"
	"slices"
	"sort"
	"sync/atomic"
	"testing/synctest"
	"time"
)

// A scheduler releases one task at a time, and waits until that has ended or is blocked. It runs in a synctest bubble,
// whose clock it moves, so that a context's deadline is simulated too.
type scheduler struct {
	random  *rand.Rand
	elapsed time.Duration
	agenda  []*task // latest first
	blocked []blocked
	// handOver shows the race detector that a task has finished with the world. synctest.Wait does not, for a task that
	// has since blocked in a sync.WaitGroup.
	handOver atomic.Uint64
}

// A task is a piece of work that is due at some time.
type task struct {
	due   time.Duration
	owner *process // nil outside the host
	// start does not block: it starts or resumes a goroutine, or changes the world.
	start func()
	taken atomic.Bool // it has been started, or stopped
}

// blocked is a task that becomes due once a condition holds.
type blocked struct {
	*task
	until func() bool
}

func (t *task) stop() bool { return t.taken.CompareAndSwap(false, true) }

func (t *task) run() {
	if t.stop() {
		t.start()
	}
}

// jitter is how late a task starts, and so what shuffles those that are ready together. Now and then one is held up
// long enough for much else to overtake it.
func (s *scheduler) jitter() time.Duration {
	if s.random.IntN(64) == 0 {
		return s.upTo(100 * time.Millisecond)
	}
	return s.upTo(200 * time.Microsecond)
}

func (s *scheduler) upTo(limit time.Duration) time.Duration {
	return 1 + time.Duration(s.random.Int64N(int64(limit)))
}

func (s *scheduler) percent(chance int) bool { return chance > 0 && s.random.IntN(100) < chance }

// after arranges for a change to the world, outside any process.
func (s *scheduler) after(delay time.Duration, change func()) { s.add(&task{start: change}, delay) }

func (s *scheduler) add(t *task, delay time.Duration) *task {
	t.due = s.elapsed + max(delay, 0) + s.jitter()
	s.agenda = slices.Insert(s.agenda, sort.Search(len(s.agenda), func(i int) bool { return s.agenda[i].due <= t.due }), t)
	return t
}

// runNext runs the next task if it is due by limit, and otherwise lets the time pass.
func (s *scheduler) runNext(limit time.Duration) (ran bool) {
	s.blocked = slices.DeleteFunc(s.blocked, func(b blocked) bool { return b.until() && s.add(b.task, 0) != nil })
	for last := len(s.agenda) - 1; last >= 0 && s.agenda[last].due <= limit; last-- {
		next := s.agenda[last]
		if s.agenda = s.agenda[:last]; !next.taken.Load() {
			s.advance(next.due)
			next.run()
			synctest.Wait()
			s.handOver.Load()
			return true
		}
	}
	s.advance(limit)
	return false
}

func (s *scheduler) advance(to time.Duration) {
	time.Sleep(to - s.elapsed)
	s.elapsed = max(to, s.elapsed)
}

// disown lets all the tasks of a dead process go at once.
func (s *scheduler) disown(p *process) {
	release := func(t *task) bool {
		if t.owner == p {
			t.run()
		}
		return t.owner == p
	}
	s.agenda = slices.DeleteFunc(s.agenda, release)
	s.blocked = slices.DeleteFunc(s.blocked, func(b blocked) bool { return release(b.task) })
}
