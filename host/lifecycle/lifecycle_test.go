//nolint:unparam // A hook that cannot fail still has the signature of one that can.
package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/lifecycle"
)

var errBroken = errors.New("broken")

// A fixture is a host of the modules a, b and c. It records their calls, such as
// "a.configure", and runs the hook of that name.
type fixture struct {
	t       *testing.T
	runtime *entity.Runtime
	hooks   map[string]func() error
	hosts   map[string]module.Host

	mu    sync.Mutex
	calls []string
}

func newFixture(t *testing.T, disk vfs.FS) *fixture {
	journal, err := events.Open("/journal", events.Options{FS: disk})
	check(t, err)
	t.Cleanup(func() { _ = journal.Close() })
	return &fixture{
		t: t, runtime: entity.NewRuntime(journal, entity.Environment{}),
		hooks: map[string]func() error{}, hosts: map[string]module.Host{},
	}
}

func (f *fixture) start() (*lifecycle.Group, error) {
	return lifecycle.Start(f.t.Context(), f.runtime, lifecycle.Options{}, probe{f, "a"}, probe{f, "b"}, probe{f, "c"})
}

func (f *fixture) mustStart() *lifecycle.Group {
	group, err := f.start()
	check(f.t, err)
	return group
}

// called returns the calls that contain part.
func (f *fixture) called(part string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(slices.DeleteFunc(slices.Clone(f.calls), func(call string) bool { return !strings.Contains(call, part) }), " ")
}

func (f *fixture) stream(name string) (lines []string) {
	for event, err := range f.runtime.Journal.ReadStream(events.ModuleStreamPrefix+name, 0) {
		check(f.t, err)
		lines = append(lines, strings.Trim(fmt.Sprint(event.Payload), "&{}"))
	}
	return lines
}

type probe struct {
	*fixture
	name string
}

func (p probe) call(method string) error {
	p.mu.Lock()
	p.calls = append(p.calls, p.name+"."+method)
	p.mu.Unlock()
	if hook := p.hooks[p.name+"."+method]; hook != nil {
		return hook()
	}
	return nil
}

func (p probe) Name() string { return p.name }
func (p probe) Configure(_ context.Context, host module.Host) error {
	p.hosts[p.name] = host
	return p.call("configure")
}
func (p probe) Register(context.Context) error   { return p.call("register") }
func (p probe) Initialise(context.Context) error { return p.call("initialise") }
func (p probe) Connect(context.Context) error    { return p.call("connect") }
func (p probe) Start(context.Context) error      { return p.call("start") }
func (p probe) ShutDown(context.Context) error   { return p.call("shutdown") }
func (p probe) Ready() bool                      { return p.call("ready") == nil }
func (p probe) Terminate(context.Context) error  { return p.call("terminate") }
func (p probe) Destroy(context.Context) error    { return p.call("destroy") }
func (p probe) Receive(_ context.Context, m module.Message) {
	_ = p.call("got:" + m.From + ":" + m.Topic)
}

// each spells out the calls of some methods on some modules, method by method.
func each(names string, methods ...string) string {
	var calls []string
	for _, method := range methods {
		for _, name := range names {
			calls = append(calls, string(name)+"."+method)
		}
	}
	return strings.Join(calls, " ")
}

var (
	starting = []string{"configure", "register", "initialise", "connect", "start"}
	stopping = []string{"shutdown", "ready", "terminate", "destroy"}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestModulesMoveInStepAndEachPhaseIsAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, begun := newFixture(t, vfs.NewMem()), time.Now()
		group := f.mustStart()
		check(t, errors.Join(group.Stop(t.Context()), group.Stop(t.Context())))
		want(t, f.called(""), each("abc", starting...)+" "+each("cba", stopping...))
		want(t, strings.Join(f.stream("b"), ", "),
			"1 false, configured, registered, initialised, connected, running, shutting down, terminated, destroyed")
		want(t, time.Since(begun), 0)
	})
}

func TestFailureNamesTheModuleAndUnwinds(t *testing.T) {
	for i, method := range starting {
		for _, fault := range []func() error{func() error { return errBroken }, func() error { panic("broken") }} {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, vfs.NewMem())
				f.hooks["b."+method] = fault
				_, err := f.start()
				failure, _ := errors.AsType[*lifecycle.Error](err)
				if failure == nil || failure.Phase != events.PhaseConfigured+events.Phase(i) ||
					!strings.HasPrefix(err.Error(), `module "b"`) || !strings.HasSuffix(err.Error(), "broken") {
					t.Fatalf("%s: got %v", method, err)
				}
				unwound := "cba"
				if method == "configure" {
					unwound = "a"
				}
				want(t, f.called(""), strings.TrimSpace(each("abc", starting[:i]...)+" "+each("ab", method)+" "+each(unwound, stopping...)))
			})
		}
	}
}

func TestShutdownAsksUntilAllAreReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, readyAt := newFixture(t, vfs.NewMem()), time.Now().Add(5*time.Second)
		f.hooks["b.ready"] = func() error {
			if time.Now().Before(readyAt) {
				return errBroken
			}
			return nil
		}
		check(t, f.mustStart().Stop(t.Context()))
		if late := time.Since(readyAt); late < 0 || late > time.Second {
			t.Errorf("stopped %v after the module was ready", late)
		}
	})
}

func TestShutdownGoesOnPastATimeoutAndAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, begun := newFixture(t, vfs.NewMem()), time.Now()
		f.hooks["b.ready"] = func() error { return errBroken }
		f.hooks["c.terminate"] = func() error { return errBroken }
		err := f.mustStart().Stop(t.Context())
		want(t, fmt.Sprint(err), "module \"b\" could not shut down: not ready when time was up\nmodule \"c\" could not be terminated: broken")
		want(t, time.Since(begun), lifecycle.ShutdownTimeoutDefault)
		want(t, f.called("terminate")+" "+f.called("destroy"), each("cba", "terminate", "destroy"))
	})
}

func TestModulesAreStoppedEvenIfTheJournalFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failing atomic.Bool
		f := newFixture(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if failing.Load() && op.Kind == errorfs.OpFileSyncData {
				return errBroken
			}
			return nil
		})))
		group := f.mustStart()
		failing.Store(true)
		want(t, errors.Is(group.Stop(t.Context()), errBroken), true)
		want(t, f.called(""), each("abc", starting...)+" "+each("cba", stopping...))
	})
}

func TestCrashInAnyPhaseDoesNotConfuseTheNextRun(t *testing.T) {
	for _, method := range slices.Concat(starting, stopping) {
		synctest.Test(t, func(t *testing.T) {
			disk := vfs.NewCrashableMem()
			var afterCrash vfs.FS
			f := newFixture(t, disk)
			f.hooks["b."+method] = func() error {
				afterCrash = disk.CrashClone(vfs.CrashCloneCfg{})
				return nil
			}
			check(t, f.mustStart().Stop(t.Context()))

			f = newFixture(t, afterCrash)
			check(t, f.mustStart().Stop(t.Context()))
			want(t, f.called(""), each("abc", starting...)+" "+each("cba", stopping...))
			want(t, slices.Contains(f.stream("b"), "2 true"), true)
		})
	}
}

func TestMessagesPassUntilTerminationAndTimersStopThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, vfs.NewMem())
		post := func(from, to, topic string) func() error {
			return func() error { return f.hosts[from].Post(to, module.Message{Topic: topic}) }
		}
		after := func(delay time.Duration, topic string) func() {
			cancel, err := f.hosts["a"].After(delay, module.Message{Topic: topic})
			check(t, err)
			return cancel
		}
		f.hooks["a.configure"] = post("a", "c", "early")
		f.hooks["c.initialise"] = func() error {
			synctest.Wait()
			want(t, f.called("got"), "")
			return nil
		}
		f.hooks["a.shutdown"] = post("a", "b", "flush")
		f.hooks["b.got:a:flush"] = func() error {
			<-time.After(10 * time.Second)
			return post("b", "c", "flushed")()
		}
		f.hooks["c.terminate"] = func() error {
			<-time.After(time.Hour)
			want(t, post("c", "a", "late")(), module.ErrTerminated)
			_, err := f.hosts["c"].After(0, module.Message{})
			want(t, err, module.ErrTerminated)
			return nil
		}
		group := f.mustStart()
		synctest.Wait()
		after(time.Second, "tick")
		after(time.Second, "cancelled")()
		after(time.Minute, "too late")
		check(t, group.Stop(t.Context()))
		want(t, f.called("got"), "c.got:a:early b.got:a:flush a.got:a:tick c.got:b:flushed")
	})
}

func TestPostingIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, vfs.NewMem())
		f.hooks["a.configure"] = func() error {
			host := f.hosts["a"]
			want(t, errors.Is(host.Post("b", module.Message{Body: make([]byte, module.MessageBytesMax+1)}), module.ErrLimit), true)
			want(t, fmt.Sprint(host.Post("z", module.Message{})), `there is no module "z"`)
			for i := range module.InboxMax + 1 {
				want(t, errors.Is(host.Post("b", module.Message{}), module.ErrLimit), i == module.InboxMax)
			}
			for i := range module.TimersMax + 1 {
				_, err := host.After(time.Hour, module.Message{})
				want(t, errors.Is(err, module.ErrLimit), i == module.TimersMax)
			}
			return nil
		}
		check(t, f.mustStart().Stop(t.Context()))
		want(t, strings.Count(f.called("b.got"), "got"), module.InboxMax)
	})
}
