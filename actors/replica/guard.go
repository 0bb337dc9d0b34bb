package replica

import (
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/storage/pages"
	"github.com/holdfast/holdfast/storage/tree"
)

const (
	// A removal or a rewrite counts for one to two guardPeriods, so that a slow wave adds up as a sudden one does.
	guardPeriod = 30 * time.Minute
	// A file is new for one to two youthPeriods. Writing it meanwhile is part of making it.
	youthPeriod = 30 * time.Second
	// recentPathsMax bounds each period's set of paths, at about 2 MB. A rewrite of any further one counts each time.
	recentPathsMax = 1 << 17
)

// A guard adds up the files that have been removed or rewritten of late.
type guard struct {
	limits config.Guard
	// allowance is what a person has approved, and has yet to be sent.
	allowance uint64
	old       recent
	young     recent
	// shrunk is by how much removals of new files have outrun additions. Temporary files cancel out; a tree that is
	// deleted just after it was made does not.
	shrunk uint64
}

// recent is what has happened in this period and the one before.
type recent struct {
	began time.Time
	paths [2]map[uint64]struct{}
	// displaced counts the files that were removed or rewritten, and peak is the most that the standby held.
	displaced, peak [2]uint64
}

// age says whether a period has ended.
func (r *recent) age(now time.Time, period time.Duration) bool {
	switch passed := now.Sub(r.began); {
	case passed >= 2*period:
		*r = recent{began: now}
	case passed >= period:
		*r = recent{now, [2]map[uint64]struct{}{nil, r.paths[0]}, [2]uint64{0, r.displaced[0]}, [2]uint64{0, r.peak[0]}}
	default:
		return false
	}
	return true
}

func (r *recent) add(path string) {
	if r.paths[0] == nil {
		r.paths[0] = map[uint64]struct{}{}
	}
	if len(r.paths[0]) < recentPathsMax {
		r.paths[0][xxh3.HashString(path)] = struct{}{}
	}
}

func (r *recent) has(path string) bool {
	hash := xxh3.HashString(path)
	_, now := r.paths[0][hash]
	_, before := r.paths[1][hash]
	return now || before
}

func (g *guard) age(now time.Time) {
	if g.young.age(now, youthPeriod); g.old.age(now, guardPeriod) {
		g.shrunk = 0
	}
}

// displaces returns how many files a change would add to the count.
func (g *guard) displaces(change pages.Change) uint64 {
	return g.displacesAtPath(change) + g.displacesAtSource(change)
}

func (g *guard) displacesAtPath(change pages.Change) uint64 {
	if !change.OverDirectory && (g.old.has(change.Path) || change.Kind != pages.Removed && g.young.has(change.Path)) {
		return 0
	}
	return change.Files
}

// displacesAtSource counts a file that is rewritten as well as renamed, which is how most ransomware works.
func (g *guard) displacesAtSource(change pages.Change) uint64 {
	if !change.Rewritten || g.young.has(change.From) || g.old.has(change.From) {
		return 0
	}
	return 1
}

// mayDisplace is for a file with its old size and time. Only sending it shows whether it has been rewritten.
func mayDisplace(change pages.Change) bool {
	return change.Kind == pages.Touched && change.Type == tree.File
}

// judge says whether displacing more of the files that the standby holds is too much, and by what figures. With unsure,
// there are further changes that may turn out to displace some.
func (g *guard) judge(more, held uint64, unsure bool) (displaced, files uint64, trips bool) {
	// The share is of the most that it has held of late. Were it of all that have come and gone, each file that took
	// the place of one would water it down.
	g.old.peak[0] = max(g.old.peak[0], held)
	files = max(g.old.peak[0], g.old.peak[1])
	displaced = g.old.displaced[0] + g.old.displaced[1] + g.shrunk + more - min(more, g.allowance)
	return displaced, files, (more > g.allowance || unsure) && backup.Trips(g.limits, displaced, files)
}

// note counts a change that the standby has made. Only one that the watcher reported can be of a file in the making.
func (g *guard) note(outcome pages.Outcome, watched bool) {
	change := outcome.Change
	if change.Kind == pages.Touched && outcome.Bytes > 0 {
		change.Files = 1 // whoever rewrote it has put its time back
	}
	if change.Kind == pages.Added && watched || change.Kind == pages.Renamed && change.Files == 0 && g.young.has(change.From) {
		g.young.add(change.Path)
	}
	if change.Kind == pages.Added && change.Type == tree.File {
		g.shrunk -= min(g.shrunk, 1)
	}
	if g.displacesAtSource(change) > 0 {
		// It may have been copied, and then the removal of its former name is still to come.
		g.old.add(change.From)
		g.old.displaced[0] += g.unapproved(1)
	}
	switch count := g.displacesAtPath(change); {
	case count == 0:
	case g.young.has(change.Path):
		g.shrunk += g.unapproved(count)
	default:
		if g.old.displaced[0] += g.unapproved(count); change.Kind != pages.Removed {
			g.old.add(change.Path)
		}
	}
	if change.Kind == pages.Renamed && g.old.has(change.From) {
		g.old.add(change.Path)
	}
}

// unapproved spends the allowance on some files, and returns how many it does not cover.
func (g *guard) unapproved(count uint64) uint64 {
	approved := min(count, g.allowance)
	if g.allowance -= approved; approved > 0 {
		g.old.peak = [2]uint64{} // what comes on top is a share of what is left
	}
	return count - approved
}
