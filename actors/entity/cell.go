package entity

import (
	"container/list"
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// An entity with no message and no effect under way is idle. It is passivated
// after one to two IdleTimeouts, or at once if more than IdleMax are idle.
const (
	IdleMax     = 1024
	IdleTimeout = time.Minute
)

// A cell is the place of one live entity in its Set. It outlasts restarts of the
// actor. The Set's mutex guards the fields that change.
type cell struct {
	id, stream string
	pid        *actor.PID

	// holds counts the messages sent and not yet handled, and the running
	// effects. An actor is stopped only at zero, so no message is ever lost.
	holds   int
	effects []*runningEffect
	idle    *list.Element // its place in Set.idle while holds is zero
	stale   bool          // it has been idle since before the last sweep
}

type runningEffect struct{ cancel context.CancelFunc }

func (c *cell) cancelEffects() {
	for _, effect := range c.effects {
		effect.cancel()
	}
}

// hold returns an entity's cell, alive until the matching release.
func (s *Set[S, M, F]) hold(id string) (*cell, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	c := s.cells[id]
	if c == nil {
		c = &cell{id: id, stream: s.kind.StreamPrefix + id, pid: s.runtime.system.Root.Spawn(s.props)}
		s.cells[id] = c
	} else if c.holds == 0 {
		s.idle.Remove(c.idle)
	}
	c.holds++
	return c, nil
}

func (s *Set[S, M, F]) release(c *cell) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.holds--; c.holds > 0 {
		return
	}
	c.idle, c.stale = s.idle.PushBack(c), false
	if s.closed || s.idle.Len() > IdleMax {
		s.passivateOldest()
	} else if s.stopSweep == nil {
		s.stopSweep = s.runtime.Clock.AfterFunc(IdleTimeout, s.sweep)
	}
}

// sweep passivates what the last sweep already found idle. It runs only while
// something is idle, so a host at rest has no timer.
func (s *Set[S, M, F]) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.idle.Len() > 0 && s.idle.Front().Value.(*cell).stale {
		s.passivateOldest()
	}
	for element := s.idle.Front(); element != nil; element = element.Next() {
		element.Value.(*cell).stale = true
	}
	s.stopSweep = nil
	if s.idle.Len() > 0 {
		s.stopSweep = s.runtime.Clock.AfterFunc(IdleTimeout, s.sweep)
	}
}

// passivateOldest needs s.mu.
func (s *Set[S, M, F]) passivateOldest() {
	c := s.idle.Remove(s.idle.Front()).(*cell)
	delete(s.cells, c.id)
	s.runtime.system.Root.Stop(c.pid)
	if s.closed && len(s.cells) == 0 {
		close(s.drained)
	}
}

// Live returns how many entities are in memory.
func (s *Set[S, M, F]) Live() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.cells)
}
