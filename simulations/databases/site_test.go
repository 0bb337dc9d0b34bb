package databases

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
)

var rounds = flag.Int("rounds", 1, "how often each database is backed up, restored and checked on each file system")

func TestMain(m *testing.M) { testbed.Main(m) }

// A site is a state, and a dataset named "data".
type site struct {
	testbed.Holdfast
	t *testing.T
	// root is the dataset's directory, and more are any others.
	root string
	more []string
}

// newSite puts the dataset on a disk of its own, or without a kind in a plain directory that is read directly.
func newSite(t *testing.T, kind testbed.Kind) *site {
	t.Helper()
	testbed.NeedRoot(t, "run servers as another user")
	t.Parallel()
	dir := testbed.OpenDir(t)
	s := &site{t: t, root: filepath.Join(dir, "data")}
	s.Holdfast = testbed.Holdfast{
		Dir: dir, State: filepath.Join(dir, "state"),
		Env: []string{"HOLDFAST_CONFIG=" + filepath.Join(dir, "holdfast.yaml"), "PATH=" + os.Getenv("PATH")},
	}
	switch kind {
	case "":
		makeDir(t, s.root)
	case testbed.Btrfs:
		s.root = filepath.Join(testbed.Mount(t, kind, 2<<30).Dir, "data")
		run(t, "btrfs", "subvolume", "create", s.root)
	default:
		s.root = makeDir(t, testbed.Mount(t, kind, 2<<30).Dir, "data")
	}
	return s
}

func (s *site) path(names ...string) string { return filepath.Join(s.root, filepath.Join(names...)) }

// configure gives the dataset one plug-in, by its keys, and further settings, a line each.
func (s *site) configure(plugin string, settings ...string) {
	s.t.Helper()
	if plugin != "" {
		settings = append(settings, "plugins: [{"+plugin+"}]")
	}
	paths := strings.Join(append([]string{s.root}, s.more...), ", ")
	text := fmt.Sprintf("datasets:\n  - name: data\n    paths: [%s]\n    %s\n", paths, strings.Join(settings, "\n    "))
	must(s.t, os.WriteFile(filepath.Join(s.Dir, "holdfast.yaml"), []byte(text), 0o600))
}

// backUp requires a snapshot that is called consistent, and returns its name.
func (s *site) backUp() string {
	s.t.Helper()
	return s.consistent(s.Run(s.t, "backup", "data", "--json"))
}

func (s *site) consistent(result testbed.Result) string {
	s.t.Helper()
	var backup api.BackupResult
	if err := json.Unmarshal([]byte(result.Stdout), &backup); err != nil || result.Status != 0 || backup.Consistency != "application" {
		s.t.Fatalf("want a consistent snapshot: %v", result)
	}
	return backup.Snapshot
}

// restore restores to a new place, and returns that.
func (s *site) restore(snapshot string) string {
	s.t.Helper()
	target := filepath.Join(testbed.OpenDir(s.t), "restored")
	s.Must(s.t, "restore", snapshot, "--to", target)
	return target
}

// restoreOver restores one of several directories of the dataset to where it was.
func (s *site) restoreOver(snapshot, dir string) testbed.Result {
	s.t.Helper()
	return s.Run(s.t, "restore", snapshot, dir, "--to", filepath.Dir(dir), "--overwrite", "--delete")
}

// refuses requires that a backup fails with each of the phrases, and leaves no snapshot.
func (s *site) refuses(phrases ...string) {
	s.t.Helper()
	before := s.snapshots()
	s.failed(s.Run(s.t, "backup", "data"), phrases...)
	if after := s.snapshots(); after != before {
		s.t.Fatalf("a failed backup left a snapshot:\n%s", after)
	}
}

func (s *site) snapshots() string { return s.Run(s.t, "snapshots", "--json").Stdout }

func (s *site) failed(result testbed.Result, phrases ...string) {
	s.t.Helper()
	if result.Status != 1 {
		s.t.Fatalf("want exit status 1: %v", result)
	}
	for _, phrase := range phrases {
		if !strings.Contains(result.Stderr, phrase) {
			s.t.Fatalf("want %q: %v", phrase, result)
		}
	}
}

// gateAt returns the setting for a hook that waits until the test lets it go on.
func (s *site) gateAt(moment string) string {
	s.t.Helper()
	if err := syscall.Mkfifo(s.gate(), 0o600); !os.IsExist(err) {
		must(s.t, err)
	}
	return fmt.Sprintf("hooks: [{when: %s, command: [cat, %s]}]", moment, s.gate())
}

func (s *site) gate() string { return filepath.Join(s.Dir, "gate") }

// backUpAround runs a backup, and does something while that waits at its gate.
func (s *site) backUpAround(act func(backup *testbed.Process)) testbed.Result {
	s.t.Helper()
	backup := s.Start(s.t, "backup", "data", "--json")
	var gate *os.File
	testbed.WaitFor(s.t, "the backup to reach its hook", func() bool {
		gate, _ = os.OpenFile(s.gate(), os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return gate != nil || backup.Ended()
	})
	if gate == nil {
		s.t.Fatal(backup.Wait())
	}
	func() {
		defer gate.Close()
		act(backup)
	}()
	return backup.Wait()
}

// makeDir makes a directory for the servers' user.
func makeDir(t *testing.T, names ...string) string {
	t.Helper()
	dir := filepath.Join(names...)
	must(t, os.MkdirAll(dir, 0o755))
	must(t, os.Chown(dir, testbed.Nobody, testbed.Nobody))
	return dir
}

// writeFile makes a file for the servers' user, and returns its path.
func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
	must(t, os.Chown(path, testbed.Nobody, testbed.Nobody))
	return path
}

func readFile(t *testing.T, names ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(names...))
	must(t, err)
	return string(text)
}

func glob(t *testing.T, names ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(names...))
	must(t, err)
	return paths
}

func run(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	return runCommand(t, exec.Command(program, arguments...))
}

func runCommand(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", command.Args, err, output)
	}
	return string(output)
}

var must = testbed.Check
