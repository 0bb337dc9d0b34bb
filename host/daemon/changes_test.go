package daemon_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/feed"
)

func TestABackupSaysWhetherItScannedInFullAndWhy(t *testing.T) {
	s := newSite(t)
	s.source = testbed.Mount(t, testbed.Ext4, 32<<20).Dir
	if err := feed.Check(s.source); err != nil {
		testbed.Unavailable(t, "%v", err)
	}
	const fromFeed = "looked only at what the change feed gave"
	s.configure("never", "")
	s.want(0, "backup data", "scanned in full: it is the first snapshot")
	s.want(0, "backup data", "scanned in full: no daemon is running")
	s.serve().want(0, "backup data", "scanned in full: it is the first backup since the daemon started")
	trees.Write(t, s.source, map[string]string{"new": "contents"})
	made := list[api.BackupResult](s, "backup data")[0]
	if made.Scan != api.ScanChanges || made.Added != 1 {
		t.Errorf("the result is %+v", made)
	}
	s.want(0, "jobs show "+made.Job, fromFeed)
	s.want(0, "backup data --rescan", "scanned in full: it was asked for")
	s.want(0, "backup data", fromFeed)
	s.want(0, "backup data --exclude new", "excludes or settings have changed", "1 removed")
	s.want(0, "backup data", "excludes or settings have changed", "1 added")
	s.want(0, "forget data@8")
	s.want(0, "backup data", "scanned in full")
	trees.Write(t, s.source, map[string]string{"other": ""})
	s.want(0, "backup data", fromFeed)
	s.want(0, "forget data@1 data@2 data@3 data@4 data@5 data@6 data@7 data@9")
	s.want(0, "prune", "freed ")
	if generations, _ := filepath.Glob(filepath.Join(s.store, "generation*", "*")); len(generations) == 0 {
		t.Error("the prune deleted no pack")
	}
	s.want(0, "backup data", fromFeed)

	packs, err := filepath.Glob(filepath.Join(s.store, "packs", "*"))
	must(t, err)
	for _, pack := range packs {
		must(t, os.RemoveAll(pack))
	}
	s.want(0, "backup data", "scanned in full: the snapshot before is not known to be whole")
	s.want(0, "cat data@latest new", "contents")
	s.want(0, "backup data", fromFeed)
	s.CrashHost()
	s.want(0, "backup data", "since the daemon started")
}

func TestABackupFromTheFeedThatMeetsADamagedListingScansInFull(t *testing.T) {
	s := newSite(t)
	s.source = testbed.Mount(t, testbed.Ext4, 32<<20).Dir
	if err := feed.Check(s.source); err != nil {
		testbed.Unavailable(t, "%v", err)
	}
	// Empty files leave only packs of listings. Those are damaged once the top listing is in another.
	trees.Write(t, s.source, map[string]string{"changed/file": "", "same/file": ""})
	s.configure("never", "")
	s.serve().want(0, "backup data")
	s.want(0, "backup data") // which reads again whatever was too recent
	packs, err := filepath.Glob(filepath.Join(s.store, "packs", "*"))
	must(t, err)
	trees.Write(t, s.source, map[string]string{"other": ""})
	s.want(0, "backup data", "looked only at")
	for _, pack := range packs {
		data, err := os.ReadFile(pack)
		must(t, err)
		clear(data)
		must(t, os.WriteFile(pack, data, 0o600))
	}
	trees.Write(t, s.source, map[string]string{"changed/other": ""})
	s.want(0, "backup data", "beginning again with a full scan", "scanned in full")
	s.want(0, "verify data@latest")
}

// awaitSeenIdle returns once a new daemon has looked at all of the dataset, and found no change.
func (s *site) awaitSeenIdle() {
	s.t.Helper()
	s.Stop()
	s.Up()
	testbed.WaitFor(s.t, "the dataset to be found unchanged", func() bool { return !list[api.Dataset](s, "datasets")[0].CurrentAsOf.IsZero() })
}

func (s *site) awaitInSnapshot(name, text string) {
	s.t.Helper()
	testbed.WaitFor(s.t, name+" to be backed up", func() bool { return s.Run(s.t, "cat", "data@latest", name).Stdout == text })
	s.want(0, "wait")
}

func TestOnChangeBacksUpChangesAndNothingElse(t *testing.T) {
	for _, uid := range []uint32{0, testbed.Nobody} {
		t.Run(fmt.Sprint("as user ", uid), func(t *testing.T) {
			if t.Parallel(); uid != 0 {
				testbed.NeedRoot(t, "run as another user")
			}
			// The store lies in the dataset, so the daemon's own writes do too.
			dir := testbed.OpenDir(t)
			s := &site{testbed.Holdfast{UID: uid}.PrepareDaemon(t, ""), t, dir, filepath.Join(dir, "store")}
			must(t, os.Chmod(dir, 0o777))
			trees.Write(t, dir, map[string]string{"file": "first"})
			s.Configure(fmt.Sprintf("store: %s\ndatasets:\n  - {name: data, paths: [%s], exclude: ['*.tmp'], schedule: on-change 1s}\n", s.store, dir))
			s.serve().awaitInSnapshot("file", "first")
			// It comes whole, or a backup might catch it half written, and be followed by another.
			trees.Write(t, dir, map[string]string{"new.tmp/file": "second"})
			must(t, os.Rename(filepath.Join(dir, "new.tmp"), filepath.Join(dir, "new")))
			s.awaitInSnapshot("new/file", "second")

			snapshots := len(list[api.Snapshot](s, "snapshots data"))
			s.want(0, "schedules run data", "nothing has changed since data@")
			s.awaitSeenIdle() // a run that is still owed would take the directory's new times
			trees.Write(t, dir, map[string]string{"new/scratch.tmp": "excluded"})
			s.awaitSeenIdle()
			if after, next := len(list[api.Snapshot](s, "snapshots data")), list[api.Schedule](s, "schedules")[0].NextRun; after != snapshots || !next.IsZero() {
				t.Errorf("%d snapshots became %d, and the next run is at %v", snapshots, after, next)
			}

			s.Stop()
			must(t, unix.Chmod(filepath.Join(dir, "new"), 0o705))
			s.Up()
			testbed.WaitFor(t, "a change made meanwhile to be backed up", func() bool { return len(list[api.Snapshot](s, "snapshots data")) > snapshots })
		})
	}
}
