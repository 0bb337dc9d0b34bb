package replica

import (
	"context"
	"errors"
	"fmt"
)

// A change that was made before a drain can slip away from it, when its file or a directory above gets a name that the scan
// has passed already. What follows from the new name is owed since later. So a round in which names have changed is
// followed by another, which waits for that too. Names may never stop changing, so after roundsMax only the rename of a
// directory counts, which is known to leave changes behind.
const roundsMax = 4

// moves counts signs that names have changed. The sender's lock guards it.
type moves struct {
	// reported are the watcher's, and missed the former names that a scan has met, perhaps before the watcher could tell.
	reported, missed uint64
	// directories have been renamed on the standby.
	directories uint64
}

// A round is one wait for all that is owed, with or without scans.
type round struct{ scanSource, scanStandby bool }

// Drain returns once the standby's disk has every change that was made to the datasets before the call. It scans both
// sides, since a watcher may have missed some. It fails if that takes a person here, and waits out any other fault.
func (s *Service) Drain(ctx context.Context, datasets ...string) error {
	if err := s.Refresh(ctx); err != nil {
		return err
	}
	failures := make([]error, len(datasets))
	var tasks []func()
	for i, dataset := range datasets {
		tasks = append(tasks, s.start(func() { failures[i] = s.drain(ctx, dataset) }))
	}
	for _, join := range tasks {
		join()
	}
	return errors.Join(failures...)
}

// drain goes on with the next sender, if a change of settings replaces one.
func (s *Service) drain(ctx context.Context, dataset string) error {
	for {
		s.changing.RLock()
		running := end(s, s.senders, dataset)
		s.changing.RUnlock()
		if running == nil {
			return s.notSent(dataset)
		}
		if err := running.drain(ctx); err == nil {
			return nil
		} else if !errors.Is(err, errStopped) {
			return fmt.Errorf("the replica of %q is not current: %w", dataset, err)
		}
	}
}

// hasSent says that nothing is owed from before a moment, nor of a first copy that began after it. It needs n.mu.
func (n *session) hasSent(asked moment) bool {
	owed := n.oldest()
	return owed.after(asked) && (n.progress.Whole || n.plan.FromSnapshots || owed.after(n.opening))
}

func (s *sender) drain(ctx context.Context) error {
	s.mu.Lock()
	before := s.moves
	s.mu.Unlock()
	for number, next := 1, (round{scanSource: true, scanStandby: true}); ; number++ {
		if err := s.drainOnce(ctx, next); err != nil || s.plan.FromSnapshots {
			return err
		}
		s.mu.Lock()
		after, blind := s.moves, s.unwatched() != nil
		s.mu.Unlock()
		next = round{scanSource: number < roundsMax && after.missed > before.missed || number == 1 && blind}
		if !next.scanSource && after.directories == before.directories && (after.reported == before.reported || number >= roundsMax) {
			return nil
		}
		before = after
	}
}

func (s *sender) drainOnce(ctx context.Context, r round) error {
	var asked moment
	s.update(func() {
		if asked, s.hurry, s.standbyDue = s.now(), true, s.standbyDue || r.scanStandby; r.scanSource {
			s.backlog.add(asked, wholeTree)
		}
		s.retries.moveTo(&s.backlog)
	})
	var failure error
	var halted bool
	err := s.await(ctx, func() bool {
		if halted = s.state.halted(); s.stopped || halted {
			failure = errStopped
			return true
		}
		// The standby has to know as well, since it is the standby that says how current it was when it is promoted.
		if s.told.tick > asked.tick && s.toldOwed.after(asked) && (s.toldWhole || s.plan.FromSnapshots) {
			s.guard.young, failure = recent{}, s.problems.unreadable()
			return true
		}
		if s.session != nil && !s.session.beatDue && !s.session.beating && s.session.hasSent(asked) {
			s.session.beatDue = true
			s.changed()
		}
		return false
	})
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", s.status().Obstacle(), err)
	case halted:
		return refused{errors.New(s.status().Obstacle())}
	case failure != nil && !errors.Is(failure, errStopped):
		return refused{failure}
	default:
		return failure
	}
}
