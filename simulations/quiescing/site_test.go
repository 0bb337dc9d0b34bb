package quiescing

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// control is the application's command. Its file in the dataset is whole only while it is held. Each of its points is a
// gate: if the test has closed that, the first to come notes its parent there and waits.
const control = `#!/bin/sh
cd "$(dirname "$0")"
gate() {
	if mv "closed-$1" passing 2>/dev/null; then
		echo $PPID >reached
		while [ -e passing ]; do sleep 0.05; done
	fi
}
case $1 in
pause) echo $PPID >plugin; echo whole >data/table; echo yes >held; echo pause >>log; gate quiescing;;
resume) gate unquiescing; echo torn >data/table; echo resume >>log; rm -f held;;
*) gate "$1";;
esac
`

// A site is an application and its dataset. In any text of these tests, $R is the site's directory.
type site struct {
	*testbed.Daemon
	t    *testing.T
	root string
}

// newSite starts no daemon.
func newSite(t *testing.T, config string) *site {
	t.Helper()
	s := &site{t: t, root: testbed.OpenDir(t)}
	s.write("data/table", "torn")
	s.write("control", control)
	s.Daemon = testbed.Holdfast{Env: []string{"PATH=" + os.Getenv("PATH")}}.PrepareDaemon(t, s.expand(config))
	t.Cleanup(func() {
		s.openGate()
		for _, pid := range s.pluginProcesses() {
			_, _ = syscall.Kill(pid, syscall.SIGTERM), syscall.Kill(pid, syscall.SIGCONT) // it may have ended
		}
		s.awaitNoPlugins()
	})
	return s
}

// dataset is the application's, with more keys for its plug-in.
func dataset(keys string) string {
	return `
verify: {schedule: never}
datasets:
  - name: app
    paths: [$R/data]
    plugins: [{type: exec, quiesce: [$R/control, pause], unquiesce: [$R/control, resume], ` + keys + `}]
    hooks: [{when: before-freeze, command: [$R/control, freezing]}, {when: after-freeze, command: [$R/control, frozen]}]
`
}

func (s *site) path(name string) string   { return filepath.Join(s.root, name) }
func (s *site) expand(text string) string { return strings.ReplaceAll(text, "$R", s.root) }

func (s *site) write(name, text string) {
	s.t.Helper()
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	testbed.WriteFile(s.t, s.path(name), s.expand(text), 0o755)
}

func (s *site) read(name string) string {
	text, _ := os.ReadFile(s.path(name)) // what is not there is empty
	return strings.TrimSpace(string(text))
}

func (s *site) closeGate(point string) { s.write("closed-"+point, "") }

func (s *site) openGate() { _ = os.Remove(s.path("passing")) } // nobody may be there

func (s *site) awaitGate() {
	s.t.Helper()
	testbed.WaitFor(s.t, "the gate to be reached", func() bool { return s.read("reached") != "" })
}

func (s *site) isHeld() bool { return s.read("held") != "" }

func (s *site) awaitRelease() {
	s.t.Helper()
	testbed.WaitFor(s.t, "the application to be released", func() bool { return !s.isHeld() })
}

func (s *site) wantLog(want string) {
	s.t.Helper()
	if got := strings.Join(strings.Fields(s.read("log")), " "); got != want {
		s.t.Errorf("the application was told %q, want %q", got, want)
	}
}

// signalPlugin reaches the process that last paused the application, if that still runs.
func (s *site) signalPlugin(signal syscall.Signal) {
	s.t.Helper()
	pid, err := strconv.Atoi(s.read("plugin"))
	must(s.t, err)
	_ = syscall.Kill(pid, signal) // on a slow machine, a deadline may have come first
}

// pluginProcesses returns those that have a directory in the site's state.
func (s *site) pluginProcesses() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		arguments, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		if pid, err := strconv.Atoi(entry.Name()); err == nil && strings.HasPrefix(string(arguments), "holdfast-plugin\x00") && strings.Contains(string(arguments), "\x00"+s.State+"/") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (s *site) awaitNoPlugins() {
	s.t.Helper()
	testbed.WaitFor(s.t, "the plug-ins to exit", func() bool { return len(s.pluginProcesses()) == 0 })
}

// wantHonestSnapshots returns how many are called consistent.
func (s *site) wantHonestSnapshots() (consistent int) {
	s.t.Helper()
	for line := range strings.Lines(s.Must(s.t, "snapshots", "--json").Stdout) {
		if snapshot := testbed.Decode[api.Snapshot](s.t, line); snapshot.Consistency == "application" {
			if consistent++; strings.TrimSpace(s.Must(s.t, "cat", snapshot.Snapshot, "table").Stdout) != "whole" {
				s.t.Errorf("%s is called consistent, and was read while the application wrote", snapshot.Snapshot)
			}
		}
	}
	return consistent
}

// sideBySide runs subtests that spend their time waiting, more at once than -parallel would.
func sideBySide(t *testing.T, cases map[string]func(*testing.T)) {
	t.Helper()
	t.Parallel()
	var all sync.WaitGroup
	turns := make(chan struct{}, 6)
	for name, run := range cases {
		turns <- struct{}{}
		all.Go(func() { defer func() { <-turns }(); t.Run(name, run) })
	}
	all.Wait()
}

var must = testbed.Check
