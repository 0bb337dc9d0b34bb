package topology

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

const (
	// Heartbeat is how often neighbours speak when there is no news.
	Heartbeat = 5 * time.Second
	// After a failure, the pause doubles from pauseMin to Heartbeat.
	pauseMin = 100 * time.Millisecond
	// exchangeTimeout is how long a neighbour has to answer, and catchUpTimeout how long while somebody waits.
	exchangeTimeout = 10 * time.Second
	catchUpTimeout  = 5 * time.Second
)

// A Reach is how the attempts to speak to a neighbour have gone, since this host started.
type Reach struct {
	// Answered is when it last did.
	Answered time.Time
	// Err is why the latest attempt failed, and Since when the first of those in a row did.
	Err   error
	Since time.Time
}

// A contact is the state of the dealings with one neighbour. Topology.mu guards it.
type contact struct {
	Reach
	// What the neighbour was last known to have.
	has   Versions
	epoch Epoch
	// calls counts the times that it has called.
	calls int
	// woken is closed when there may be reason to speak.
	woken chan struct{}
	stop  context.CancelFunc
}

func (c *contact) wake() {
	close(c.woken)
	c.woken = make(chan struct{})
}

// ReachOf says whether a neighbour answers. It is empty in a host that is not a daemon.
func (t *Topology) ReachOf(key string) Reach {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.contacts[key]; c != nil {
		return c.Reach
	}
	return Reach{}
}

// heardFrom notes that a neighbour has called. If it could not be reached, now is a good time to try again.
func (t *Topology) heardFrom(key string, news News) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.contacts[key]; c != nil {
		c.has, c.epoch, c.calls = news.Has, news.Epoch, c.calls+1
		c.wake()
	}
}

func (t *Topology) callsFrom(c *contact) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return c.calls
}

// keepInTouch speaks to a neighbour whenever there is news for it, and at each heartbeat, until ctx ends.
func (t *Topology) keepInTouch(ctx context.Context, key string, c *contact) {
	for pause := pauseMin; ctx.Err() == nil; {
		neighbour, err := t.View().neighbour(key)
		if err != nil {
			// It may be paired again before anybody has noticed that it was not.
			t.rest(ctx, c, Heartbeat, func() bool { _, err := t.View().neighbour(key); return err == nil })
			continue
		}
		spoke := t.View()
		if err := t.exchange(ctx, neighbour, false); err != nil {
			calls := t.callsFrom(c)
			t.rest(ctx, c, pause, func() bool { return t.callsFrom(c) != calls })
			pause = min(2*pause, Heartbeat)
			continue
		}
		pause = pauseMin
		if t.View() == spoke && t.owes(neighbour, c) {
			t.rest(ctx, c, pauseMin, nil) // it may be something that the neighbour will not take
		}
		if !t.owes(neighbour, c) {
			t.rest(ctx, c, Heartbeat, func() bool { return t.owes(neighbour, c) })
		}
	}
}

// owes says whether there is news for a neighbour.
func (t *Topology) owes(neighbour Peer, c *contact) bool {
	t.mu.Lock()
	has, epoch := c.has, c.epoch
	t.mu.Unlock()
	view := t.View()
	news := view.newsFor(neighbour, has)
	heeded := neighbour.Relation == Satellite || neighbour.Relation == Counterpart && news.Epoch.System == view.systemKey() ||
		neighbour.Relation == Server && news.Epoch.System == view.System().Partner
	return len(news.Systems)+len(news.Reports) > 0 || heeded && isLater(news.Epoch, epoch)
}

// rest waits for a while. If there is a condition, it ends early when the contact is woken and that holds.
func (t *Topology) rest(ctx context.Context, c *contact, length time.Duration, enough func() bool) {
	ctx, cancel := t.Runtime.WithTimeout(ctx, length, nil)
	defer cancel()
	for {
		t.mu.Lock()
		woken := c.woken
		t.mu.Unlock()
		if enough != nil && enough() || t.Runtime.Await(ctx, woken) != nil {
			return
		}
	}
}

// exchange tells a neighbour the news, and takes the neighbour's.
func (t *Topology) exchange(ctx context.Context, neighbour Peer, fresh bool) error {
	var has Versions
	t.mu.Lock()
	if c := t.contacts[neighbour.Key]; c != nil {
		has = c.has
	}
	t.mu.Unlock()
	ours, timeout := t.View().newsFor(neighbour, has), exchangeTimeout
	if ours.Fresh = fresh; fresh {
		timeout = catchUpTimeout
	}
	patience, cancel := t.Runtime.WithTimeout(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()
	theirs, err := t.Transport.Exchange(patience, neighbour, ours)
	if err == nil {
		err = t.take(ctx, neighbour.Key, theirs)
	}
	if ctx.Err() == nil {
		t.noteOutcome(neighbour, theirs, err)
	}
	return err
}

func (t *Topology) noteOutcome(neighbour Peer, news News, err error) {
	now := t.Runtime.Clock.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	switch c := t.contacts[neighbour.Key]; {
	case c == nil:
	case err != nil && c.Err == nil:
		t.Runtime.Log.Warn("a host does not answer", "host", neighbour.Name, "error", err)
		c.Err, c.Since = err, now
	case err != nil:
		c.Err = err
	default:
		if c.Err != nil {
			t.Runtime.Log.Info("a host answers again", "host", neighbour.Name)
		}
		c.Reach, c.has, c.epoch = Reach{Answered: now}, news.Has, news.Epoch
	}
}

// CatchUp speaks to every neighbour now, for a decision that should not rest on old news. It returns, by key, why some
// did not answer.
func (t *Topology) CatchUp(ctx context.Context) (silent map[string]error) {
	neighbours := t.View().Neighbours()
	failures, ended := make([]error, len(neighbours)), make([]chan struct{}, len(neighbours))
	published := t.publish(ctx, true)
	for i, neighbour := range neighbours {
		ended[i] = make(chan struct{})
		t.Runtime.Go(func() {
			defer close(ended[i])
			failures[i] = cmp.Or(published, t.exchange(ctx, neighbour, true))
		})
	}
	silent = map[string]error{}
	for i, neighbour := range neighbours {
		_ = t.Runtime.Await(context.WithoutCancel(ctx), ended[i]) // each ends with ctx
		if failures[i] != nil {
			silent[neighbour.Key] = failures[i]
		}
	}
	return silent
}
