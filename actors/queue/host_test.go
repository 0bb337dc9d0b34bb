package queue_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

// The jobs under test have two steps, "hold" with the undo "release", and "copy".
// An action is one of those for one job, such as "a copy".
type data struct {
	Name   string
	Result string
}

type action = func(ctx context.Context, run *job.Run, data *data) error

type actions map[string]action

func block(ctx context.Context, _ *job.Run, _ *data) error {
	<-ctx.Done()
	return ctx.Err()
}

func returns(err error) action {
	return func(context.Context, *job.Run, *data) error { return err }
}

// times is a first n times, and succeeds after that.
func times(n int, a action) action {
	return func(ctx context.Context, run *job.Run, data *data) error {
		if n--; n < 0 {
			return nil
		}
		return a(ctx, run, data)
	}
}

var errBroken = errors.New("broken")

type setup struct {
	queue.Options
	disk    vfs.FS
	version int
	actions actions // any other succeeds
}

type host struct {
	*queue.Engine
	t       *testing.T
	disk    vfs.FS
	runtime *entity.Runtime

	mu  sync.Mutex
	ran []string
}

func newHost(t *testing.T, s setup) *host {
	t.Helper()
	if s.disk == nil {
		s.disk = vfs.NewCrashableMem()
	}
	journal, err := events.Open("/journal", events.Options{FS: s.disk})
	check(t, err)
	h := &host{t: t, disk: s.disk, runtime: entity.NewRuntime(journal, entity.Environment{})}
	step := func(name string) action {
		return func(ctx context.Context, run *job.Run, data *data) error {
			name := data.Name + " " + name
			h.mu.Lock()
			h.ran = append(h.ran, name)
			h.mu.Unlock()
			if act := s.actions[name]; act != nil {
				return act(ctx, run, data)
			}
			return nil
		}
	}
	var registry job.Registry
	check(t, registry.Register(job.Workflow[data]{Kind: "send", Steps: []job.Step[data]{{Name: "send", Do: step("send")}}}))
	check(t, registry.Register(job.Workflow[data]{Kind: "test", Version: s.version, Steps: []job.Step[data]{
		{Name: "hold", Do: step("hold"), Undo: step("release")},
		{Name: "copy", Do: step("copy")},
	}}))
	h.Engine, err = queue.New(h.runtime, &registry, s.Options)
	check(t, err)
	t.Cleanup(h.stop)
	return h
}

func start(t *testing.T, s setup) *host {
	t.Helper()
	h := newHost(t, s)
	check(t, h.Start())
	return h
}

func (h *host) stop() {
	check(h.t, h.Stop(context.Background()))
	_ = h.runtime.Journal.Close() // it fails where a test has broken the disk
}

// cutPower returns the disk as a power cut would leave it now.
func (h *host) cutPower() vfs.FS {
	synctest.Wait()
	return h.disk.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{})
}

func (h *host) request(name, key string) queue.Request {
	encoded, err := job.Encode(data{Name: name})
	check(h.t, err)
	return queue.Request{Kind: "test", Dataset: key, Key: key, Caller: "alice", Data: encoded}
}

func (h *host) submit(name, key string) string {
	h.t.Helper()
	id, err := h.Submit(h.t.Context(), h.request(name, key))
	check(h.t, err)
	return id
}

// wantRan compares the actions since it was last called, once all is quiet.
func (h *host) wantRan(want ...string) {
	h.t.Helper()
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Equal(h.ran, want) {
		h.t.Errorf("ran %q, want %q", h.ran, want)
	}
	h.ran = nil
}

func (h *host) wantStatus(id string, want projections.Status) projections.Job {
	h.t.Helper()
	synctest.Wait()
	got, err := h.Get(id)
	check(h.t, err)
	if got.Status != want {
		h.t.Errorf("job is %s (%s%s), want %s", got.Status, got.Reason, got.Error, want)
	}
	return got
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got error %v, want %v", got, want)
	}
}

func wantText(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%q lacks %q", got, part)
	}
}
