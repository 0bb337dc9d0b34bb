package replica

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast/holdfast/storage/pages"
	"github.com/holdfast/holdfast/storage/watch"
)

// surveyChangesMax is how many changes a survey keeps. If there are more, the trees are compared again to send them.
const surveyChangesMax = 4096

// scans is a session's comparing of whole trees. The sender's lock guards it.
type scans struct {
	// audited says that the index is known to be of this standby's copy.
	audited bool
	// spilled says that the backlog has what was fresh.
	spilled bool
	// trusting says that the next scan was timed for a watcher that misses no directory.
	trusting bool
	// leftOver says that a transfer has left something for another pass.
	leftOver bool
	// cutShort says that the first copy has made way for a scan, which goes on with it.
	cutShort bool
	// scanned is when the last complete comparison began.
	scanned moment

	sourceDue               bool
	standbyEvery            time.Duration
	stopSource, stopStandby func() bool
}

func (s *scans) stop() {
	for _, stop := range []func() bool{s.stopSource, s.stopStandby} {
		if stop != nil {
			stop()
		}
	}
}

// A pass is one round of the backlog.
type pass struct {
	marked []watch.Mark
	// since is zero for a scan that is only periodic, and so is owed to nobody.
	since, began moment
	whole        bool
	// opening is the session's first, which is expected to find what the watcher did not see.
	opening     bool
	scanStandby bool
	// yields is for a first copy, which gives way once to a scan of both sides. That would otherwise follow it and look at
	// every file again, and so looks again only at those that have been sent.
	yields bool
}

var errYielded = errors.New("the pass has given way")

// workBacklog scans, and hands what it finds to the other workers.
func (n *session) workBacklog(ctx context.Context, l *lane) error {
	for {
		var p pass
		var taken *claim
		if err := n.await(ctx, func() bool {
			if !n.watched || !n.backlog.any() && !n.sourceDue && !n.standbyDue {
				return false
			}
			p = n.takePass()
			taken = n.claim(p.since, 0)
			return true
		}); err != nil {
			return err
		}
		run := n.runPass
		if n.plan.FromSnapshots {
			run = n.sendSnapshot
		}
		if err := n.audit(ctx, l, &p); err != nil {
			n.update(func() { n.standbyDue = n.standbyDue || p.scanStandby })
			return err
		}
		if err := run(ctx, p); err != nil {
			return err
		}
		n.update(func() {
			n.spilled = n.spilled && n.backlog.any()
			n.settle(taken)
		})
	}
}

// takePass needs n.mu.
func (n *session) takePass() pass {
	if n.sourceDue || n.standbyDue || n.plan.FromSnapshots {
		n.backlog.add(moment{}, wholeTree)
	}
	p := pass{began: n.now(), opening: !n.audited, scanStandby: n.standbyDue}
	p.since, p.marked = n.backlog.take()
	p.whole = slices.Equal(p.marked, []watch.Mark{wholeTree})
	n.sourceDue, n.standbyDue = false, false
	return p
}

// audit makes the index agree with the standby, and has that scan its copy if it is time to.
func (n *session) audit(ctx context.Context, l *lane, p *pass) error {
	if !p.opening && !p.scanStandby && !n.index.NeedsAudit() {
		return nil
	}
	if err := l.connect(ctx); err != nil {
		return err
	}
	began := n.runtime.Clock.Now()
	found, err := l.Audit(ctx, p.scanStandby)
	if err != nil {
		return err
	}
	p.marked, p.whole = []watch.Mark{wholeTree}, true
	n.update(func() {
		if n.audited, n.files = true, found.Files; found.Files == 0 && found.Differences > 0 {
			// The copy has been wiped, and all begins again.
			n.progress, n.opening = Progress{}, n.now()
			n.backlog.add(moment{tick: n.opening.tick}, wholeTree)
		}
		pause := scanPause(n.standbyEvery, n.since(began), true)
		if n.stopStandby != nil {
			n.stopStandby()
		}
		n.stopStandby = n.after(pause, func() { n.standbyDue = true })
	})
	return nil
}

// runPass shows the guard all that differs before any of it is sent.
func (n *session) runPass(ctx context.Context, p pass) error {
	var taken *claim
	var found survey
	n.update(func() {
		p.since, taken = earlier(p.since, p.began), n.claim(moment{}, 0)
		found.partial = n.files == 0 && p.opening || n.cutShort // a first copy has nothing to lose
		p.yields, n.cutShort = found.partial && !p.scanStandby, false
	})
	if !found.partial {
		if err := n.survey(ctx, p, &found); err != nil {
			return err
		}
	}
	took := n.since(p.began.time)
	if found.count > 0 || found.partial {
		n.update(func() { taken.since, taken.files = p.since, found.count })
		if err := n.judge(ctx, found.displaced, false); err != nil {
			return err
		}
		if err := n.dispatch(ctx, p, found, taken); errors.Is(err, errYielded) {
			n.update(func() {
				n.backlog.add(p.since, wholeTree)
				n.cutShort = true
				n.settle(taken)
			})
			return nil
		} else if err != nil {
			return err
		}
	}
	n.update(func() {
		if n.settle(taken); p.whole {
			n.scanned = p.began
			n.scanLater(took)
		}
		if n.rewatchDue {
			n.rewatchDue = false
			n.watcher.Rewatch()
		}
	})
	return nil
}

// scanLater needs n.mu.
func (n *session) scanLater(took time.Duration) {
	if n.stopSource != nil {
		n.stopSource()
	}
	watched := n.unwatched() == nil
	n.trusting = watched
	if !n.plan.FromSnapshots {
		n.stopSource = n.after(scanPause(time.Duration(n.plan.Replication.ScanEvery), took, watched), func() {
			if n.sourceDue = true; !watched && n.watcher != nil {
				n.watcher.Rewatch()
			}
		})
	}
}

// A survey is what a comparison has found.
type survey struct {
	changes   []pages.Change
	partial   bool // there are more than those
	count     int
	displaced uint64
}

func (n *session) survey(ctx context.Context, p pass, found *survey) error {
	err := n.compare(ctx, p.marked, func(change pages.Change) error {
		if found.count++; found.count <= surveyChangesMax {
			found.changes = append(found.changes, change)
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		if found.displaced += n.displaces(change); p.whole && (change.Kind == pages.Removed || change.Kind == pages.Postponed) {
			n.moves.missed++
		}
		return nil
	})
	if found.partial = found.count > surveyChangesMax; p.whole && !p.opening && !n.plan.FromSnapshots {
		n.update(func() { n.suspect(found.changes) })
	}
	return err
}

// suspect takes changes that a scan has found for ones that the watcher cannot see. It needs n.mu.
func (n *session) suspect(changes []pages.Change) {
	missed := false
	for _, change := range changes {
		if change.Kind == pages.Modified && len(changes) <= polledMax {
			n.poll(change.Path)
		}
		missed = missed || change.Kind != pages.Touched && change.Kind != pages.Unreadable
	}
	if missed && n.watcher != nil {
		n.watcher.Rewatch()
	}
}

// dispatch queues the changes, and returns once all but the large files have been sent.
func (n *session) dispatch(ctx context.Context, p pass, found survey, left *claim) (err error) {
	next := &batch{since: p.since, watched: !p.whole}
	flush := func() error {
		n.mu.Lock()
		yield := p.yields && n.standbyDue && next.full()
		n.mu.Unlock()
		if yield {
			return errYielded
		}
		full := next
		next = &batch{since: p.since, watched: !p.whole}
		return n.queueBatch(ctx, full, left)
	}
	take := func(change pages.Change) error {
		if travelsAlone(change) {
			if err := n.admit(ctx, []pages.Change{change}); err != nil {
				return err
			}
			return n.await(ctx, func() bool { return n.queueSingle(change, p.since, false) })
		}
		if next.add(change); next.full() {
			return flush()
		}
		return nil
	}
	if found.partial {
		err = n.compare(ctx, p.marked, take)
	}
	for i := 0; !found.partial && err == nil && i < len(found.changes); i++ {
		err = take(found.changes[i])
	}
	if err == nil {
		err = flush()
	}
	if err != nil && !errors.Is(err, errYielded) {
		return err
	}
	return cmp.Or(n.await(ctx, func() bool { return n.batchesOwed == 0 }), err)
}
