package replica

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/holdfast/holdfast/storage/pages"
	"github.com/holdfast/holdfast/storage/pages/source"
)

// A session that fails is begun again after a pause that doubles between these.
const (
	redialMin = 50 * time.Millisecond
	redialMax = 5 * time.Second
)

// A sender is the primary's end of one dataset. It gathers what is owed, and runs one session after another to send it.
type sender struct {
	service *Service
	plan    Plan
	live    source.Source
	started time.Time
	// acceptVolume is for a sender that makes way for an ordinary one once it has been through the dataset.
	acceptVolume bool
	cancel       context.CancelCauseFunc
	join         func()
	// telling is held from a message to the keeping of its answer.
	telling sync.Locker

	monitor
	state   State
	stopped bool
	index   *pages.Sender // nil until it could be opened
	session *session      // nil between two
	hurry   bool          // the next session need not wait
	trouble Problem       // why the last session failed
	watching

	// What is owed: see the package's comment. retries wait out a failure.
	ticks                         uint64
	fresh, held, backlog, retries marks
	writes                        map[string]*written
	// handedOver is when the last write was made that is left to those marks.
	handedOver moment
	claims     map[*claim]struct{}

	moves moves
	// standbyDue says that the standby is to scan its copy.
	standbyDue bool
	// files is how many the standby has.
	files uint64
	guard guard
	// approvedAt is when the guard's allowance was given. It lapses once all that was owed then has been sent.
	approvedAt moment
	problems   problems
	progress   Progress
	peer       string
	// told is the moment of the last beat that the standby has answered, and toldOwed what was owed then.
	told, toldOwed moment
	toldWhole      bool
}

func startSender(service *Service, plan Plan, state State, acceptVolume bool) *sender {
	s := &sender{
		telling: service.runtime.NewLock(), service: service, plan: plan, monitor: monitor{runtime: service.runtime}, state: state, progress: progressOf(state.Progress),
		guard: restoreGuard(plan.Guard, state), writes: map[string]*written{}, claims: map[*claim]struct{}{},
		live: service.liveSource(plan, acceptVolume), acceptVolume: acceptVolume,
	}
	// Anything may have changed while nobody was watching.
	s.approvedAt = s.now()
	s.started = s.approvedAt.time
	s.backlog.add(moment{s.approvedAt.tick, s.progress.CurrentAsOf}, wholeTree)
	var ctx context.Context
	ctx, s.cancel = context.WithCancelCause(context.Background())
	s.join = s.start(func() { s.run(ctx) })
	return s
}

func (s *Service) liveSource(plan Plan, acceptVolume bool) source.Source {
	return source.NewLive(source.Live{
		Paths: plan.Source.Paths, Skip: s.options.Workspace.Own(plan.Store), OneFileSystem: plan.Source.OneFileSystem,
		Exact: plan.Source.Exact, State: s.stateDir(plan.Dataset, "volumes"), AcceptVolume: acceptVolume, Clock: s.options.StampClock,
	})
}

func (s *sender) hasAccepted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.acceptVolume && s.session != nil && s.session.scanned.owed()
}

func (s *sender) stop() {
	s.cancel(errStopped)
	s.join()
}

func (s *sender) run(ctx context.Context) {
	for pause := redialMin; ctx.Err() == nil; pause = min(2*pause, redialMax) {
		began := s.runtime.Clock.Now()
		err := s.runSession(ctx)
		if ctx.Err() != nil || errors.Is(err, errRestart) {
			pause = redialMin
			continue
		}
		if s.runtime.Clock.Now().Sub(began) > patience {
			pause = redialMin
		}
		s.fail(err)
		_ = s.awaitFor(ctx, pause, func() bool { return s.hurry })
	}
	s.stopWatching()
	if err := s.closeIndex(); err != nil {
		s.runtime.Log.Warn("the index of a replica could not be closed", "dataset", s.plan.Dataset, "error", err)
	}
}

func (s *sender) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trouble.Text != err.Error() {
		s.runtime.Log.Warn("a dataset is not being replicated", "dataset", s.plan.Dataset, "error", err)
	}
	s.trouble.renew(err.Error(), s.runtime.Clock.Now())
}

// openIndex is for the task that runs the sessions.
func (s *sender) openIndex() error {
	if s.index != nil {
		return nil
	}
	index, err := s.service.openIndex(s.plan, s.acceptVolume)
	if err != nil {
		return err
	}
	counted, err := index.Note()
	s.update(func() {
		s.index = index
		s.guard.restorePaths(counted)
	})
	return err
}

func (s *sender) closeIndex() (err error) {
	var index *pages.Sender
	var counted []byte
	s.update(func() {
		s.stopped, index, s.index = true, s.index, nil
		counted, err = s.guard.encodePaths()
	})
	if index == nil {
		return nil
	}
	return errors.Join(err, index.SetNote(counted), index.Close())
}

func (s *Service) openIndex(plan Plan, acceptVolume bool) (*pages.Sender, error) {
	compression := pages.Fast
	if !plan.Replication.Compressed() {
		compression = pages.None
	}
	return pages.OpenSender(pages.Options{
		State: s.stateDir(plan.Dataset, "sent"), Scratch: s.options.Workspace.Scratch(), Excludes: plan.Source.Excludes,
		Compression: compression, OnlyIfSlow: plan.Replication.Compress == nil && plan.Replication.Limit == 0,
		BytesPerSecond: uint64(plan.Replication.Limit), Workers: s.options.Workspace.Workers,
		Now: s.runtime.Clock.Now, Sleep: s.sleep, IndexDisk: s.options.IndexDisk, AcceptVolume: acceptVolume,
	})
}

// follow ends a session with a host that no longer has the replica, or under an epoch that is over.
func (s *sender) follow() {
	peers := s.service.options.Peers
	host, _ := peers.Receiver(s.plan.Dataset)
	epoch := peers.Standing().Epoch
	s.update(func() {
		if s.hurry = true; s.session != nil && (s.session.host.Key != host.Key || s.session.epoch != epoch) {
			s.session.cancel(errRestart)
		}
	})
}

// tell changes the durable state, and has the session follow.
func (s *sender) tell(ctx context.Context, message Message) error {
	s.telling.Lock()
	defer s.telling.Unlock()
	return s.tellInTurn(ctx, message)
}

// tellInTurn needs s.telling.
func (s *sender) tellInTurn(ctx context.Context, message Message) error {
	state, err := s.service.ask(ctx, s.plan.Dataset, message)
	if err != nil {
		return err
	}
	s.update(func() {
		if s.state.Held != nil && state.Held == nil {
			s.guard, s.approvedAt = restoreGuard(s.plan.Guard, state), s.now()
		}
		if s.state.halted() != state.halted() && s.session != nil {
			s.session.cancel(errRestart)
		}
		s.state = state
	})
	return nil
}
