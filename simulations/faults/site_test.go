package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const mebibyte = 1 << 20

// site is a state, its store, and the directory of a dataset named "data".
type site struct {
	testbed.Holdfast
	t      *testing.T
	source string
	store  string
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	dir := testbed.OpenDir(t)
	s := &site{Holdfast: testbed.Holdfast{Dir: dir}, t: t, source: filepath.Join(dir, "data")}
	s.keepStateIn(dir)
	must(t, os.Mkdir(s.source, 0o755))
	return s
}

func (s *site) keepStateIn(dir string) {
	s.State = filepath.Join(dir, "state")
	s.store = filepath.Join(s.State, "store")
}

// keepStoreIn moves the store away from the state, as a configuration file does.
func (s *site) keepStoreIn(dir, moreSettings string) {
	s.store = filepath.Join(dir, "store")
	trees.Write(s.t, s.Dir, map[string]string{"holdfast.yaml": "store: " + s.store + "\n" + moreSettings})
	s.Env = []string{"HOLDFAST_CONFIG=" + filepath.Join(s.Dir, "holdfast.yaml")}
}

// addNoise adds files that do not compress, and returns their paths in order.
func (s *site) addNoise(dir string, files, size int) (paths []string) {
	s.t.Helper()
	var seed uint64
	for _, c := range dir {
		seed = seed*31 + uint64(c)
	}
	for i := range files {
		name := filepath.Join(dir, fmt.Sprintf("%03d", i))
		trees.Write(s.t, s.source, map[string]string{name: string(trees.Noise(seed<<16+uint64(i), size))})
		paths = append(paths, filepath.Join(s.source, name))
	}
	return paths
}

func (s *site) backUp() { s.t.Helper(); s.Must(s.t, "backup", s.source) }

// fails runs a command, which must exit with 1 and say each of the phrases.
func (s *site) fails(args []string, phrases ...string) {
	s.t.Helper()
	s.Run(s.t, args...).Want(s.t, 1, phrases...)
}

func (s *site) jobs(filter ...string) []api.Job {
	s.t.Helper()
	return testbed.DecodeLines[api.Job](s.t, s.Must(s.t, append([]string{"jobs", "--json"}, filter...)...).Stdout)
}

// onlyJob returns the id of the one job with a status.
func (s *site) onlyJob(status string) string {
	s.t.Helper()
	jobs := s.jobs("--status", status)
	if len(jobs) != 1 {
		s.t.Fatalf("want one %s job: %+v", status, s.jobs())
	}
	return jobs[0].Job
}

func (s *site) wantSnapshots(want ...string) {
	s.t.Helper()
	var got []string
	for _, snapshot := range testbed.DecodeLines[api.Snapshot](s.t, s.Must(s.t, "snapshots", "--json").Stdout) {
		got = append(got, snapshot.Snapshot)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("the snapshots are %q, want %q", got, want)
	}
}

func (s *site) wantRestores(snapshot string, want trees.Tree) {
	s.t.Helper()
	target := filepath.Join(s.t.TempDir(), "restored")
	s.Must(s.t, "restore", snapshot, "--to", target)
	trees.Require(s.t, want, target)
}

// wantSound requires that the store has no damage, and that its newest snapshot is the source as it is now.
func (s *site) wantSound() {
	s.t.Helper()
	s.Must(s.t, "verify")
	s.wantRestores("data@latest", trees.Describe(s.t, s.source))
}

// packs returns the size of each pack by its path, and their sum.
func (s *site) packs() (sizes map[string]int64, total int64) {
	s.t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.store, "packs", "*"))
	must(s.t, err)
	sizes = map[string]int64{}
	for _, path := range paths {
		info, err := os.Stat(path)
		if os.IsNotExist(err) {
			continue // a backup is running
		}
		must(s.t, err)
		sizes[path] = info.Size()
		total += info.Size()
	}
	return sizes, total
}

func waitToSay(t *testing.T, p *testbed.Process, phrase string) {
	t.Helper()
	testbed.WaitFor(t, "a command to say "+phrase, func() bool { return p.Ended() || strings.Contains(p.Stderr(), phrase) })
	if !strings.Contains(p.Stderr(), phrase) {
		t.Fatalf("want %q: %v", phrase, p.Wait())
	}
}

var must = testbed.Check
