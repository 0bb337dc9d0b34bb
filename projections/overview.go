package projections

import (
	"maps"
	"strings"
	"time"
)

// A Subject is a kind of job for one dataset, or for none.
type Subject struct{ Kind, Dataset string }

func (s Subject) String() string { return strings.TrimSpace(s.Kind + " " + s.Dataset) }

// Subject returns what the job is about.
func (s *Summary) Subject() Subject { return Subject{s.Kind, s.Dataset} }

// A Streak is the latest run of a subject's jobs that all failed, or all
// succeeded. An aborted job is neither.
type Streak struct {
	Failing bool
	// Recovered says that it is of successes, and came after failures.
	Recovered bool
	// Before is the last job of the streak before, if there was one.
	Before string
	// First and Last are as they were when they ended.
	First, Last Summary
}

func (q *Queue) noteEnd(job *Summary) {
	if job.Status == Aborted {
		return
	}
	streak, known := q.streaks[job.Subject()]
	if failed := job.Status == Failed; !known || streak.Failing != failed {
		streak = Streak{Failing: failed, Recovered: known && !failed, Before: streak.Last.ID, First: *job}
	}
	streak.Last = *job
	q.streaks[job.Subject()] = streak
}

// StuckMax is the most stuck jobs that an Overview lists.
const StuckMax = 100

// An Overview sums up the queue.
type Overview struct {
	Counts map[Status]int
	// Active holds the oldest job of each subject that is queued, running or waiting.
	Active  map[Subject]Summary
	Streaks map[Subject]Streak
	// Stuck are the oldest of the jobs that are paused or waiting.
	Stuck []Summary
}

// Unfinished returns the number of jobs that are queued, running or waiting.
func (o Overview) Unfinished() int { return o.Counts[Queued] + o.Counts[Running] + o.Counts[Waiting] }

// Overview sums up the queue.
func (q *Queue) Overview() Overview {
	overview := Overview{Counts: map[Status]int{}, Active: map[Subject]Summary{}, Streaks: maps.Clone(q.streaks)}
	var done int // nearly all are, and need no map
	for _, job := range q.jobs {
		if job.Status == Done {
			done++
			continue
		}
		overview.Counts[job.Status]++
		if _, known := overview.Active[job.Subject()]; !known && job.Status.Active() {
			overview.Active[job.Subject()] = *job
		}
		if (job.Status == Paused || job.Status == Waiting) && len(overview.Stuck) < StuckMax {
			overview.Stuck = append(overview.Stuck, *job)
		}
	}
	overview.Counts[Done] = done
	return overview
}

// Took returns how long a job that has ended took, with any waiting.
func (s *Summary) Took() time.Duration {
	if s.Started.IsZero() {
		return 0
	}
	return s.Ended.Sub(s.Started)
}
