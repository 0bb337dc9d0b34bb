package feed

import (
	"cmp"
	"errors"
	"time"
)

// A feed follows one dataset from a full scan on, until it loses track. It is under the hub's lock.
type feed struct {
	roots []*root
	// settings are those of the full scan, and snapshot names the one that the changes count from.
	settings, snapshot string
	// scanned is when the full scan began.
	scanned time.Time
	expiry  *time.Timer
	inRound bool
	// uppers are those of the silent overlays from before the full scan, until that has found where they are.
	uppers []upper
}

// trustFor is how long a feed goes without a full scan, which makes up for whatever no event tells of.
const trustFor = 24 * time.Hour

// Reasons for a full scan.
var (
	ErrNoDaemon = errors.New("no daemon is running")
	errNew      = errors.New("it is the first backup since the daemon started")
	errDaily    = errors.New("the last full scan was a day ago")
	errSettings = errors.New("the dataset's paths, excludes or settings have changed")
	errParent   = errors.New("the latest snapshot is not the one that the change feed counts from")
	errMounts   = errors.New("a mount has changed")
	errFailed   = errors.New("the backup before did not finish")
)

func (f *feed) lose(why error) {
	f.expiry.Stop()
	for _, r := range f.roots {
		r.lose(why)
	}
}

// lost returns why the feed has lost track, or nil.
func (f *feed) lost() error {
	for _, r := range f.roots {
		if r.lost != nil {
			return r.lost
		}
	}
	return nil
}

// catchUp hears the events that are queued, and makes sure that they come from where the dataset is now.
func (h *Hub) catchUp(f *feed, sites []site) {
	for i, r := range f.roots {
		r.group.drain()
		marked := r.group.isMarked()
		h.mu.Lock()
		switch {
		case sites[i].mounts != r.mounts:
			r.lose(errMounts)
		case !marked:
			r.lose(errUnmounted)
		case sites[i].standing != r.standing:
			r.lose(errReplaced)
		}
		h.mu.Unlock()
	}
}

// An Order describes a backup that is about to read a dataset.
type Order struct {
	Dataset string
	Paths   []string
	// Settings is equal for two backups if they would put the same files in a snapshot.
	Settings     string
	MetadataOnly bool
	// Parent names the snapshot that the scan compares with, as it was given to Commit.
	Parent string
	// Rescan, if not nil, is why this scan is a full one. Unfit is why every scan with these settings is.
	Rescan, Unfit error
	Now           time.Time
}

// Begin starts a backup's round, before it reads anything or makes a view. A dataset has one round at a time.
func (h *Hub) Begin(order Order) *Round {
	if h == nil {
		return &Round{whyFull: cmp.Or(order.Rescan, ErrNoDaemon)}
	}
	h.mu.Lock()
	old := h.feeds[order.Dataset]
	h.mu.Unlock()
	sites, unfit := survey(order.Paths)
	unfit = cmp.Or(order.Unfit, unfit)
	round := &Round{hub: h, paths: order.Paths, whyFull: cmp.Or(unfit, order.Rescan)}
	if round.whyFull == nil {
		if round.whyFull = h.resume(old, order, sites); round.whyFull == nil {
			round.feed = old
			return round
		}
	}
	// The new feed joins before the old one leaves, so that their groups stay open.
	if unfit == nil {
		round.feed, unfit = h.start(order, sites)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if round.whyFull = cmp.Or(unfit, round.whyFull); old != nil {
		old.lose(round.whyFull)
		delete(h.feeds, order.Dataset)
	}
	if round.feed != nil {
		h.feeds[order.Dataset] = round.feed
	}
	return round
}

// resume begins a round of a feed that is complete, or says why it is not.
func (h *Hub) resume(f *feed, order Order, sites []site) error {
	if f == nil {
		return errNew
	}
	if f.settings != order.Settings || len(f.roots) != len(sites) {
		return errSettings
	}
	h.catchUp(f, sites)
	h.mu.Lock()
	defer h.mu.Unlock()
	switch age := order.Now.Round(0).Sub(f.scanned); {
	case f.lost() != nil:
		return f.lost()
	case f.inRound:
		return errFailed
	case f.snapshot != order.Parent:
		return errParent
	case age >= trustFor || age < 0:
		return errDaily
	}
	f.inRound = true
	for _, r := range f.roots {
		r.begin()
	}
	return nil
}

// start returns a new feed, in the round of its full scan.
func (h *Hub) start(order Order, sites []site) (*feed, error) {
	f := &feed{settings: order.Settings, scanned: order.Now.Round(0), inRound: true}
	var err error
	for i := 0; err == nil && i < len(sites); i++ {
		r := newRoot(h, sites[i].standing, order.MetadataOnly)
		r.begin()
		f.roots = append(f.roots, r)
		err = h.join(sites[i], r, func(g *group) { r.group = g })
	}
	if err == nil {
		f.uppers, err = h.findSilentOverlays()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	// That also frees the feed of a dataset which is no longer backed up.
	f.expiry = time.AfterFunc(trustFor, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		f.lose(errDaily)
	})
	if err == nil && h.makeRoom(order.Dataset) {
		return f, nil
	}
	err = cmp.Or(err, errors.New("the change feed follows as many datasets as it can"))
	f.lose(err)
	return nil, err
}

// makeRoom says whether a dataset can have a feed. It needs the hub's lock.
func (h *Hub) makeRoom(dataset string) bool {
	for name, f := range h.feeds {
		if why := f.lost(); len(h.feeds) >= feedsMax && why != nil {
			f.lose(why) // its other roots may still be listening
			delete(h.feeds, name)
		}
	}
	return len(h.feeds) < feedsMax || h.feeds[dataset] != nil
}

// Peek goes by one search for open files for so many times as long as that took, so that a hundred datasets do not make a hundred.
const (
	glimpseShare = 4000
	glimpseMax   = 10 * time.Minute
)

// Peek returns what has changed in each of a dataset's directories since a snapshot, or nil if the feed cannot say. It
// takes nothing from the next backup. Unlike Round.Cut it is a hint, since it may miss a file that was opened in the last minutes.
func (h *Hub) Peek(dataset string, paths []string, snapshot string) []*Changes {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	began := time.Now()
	f, open, isOld := h.feeds[dataset], h.glimpsed, began.After(h.glimpseEnds)
	usable := f != nil && f.lost() == nil && !f.inRound && f.snapshot == snapshot && len(f.roots) == len(paths)
	h.mu.Unlock()
	if !usable {
		return nil
	}
	if isOld {
		var err error
		if open, err = h.findWriters(); err != nil {
			return nil
		}
		h.mu.Lock()
		h.glimpsed, h.glimpseEnds = open, began.Add(min(glimpseShare*time.Since(began), glimpseMax))
		h.mu.Unlock()
	}
	changes, _ := h.cut(f, paths, open)
	return changes
}

// cut needs the open files to have been listed already: one that is closed after that has an event.
func (h *Hub) cut(f *feed, paths []string, open *writers) ([]*Changes, error) {
	sites, err := survey(paths)
	if err != nil {
		return nil, err
	}
	h.catchUp(f, sites)
	h.mu.Lock()
	defer h.mu.Unlock()
	var all []*Changes
	for _, r := range f.roots {
		r.distrust(open)
		changes, err := r.changes()
		if err != nil {
			return nil, err
		}
		all = append(all, changes)
	}
	return all, nil
}
