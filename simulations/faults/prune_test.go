package faults

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

// keepLastOne configures the dataset to keep only its newest snapshot.
func (s *site) keepLastOne(storeIn, moreKeys string) {
	s.keepStoreIn(storeIn, "datasets: [{name: data, paths: ["+s.source+"], keep: {last: 1}, "+moreKeys+"}]\n")
}

func TestPruneGivesSpaceBackOnAFullDisk(t *testing.T) {
	for name, c := range map[string]struct {
		kind         testbed.Kind
		size         int64
		withState    bool
		partlyWasted bool
	}{
		"ext4, dead packs":                   {testbed.Ext4, 64, false, false},
		"ext4, partly dead packs":            {testbed.Ext4, 64, false, true},
		"ext4 with state, dead packs":        {testbed.Ext4, 96, true, false},
		"ext4 with state, partly dead packs": {testbed.Ext4, 96, true, true},
		"xfs, partly dead packs":             {testbed.XFS, 300, false, true},
		"btrfs, partly dead packs":           {testbed.Btrfs, 160, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			disk := testbed.Mount(t, c.kind, c.size*mebibyte)
			if s.keepStoreIn(disk.Dir, ""); c.withState {
				s.keepStateIn(disk.Dir)
			}
			paths := s.addNoise("", 200, 100_000)
			s.backUp()
			for i, path := range paths {
				if !c.partlyWasted || i%25 > 0 {
					must(t, os.Remove(path))
				}
			}
			s.addNoise("new", 1, 1000)
			s.backUp()
			s.keepLastOne(disk.Dir, "")
			disk.Fill()

			s.Run(t, "prune").Want(t, 0, "removed 1 snapshot")
			if _, left := s.packs(); left > mebibyte {
				t.Errorf("%d bytes are left", left)
			}
			s.addNoise("more", 1, 4*mebibyte)
			s.backUp()
			s.wantSound()
		})
	}
}

func TestPruneKeepsTheSnapshotOfAnInterruptedRestore(t *testing.T) {
	s := newSite(t)
	s.keepLastOne(s.Dir, "")
	s.addNoise("", 3, 100_000)
	old := trees.Describe(t, s.source)
	s.backUp()
	// The contents are first read once the job has begun to write.
	sizes, _ := s.packs()
	var contents gate
	for pack, size := range sizes {
		if size > 100_000 {
			contents = newGate(t, pack)
		}
	}
	target := filepath.Join(s.Dir, "target")
	restore := s.Start(t, "restore", "data@1", "--to", target)
	contents.waitForArrival()
	restore.Kill()
	contents.open()
	job := s.onlyJob("queued")

	must(t, os.Remove(filepath.Join(s.source, "000")))
	s.backUp()
	s.Run(t, "prune").Want(t, 0, "needed by job "+job)
	s.fails([]string{"forget", "data@1"}, "is needed by job "+job)
	s.Must(t, "jobs", "retry", job)
	trees.Require(t, old, target)
	s.Must(t, "prune")
	s.wantSnapshots("data@2")
}

func TestTheGuardHoldsThroughAKillAndAPowerCut(t *testing.T) {
	s := newSite(t)
	disk := testbed.Mount(t, testbed.Ext4, 64*mebibyte)
	s.keepLastOne(disk.Dir, "guard: {min_files: 2}")
	s.addNoise("old", 4, 1000)
	old := trees.Describe(t, s.source)
	s.backUp()
	must(t, os.RemoveAll(filepath.Join(s.source, "old")))
	gate := newGate(t, s.addNoise("new", 1, 1000)[0])
	backup := s.Start(t, "backup", "data")
	gate.waitForArrival()
	backup.Kill()
	gate.open()

	s.Must(t, "backup", "data")
	disk.PowerCut()
	s.Must(t, "prune")
	s.wantSnapshots("data@1", "data@3")
	s.fails([]string{"status"}, "data@1 is held by the guard")
	s.wantRestores("data@1", old)
}

func TestFailedBackupsPushNothingOut(t *testing.T) {
	s := newSite(t)
	s.keepStoreIn(s.Dir, "datasets: [{name: data, paths: ["+s.source+"], keep: {last: 3}}]\n")
	s.addNoise("", 1, 1000)
	for range 3 {
		s.Must(t, "backup", "data")
	}
	must(t, os.RemoveAll(s.source))
	for range 30 {
		s.fails([]string{"backup", "data"})
	}
	s.Must(t, "prune")
	s.wantSnapshots("data@1", "data@2", "data@3")
}

func TestPruneWithNoRoomToRewriteWarnsAndLosesNothing(t *testing.T) {
	s := newSite(t)
	disk := testbed.Mount(t, testbed.Tmpfs, 16*mebibyte)
	s.keepStoreIn(disk.Dir, "")
	paths := s.addNoise("", 2, 2*mebibyte)
	s.backUp()
	must(t, os.Remove(paths[0]))
	s.backUp()
	s.keepLastOne(disk.Dir, "")
	filler := disk.Fill()
	s.Run(t, "prune").Want(t, 0, "could not be rewritten")
	s.wantSound()

	must(t, os.Remove(filler))
	s.Run(t, "prune").Want(t, 0, "freed 2.0 MiB")
}

func TestScheduledVerifyReadsEachPartInTurnAndFindsDamage(t *testing.T) {
	s := newSite(t)
	s.keepStoreIn(s.Dir, "host: {listen: off}\nverify: {schedule: '@every 1s', parts: 2}\n")
	s.addNoise("", 1, 100_000)
	s.backUp()
	sizes, _ := s.packs()
	for pack, size := range sizes {
		if size > 100_000 {
			data, err := os.ReadFile(pack)
			must(t, err)
			data[size/2] ^= 1
			must(t, os.WriteFile(pack, data, 0o600))
		}
	}
	daemon := s.Start(t, "serve")
	defer func() { daemon.Signal(os.Interrupt); daemon.Wait() }()
	var runs []api.Job
	testbed.WaitFor(t, "two verifications to end", func() bool {
		runs = slices.DeleteFunc(s.jobs("--kind", "verify"), func(j api.Job) bool { return j.Status != "done" && j.Status != "failed" })
		return len(runs) >= 2
	})
	var shown strings.Builder
	for _, run := range runs {
		shown.WriteString(s.Must(t, "jobs", "show", run.Job).Stdout)
	}
	testbed.Result{Stdout: shown.String()}.Want(t, 0, "part 1/2", "part 2/2", "damage in 1 of the snapshots: data@1")
	s.fails([]string{"status"}, "data@1")
}
