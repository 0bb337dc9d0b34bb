package projections

import "slices"

// RunningMax is the most running jobs that a Board lists.
const RunningMax = 20

// A Board is the queue as a person watches it: what runs now, a page of the newest jobs, and how many there are.
type Board struct {
	// Page is newest first.
	Page
	// Running is oldest first. It and Counts heed the filter's kind and dataset, and not its statuses.
	Running []Summary
	Counts  map[Status]int
	// Subjects are all that the viewer could filter by, in no order.
	Subjects []Subject
}

// Board looks at each job once. visible is asked about each subject, and the jobs of one that it refuses leave no trace.
func (q *Queue) Board(filter Filter, visible func(Subject) bool) Board {
	if filter.Limit <= 0 || filter.Limit > PageMax {
		filter.Limit = PageMax
	}
	type class struct {
		Subject
		status Status
	}
	type tally struct {
		count           int
		counted, listed bool
	}
	var (
		board   = Board{Counts: map[Status]int{}}
		tallies = map[class]*tally{}
		shown   = map[Subject]bool{}
		// Jobs come in runs of a class, which need no lookup.
		last    class
		current *tally
	)
	for _, job := range slices.Backward(q.jobs) {
		if c := (class{job.Subject(), job.Status}); current == nil || c != last {
			if last, current = c, tallies[c]; current == nil {
				if _, asked := shown[c.Subject]; !asked {
					shown[c.Subject] = visible(c.Subject)
				}
				anyStatus := Filter{Kind: filter.Kind, Dataset: filter.Dataset}
				current = &tally{counted: shown[c.Subject] && anyStatus.passes(job), listed: shown[c.Subject] && filter.passes(job)}
				tallies[c] = current
			}
		}
		if current.count++; current.counted && job.Status == Running {
			board.Running = append(board.Running, *job)
		}
		if current.listed && board.Next == 0 && (filter.After == 0 || job.Submitted < filter.After) {
			board.add(job, filter.Limit)
		}
	}
	for c, t := range tallies {
		if t.counted {
			board.Counts[c.status] += t.count
		}
	}
	for subject, isShown := range shown {
		if isShown {
			board.Subjects = append(board.Subjects, subject)
		}
	}
	slices.Reverse(board.Running)
	board.Running = board.Running[:min(len(board.Running), RunningMax)]
	return board
}

func (p *Page) add(job *Summary, limit int) {
	if len(p.Jobs) == limit {
		p.Next = p.Jobs[limit-1].Submitted
	} else {
		p.Jobs = append(p.Jobs, *job)
	}
}
