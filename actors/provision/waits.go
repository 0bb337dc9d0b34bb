package provision

import (
	"container/list"
	"context"
	"errors"
	"hash/crc32"
	"sync"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/home"
)

const (
	// A job whose condition is watched tries again by itself only after one to two times sleepMin.
	sleepMin = 3 * time.Hour
	// turnsMax is how many homes of a host are archived, copied or removed at once.
	turnsMax = 2
	// A job that is to be woken may still be running. It is looked at again after a pause that doubles.
	rousePauseMin, rousePauseMax = 5 * time.Millisecond, time.Second
)

// A condition is something that jobs wait for.
type condition struct {
	kind conditionKind
	host string
	// name is that of an account, the id of a holder, or what is wrong with a base.
	name    string
	isGroup bool
	claim   projections.Claim
}

type conditionKind uint8

const (
	forHost conditionKind = iota + 1
	forBase
	forAccount
	forHolder
	forTurn
	forApproval
	forPromotion
)

// awaited is the error of a job that knows its condition.
type awaited struct {
	condition
	text string
}

func (a awaited) Error() string { return a.text }

// waits says which identities wait for what. It is not durable: a daemon that starts has each waiting job try once.
type waits struct {
	mu          sync.Mutex
	byCondition map[condition]*waiters
	byIdentity  map[string]waiter
	turns       map[string]int // by host

	// rousing are the identities whose jobs are to be woken. roused is closed when there are none, and nil then.
	rousing map[string]bool
	roused  chan struct{}
	// sweepAt is when the next removal is due.
	sweepAt time.Time
}

type waiters struct {
	identities list.List // of string, longest waiting first
	// order is that of one of them, for a base.
	order   home.Order
	probes  int
	probeAt time.Time
}

type waiter struct {
	condition
	place *list.Element
}

func newWaits() waits {
	return waits{byCondition: map[condition]*waiters{}, byIdentity: map[string]waiter{}, turns: map[string]int{}, rousing: map[string]bool{}}
}

// join needs w.mu.
func (w *waits) join(id string, on condition, order home.Order) {
	w.drop(id)
	if w.byCondition[on] == nil {
		w.byCondition[on] = &waiters{order: order}
	}
	w.byIdentity[id] = waiter{on, w.byCondition[on].identities.PushBack(id)}
}

// drop needs w.mu.
func (w *waits) drop(id string) {
	if left, waiting := w.byIdentity[id]; waiting {
		others := &w.byCondition[left.condition].identities
		if others.Remove(left.place); others.Len() == 0 {
			delete(w.byCondition, left.condition)
		}
		delete(w.byIdentity, id)
	}
}

func (w *waits) leave(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drop(id)
}

func (w *waits) isAwaited(on condition) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.byCondition[on] != nil
}

func (w *waits) sweepSoon() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sweepAt = time.Time{}
}

// postpone turns what stopped a job into its wait, unless no wait could help.
func (s *Service) postpone(id string, err error) error {
	obstacle, _ := errors.AsType[*home.Obstacle](err)
	call, _ := errors.AsType[*callError](err)
	down, isDown := errors.AsType[*hostError](err)
	known, isKnown := errors.AsType[awaited](err)
	on, order := known.condition, home.Order{}
	switch {
	case isKnown:
	case isDown:
		on = condition{kind: forHost, host: down.host}
	case obstacle != nil && obstacle.Kind == home.Refused:
		return err
	case obstacle == nil || call == nil:
		return job.Wait(err.Error())
	case obstacle.Kind == home.Unknown:
		on = condition{kind: forAccount, host: call.host, name: obstacle.Who.Name, isGroup: obstacle.Who.IsGroup}
	default:
		on, order = condition{kind: forBase, host: call.host, name: obstacle.Text}, call.order
	}
	claim := on.claim
	on.claim = projections.Claim{}
	s.waits.mu.Lock()
	s.waits.join(id, on, order)
	turnIsFree := on.kind == forTurn && s.waits.turns[on.host] < turnsMax
	s.waits.mu.Unlock()
	// What came about before the job had joined has woken nobody.
	if turnIsFree {
		s.wakeFirst(on, 1)
	} else if on.kind == forHolder {
		if failure := s.prompt(on, claim); failure != nil {
			return job.Wait(err.Error())
		}
	}
	spread := time.Duration(crc32.ChecksumIEEE([]byte(id))) * time.Millisecond % sleepMin
	return job.WaitUntil(s.Runtime.Clock.Now().Add(sleepMin+spread), err.Error())
}

// prompt has the holder of a claim give way, if it should.
func (s *Service) prompt(on condition, claim projections.Claim) error {
	var holds bool
	if s.read(func(r *projections.Roster) { holds = r.Holders[claim] == on.name }); !holds {
		s.wake(on)
	} else if holder := s.Standing(on.name); holder.yields() {
		_, err := s.ensureJob(entity.WithCaller(context.Background(), Kind), Job{ID: on.name})
		return err
	}
	return nil
}

// takeTurn keeps work that reads whole homes from taking all workers, and all memory.
func (s *Service) takeTurn(host string) (end func(), err error) {
	w, turn := &s.waits, condition{kind: forTurn, host: host}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.turns[host] == turnsMax {
		return nil, awaited{turn, "other homes are being archived or moved first"}
	}
	w.turns[host]++
	return func() {
		w.mu.Lock()
		w.turns[host]--
		w.mu.Unlock()
		s.wakeFirst(turn, 1)
	}, nil
}

func (s *Service) wake(on condition) { s.wakeFirst(on, -1) }

// wakeFirst wakes so many of a condition's jobs or, with -1, all.
func (s *Service) wakeFirst(on condition, count int) {
	var ids []string
	s.waits.mu.Lock()
	for s.waits.byCondition[on] != nil && len(ids) != count {
		id, _ := s.waits.byCondition[on].identities.Front().Value.(string)
		s.waits.drop(id)
		ids = append(ids, id)
	}
	s.waits.mu.Unlock()
	s.rouse(ids...)
}
