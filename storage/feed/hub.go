// Package feed knows what has changed in a dataset since its last snapshot, so that a backup need not look at the rest.
//
// It hears whole file systems through fanotify. A Round gives a scan its Changes only if no event has been lost since that
// snapshot's scan began, the mounts and settings are the same, and the files that are open for writing could be listed.
// Otherwise it says why not, and the scan is a full one. docs/change-feed.md has the argument, and what it rests on.
package feed

import (
	"errors"
	"sync"
	"time"
)

// A Hub has the feeds of one daemon, and a fanotify group for each file system that they are on. It is safe for concurrent
// use. A nil Hub has no feeds.
type Hub struct {
	running sync.WaitGroup
	// joining is held while a group is looked for and, if there is none, opened.
	joining sync.Mutex
	// listing has a place for each search for open files that is under way.
	listing        chan struct{}
	silentOverlays bool

	mu     sync.Mutex
	closed bool
	groups map[uint64]*group
	feeds  map[string]*feed
	// glimpsed is the latest search for open files that Peek has made.
	glimpsed    *writers
	glimpseEnds time.Time
}

const (
	feedsMax = 1024
	// A process can hold up a look at its mappings for as long as it waits for a disk.
	listingsAtOnce = 4
	listingTimeout = 10 * time.Second
)

var errClosed = errors.New("the daemon is stopping")

// NewHub returns a hub that follows nothing yet.
func NewHub() *Hub {
	return &Hub{
		listing: make(chan struct{}, listingsAtOnce), silentOverlays: overlaysAreSilent(), groups: map[uint64]*group{}, feeds: map[string]*feed{},
	}
}

// Close ends all feeds and hints.
func (h *Hub) Close() {
	if h == nil {
		return
	}
	h.joining.Lock()
	defer h.joining.Unlock()
	h.mu.Lock()
	h.closed = true
	for _, f := range h.feeds {
		f.lose(errClosed)
	}
	for _, g := range h.groups {
		h.retire(g, errClosed)
	}
	h.mu.Unlock()
	h.running.Wait()
}

// join has a listener hear a site's file system from now on. joined is called under the hub's lock, before any event.
func (h *Hub) join(at site, l listener, joined func(*group)) error {
	h.joining.Lock()
	defer h.joining.Unlock()
	h.mu.Lock()
	g, closed := h.groups[at.superblock], h.closed
	h.mu.Unlock()
	if closed {
		return errClosed
	}
	marked := g != nil && g.isMarked()
	h.mu.Lock()
	defer h.mu.Unlock()
	if g != nil && !marked {
		h.retire(g, errUnmounted)
	}
	if g = h.groups[at.superblock]; g == nil {
		var err error
		if g, err = openGroup(h, at); err != nil {
			return err
		}
		h.groups[at.superblock] = g
	}
	g.listeners[l] = struct{}{}
	joined(g)
	return nil
}

// leave needs the hub's lock.
func (h *Hub) leave(g *group, l listener) {
	if g == nil {
		return
	}
	if delete(g.listeners, l); len(g.listeners) == 0 {
		h.retire(g, nil)
	}
}

// retire closes a group, and tells those who still listen why. It needs the hub's lock.
func (h *Hub) retire(g *group, why error) {
	if h.groups[g.device] == g {
		delete(h.groups, g.device)
		g.lose(why)
		g.close()
	}
}

func (h *Hub) findWriters() (*writers, error) {
	type result struct {
		found *writers
		err   error
	}
	done, timeout := make(chan result, 1), time.NewTimer(listingTimeout)
	defer timeout.Stop()
	for listing := h.listing; ; listing = nil {
		select {
		case listing <- struct{}{}:
			go func() {
				found, err := findWriters()
				<-h.listing
				done <- result{found, err}
			}()
		case r := <-done:
			return r.found, r.err
		case <-timeout.C:
			return nil, errors.New("the files that are open could not be listed in time")
		}
	}
}
