package provision

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

// rouse has the waiting jobs of identities try again, in the background.
func (s *Service) rouse(ids ...string) {
	w := &s.waits
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range ids {
		w.rousing[id] = true
	}
	if len(ids) > 0 && w.roused == nil {
		w.roused = make(chan struct{})
		s.Runtime.Go(s.rouseAll)
	}
}

func (s *Service) rouseAll() {
	w, ctx := &s.waits, entity.WithCaller(context.Background(), Kind)
	for pause := rousePauseMin; ; {
		w.mu.Lock()
		ids := slices.Sorted(maps.Keys(w.rousing))
		if clear(w.rousing); len(ids) == 0 {
			close(w.roused)
			w.roused = nil
			w.mu.Unlock()
			return
		}
		w.mu.Unlock()
		var waiting, running []string
		var failure error
		for _, id := range ids {
			line, err := s.Engine.Line(Key(id))
			if failure = cmp.Or(failure, err); line.First.Status == projections.Waiting {
				waiting = append(waiting, line.First.ID)
			} else if line.First.Status == projections.Running {
				running = append(running, id)
			}
		}
		if len(waiting) > 0 {
			pause, failure = rousePauseMin, cmp.Or(failure, s.Engine.Retry(ctx, waiting...))
		}
		if len(running) > 0 && !errors.Is(failure, queue.ErrStopped) && !errors.Is(failure, events.ErrClosed) {
			s.rouse(running...)
			if s.Runtime.Sleep(ctx, pause) != nil {
				return
			}
			pause = min(2*pause, rousePauseMax)
		}
	}
}

// AwaitRest returns once the jobs of some identities have ended, or wait for something that no other job will bring.
func (s *Service) AwaitRest(ctx context.Context, ids []string) error {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = Key(id)
	}
	for {
		if err := s.Engine.AwaitRest(ctx, keys); err != nil {
			return err
		}
		pending, err := s.restless(ids)
		if !pending || err != nil {
			return err
		}
		if err := s.Runtime.Sleep(ctx, 4*rousePauseMin); err != nil {
			return err
		}
	}
}

func (s *Service) restless(ids []string) (bool, error) {
	var lines []string
	s.waits.mu.Lock()
	pending := s.waits.roused != nil
	for _, id := range ids {
		on := s.waits.byIdentity[id]
		if pending = pending || on.kind == forTurn && s.waits.turns[on.host] > 0; on.kind == forHolder {
			lines = append(lines, on.name)
		}
	}
	s.waits.mu.Unlock()
	for _, id := range append(lines, ids...) {
		if line, err := s.Engine.Line(Key(id)); pending || err != nil || !line.AtRest() {
			return true, err
		}
	}
	s.waits.mu.Lock()
	defer s.waits.mu.Unlock()
	return s.waits.roused != nil, nil
}
