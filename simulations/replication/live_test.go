package replication

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

var seeds = flag.Uint64("seeds", 1, "how many random trees to try")

func TestARandomTreeStaysInStep(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed+1), func(t *testing.T) { followRandomTree(t, seed+1) })
	}
}

func followRandomTree(t *testing.T, seed uint64) {
	s := newSite(t)
	random := trees.NewRandom(t, s.source, seed)
	for _, name := range []string{"\xfe", "\xff", "line\nbreak", "[", "`", "-dash"} {
		s.write(name, name)
	}
	random.Grow(150)
	s.startWatched().converge()
	for range 6 {
		random.Edit(25)
		s.must(os.RemoveAll(s.at("sentinel"))) // the edits may have made anything of it
		// The names need no scan. A change through a hard link that has gone since does.
		if s.awaitWatcher(); !slices.Equal(trees.Describe(t, s.source).Paths(), s.copied().Paths()) {
			s.requireEqual()
		}
		s.converge()
	}
	if r := s.replicaOn(s.standby); r.Role != "standby" || !r.Whole || r.Peer != "first" || r.CurrentAsOf.IsZero() {
		t.Errorf("the standby says %+v", r)
	}
	s.primary.Must(t, "status")
	s.primary.Must(t, "replay", "--check")
}

func TestOnlyWhatChangedIsSent(t *testing.T) {
	s := newSite(t)
	s.must(os.Mkdir(s.at("dir"), 0o700))
	s.writeNoise("dir/large", 24<<20)
	s.startWatched().converge()
	for _, step := range []struct {
		name string
		act  func()
	}{
		{"a write", func() { s.writeAt("dir/large", "changed", 9<<20); s.awaitWatcher() }},
		{"a rename", func() { s.must(os.Rename(s.at("dir/large"), s.at("dir/other"))); s.awaitWatcher() }},
		{"a move into a new directory", func() {
			s.must(os.Mkdir(s.at("new"), 0o700))
			s.must(os.Rename(s.at("dir"), s.at("new/dir")))
			s.awaitWatcher()
		}},
		{"a restart of both", func() {
			for _, d := range []*testbed.Daemon{s.primary, s.standby} {
				d.Stop()
				d.Up()
			}
			s.wait()
		}},
	} {
		if sent := s.sends(step.act); sent > 256<<10 {
			t.Errorf("%s sent %d bytes", step.name, sent)
		}
		s.requireEqual()
	}

	var types []string
	for line := range strings.Lines(s.primary.Must(t, "events", "--json").Stdout) {
		var event struct{ Type string }
		if s.must(json.Unmarshal([]byte(line), &event)); strings.HasPrefix(event.Type, "file.") {
			types = append(types, strings.TrimPrefix(event.Type, "file."))
		}
	}
	rest := types
	for _, want := range []string{"changed", "opening", "synchronizing", "synchronized", "changed", "updating", "synchronized"} {
		at := slices.Index(rest, want)
		if at < 0 {
			t.Fatalf("the large file's transitions are missing from %v", types)
		}
		rest = rest[at+1:]
	}
}

func TestARenamedTreeIsNotSentAgainHoweverLongItTakesToWatch(t *testing.T) {
	s := newSite(t)
	for i := range 1500 {
		s.must(os.MkdirAll(s.at(fmt.Sprintf("0/%d/%d", i/50, i)), 0o700))
	}
	s.writeNoise("0/large", 2<<20)
	s.startWatched().wait()
	if r := s.replicaOn(s.standby); !r.Whole {
		t.Errorf("after the first wait, the standby says %+v", r)
	}
	for i := range 3 {
		sent := s.sends(func() {
			s.write(fmt.Sprint(i, "/written"), fmt.Sprint(i))
			s.must(os.Rename(s.at(fmt.Sprint(i)), s.at(fmt.Sprint(i+1))))
			s.awaitWatcher()
		})
		if sent > 256<<10 {
			t.Errorf("a rename sent %d bytes", sent)
		}
	}
	s.requireEqual()
}

func TestAStandbyThatIsNotRootKeepsUpWithDirectoriesThatShutTheirOwnerOut(t *testing.T) {
	testbed.NeedRoot(t, "to be another user")
	s := newSite(t)
	s.standbyUser, s.copy = 4321, testbed.OpenDir(t)
	s.must(os.Chown(s.copy, 4321, 4321))
	modes := map[string]os.FileMode{"read-only": 0o555, "closed": 0, "drop": 0o333}
	for dir, mode := range modes {
		s.write(dir+"/first", "1")
		s.must(os.Chmod(s.at(dir), mode))
	}
	s.startWatched().wait()
	for dir := range modes {
		s.write(dir+"/second", "2")
	}
	s.must(os.Rename(s.at("read-only"), s.at("drop/read-only")))
	s.wait()
	if got, want := s.copied().Paths(), trees.Describe(t, s.source).Paths(); !slices.Equal(got, want) {
		t.Errorf("the replica has %q, want %q", got, want)
	}
}

func TestASmallChangeOvertakesTheFirstCopyAndAWriteToItIsNotLost(t *testing.T) {
	s := newSite(t)
	s.writeNoise("large", 20<<20)
	for i := range 8 {
		s.writeNoise(fmt.Sprint("middling", i), 4<<20+i)
	}
	// At this rate the backlog would take a quarter of an hour.
	s.start("replication: {limit: 64KiB/s, scan_every: 1d}", "")
	s.awaitReplica("copying", func(r api.Replica) bool { return r.State == "copying" && r.SentBytes > 64<<10 })
	s.write("fresh/small", "ahead")
	s.awaitFile("fresh/small", "ahead")
	if r := s.replicaOn(s.primary); r.Whole || r.LagSeconds <= 0 || !s.lacks("large") {
		t.Fatalf("the first copy passes for done: %+v", r)
	}
	s.primary.Configure(s.settings("replication: {limit: 16MiB/s, compress: false, scan_every: 1d}"))
	s.primary.Must(t, "config", "reload")
	s.awaitReplica("under way", func(r api.Replica) bool { return r.SentBytes > 4<<20 })
	s.writeAt("large", "written meanwhile", 0)
	s.awaitWatcher()
	s.requireEqual()
}

func TestAnOverflowOfTheWatchQueueIsMadeUpByARescan(t *testing.T) {
	s := newSite(t)
	s.write("a", "a")
	s.write("b", "b")
	s.startWatched().converge()
	thaw := s.primary.Freeze()
	for i := range 25_000 {
		s.must(os.Chmod(s.at([]string{"a", "b"}[i%2]), 0o600))
	}
	s.write("hidden/by/the/overflow", "found")
	thaw()
	s.awaitFile("hidden/by/the/overflow", "found")
	s.write("hidden/by/later", "watched")
	s.awaitFile("hidden/by/later", "watched")
}

func TestWritesThatNoWatcherSeesConverge(t *testing.T) {
	s := newSite(t)
	s.write("mapped", "0000")
	s.write("open", "0000")
	s.start("replication: {scan_every: 1s}", "").converge()
	file, err := os.OpenFile(s.at("mapped"), os.O_RDWR, 0)
	s.must(err)
	defer file.Close()
	mapping, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	s.must(err)
	defer func() { s.must(unix.Munmap(mapping)) }()
	open, err := os.OpenFile(s.at("open"), os.O_WRONLY, 0)
	s.must(err)
	defer open.Close()
	for _, text := range []string{"1111", "2222"} {
		copy(mapping, text)
		_, err = open.WriteAt([]byte(text), 0)
		s.must(err)
		s.awaitFile("mapped", text)
		s.awaitFile("open", text)
	}
	for _, text := range []string{"3333", "4444", "5555"} {
		copy(mapping, text)
		if s.wait(); !s.has("mapped", text) {
			t.Fatalf("wait returned without the write of %s", text)
		}
	}
}

func TestDriftOnTheStandbyIsRepaired(t *testing.T) {
	s := newSite(t)
	s.write("altered", "right")
	s.write("dir/deleted", "right")
	s.start(onlyWatched, "scan_every: 1s").converge()
	trees.Write(t, s.copy, map[string]string{"altered": "wrong", "stray": "wrong"})
	s.must(os.RemoveAll(filepath.Join(s.copy, "dir")))
	testbed.WaitFor(t, "the repair", func() bool { return s.has("altered", "right") && s.has("dir/deleted", "right") && s.lacks("stray") })

	s.must(os.RemoveAll(s.copy))
	s.must(os.Mkdir(s.copy, 0o700))
	s.converge()
}

func TestAFileThatTheStandbyLacksIsCopiedWhenItIsRenamed(t *testing.T) {
	s := newSite(t)
	s.write("before", "whole")
	s.startWatched().converge()
	s.must(os.Remove(filepath.Join(s.copy, "before")))
	s.must(os.Rename(s.at("before"), s.at("after")))
	s.awaitFile("after", "whole")
}

func TestSeveralDirectoriesLandUnderTheirNamesLessWhatIsExcluded(t *testing.T) {
	s := newSite(t)
	s.write("one/kept", "1")
	s.write("two/left.tmp", "2")
	s.start(fmt.Sprintf(`paths: [%q, %q], exclude: ["*.tmp"], %s`, s.at("one"), s.at("two"), onlyWatched), "").wait()
	s.write("one/later.tmp", "3")
	s.write("two/later", "4")
	s.awaitFile("two/later", "4")
	if s.wait(); !s.has("one/kept", "1") || !s.lacks("two/left.tmp") || !s.lacks("one/later.tmp") {
		t.Errorf("the replica has %q", s.copied().Paths())
	}
}

func TestADatasetWithPlugInsFollowsItsSnapshots(t *testing.T) {
	s := newSite(t)
	s.write("table", "first")
	s.write("dropped", "first")
	failure := filepath.Join(t.TempDir(), "failure")
	s.start(fmt.Sprintf(`consistency: none, plugins: [{type: exec, quiesce: [/usr/bin/test, "!", -e, %q], unquiesce: [/bin/true]}]`, failure), "")
	s.primary.Must(t, "backup", "d")
	s.converge()
	s.write("table", "second")
	s.must(os.Remove(s.at("dropped")))
	if s.wait(); !s.has("table", "first") || s.lacks("dropped") {
		t.Fatal("the live files were replicated")
	}
	s.primary.Must(t, "backup", "d")
	s.awaitFile("table", "second")
	s.converge()
	s.must(os.WriteFile(failure, nil, 0o600))
	s.write("table", "torn")
	s.primary.Run(t, "backup", "d")
	s.primary.Must(t, "ls", "d@3")
	s.wait()
	if r := s.replicaOn(s.standby); r.Snapshot != "d@2" || !r.Whole || !s.has("table", "second") {
		t.Errorf("the standby says %+v", r)
	}
}
