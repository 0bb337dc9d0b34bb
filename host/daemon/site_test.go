package daemon_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// site is a daemon, not yet started, with a store of its own and one dataset named "data".
type site struct {
	*testbed.Daemon
	t             *testing.T
	source, store string
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	s := &site{testbed.Holdfast{}.PrepareDaemon(t, ""), t, filepath.Join(dir, "data"), filepath.Join(dir, "store")}
	trees.Write(t, dir, map[string]string{"data/file": "contents"})
	s.configure("never", "")
	return s
}

func (s *site) configure(schedule, more string) {
	s.Configure(fmt.Sprintf("store: %s\ndatasets:\n  - {name: data, paths: [%s], schedule: %q}\n%s", s.store, s.source, schedule, more))
}

func (s *site) serve() *site {
	s.t.Helper()
	s.Up()
	return s
}

// want runs a command, which must exit with a status and say each of the phrases.
func (s *site) want(status int, command string, phrases ...string) {
	s.t.Helper()
	s.Run(s.t, strings.Fields(command)...).Want(s.t, status, phrases...)
}

// list runs a command with --json.
func list[T any](s *site, command string) []T {
	s.t.Helper()
	return testbed.DecodeLines[T](s.t, s.Must(s.t, append(strings.Fields(command), "--json")...).Stdout)
}

func (s *site) jobs(filter string) []api.Job { return list[api.Job](s, "jobs "+filter) }

func (s *site) awaitJobs(filter string, count int) {
	s.t.Helper()
	testbed.WaitFor(s.t, fmt.Sprint(count, " jobs with ", filter), func() bool { return len(s.jobs(filter)) >= count })
}

// failBackup runs a backup while the source is away.
func (s *site) failBackup() {
	s.t.Helper()
	must(s.t, os.Rename(s.source, s.source+".away"))
	s.want(1, "backup data")
	must(s.t, os.Rename(s.source+".away", s.source))
}

// startSlowBackup returns once a backup is running that takes minutes, unless it is hurried.
func (s *site) startSlowBackup() *testbed.Process {
	s.t.Helper()
	trees.Write(s.t, s.source, map[string]string{"large": string(trees.Noise(1, 16<<20))})
	backup := s.Start(s.t, "backup", "data", "--read-limit", "64KiB")
	s.awaitJobs("--status running", 1)
	return backup
}

// hurry has a slow backup end soon.
func (s *site) hurry() { must(s.t, os.Truncate(filepath.Join(s.source, "large"), 0)) }

var must = testbed.Check
