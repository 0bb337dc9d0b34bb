package projections

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/events"
)

// Errors of a lookup, for errors.Is.
var (
	ErrNoJob     = errors.New(`no such job; "holdfast jobs" lists them`)
	ErrAmbiguous = errors.New("several jobs begin so; give more of the id")
)

// A Queue is the process queue: a summary of every job in a journal. It is not
// safe for concurrent use.
type Queue struct {
	journal  *events.Journal
	position uint64
	byID     map[string]*Summary
	jobs     []*Summary // in order of submission
	streaks  map[Subject]Streak
}

// NewQueue returns the queue as it was before the journal's first event.
func NewQueue(journal *events.Journal) *Queue {
	return &Queue{journal: journal, byID: map[string]*Summary{}, streaks: map[Subject]Streak{}}
}

// ReadQueue folds a journal that no engine is working on. Any job that the
// events leave running was therefore interrupted, and is shown so.
func ReadQueue(journal *events.Journal) (*Queue, error) {
	q, err := FoldQueue(journal, math.MaxUint64)
	if err != nil {
		return nil, err
	}
	for _, job := range q.jobs {
		job.MarkInterrupted()
	}
	return q, nil
}

// FoldQueue folds a journal up to a position that is not below its base.
func FoldQueue(journal *events.Journal, position uint64) (*Queue, error) {
	q := NewQueue(journal)
	for event, err := range journal.Read(0) {
		if err != nil {
			return nil, err
		}
		if event.Position > position {
			break
		}
		q.Apply(event)
	}
	return q, nil
}

// MarkInterrupted shows a running job as queued. It is for a caller who knows
// what no event can say: that nobody is running the job.
func (s *Summary) MarkInterrupted() {
	if s.Status == Running {
		s.become(Queued, ReasonInterrupted)
	}
}

// Apply folds in the journal's next event. It returns the queue's own summary of
// the job concerned, which later events keep current, or nil for any other event.
func (q *Queue) Apply(event events.Event) *Summary {
	q.position = event.Position
	id, isJob := strings.CutPrefix(event.Stream, events.JobStreamPrefix)
	if !isJob {
		return nil
	}
	var job *Summary
	if event.Payload.Type() == events.TypeJobSubmitted {
		if earlier := q.byID[id]; earlier != nil { // it was trimmed, and its id has come again
			q.Forget([]string{event.Stream}, earlier.Submitted)
		}
		job = new(Summary)
		q.byID[id], q.jobs = job, append(q.jobs, job)
	} else if job = q.byID[id]; job == nil {
		return nil
	}
	if job.Apply(event); event.Payload.Type() == events.TypeJobEnded {
		q.noteEnd(job)
	}
	return job
}

// Forget removes the jobs of streams that were trimmed below a position.
func (q *Queue) Forget(streams []string, position uint64) {
	gone := make(map[*Summary]bool, len(streams))
	for _, stream := range streams {
		if job := q.byID[strings.TrimPrefix(stream, events.JobStreamPrefix)]; job != nil && job.Submitted <= position {
			delete(q.byID, job.ID)
			gone[job] = true
		}
	}
	q.jobs = slices.DeleteFunc(q.jobs, func(job *Summary) bool { return gone[job] })
}

// All returns every job, oldest first.
func (q *Queue) All() []Summary {
	all := make([]Summary, len(q.jobs))
	for i, job := range q.jobs {
		all[i] = *job
	}
	return all
}

// Own returns the queue's own summary of a job, or nil.
func (q *Queue) Own(id string) *Summary { return q.byID[id] }

// Position returns the position of the last event folded in.
func (q *Queue) Position() uint64 { return q.position }

// Active returns the queue's own summaries of the jobs that are queued, running
// or waiting, in the order in which they joined it.
func (q *Queue) Active() []*Summary {
	active := slices.DeleteFunc(slices.Clone(q.jobs), func(job *Summary) bool { return !job.Status.Active() })
	slices.SortFunc(active, func(a, b *Summary) int { return cmp.Compare(a.Joined, b.Joined) })
	return active
}

// Find returns the summary of the one job whose id begins with prefix.
func (q *Queue) Find(prefix string) (Summary, error) {
	if job := q.byID[prefix]; job != nil {
		return *job, nil
	}
	var found *Summary
	for _, job := range q.jobs {
		if prefix != "" && strings.HasPrefix(job.ID, prefix) {
			if found != nil {
				return Summary{}, fmt.Errorf("job %q: %w", prefix, ErrAmbiguous)
			}
			found = job
		}
	}
	if found == nil {
		return Summary{}, fmt.Errorf("job %q: %w", prefix, ErrNoJob)
	}
	return *found, nil
}

// Get returns all that is known of the one job whose id begins with prefix.
func (q *Queue) Get(prefix string) (Job, error) {
	summary, err := q.Find(prefix)
	if err != nil {
		return Job{}, err
	}
	return ReadJob(q.journal, summary)
}

// PageMax is the most jobs that one call of List returns.
const PageMax = 1000

// A Filter selects a page of jobs. An empty field selects all.
type Filter struct {
	Statuses []Status
	Kind     string
	Dataset  string
	After    uint64 // the Next of the page before
	Limit    int    // at most PageMax
}

// A Page is part of a listing, oldest job first.
type Page struct {
	Jobs []Summary
	Next uint64 // the Filter.After of the next page; 0 on the last
}

// List returns one page of the jobs that pass a filter.
func (q *Queue) List(filter Filter) Page {
	if filter.Limit <= 0 || filter.Limit > PageMax {
		filter.Limit = PageMax
	}
	first, found := slices.BinarySearchFunc(q.jobs, filter.After, func(job *Summary, position uint64) int {
		return cmp.Compare(job.Submitted, position)
	})
	if found {
		first++
	}
	var page Page
	for _, job := range q.jobs[first:] {
		if !filter.passes(job) {
			continue
		}
		if page.add(job, filter.Limit); page.Next != 0 {
			break
		}
	}
	return page
}

func (f *Filter) passes(job *Summary) bool {
	return (len(f.Statuses) == 0 || slices.Contains(f.Statuses, job.Status)) &&
		(f.Kind == "" || f.Kind == job.Kind) &&
		(f.Dataset == "" || f.Dataset == job.Dataset)
}
