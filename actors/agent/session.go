package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/plugins"
)

// A Workflow is one job's use of a dataset's plug-ins.
type Workflow struct {
	// ID is the same in all of a job's sessions.
	ID      string
	Dataset string
	Paths   []string
	Plugins []config.Plugin
	// Log, if set, receives what the plug-ins say. It may wait for the journal.
	Log *slog.Logger
	// Snapshot, if set, freezes a view for the storage proxy, and returns where that has each of paths.
	Snapshot func(ctx context.Context, paths []string) (directories []string, remove func() error, err error)
	// DryRun applies a proposal only for this session, whatever the settings allow.
	DryRun bool

	manual bool
}

// A Session is the processes of a workflow's plug-ins, each started by its first operation. One goroutine calls its
// methods, but any may close it. It has at most one window.
type Session struct {
	agent       *Agent
	workflow    Workflow
	runners     []*runner
	configured  Workflow // before any proposal
	messages    *messages
	proxy       *proxy
	context     *plugins.Context
	contextDone func()
	view        plugins.View
	described   bool
	applied     map[*runner]*plugins.Proposal

	mu        sync.Mutex
	closed    bool
	interrupt context.CancelCauseFunc // of the running operation
	holds     []*hold                 // in the order of quiescing
	endWindow context.CancelCauseFunc
	broken    error
}

// Open returns a session, which must be closed.
func (a *Agent) Open(workflow Workflow) (*Session, error) {
	if err := a.options.Admit(workflow.Dataset, workflow.Paths, workflow.Plugins); err != nil {
		return nil, err
	}
	s := &Session{
		agent: a, workflow: workflow, configured: workflow, messages: &messages{runtime: a.runtime, log: workflow.Log},
		applied: map[*runner]*plugins.Proposal{}, interrupt: func(error) {}, endWindow: func(error) {},
	}
	s.proxy = &proxy{agent: a, snapshot: workflow.Snapshot, lock: a.runtime.NewLock()}
	s.context, s.contextDone = a.contexts.open(workflow.ID)
	for i, name := range config.PluginNames(workflow.Plugins) {
		r, err := a.createRunner(Spec{Workflow: workflow.ID, Dataset: workflow.Dataset, Name: name, Plugin: workflow.Plugins[i], Manual: workflow.manual}, "")
		if err != nil {
			s.close()
			return nil, err
		}
		s.runners = append(s.runners, r)
	}
	s.applyKept()
	a.mu.Lock()
	stopped := a.stopped
	a.sessions = append(a.sessions, s)
	a.mu.Unlock()
	if stopped {
		s.close()
		return nil, ErrStopped
	}
	return s, nil
}

// Paths returns the dataset's directories, which a proposal may have changed.
func (s *Session) Paths() []string { return s.workflow.Paths }

// with runs something of a plug-in with the call that all its operations share, and names it in the error.
func (s *Session) with(ctx context.Context, r *runner, what plugins.Operation, use func(context.Context, plugins.Call) error) error {
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	s.mu.Lock()
	closed := s.closed
	s.interrupt = interrupt
	s.mu.Unlock()
	err := errClosed
	if !closed {
		storage, revoke := s.proxy.issue(r, s.workflow.Paths)
		defer revoke()
		settings := s.agent.options.Settings()
		err = use(ctx, plugins.Call{
			Input: plugins.Input{
				Paths: s.workflow.Paths, View: s.view,
				Protected: slices.DeleteFunc([]string{settings.State, settings.Store}, func(path string) bool { return path == "" }),
			},
			Log:     plugins.NewLogger(func(level slog.Level, text string) { s.messages.add(level, r.spec.Name+": "+text) }),
			Context: s.context, Storage: storage,
		})
	}
	if err != nil {
		return fmt.Errorf("plug-in %s: %s: %w", r.spec.Name, what, err)
	}
	return nil
}

var errClosed = errors.New("its session is closed")

// perform is for the operations outside the window.
func (s *Session) perform(ctx context.Context, r *runner, operation plugins.Operation, complete func(*plugins.Input)) (result plugins.Result, err error) {
	defer s.messages.flush()
	err = s.with(ctx, r, operation, func(ctx context.Context, call plugins.Call) (err error) {
		if complete != nil {
			complete(&call.Input)
		}
		result, err = r.perform(ctx, operation, call, false)
		return err
	})
	return result, err
}

// ErrUnfit is the class of error for a view that a plug-in cannot work with.
var ErrUnfit = plugins.ErrUnfit

// Describe offers a view to each plug-in, and returns what they need together: NonBlocking if all are, and the others if
// any has them. The error is ErrUnfit if the view will not do. The view of the last call is the session's.
func (s *Session) Describe(ctx context.Context, view plugins.View) (plugins.Description, error) {
	s.view, s.described = view, false
	all := plugins.Description{NonBlocking: true}
	for _, r := range s.runners {
		result, err := s.perform(ctx, r, plugins.Describe, nil)
		if err != nil {
			return all, err
		}
		all.NeedsAtomicView, all.FreezesVolume = all.NeedsAtomicView || result.NeedsAtomicView, all.FreezesVolume || result.FreezesVolume
		all.NonBlocking = all.NonBlocking && result.NonBlocking
	}
	for _, r := range s.runners {
		if err := r.description.Fits(view); err != nil {
			return all, fmt.Errorf("plug-in %s: %w", r.spec.Name, err)
		}
	}
	s.described = true
	return all, nil
}

// A Note is what one plug-in keeps in a snapshot's record.
type Note struct {
	Name, Type string
	Metadata   json.RawMessage
}

// Collect returns the attachments of all plug-ins, whose sources stay until Close, and a note for each plug-in.
func (s *Session) Collect(ctx context.Context) (attachments []plugins.Attachment, notes []Note, err error) {
	for _, r := range s.runners {
		result, err := s.perform(ctx, r, plugins.Collect, nil)
		if err != nil {
			return nil, nil, err
		}
		attachments, notes = append(attachments, result.Attachments...), append(notes, Note{r.spec.Name, r.spec.Plugin.Type, result.Metadata})
	}
	return attachments, notes, nil
}

func noteOf(notes []Note, spec Spec) (Note, bool) {
	if i := slices.IndexFunc(notes, func(n Note) bool { return n.Name == spec.Name && n.Type == spec.Plugin.Type }); i >= 0 {
		return notes[i], true
	}
	return Note{}, false
}

// TrimLogs is for when the snapshot with these notes is durable. A plug-in without a note trims nothing.
func (s *Session) TrimLogs(ctx context.Context, notes []Note) error {
	for _, r := range s.runners {
		if note, found := noteOf(notes, r.spec); found {
			if _, err := s.perform(ctx, r, plugins.TrimLogs, func(in *plugins.Input) { in.Metadata = note.Metadata }); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close releases what is still held, and ends the processes. It can be repeated. An error is ErrStillHeld.
func (s *Session) Close() error {
	holds := s.stop()
	err := releaseAll(slices.DeleteFunc(slices.Clone(holds), (*hold).isStanding))
	s.close()
	s.agent.awaitRecords(holds)
	return err
}

// stop refuses further operations, and returns the holds in the order of releasing.
func (s *Session) stop() []*hold {
	s.mu.Lock()
	s.closed = true
	s.interrupt(errClosed)
	s.endWindow(errClosed)
	s.mu.Unlock()
	return s.reversed()
}

func (s *Session) close() {
	s.stop()
	s.mu.Lock()
	done := s.contextDone
	s.contextDone = nil
	s.mu.Unlock()
	if done == nil {
		return
	}
	done()
	s.proxy.close()
	for _, r := range s.runners {
		r.done()
	}
	s.messages.flush()
	s.messages.redirect(s.agent.runtime.Log.With("dataset", s.workflow.Dataset))
	s.agent.mu.Lock()
	defer s.agent.mu.Unlock()
	s.agent.sessions = slices.DeleteFunc(s.agent.sessions, func(other *Session) bool { return other == s })
}
