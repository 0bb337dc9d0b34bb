package replica

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
)

// What the guard has added up outlasts its sender in two parts. The figures go into the journal after each transfer that
// moves them. Which files they are of is too much for an event, and is left in the index when the sender stops. Without
// that a file may count a second time, so a crash errs towards a hold.

func restoreGuard(limits config.Guard, state State) guard {
	count := state.Count
	return guard{
		limits: limits, allowance: state.Allowance, shrunk: count.Shrunk,
		old: recent{began: count.Began, displaced: count.Displaced, peak: count.Peak},
	}
}

// figures leaves out the period and the peak while nothing counts, so that a dataset which only grows records nothing.
func (g *guard) figures(dataset string) events.ReplicaCounted {
	count := events.ReplicaCounted{Dataset: dataset, Allowance: g.allowance, Displaced: g.old.displaced, Shrunk: g.shrunk}
	if count.Displaced != [2]uint64{} || count.Shrunk > 0 {
		count.Began, count.Peak = g.old.began.UTC(), g.old.peak
	}
	return count
}

// recordCount returns once the journal has the guard's figures.
func (s *sender) recordCount(ctx context.Context) error {
	s.telling.Lock()
	defer s.telling.Unlock()
	s.mu.Lock()
	count := Count(s.guard.figures(s.plan.Dataset))
	known := s.state.hasCounted(count) || s.plan.Guard.Disabled
	s.mu.Unlock()
	if known {
		return nil
	}
	return s.tellInTurn(ctx, count)
}

// countedPaths are the hashes of the paths that count in the period which began at a time, and in the one before.
type countedPaths struct {
	Began time.Time
	Paths [2][]uint64
}

func (g *guard) encodePaths() ([]byte, error) {
	counted := countedPaths{Began: g.old.began}
	for period, paths := range g.old.paths {
		counted.Paths[period] = slices.Sorted(maps.Keys(paths))
	}
	return events.EncodeData(counted)
}

// restorePaths ignores those of another period.
func (g *guard) restorePaths(data []byte) {
	counted, err := events.DecodeData[countedPaths](data)
	if err != nil || !counted.Began.Equal(g.old.began) {
		return
	}
	for period, hashes := range counted.Paths {
		g.old.paths[period] = make(map[uint64]struct{}, len(hashes))
		for _, hash := range hashes {
			g.old.paths[period][hash] = struct{}{}
		}
	}
}
