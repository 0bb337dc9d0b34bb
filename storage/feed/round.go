package feed

import (
	"cmp"

	"github.com/holdfast/holdfast/storage/dirfd"
)

// A Round is one backup's use of its dataset's feed. It must be closed. A nil Round knows of no changes, and is told of none.
// Only Top and Revisit may be called from several goroutines at once.
type Round struct {
	hub   *Hub
	feed  *feed // nil if the dataset has none, or the round is over
	paths []string

	whyFull error
}

// WhyFull says why a scan of this round was, or will be, a full one. It is nil while all have had their changes.
func (r *Round) WhyFull() error { return r.whyFull }

// Cut returns the changes of each of the dataset's directories, or nil if the scan must be a full one. They include every
// change that was complete before the call, so a pass calls it once its view has been made, or its application is held.
func (r *Round) Cut() []*Changes {
	if r == nil || r.whyFull != nil {
		return nil
	}
	var changes []*Changes
	open, err := r.hub.findWriters()
	if err == nil {
		changes, err = r.hub.cut(r.feed, r.paths, open)
	}
	r.whyFull = err
	return changes
}

// Top returns one of the dataset's directories for a scan to report to, given the live directory that it has opened.
func (r *Round) Top(index int, opened dirfd.Identity) *Directory {
	if r == nil || r.feed == nil {
		return nil
	}
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	followed := r.feed.roots[index]
	if opened != (dirfd.Identity{Device: followed.device, Inode: followed.standing.top.number}) {
		followed.lose(errReplaced)
		return nil
	}
	return followed.top
}

// Revisit has the next backup look in full at a path from one of the dataset's directories, where the snapshot has
// something other than what the scan found.
func (r *Round) Revisit(index int, path string) {
	if r == nil || r.feed == nil {
		return
	}
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	if followed := r.feed.roots[index]; path == "" {
		followed.lose(errReplaced)
	} else if followed.lost == nil {
		followed.pending.paths = append(followed.pending.paths, path)
		followed.checkSize()
	}
}

// Commit says that a snapshot has what the round's scan found. The next round's changes count from there.
func (r *Round) Commit(snapshot string) {
	if r == nil || r.feed == nil {
		return
	}
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	for _, followed := range r.feed.roots {
		followed.distrustOverlays(r.feed.uppers)
		followed.end()
	}
	r.feed.snapshot, r.feed.inRound, r.feed.uppers = snapshot, false, nil
	r.feed = nil
}

// Close ends a round. Unless that was committed, the next scan is a full one.
func (r *Round) Close() {
	if r == nil || r.feed == nil {
		return
	}
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	r.feed.lose(cmp.Or(r.feed.lost(), errFailed))
	r.feed = nil
}
