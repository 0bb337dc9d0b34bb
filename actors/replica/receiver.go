package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/storage/pages"
	"github.com/holdfast/holdfast/storage/standby"
)

// A receiver is the standby's end of one dataset.
type receiver struct {
	service *Service
	replica config.Replica
	started time.Time
	// opening is held while the target is opened or closed, and while one visit takes the place of another.
	opening sync.Locker
	target  *standby.Target // nil while it cannot be opened
	// sent is what this host had sent as the primary, while what it had not is being set aside.
	sent *pages.Sender
	// stopped lets nobody in. unfinished says that the target was closed with a file half updated.
	stopped, unfinished bool

	monitor
	state    State
	visit    *visit // nil while no sender is connected
	trouble  Problem
	progress Progress
	peer     string
	last     beat
}

// A visit is a sender's session, as the standby sees it.
type visit struct {
	from   Host
	hello  hello
	target *standby.Target
	ctx    context.Context
	cancel context.CancelCauseFunc
	lanes  int
}

func startReceiver(service *Service, replica config.Replica, state State) *receiver {
	r := &receiver{service: service, replica: replica, opening: service.runtime.NewLock(), monitor: monitor{runtime: service.runtime}, state: state}
	if r.started = r.runtime.Clock.Now(); state.Progress.Path == replica.Path {
		r.progress, r.peer = progressOf(state.Progress), state.Progress.Peer
	}
	_ = r.open(false) // the status has it, and each sender that comes has it tried again
	return r
}

func (r *receiver) open(adopt bool) error {
	r.opening.Lock()
	defer r.opening.Unlock()
	if r.stopped {
		return errStopped
	}
	return r.reopen(adopt)
}

// reopen needs r.opening.
func (r *receiver) reopen(adopt bool) error {
	r.dismiss(errRestart)
	_ = r.closeTarget() // opening meets the same fault, if it lasts
	return r.openTarget(adopt)
}

// openTarget needs r.opening.
func (r *receiver) openTarget(adopt bool) (err error) {
	r.mu.Lock()
	rejoined := r.state.Rejoined
	r.mu.Unlock()
	name, space, store := r.replica.Dataset, r.service.options.Workspace, r.service.options.Settings.Store()
	options := standby.Options{
		Path: r.replica.Path, State: r.service.stateDir(name, "held"), Scratch: space.Scratch(), Dataset: name, Adopt: adopt,
		Skip: space.Own(store), MinFree: store.MinFree, Workers: space.Workers, IndexDisk: r.service.options.IndexDisk,
		Now: r.runtime.Clock.Now,
	}
	if rejoined.SettingAside && rejoined.Path == r.replica.Path {
		if r.sent == nil {
			r.sent, err = r.service.openIndex(Plan{Dataset: name}, false)
		}
		options.Adopt, options.SetAside, options.Sent = true, true, r.sent.Sent
	}
	if err == nil {
		r.target, err = standby.Open(options)
	}
	if err == nil && r.target.IsNew() {
		// It has been emptied or replaced, and must not be promoted as the copy that it was.
		r.update(func() { r.progress = Progress{} })
		if r.status().Peer != "" {
			err = r.record(context.Background(), true)
		}
	}
	if errors.Is(err, standby.ErrForeign) {
		err = fmt.Errorf("%w; to have it made equal to the dataset, which deletes all else in it, run \"holdfast replica adopt %s\" on the standby", err, name)
	}
	r.update(func() {
		if err == nil {
			r.trouble = Problem{}
		} else {
			r.trouble.renew(err.Error(), r.runtime.Clock.Now())
		}
	})
	return err
}

// closeTarget needs r.opening, and that nobody is visiting.
func (r *receiver) closeTarget() (err error) {
	if r.target != nil {
		err = r.target.Close()
	}
	if r.sent != nil {
		err = errors.Join(err, r.sent.Close())
	}
	r.target, r.sent = nil, nil
	return err
}

// stop can be called again after it has failed.
func (r *receiver) stop() error {
	r.opening.Lock()
	defer r.opening.Unlock()
	r.stopped = true
	r.dismiss(errStopped)
	if r.unfinished {
		if err := r.openTarget(false); err != nil {
			return errors.Join(err, r.closeTarget())
		}
	}
	err := r.closeTarget()
	r.unfinished = err != nil
	return err
}

// dismiss returns once the sender that is connected, if one is, can change nothing more.
func (r *receiver) dismiss(cause error) {
	_ = r.await(context.Background(), func() bool { // which cannot end
		if r.visit != nil {
			r.visit.cancel(cause)
		}
		return r.visit == nil
	})
}

// readmit dismisses a sender that would not be let in now.
func (r *receiver) readmit() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if v := r.visit; v != nil {
		if err := r.service.options.Peers.Admit(v.from, r.replica.Dataset, v.hello.Epoch); err != nil {
			v.cancel(err)
		}
	}
}

// Accept serves a direct connection from a host of the other system, and closes it.
func (s *Service) Accept(ctx context.Context, connection io.ReadWriteCloser, from Host) {
	defer connection.Close()
	w := wire{connection, s.runtime.Clock}
	greeting, err := get[hello](w)
	if err != nil {
		return
	}
	r := end(s, s.receivers, greeting.Dataset)
	switch err = s.options.Peers.Admit(from, greeting.Dataset, greeting.Epoch); {
	case greeting.Version != controlVersion:
		err = fmt.Errorf("it speaks version %d of the protocol, and not %d; run the same version of Holdfast on both", controlVersion, greeting.Version)
	case err != nil:
	case r == nil:
		err = fmt.Errorf("it has no replica of %.80q", greeting.Dataset)
	case greeting.Lane:
		err = r.serveLane(w, from, greeting)
	default:
		err = r.serveControl(ctx, w, from, greeting)
	}
	if err != nil {
		_ = put(w, answer{Refusal: clip(err)}) // it finds out either way
	}
}

// during runs serve, and closes the connection under it if the visit ends first.
func (r *receiver) during(v *visit, w wire, serve func() error) {
	join := r.start(func() { _ = r.runtime.Await(v.ctx, nil); _ = w.Close() })
	v.cancel(serve())
	join()
}

// serveLane returns only a refusal, and so does serveControl.
func (r *receiver) serveLane(w wire, from Host, greeting hello) error {
	var v *visit
	r.update(func() {
		if c := r.visit; c != nil && c.ctx.Err() == nil && c.from.Key == from.Key && c.hello.Session == greeting.Session && c.lanes < lanesMax {
			v = c
			v.lanes++
		}
	})
	if v == nil {
		return errors.New("the session is over, or has all its lanes")
	}
	defer r.update(func() { v.lanes-- })
	r.during(v, w, func() error {
		if err := put(w, answer{}); err != nil {
			return err
		}
		err := v.target.Serve(v.ctx, w.ReadWriteCloser)
		if errors.Is(err, standby.ErrForeign) || errors.Is(err, standby.ErrUnmounted) || errors.Is(err, fs.ErrNotExist) {
			r.update(func() { r.trouble.renew(err.Error(), r.runtime.Clock.Now()) })
		}
		return err
	})
	return nil
}

func (r *receiver) serveControl(ctx context.Context, w wire, from Host, greeting hello) error {
	v := &visit{from: from, hello: greeting}
	v.ctx, v.cancel = context.WithCancelCause(ctx)
	defer v.cancel(nil)
	if err := r.begin(v); err != nil {
		return err
	}
	r.during(v, w, func() error {
		for count := 1; ; count++ {
			if count%tidyEvery == 0 {
				r.service.options.Tidy()
			}
			r.mu.Lock()
			reply := answer{Progress: r.progress, ScanEvery: time.Duration(r.replica.ScanEvery)}
			r.mu.Unlock()
			if err := put(w, reply); err != nil {
				return err
			}
			next, err := get[beat](w)
			if err == nil {
				err = r.hear(v, next)
			}
			if err != nil {
				return err
			}
		}
	})
	_ = r.await(context.Background(), func() bool { return v.lanes == 0 })
	_ = r.record(ctx, true) // else it is taken for a little older than it is
	r.update(func() { r.visit = nil })
	return nil
}

// begin ends the visit before, whose connections may be dead without a sign, so that nothing of it comes late.
func (r *receiver) begin(v *visit) error {
	r.opening.Lock()
	defer r.opening.Unlock()
	if r.stopped {
		return errStopped
	}
	if r.dismiss(errRestart); r.status().Trouble.Text != "" {
		if err := r.reopen(false); err != nil {
			return err
		}
	}
	r.update(func() { v.target, r.visit, r.peer, r.last = r.target, v, v.from.Name, beat{Condition: Updating} })
	return nil
}

func (r *receiver) hear(v *visit, next beat) error {
	if err := r.service.options.Peers.Admit(v.from, r.replica.Dataset, v.hello.Epoch); err != nil {
		return err
	}
	var rejoined Rejoin
	r.update(func() { r.progress, r.last, rejoined = next.Progress, next, Rejoin(r.state.Rejoined) })
	if rejoined.SettingAside && next.Whole {
		// From here on the directory is a replica like any other, and what differs in it is drift.
		rejoined.SettingAside = false
		if err := errors.Join(v.target.EndSetAside(), r.tell(v.ctx, rejoined)); err != nil {
			return err
		}
	}
	return r.record(v.ctx, false)
}

func (r *receiver) record(ctx context.Context, final bool) error {
	r.mu.Lock()
	advance := r.progress.advance(r.replica.Dataset, r.peer, r.replica.Path, final)
	r.mu.Unlock()
	return r.tell(ctx, advance)
}

func (r *receiver) tell(ctx context.Context, message Message) error {
	state, err := r.service.ask(ctx, r.replica.Dataset, message)
	if err == nil {
		r.update(func() { r.state = state })
	}
	return err
}

func (r *receiver) status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := Status{
		Dataset: r.replica.Dataset, Path: r.replica.Path, Peer: r.peer, Condition: Disconnected, Progress: r.progress, Trouble: r.trouble,
	}
	if r.visit != nil {
		status.Condition, status.Pending = r.last.Condition.known(), max(r.last.Pending, 0)
	}
	if status.Condition != Current {
		status.Lag = max(r.runtime.Clock.Now().Sub(cmp.Or(r.progress.CurrentAsOf, r.started)), 0)
	}
	return status
}
