package vaults

import (
	"fmt"
	"io/fs"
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

// A site is a host with one dataset, "data", and one vault, "v". Its daemon runs only once it is launched.
type site struct {
	*testbed.Daemon
	t           *testing.T
	source, key string
	host        string
	writes      uint64
}

// newSite takes the vault's keys but for its name and key_file, and any more lines of the file.
func newSite(t *testing.T, name, vault, more string) *site {
	dir := testbed.OpenDir(t)
	s := &site{t: t, source: filepath.Join(dir, "data"), key: filepath.Join(dir, "v.key"), host: fmt.Sprintf("host: {name: %s, listen: off}\n", name)}
	s.Daemon = testbed.Holdfast{}.PrepareDaemon(t, "")
	s.configure(vault, more)
	trees.Write(t, s.source, map[string]string{"a-known-name": "some known contents"})
	return s
}

func (s *site) configure(vault, more string) {
	s.Configure(fmt.Sprintf("%svaults: [{name: v, key_file: %s, %s}]\ndatasets: [{name: data, paths: [%s], keep: {last: 1}, vaults: [v]}]\n%s",
		s.host, s.key, vault, s.source, more))
}

func (s *site) must(args ...string) string {
	s.t.Helper()
	return s.Must(s.t, args...).Stdout
}

// fails runs a command that must exit with 1 and say something.
func (s *site) fails(saying string, args ...string) {
	s.t.Helper()
	s.Run(s.t, args...).Want(s.t, 1, saying)
}

// rewrite replaces the dataset's large file with so many new bytes that do not compress.
func (s *site) rewrite(size int) {
	s.writes++
	trees.Write(s.t, s.source, map[string]string{"large": string(trees.Noise(s.writes, size))})
}

func (s *site) backUp(size int) {
	s.t.Helper()
	s.rewrite(size)
	s.must("backup", "data")
}

func (s *site) vault() api.Vault {
	return testbed.DecodeLines[api.Vault](s.t, s.must("vault", "--json"))[0]
}

func (s *site) sync() api.VaultResult {
	s.t.Helper()
	return testbed.DecodeLines[api.VaultResult](s.t, s.must("vault", "sync", "v", "--json"))[0]
}

func (s *site) awaitState(state string) {
	s.t.Helper()
	testbed.WaitFor(s.t, "the vault to be "+state, func() bool { return s.vault().State == state })
}

// listed returns the numbers of the snapshots, as "1 2 3".
func (s *site) listed(flags ...string) string {
	s.t.Helper()
	var numbers []string
	for _, each := range testbed.DecodeLines[api.Snapshot](s.t, s.must(append([]string{"snapshots", "--json"}, flags...)...)) {
		numbers = append(numbers, strings.TrimPrefix(each.Snapshot, "data@"))
	}
	return strings.Join(numbers, " ")
}

func (s *site) requireListed(want string, flags ...string) {
	s.t.Helper()
	if got := s.listed(flags...); got != want {
		s.t.Fatalf("snapshots %q lists %q, want %q", flags, got, want)
	}
}

// requireCurrent checks that the vault has just some snapshots, that all are whole, and that the newest is the source.
func (s *site) requireCurrent(want string) {
	s.t.Helper()
	s.requireListed(want, "--vault", "v")
	s.must("verify", "--vault", "v")
	target := filepath.Join(s.t.TempDir(), "restored")
	s.must("restore", "data@latest", "--vault", "v", "--to", target)
	trees.Require(s.t, trees.Describe(s.t, s.source), target)
}

// burn ends a site but for the key of its vault, and returns what its dataset held.
func (s *site) burn() trees.Tree {
	held := trees.Describe(s.t, s.source)
	for _, path := range []string{s.State, s.ConfigFile, s.source} {
		must(s.t, os.RemoveAll(path))
	}
	return held
}

var must = testbed.Check

// packsOf returns the paths of a store's packs, the largest first.
func packsOf(t *testing.T, store string) []string {
	packs, err := filepath.Glob(filepath.Join(store, "packs", "*"))
	must(t, err)
	slices.SortFunc(packs, func(a, b string) int { return int(bytesIn(b) - bytesIn(a)) })
	return packs
}

func bytesIn(root string) (total int64) {
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

func flipBit(t *testing.T, path string) {
	data, err := os.ReadFile(path)
	must(t, err)
	data[len(data)/2] ^= 1
	must(t, os.WriteFile(path, data, 0o600))
}

func requireEmpty(t *testing.T, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Fatalf("%s holds %v (%v)", dir, entries, err)
	}
}
