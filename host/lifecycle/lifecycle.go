// Package lifecycle starts and stops a host's modules together.
//
// It promises that:
//   - every module finishes a phase before any begins the next;
//   - modules start in the order given, and stop in the reverse;
//   - a failure while starting names the module and stops them all;
//   - stopping goes on to the end whatever fails, the journal included;
//   - a message that was accepted is received before termination, unless the
//     shutdown runs out of time; after that none is accepted and no timer fires.
package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/events"
)

// ShutdownTimeoutDefault applies unless Options give another.
const ShutdownTimeoutDefault = 30 * time.Second

// The pause between two rounds of asking modules whether they are ready doubles,
// so that a quick shutdown is not slowed and a slow one does not spin.
const (
	pollPauseMin = 500 * time.Microsecond
	pollPauseMax = 100 * time.Millisecond
)

// ErrNotReady means that a module was terminated before it was ready.
var ErrNotReady = errors.New("not ready when time was up")

// Options configure a Group.
type Options struct {
	// ShutdownTimeout is how long modules have to become ready. Each stopping
	// method's context also ends after this long.
	ShutdownTimeout time.Duration
	// Queues keeps the modules' durable queues. Without it they can have none.
	Queues Queues
}

// An Error is the failure of one module in one phase.
type Error struct {
	Module string
	Phase  events.Phase
	Err    error
}

func (e *Error) Error() string {
	switch e.Phase {
	case events.PhaseRunning:
		return fmt.Sprintf("module %q could not start: %v", e.Module, e.Err)
	case events.PhaseShuttingDown:
		return fmt.Sprintf("module %q could not shut down: %v", e.Module, e.Err)
	default:
		return fmt.Sprintf("module %q could not be %v: %v", e.Module, e.Phase, e.Err)
	}
}

func (e *Error) Unwrap() error { return e.Err }

// A Group is the running modules of a host.
type Group struct {
	runtime  *entity.Runtime
	timeout  time.Duration
	entities *module.Set
	post     *postOffice

	loaded     []module.Module // in starting order
	configured int             // how many of them

	stopOnce sync.Once
	stopErr  error
}

// Start takes modules from loaded to running. If one fails or ctx ends, it stops
// them all again, and returns an error that holds an *Error.
func Start(ctx context.Context, runtime *entity.Runtime, options Options, modules ...module.Module) (*Group, error) {
	post, err := newPostOffice(runtime, modules)
	if err != nil {
		return nil, err
	}
	post.queues = options.Queues
	g := &Group{
		runtime:  runtime,
		timeout:  cmp.Or(options.ShutdownTimeout, ShutdownTimeoutDefault),
		entities: module.NewSet(runtime, post.find),
		post:     post,
	}
	for phase := events.PhaseLoaded; phase <= events.PhaseRunning; phase++ {
		if err := post.enter(phase); err != nil {
			return nil, errors.Join(err, g.Stop(context.WithoutCancel(ctx)))
		}
		for _, m := range modules {
			if err := g.send(ctx, m, phase, module.Enter{Phase: phase}); err != nil {
				return nil, errors.Join(err, g.Stop(context.WithoutCancel(ctx)))
			}
			if phase == events.PhaseLoaded {
				g.loaded = append(g.loaded, m)
			}
			if phase == events.PhaseConfigured {
				g.configured++
			}
		}
	}
	return g, nil
}

// Phases returns the name of each module, in starting order, and the phase that
// they have all entered.
func (g *Group) Phases() (names []string, phase events.Phase) {
	for _, box := range g.post.inboxes {
		names = append(names, box.name)
	}
	g.post.mu.Lock()
	defer g.post.mu.Unlock()
	return names, g.post.phase
}

// Stop takes the modules from running to destroyed, and joins their errors. The
// end of ctx cuts short the wait for them to be ready, as the timeout does, but
// skips no phase. Calling it again returns the same result.
func (g *Group) Stop(ctx context.Context) error {
	g.stopOnce.Do(func() {
		errs := g.stopPhase(ctx, events.PhaseShuttingDown)

		patience, cancel := g.withTimeout(ctx)
		defer cancel()
		for _, m := range g.awaitReady(patience) {
			errs = append(errs, g.send(context.WithoutCancel(ctx), m, events.PhaseShuttingDown, module.Overdue{Err: ErrNotReady}))
		}
		g.post.close(patience)

		errs = append(errs, g.stopPhase(ctx, events.PhaseTerminated)...)
		errs = append(errs, g.stopPhase(ctx, events.PhaseDestroyed)...)
		errs = append(errs, g.entities.Close(context.WithoutCancel(ctx)))
		g.stopErr = join(errs)
	})
	return g.stopErr
}

func (g *Group) stopPhase(ctx context.Context, phase events.Phase) (errs []error) {
	errs = append(errs, g.post.enter(phase))
	for _, m := range slices.Backward(g.loaded) {
		limited, cancel := g.withTimeout(context.WithoutCancel(ctx))
		errs = append(errs, g.send(limited, m, phase, module.Enter{Phase: phase}))
		cancel()
	}
	return errs
}

// join mentions a full disk once, and not for each phase of each module.
func join(errs []error) error {
	var mentioned bool
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool {
		full := errors.Is(err, events.ErrFull)
		repeated := full && mentioned
		mentioned = mentioned || full
		return repeated
	})...)
}

// awaitReady returns the modules that are not ready when ctx ends. Each round asks
// them all, since a message can give new work to one that was ready.
func (g *Group) awaitReady(ctx context.Context) []module.Module {
	for pause := pollPauseMin; ; pause = min(2*pause, pollPauseMax) {
		var unready []module.Module
		quiet := g.post.activity()
		for _, m := range slices.Backward(g.loaded[:g.configured]) {
			if !m.Ready() || g.post.busy(m.Name()) {
				unready = append(unready, m)
			}
		}
		// An answer counts only if no message was handled while the round lasted.
		if len(unready) == 0 && g.post.activity() == quiet || ctx.Err() != nil {
			return unready
		}
		elapsed, stop := g.runtime.After(pause)
		select {
		case <-elapsed:
		case <-ctx.Done():
			stop()
		}
	}
}

func (g *Group) send(ctx context.Context, m module.Module, phase events.Phase, command module.Command) error {
	if _, err := g.entities.Complete(ctx, m.Name(), command); err != nil {
		return &Error{Module: m.Name(), Phase: phase, Err: err}
	}
	return nil
}

func (g *Group) withTimeout(parent context.Context) (context.Context, func()) {
	return g.runtime.WithTimeout(parent, g.timeout, context.DeadlineExceeded)
}
