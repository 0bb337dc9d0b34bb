package replica

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/storage/exclude"
	"github.com/holdfast/holdfast/storage/pages"
	"github.com/holdfast/holdfast/storage/watch"
)

const (
	// A removal is held for holdStep, so that the other half of a rename is seen first. A wave of them, which is more
	// than waveMarks in a step, is held for up to holdMax, so that the guard judges it whole.
	holdStep  = 50 * time.Millisecond
	holdMax   = 5 * time.Second
	waveMarks = 8

	// A file that only a scan has found changed is probably mapped. It is looked at every pollEvery, until it has been
	// left alone for pollFor.
	pollEvery = time.Second
	pollFor   = 10 * time.Minute
	polledMax = 256
)

// watching is how a sender learns of changes. The sender's lock guards it.
type watching struct {
	watcher Watcher // nil if there is none
	// watchErr is why there is none.
	watchErr error
	// watched says that a scan which begins now leaves no gap.
	watched bool
	// rewatchDue is for when the dataset has been read again: the last session may have ended with an unmount.
	rewatchDue bool
	// reports counts the watcher's.
	reports uint64

	holding bool
	// missed is since when a directory has been missing, and reportsThen the reports when it was last looked for.
	missed      time.Time
	reportsThen uint64

	polled  map[string]time.Time // when each last changed
	polling bool
}

// startWatching is for the task that runs the sessions. Without a watcher, scans do all the work.
func (s *sender) startWatching() error {
	if s.watcher != nil {
		s.update(func() { s.rewatchDue = true })
		return nil
	} else if s.plan.FromSnapshots {
		s.update(func() { s.watched = true })
		return nil
	}
	rules, err := exclude.Compile(s.plan.Source.Excludes)
	if err != nil {
		return err
	}
	options := watch.Options{
		Roots:    watch.RootsOf(s.plan.Source.Paths),
		Excluded: rules.Match, Own: s.service.options.Workspace.Own(s.plan.Store), OneFileSystem: s.plan.Source.OneFileSystem,
	}
	last := options.Roots[len(options.Roots)-1].Path
	options.Report = func(path string, kind watch.Kind) { s.report(path, kind, kind == watch.Tree && path == last) }
	watcher, err := s.service.options.Watch(options)
	s.update(func() {
		if s.watchErr = err; err == nil {
			s.watcher = watcher
		} else {
			s.watched = true
		}
	})
	return nil
}

func (s *sender) stopWatching() {
	if s.watcher != nil {
		_ = s.watcher.Close() // it has only read
	}
}

// unwatched says why a change could go unreported. It needs s.mu.
func (s *sender) unwatched() error {
	if s.watcher == nil {
		return s.watchErr
	}
	return s.watcher.Incomplete()
}

// report takes a change from the watcher, which must not be kept waiting.
func (s *sender) report(path string, kind watch.Kind, lastRoot bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reports++; kind != watch.Altered {
		s.moves.reported++
	}
	now, idle := s.now(), !s.fresh.any()
	switch {
	case kind == watch.Tree && (path == "" || len(s.plan.Source.Paths) > 1 && !strings.Contains(path, "/")):
		s.backlog.add(now, wholeTree)
		s.watched = s.watched || lastRoot
		s.changed()
	case kind == watch.Vanished:
		// The name may never have got to the standby, and its directory's times have changed all the same.
		s.hold(now, watch.Mark{Path: path}, watch.Mark{Path: path[:max(strings.LastIndexByte(path, '/'), 0)]})
	default:
		if s.fresh.add(now, watch.Mark{Path: path, Deep: kind == watch.Tree}); idle {
			s.changed()
		}
	}
}

// hold has marks wait a little before they are fresh. It needs s.mu.
func (s *sender) hold(since moment, marked ...watch.Mark) {
	if s.held.add(since, marked...); !s.holding && s.held.any() {
		s.holding = true
		s.releaseHeld(0, 0)
	}
}

func (s *sender) releaseHeld(waited time.Duration, seen int) {
	s.after(holdStep, func() {
		if count := s.held.dirty.Len(); count > seen+waveMarks && waited < holdMax {
			s.releaseHeld(waited+holdStep, count)
			return
		}
		if s.holding = false; s.plan.FromSnapshots {
			s.held.moveTo(&s.backlog)
		} else {
			s.held.moveTo(&s.fresh)
		}
	})
}

// holdRemovals returns the changes that can go now. A directory that is missing may have been renamed, with the watcher yet
// to say where to, and removing it would cost a copy of all that it holds. So it is held until the watcher has fallen
// quiet, or for holdMax. The other removals stay with it, for the guard to judge them together. It needs s.mu.
func (s *sender) holdRemovals(since moment, changes []pages.Change) []pages.Change {
	if !slices.ContainsFunc(changes, func(c pages.Change) bool { return c.Kind == pages.Removed && c.OverDirectory && c.Files > 0 }) {
		if !s.held.any() {
			s.missed = time.Time{}
		}
		return changes
	}
	now := s.runtime.Clock.Now()
	if !s.missed.IsZero() && (s.reports == s.reportsThen || now.Sub(s.missed) >= holdMax) {
		s.missed = time.Time{}
		return changes
	}
	s.missed, s.reportsThen = cmp.Or(s.missed, now), s.reports
	return slices.DeleteFunc(changes, func(c pages.Change) bool {
		if c.Kind == pages.Removed {
			s.hold(since, watch.Mark{Path: c.Path})
		}
		return c.Kind == pages.Removed
	})
}

// poll looks at a file now and then. It needs s.mu.
func (s *sender) poll(path string) {
	if s.polled == nil {
		s.polled = map[string]time.Time{}
	}
	if _, known := s.polled[path]; known || len(s.polled) < polledMax {
		s.polled[path] = s.runtime.Clock.Now()
	}
	if !s.polling {
		s.polling = true
		s.after(pollEvery, s.markPolled)
	}
}

func (s *sender) markPolled() {
	now := s.now()
	maps.DeleteFunc(s.polled, func(_ string, changed time.Time) bool { return now.time.Sub(changed) > pollFor })
	for _, path := range slices.Sorted(maps.Keys(s.polled)) {
		s.fresh.add(now, watch.Mark{Path: path, Deep: true})
	}
	if s.polling = len(s.polled) > 0 && !s.stopped; s.polling {
		s.after(pollEvery, s.markPolled)
	}
}

// Left to itself, scanning takes a hundredth of the time, or a tenth where it stands in for the watcher.
const (
	scanPauseMin          = 30 * time.Second
	scanPauseMinUnwatched = 2 * time.Second
)

func scanPause(configured, took time.Duration, watched bool) time.Duration {
	if watched {
		return cmp.Or(configured, max(scanPauseMin, 100*took))
	}
	return cmp.Or(configured, max(scanPauseMinUnwatched, 10*took))
}
