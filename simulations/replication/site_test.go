package replication

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/relay"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/standby"
)

// A site is a primary that replicates the dataset "d" to a standby, through a relay.
type site struct {
	*testing.T
	primary, standby *testbed.Daemon
	source, copy     string
	link             *relay.Relay
	primaryHost      string
	standbyUser      uint32
}

// newSite starts nothing. Its directories can be changed until then.
func newSite(t *testing.T) *site {
	t.Parallel()
	return &site{T: t, source: t.TempDir(), copy: filepath.Join(t.TempDir(), "copy"), primaryHost: testbed.HostSection(t, "first")}
}

// start takes further keys of the dataset, and of its replica.
func (s *site) start(dataset, replica string) *site {
	s.Helper()
	address := testbed.FreeAddress(s)
	var err error
	s.link, err = relay.Start(address, 0)
	s.must(err)
	s.Cleanup(s.link.Close)
	s.primary = testbed.Holdfast{}.Serve(s, s.settings(dataset))
	s.standby = testbed.Holdfast{UID: s.standbyUser}.PrepareDaemon(s, fmt.Sprintf(
		"host: {name: second, listen: %q, advertise: %q}\nmin_free: 1MiB\nreplicas: [{dataset: d, path: %q, %s}]\n", address, s.link.Address(), s.copy, replica))
	s.primary.Pair(s.standby, "standby")
	s.standby.Up()
	return s
}

func (s *site) settings(dataset string) string {
	if !strings.Contains(dataset, "paths:") {
		dataset = fmt.Sprintf("paths: [%q], %s", s.source, dataset)
	}
	return fmt.Sprintf("%sdatasets: [{name: d, replicate: true, %s}]\n", s.primaryHost, dataset)
}

// onlyWatched keeps scans from making up for the watcher.
const onlyWatched = "replication: {scan_every: 1d}"

func (s *site) startWatched() *site { return s.start(onlyWatched, "scan_every: 1d") }

func (s *site) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *site) at(path string) string { return filepath.Join(s.source, path) }

func (s *site) write(path, text string) { trees.Write(s, s.source, map[string]string{path: text}) }

func (s *site) writeMany(dir string, count int, text string) {
	files := map[string]string{}
	for i := range count {
		files[fmt.Sprintf("%s/%04d", dir, i)] = text
	}
	trees.Write(s, s.source, files)
}

func (s *site) writeNoise(path string, size int) {
	s.must(os.WriteFile(s.at(path), trees.Noise(uint64(size), size), 0o600))
}

func (s *site) writeAt(path, text string, offset int64) {
	file, err := os.OpenFile(s.at(path), os.O_WRONLY, 0)
	s.must(err)
	_, err = file.WriteAt([]byte(text), offset)
	s.must(err)
	s.must(file.Close())
}

func (s *site) has(path, text string) bool {
	got, err := os.ReadFile(filepath.Join(s.copy, path))
	return err == nil && string(got) == text
}

func (s *site) lacks(path string) bool {
	_, err := os.Lstat(filepath.Join(s.copy, path))
	return os.IsNotExist(err)
}

// awaitFile asks for nothing, as wait would.
func (s *site) awaitFile(path, text string) {
	s.Helper()
	testbed.WaitFor(s, fmt.Sprintf("the standby to have %q", path), func() bool { return s.has(path, text) })
}

func (s *site) replicaOn(d *testbed.Daemon) (replica api.Replica) {
	s.Helper()
	s.must(json.Unmarshal([]byte(d.Must(s, "replica", "--json").Stdout), &replica))
	return replica
}

func (s *site) awaitReplica(what string, holds func(api.Replica) bool) {
	s.Helper()
	testbed.WaitFor(s, "the replica to be "+what, func() bool { return holds(s.replicaOn(s.primary)) })
}

func (s *site) awaitState(state string) {
	s.Helper()
	s.awaitReplica(state, func(r api.Replica) bool { return r.State == state })
}

// awaitWatcher returns once all that the watcher has to report so far has been sent.
func (s *site) awaitWatcher() {
	s.Helper()
	text := fmt.Sprint(s.link.Bytes())
	s.write("sentinel", text)
	s.awaitFile("sentinel", text)
	s.awaitState("current")
}

func (s *site) wait() {
	s.Helper()
	s.primary.Must(s, "wait", "--timeout", "1m")
}

func (s *site) copied() trees.Tree {
	tree := trees.Describe(s, s.copy)
	maps.DeleteFunc(tree, func(path string, _ trees.Node) bool { return strings.HasPrefix(path, standby.PrivateName) })
	return tree
}

func (s *site) requireEqual() {
	s.Helper()
	if diff := trees.Diff(trees.Describe(s, s.source), s.copied()); diff != "" {
		s.Fatalf("the replica differs:\n%s", diff)
	}
}

func (s *site) converge() {
	s.Helper()
	s.wait()
	s.requireEqual()
}

// fails requires a command to exit with 1 and say something.
func (s *site) fails(d *testbed.Daemon, text string, args ...string) {
	s.Helper()
	d.Run(s, args...).Want(s, 1, text)
}

// sends returns the bytes that an action puts on the wire.
func (s *site) sends(act func()) int64 {
	before := s.link.Bytes()
	act()
	return s.link.Bytes() - before
}
