// Package agent runs the operations of plug-ins, for this host's workflows and for those of other hosts.
//
// It promises that a quiesce begins only once its undo is durable, that every quiesce that was attempted is undone
// whatever dies, that an unquiesce waits for neither a worker nor the journal, and that two workflows never hold one
// application at once, where the release of one would end the other's window unseen.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/actors/watchdog"
	"github.com/holdfast/holdfast/config"
)

// Options say how to make an agent. All but Directory and Settings may be left out.
type Options struct {
	// Directory is the agent's own, on Disk. It has the undos that are owed, and the plug-ins' scratch directories.
	Directory string
	Disk      vfs.FS
	// Temporary says that Directory is removed at the end.
	Temporary bool
	// Settings returns the host's, as they are now.
	Settings func() *config.Config
	// Local starts the plug-ins of this host, and Remote those with an agent of their own.
	Local, Remote Processes
	// Admit says whether a dataset may run plug-ins with these settings on these directories.
	Admit func(dataset string, paths []string, plugins []config.Plugin) error
}

// Agent is a module. It is safe for concurrent use.
type Agent struct {
	module.Base
	options    Options
	runtime    *entity.Runtime
	files      files
	watchdogs  *watchdog.Set
	operations *operations
	contexts   *contexts

	welcoming sync.Mutex
	recovered chan struct{} // closed when each inherited undo has been tried

	mu       sync.Mutex
	holds    map[string]*hold
	sessions []*Session
	visits   map[string]*Visit
	stopped  bool
}

// ErrStopped is the answer of an agent whose host is stopping.
var ErrStopped = errors.New("the host is shutting down")

// New returns an agent, which knows of the undos that earlier hosts have left, and has not yet done anything about them.
func New(runtime *entity.Runtime, options Options) *Agent {
	options.Local = cmp.Or[Processes](options.Local, localProcesses{})
	if options.Admit == nil {
		options.Admit = func(string, []string, []config.Plugin) error { return nil }
	}
	a := &Agent{
		options: options, runtime: runtime, files: files{cmp.Or(options.Disk, vfs.Default), options.Directory},
		operations: &operations{runtime: runtime, workers: options.Settings().Agent.Workers},
		holds:      map[string]*hold{}, visits: map[string]*Visit{},
	}
	a.contexts = &contexts{clock: runtime.Clock, lifetime: a.contextLifetime, byWorkflow: map[string]*sharedContext{}}
	a.watchdogs = watchdog.NewSet(runtime, func(id string) watchdog.Hold {
		a.mu.Lock()
		defer a.mu.Unlock()
		if h := a.holds[id]; h != nil {
			return h
		}
		return nil
	})
	a.inherit()
	return a
}

func (a *Agent) contextLifetime() time.Duration {
	return time.Duration(a.options.Settings().Agent.ContextLimit())
}

// Name implements module.Module.
func (*Agent) Name() string { return "agent" }

// Initialise clears up after earlier hosts, before any job can open a session.
func (a *Agent) Initialise(context.Context) error {
	a.files.sweep()
	return nil
}

// Connect begins on the undos that are owed, and waits for none.
func (a *Agent) Connect(context.Context) error {
	a.recovered = make(chan struct{})
	if inherited := a.selectHolds(func(h *hold) bool { return h.inherited }); len(inherited) == 0 {
		close(a.recovered)
	} else {
		a.runtime.Go(func() { defer close(a.recovered); a.recover(inherited) })
	}
	return nil
}

// Terminate releases every application, but for those quiesced by hand.
func (a *Agent) Terminate(ctx context.Context) error {
	a.mu.Lock()
	a.stopped = true
	sessions, visits := slices.Clone(a.sessions), slices.Collect(maps.Values(a.visits))
	a.mu.Unlock()
	for _, visit := range visits {
		visit.leave(ErrStopped)
	}
	for _, session := range sessions {
		_ = session.Close() // what it could not release stays owed
	}
	if a.recovered != nil {
		_ = a.runtime.Await(context.WithoutCancel(ctx), a.recovered) // each attempt has a limit of its own
	}
	a.awaitRecords(a.selectHolds(func(*hold) bool { return true }))
	a.contexts.dropAll()
	err := a.watchdogs.Close(ctx)
	for _, h := range a.selectHolds(func(*hold) bool { return true }) {
		h.leave()
	}
	if a.options.Temporary {
		err = errors.Join(err, a.files.disk.RemoveAll(a.files.root))
	}
	return err
}

// selectHolds returns holds in the order in which they are released: by workflow, and the last to be quiesced first.
func (a *Agent) selectHolds(wanted func(*hold) bool) []*hold {
	a.mu.Lock()
	all := slices.Collect(maps.Values(a.holds))
	a.mu.Unlock()
	slices.SortFunc(all, func(x, y *hold) int {
		return cmp.Or(cmp.Compare(x.Workflow, y.Workflow), cmp.Compare(y.Order, x.Order), cmp.Compare(x.ID, y.ID))
	})
	return slices.DeleteFunc(all, func(h *hold) bool { return !wanted(h) })
}

// Release unquiesces whatever a workflow holds, under this host or an earlier one, and closes its sessions. It can be
// repeated. After an error an undo is still owed, and its watchdog goes on trying.
func (a *Agent) Release(workflow string) error {
	a.mu.Lock()
	sessions := slices.DeleteFunc(slices.Clone(a.sessions), func(s *Session) bool { return s.workflow.ID != workflow })
	a.mu.Unlock()
	holds := a.selectHolds(func(h *hold) bool { return h.Workflow == workflow && h.Visitor == "" })
	err := releaseAll(holds)
	for _, session := range sessions {
		session.close()
	}
	a.awaitRecords(holds)
	return err
}

// End is Release for a workflow that is over, and drops its context as well.
func (a *Agent) End(workflow string) error {
	defer a.contexts.drop(workflow)
	return a.Release(workflow)
}

// releaseAll goes on past a failure.
func releaseAll(holds []*hold) (err error) {
	for _, h := range holds {
		if _, failure := h.release(); failure != nil {
			err = errors.Join(err, fmt.Errorf("plug-in %s %w: %w", h.Name, ErrStillHeld, failure))
		}
	}
	return err
}

// The ways in which a window can end badly.
var (
	// ErrStillHeld means that the undo is still owed.
	ErrStillHeld = errors.New("may still be holding its application")
	// ErrNotHeld means that the application is free, but was not held for the whole window.
	ErrNotHeld = errors.New("did not hold for the whole window")
)

// recordPatience is how long the journal has to take note of a release, before whoever asked goes on without that.
const recordPatience = 2 * time.Second

func (a *Agent) awaitRecords(holds []*hold) {
	if len(holds) == 0 {
		return
	}
	ctx, stop := a.within(context.Background(), recordPatience)
	defer stop()
	for _, h := range holds {
		if h.isOver() {
			_ = a.runtime.Await(ctx, h.discarded) // the next host takes note
		}
	}
}

// within is context.WithTimeout by the environment's clock.
func (a *Agent) within(ctx context.Context, limit time.Duration) (_ context.Context, stop func()) {
	return a.runtime.WithTimeout(ctx, limit, fmt.Errorf("it took over %v", limit))
}
