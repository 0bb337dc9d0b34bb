package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/actors/file"
	"github.com/holdfast/holdfast/storage/pages"
	"github.com/holdfast/holdfast/storage/pages/source"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/watch"
)

// What has failed is tried again after a pause that doubles between these, for as long as anything fails.
const (
	retryMin = 250 * time.Millisecond
	retryMax = 30 * time.Second
)

// compare passes on what differs from the standby. A problem with a path that no longer differs is over.
func (n *session) compare(ctx context.Context, marked []watch.Mark, take func(pages.Change) error) error {
	if len(marked) == 0 {
		return nil
	}
	n.mu.Lock()
	from, over := n.from, n.problems.within(marked)
	n.mu.Unlock()
	err := n.index.Compare(ctx, from, scopesOf(marked), func(change pages.Change) error {
		delete(over, change.Path)
		return take(change)
	})
	if err == nil && len(over) > 0 {
		n.update(func() {
			for path := range over {
				delete(n.problems, path)
			}
		})
	}
	return n.explain(err)
}

func (s *sender) explain(err error) error {
	if errors.Is(err, source.ErrVolume) {
		return fmt.Errorf("%w; mount it or, if that was meant, run \"holdfast replica approve --accept-volume %s\"", err, s.plan.Dataset)
	}
	return err
}

// displaces needs s.mu.
func (s *sender) displaces(change pages.Change) uint64 {
	s.guard.age(s.runtime.Clock.Now())
	return s.guard.displaces(change)
}

// admit returns nil if the changes may be sent.
func (n *session) admit(ctx context.Context, changes []pages.Change) error {
	var more uint64
	n.mu.Lock()
	for _, change := range changes {
		more += n.displaces(change)
	}
	n.mu.Unlock()
	if err := n.judge(ctx, more, slices.ContainsFunc(changes, mayDisplace)); err != nil || !n.plan.FromSnapshots {
		return err
	}
	return n.leaveSnapshot(ctx)
}

// judge holds the dataset, and so ends the session, if displacing more files is too much.
func (n *session) judge(ctx context.Context, more uint64, unsure bool) error {
	n.mu.Lock()
	displaced, files, trips := n.guard.judge(more, n.files, unsure)
	n.mu.Unlock()
	if !trips {
		return nil
	}
	n.runtime.Log.Warn("replication is held by the guard", "dataset", n.plan.Dataset, "displaced", displaced, "files", files)
	return cmp.Or(n.tell(ctx, Hold{Dataset: n.plan.Dataset, Displaced: displaced, Files: files}), errRestart)
}

func (n *session) send(ctx context.Context, l *lane, changes []pages.Change, progress func(pages.Progress)) (result pages.Result, err error) {
	if err := l.connect(ctx); err != nil {
		return result, err
	}
	var from source.Source
	n.update(func() { from, err = n.from, context.Cause(ctx); n.sending++ })
	defer n.update(func() { n.sending-- })
	if err == nil {
		result, err = l.Send(ctx, from, changes, progress)
	}
	return result, n.explain(err)
}

var phases = map[pages.Phase]file.Phase{pages.Opening: file.Opening, pages.Synchronizing: file.Synchronizing, pages.Updating: file.Updating}

// sendBatch records the files afterwards: a scan would find again any that a crash caught in between.
func (n *session) sendBatch(ctx context.Context, l *lane, b *batch) error {
	if len(b.changes) == 0 {
		return nil
	}
	passed := map[string][]file.Phase{}
	result, err := n.send(ctx, l, b.changes, func(p pages.Progress) {
		if !slices.Contains(passed[p.Path], phases[p.Phase]) {
			passed[p.Path] = append(passed[p.Path], phases[p.Phase])
		}
	})
	if err != nil {
		return err
	}
	passages := make([]file.Passage, 0, len(result.Outcomes))
	for _, outcome := range result.Outcomes {
		change := outcome.Change
		isNews := outcome.Status == pages.Synchronized || outcome.Status == pages.Unsettled
		if isNews && (change.Type != tree.Directory || change.Kind == pages.Renamed || change.Kind == pages.Removed) {
			passages = append(passages, file.Passage{Phases: passed[change.Path], Size: change.Size, Ended: n.ended(outcome)})
		}
	}
	n.update(func() { n.digest(result, b.since, b.watched) })
	return errors.Join(n.recordCount(ctx), n.service.files.Pass(ctx, passages))
}

// sendAlone has the file's entity make the attempt, so each transition is durable before the next begins.
func (n *session) sendAlone(ctx context.Context, l *lane, change pages.Change, since moment, watched bool) (outcome pages.Outcome, err error) {
	var result pages.Result
	unrecorded := n.service.files.Send(ctx, file.Name{Dataset: n.plan.Dataset, Path: change.Path},
		func(ctx context.Context, reached func(file.Phase, uint64)) file.Ended {
			result, err = n.send(ctx, l, []pages.Change{change}, func(p pages.Progress) { reached(phases[p.Phase], p.Size) })
			if err != nil {
				return file.Ended{Phase: file.Interrupted, Reason: clip(cmp.Or(context.Cause(ctx), err))}
			}
			outcome = pages.Outcome{Change: change, Status: pages.Unchanged}
			if at := slices.IndexFunc(result.Outcomes, func(o pages.Outcome) bool { return o.Change.Path == change.Path }); at >= 0 {
				outcome = result.Outcomes[at]
			}
			return n.ended(outcome)
		})
	if err = cmp.Or(err, unrecorded); err != nil {
		return outcome, err
	}
	n.update(func() { n.digest(result, since, watched) })
	return outcome, n.recordCount(ctx)
}

func (n *session) ended(outcome pages.Outcome) file.Ended {
	change := outcome.Change
	ended := file.Ended{Name: file.Name{Dataset: n.plan.Dataset, Path: change.Path}, From: change.From, Sent: outcome.Bytes, Files: change.Files}
	switch outcome.Status {
	case pages.Synchronized, pages.Unchanged:
		if ended.Phase = file.Synchronized; change.Kind == pages.Removed {
			ended.Phase = file.Removed
		}
	case pages.Unsettled:
		ended.Phase = file.Unsettled
	default:
		ended.Phase, ended.Reason = file.Interrupted, clip(causeOf(outcome))
	}
	return ended
}

func causeOf(outcome pages.Outcome) error {
	return cmp.Or(outcome.Err, outcome.Change.Err, errors.New("another transfer has it"))
}

// digest keeps owing whatever a transfer has left undone. It needs n.mu.
func (n *session) digest(result pages.Result, since moment, watched bool) {
	now, crowded := n.runtime.Clock.Now(), n.plan.FromSnapshots
	n.guard.age(now)
	for _, outcome := range result.Outcomes {
		path := outcome.Change.Path
		switch outcome.Status {
		case pages.Synchronized:
			n.count(outcome, watched)
			delete(n.problems, path)
			if _, polled := n.polled[path]; polled {
				n.poll(path)
			}
		case pages.Unchanged:
			delete(n.problems, path)
		case pages.Deferred:
			crowded = true
		case pages.Skipped:
			n.problems.add(path, Unreadable, n.explain(causeOf(outcome)), now)
		case pages.Unsettled:
			n.problems.add(path, Unsettled, errors.New("it changes under every read"), now)
			n.retry(since, outcome.Change)
		case pages.Failed:
			n.problems.add(path, Failed, causeOf(outcome), now)
			n.retry(since, outcome.Change)
		}
	}
	n.leftOver = n.leftOver || len(result.Again) > 0 || n.retries.any()
	for _, scope := range result.Again {
		switch mark := (watch.Mark{Path: scope.Path, Deep: scope.Deep}); {
		case crowded && !watched && n.batchesOwed > 0 && !n.plan.FromSnapshots:
			// A directory that two batches share would be found again with all that the scan has yet to send of it.
			n.backlog.add(since, mark)
		case crowded:
			n.hold(since, mark)
		default:
			n.fresh.add(since, mark)
		}
	}
}

// count needs n.mu.
func (n *session) count(outcome pages.Outcome, watched bool) {
	n.guard.note(outcome, watched)
	switch change := outcome.Change; {
	case change.Kind == pages.Added && change.Type != tree.Directory:
		n.files++
	case change.Kind == pages.Renamed && outcome.Copied:
		n.files = n.files - min(n.files, change.Files) + 1 // until its former name is removed
	case change.Kind == pages.Removed || change.Kind == pages.Renamed:
		n.files -= min(n.files, change.Files)
	}
	if outcome.Change.Kind == pages.Renamed && outcome.Change.Type == tree.Directory {
		n.moves.directories++
	}
	if outcome.Err != nil && !n.warned {
		n.warned = true
		n.runtime.Log.Warn("the standby cannot keep all of a file's metadata; this is said once for each connection",
			"dataset", n.plan.Dataset, "path", outcome.Change.Path, "error", outcome.Err)
	}
}

// retry needs n.mu.
func (n *session) retry(since moment, change pages.Change) {
	if n.retries.add(since, watch.Mark{Path: change.Path, Deep: true}); change.From != "" {
		n.retries.add(since, watch.Mark{Path: change.From})
	}
	if n.retrying {
		return
	}
	if n.retryPause = min(max(2*n.retryPause, retryMin), retryMax); n.since(n.retriedAt) > 2*retryMax {
		n.retryPause = retryMin
	}
	n.retrying = true
	n.after(n.retryPause, func() {
		n.retrying, n.retriedAt = false, n.runtime.Clock.Now()
		n.retries.moveTo(&n.backlog)
	})
}
