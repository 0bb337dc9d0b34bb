// Package lookout tells the scheduler when a dataset with the schedule "on-change" differs from its latest snapshot.
//
// It starts no job and journals nothing, so an idle dataset costs neither. It keeps nothing across a restart: it looks
// again. Runs that do not make the difference go away, as when each backup's own hooks write to the dataset, come ever
// more seldom until something else changes.
package lookout

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/scan"
)

// Senses are how the lookout learns of changes. It calls them one at a time.
type Senses interface {
	// Follow is given all the datasets to watch, before each round of looks.
	Follow(datasets []string)
	// Stirred says that there has been a hint of a change since the last look, and whether hints can be had.
	Stirred(dataset string) (stirred, hinted bool)
	// Look compares a dataset with its latest snapshot: all of it, or only where the hints lead.
	Look(ctx context.Context, dataset string, thorough bool, since time.Time) (scan.Sighting, error)
}

// Work is what the host wants looked after.
type Work interface {
	// OnChange returns the least interval of each dataset that is backed up on change.
	OnChange() map[string]time.Duration
	Overview() (projections.Overview, error)
}

const (
	// Rounds are roundEvery apart while there are hints or a run is owed. Otherwise the lookout dozes until a hint wakes it.
	roundEvery, dozeFor = time.Second, 15 * time.Second
	// A look that no hint has prompted finds what has none, such as a write through a mapping. All those together take one
	// part in so many of the time.
	shareHinted, shareUnhinted = 2000, 50
	pollMinHinted              = 30 * time.Second
	// Runs that change nothing for the better come at most so far apart.
	backOffMax, backOffMaxFailing = 24 * time.Hour, time.Hour
)

// A Lookout is a module of the daemon.
type Lookout struct {
	module.Base
	runtime       *entity.Runtime
	work          Work
	senses        Senses
	wakeScheduler func()

	host module.Host
	// stopping ends a look that is under way.
	stopping      context.Context
	stop          context.CancelFunc
	posts         map[string]*post
	cancelNext    func()
	dozing, woken atomic.Bool

	mu               sync.Mutex
	changed, current map[string]time.Time
}

// A post is what the lookout knows of one dataset.
type post struct {
	// polled is when the last thorough look ended, and took how long it was.
	polled   time.Time
	took     time.Duration
	sighting scan.Sighting
	// byPoll says that a thorough look made the sighting, which hints might not lead to.
	byPoll bool
	// ran is the latest backup that has ended, and repeats counts those since a fresh change was seen.
	ran     string
	repeats int
}

// New returns a lookout, which calls wakeScheduler when it has seen a change.
func New(runtime *entity.Runtime, work Work, senses Senses, wakeScheduler func()) *Lookout {
	l := &Lookout{runtime: runtime, work: work, senses: senses, wakeScheduler: wakeScheduler, posts: map[string]*post{}}
	l.changed, l.current = map[string]time.Time{}, map[string]time.Time{}
	l.stopping, l.stop = context.WithCancel(context.Background())
	return l
}

// Changed returns when a dataset was last seen to need a backup, or the zero time if it needs none. l may be nil.
func (l *Lookout) Changed(dataset string) time.Time {
	if l == nil {
		return time.Time{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changed[dataset]
}

// CurrentAsOf returns when a thorough look last found a dataset to be as its latest snapshot has it. l may be nil.
func (l *Lookout) CurrentAsOf(dataset string) time.Time {
	if l == nil {
		return time.Time{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current[dataset]
}

// Name implements module.Module.
func (*Lookout) Name() string { return "lookout" }

// Configure implements module.Module.
func (l *Lookout) Configure(_ context.Context, host module.Host) error {
	l.host = host
	return nil
}

// Start implements module.Module.
func (l *Lookout) Start(context.Context) error { return l.host.Post(l.Name(), module.Message{}) }

// Wake says that there is a hint, or that the settings have changed. It never blocks.
func (l *Lookout) Wake() {
	if l.woken.Store(true); l.dozing.Swap(false) {
		_ = l.host.Post(l.Name(), module.Message{}) // fails only once the host has terminated
	}
}

// ShutDown implements module.Module.
func (l *Lookout) ShutDown(context.Context) error {
	l.stop()
	return nil
}

// Destroy implements module.Module.
func (l *Lookout) Destroy(context.Context) error {
	l.senses.Follow(nil)
	return nil
}

// Receive makes one round.
func (l *Lookout) Receive(context.Context, module.Message) {
	if l.stopping.Err() != nil {
		return
	}
	l.dozing.Store(false)
	pause, intervals := dozeFor, l.work.OnChange()
	if l.woken.Swap(false) {
		pause = roundEvery
	}
	datasets := slices.Sorted(maps.Keys(intervals))
	l.senses.Follow(datasets)
	l.mu.Lock()
	for dataset := range l.posts {
		if intervals[dataset] == 0 {
			delete(l.posts, dataset)
			delete(l.changed, dataset)
			delete(l.current, dataset)
		}
	}
	l.mu.Unlock()
	overview := sync.OnceValues(l.work.Overview)
	for _, dataset := range datasets {
		if l.posts[dataset] == nil {
			l.posts[dataset] = &post{}
		}
		if err := l.visit(dataset, intervals[dataset], overview); err != nil && l.stopping.Err() == nil {
			l.runtime.Log.Warn("a dataset could not be looked at for changes", "dataset", dataset, "error", err)
		}
		if stirred, hinted := l.senses.Stirred(dataset); stirred || l.posts[dataset].isOwed() {
			pause = roundEvery
		} else if !hinted {
			pause = min(pause, intervals[dataset])
		}
	}
	if l.dozing.Store(pause > roundEvery); l.woken.Load() {
		pause = roundEvery
	}
	if l.cancelNext != nil {
		l.cancelNext()
	}
	l.cancelNext, _ = l.host.After(pause, module.Message{}) // fails only once the host has terminated
}

func (l *Lookout) visit(dataset string, interval time.Duration, overview func() (projections.Overview, error)) error {
	p, now := l.posts[dataset], l.runtime.Clock.Now()
	stirred, hinted := l.senses.Stirred(dataset)
	thorough := hasPassed(p.pollPause(interval, hinted, len(l.posts)), p.polled, now)
	if !stirred && !thorough && !p.isOwed() {
		return nil
	}
	queue, err := overview()
	subject := projections.Subject{Kind: backup.Kind, Dataset: dataset}
	if _, busy := queue.Active[subject]; busy || err != nil {
		l.report(dataset, false)
		return err
	}
	streak := queue.Streaks[subject]
	hasRun := streak.Last.ID != p.ran
	if hasRun {
		p.ran, p.repeats = streak.Last.ID, p.repeats+1
	}
	if hasRun || (thorough || stirred) && p.sighting != scan.Fresh {
		err = l.look(dataset, p, thorough || p.byPoll, streak.Last.Ended)
	}
	l.report(dataset, p.needsRun(interval, streak, now))
	return err
}

// look takes a dataset that cannot be looked at for changed, so that a backup says what is wrong with it.
func (l *Lookout) look(dataset string, p *post, thorough bool, since time.Time) (err error) {
	began := l.runtime.Clock.Now()
	if p.sighting, err = l.senses.Look(l.stopping, dataset, thorough, since); err != nil {
		p.sighting = scan.Stale
	}
	if p.byPoll = thorough && p.sighting > scan.InDoubt; thorough {
		p.polled = l.runtime.Clock.Now()
		p.took = p.polled.Sub(began)
	}
	if p.sighting == scan.Fresh || p.sighting == scan.Same {
		p.repeats = 0
	}
	if thorough && !p.byPoll {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.current[dataset] = began
	}
	return err
}

func (p *post) pollPause(interval time.Duration, hinted bool, datasets int) time.Duration {
	if hinted {
		return min(max(interval, pollMinHinted, p.took*shareHinted*time.Duration(datasets)), backOffMax)
	}
	return min(max(interval, p.took*shareUnhinted*time.Duration(datasets)), backOffMax)
}

func (p *post) isOwed() bool {
	return p.sighting > scan.InDoubt || p.sighting == scan.InDoubt && p.repeats <= 1
}

// needsRun gives what was changed during a run, or read too soon after a change, one more run at once. Each further
// one waits eight times as long as the last.
func (p *post) needsRun(interval time.Duration, streak projections.Streak, now time.Time) bool {
	if !p.isOwed() || p.repeats <= 1 {
		return p.isOwed()
	}
	limit := backOffMax
	if streak.Failing {
		limit = backOffMaxFailing
	}
	for range p.repeats - 1 {
		interval = min(8*interval, limit)
	}
	return hasPassed(interval, streak.Last.Ended, now)
}

// hasPassed also holds if the clock has been set back.
func hasPassed(pause time.Duration, since, now time.Time) bool {
	return now.Sub(since) >= pause || now.Before(since)
}

func (l *Lookout) report(dataset string, needsRun bool) {
	l.mu.Lock()
	if delete(l.changed, dataset); needsRun {
		l.changed[dataset] = l.runtime.Clock.Now().Round(0)
	}
	l.mu.Unlock()
	if needsRun {
		l.wakeScheduler()
	}
}
