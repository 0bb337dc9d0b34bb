package replica

import (
	"context"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/storage/pages"
	"github.com/holdfast/holdfast/storage/pages/source"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/watch"
)

// withSender keeps a dataset's sender from being replaced while it is in use.
func (s *Service) withSender(ctx context.Context, dataset string, use func(*sender) error) error {
	if err := s.Refresh(ctx); err != nil {
		return err
	}
	s.changing.RLock()
	defer s.changing.RUnlock()
	if running := end(s, s.senders, dataset); running != nil {
		return use(running)
	}
	return s.notSent(dataset)
}

// notSent says why a dataset has no sender.
func (s *Service) notSent(dataset string) error {
	s.mu.Lock()
	sending, received := s.sending, s.receivers[dataset] != nil
	s.mu.Unlock()
	switch {
	case !sending:
		return entity.ErrClosed
	case received:
		return refused{fmt.Errorf("this host is the standby of %q; run that on the primary", dataset)}
	case slices.Contains(s.Sent(), dataset):
		return refused{fmt.Errorf(`dataset %q is not being replicated, since this host is not the primary; "holdfast status" says why`, dataset)}
	default:
		return fmt.Errorf("dataset %q %w from this host", dataset, ErrNotReplicated)
	}
}

// SetPaused stops or resumes the sending of a dataset. Once it has paused, nothing more is sent.
func (s *Service) SetPaused(ctx context.Context, dataset string, paused bool) error {
	return s.withSender(ctx, dataset, func(running *sender) error {
		if err := running.tell(ctx, Pause{dataset, paused}); err != nil || !paused {
			return err
		}
		return running.await(ctx, func() bool { return running.session == nil || running.session.sending == 0 })
	})
}

// Approve lets through what the guard holds, as it stands now, and returns how many files that removes or rewrites.
// Whatever comes on top is judged afresh.
func (s *Service) Approve(ctx context.Context, dataset string) (displaced uint64, err error) {
	err = s.withSender(ctx, dataset, func(running *sender) error {
		if running.status().Held == nil {
			return refused{fmt.Errorf("the guard does not hold %q, so there is nothing to approve", dataset)}
		}
		if displaced, err = running.countDisplaced(ctx); err != nil {
			return err
		}
		return running.tell(ctx, Approve{Dataset: dataset, Allowance: displaced})
	})
	return displaced, err
}

func (s *sender) countDisplaced(ctx context.Context) (displaced uint64, err error) {
	var index *pages.Sender
	if err := s.await(ctx, func() bool { index = s.index; return index != nil || s.trouble.Text != "" }); err != nil {
		return 0, err
	}
	if index == nil {
		return 0, refused{fmt.Errorf("what %q would remove or rewrite cannot be counted: %s", s.plan.Dataset, s.status().Trouble.Text)}
	}
	count := func(_ *snapshot.Snapshot, from source.Source) error {
		var fresh guard
		return index.Compare(ctx, from, scopesOf([]watch.Mark{wholeTree}), func(change pages.Change) error {
			displaced += fresh.displaces(change)
			return nil
		})
	}
	if s.plan.FromSnapshots {
		err = s.withNewest(ctx, count)
	} else {
		err = count(nil, s.live)
	}
	// A crash may have cost the index rows, and no audit gives them back while the dataset is held.
	if held := s.status().Held; held != nil && index.NeedsAudit() {
		displaced = max(displaced, held.Displaced)
	}
	return displaced, s.explain(err)
}

// AcceptVolume takes a dataset's directories on whichever file systems they are now. The guard still applies.
func (s *Service) AcceptVolume(ctx context.Context, dataset string) error {
	if err := s.withSender(ctx, dataset, func(*sender) error { return nil }); err != nil {
		return err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	running := end(s, s.senders, dataset)
	if running == nil {
		return errStopped
	}
	running.stop()
	started := startSender(s, running.plan, running.state, true)
	s.update(func() { s.senders[dataset] = started })
	return nil
}

// Adopt lets a replica take over a directory that Holdfast did not make. Whatever the dataset lacks is deleted there.
func (s *Service) Adopt(ctx context.Context, dataset string) error {
	if err := s.Refresh(ctx); err != nil {
		return err
	}
	if running := end(s, s.receivers, dataset); running != nil {
		return running.open(true)
	}
	if end(s, s.senders, dataset) != nil {
		return refused{fmt.Errorf("this host is the primary of %q; run that on the standby", dataset)}
	}
	return fmt.Errorf("dataset %q %w to this host", dataset, ErrNotReplicated)
}
