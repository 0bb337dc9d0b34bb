package faults

import (
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestWhatWasAcknowledgedSurvivesAPowerCut(t *testing.T) {
	for _, kind := range []testbed.Kind{testbed.Ext4, testbed.XFS} {
		t.Run(string(kind), func(t *testing.T) {
			s := newSite(t)
			// Each has a disk to itself, so that one's sync does not cover for another's.
			state, store, target := testbed.Mount(t, kind, 300*mebibyte), testbed.Mount(t, kind, 300*mebibyte), testbed.Mount(t, kind, 300*mebibyte)
			s.keepStateIn(filepath.Join(state.Dir, "new"))
			s.keepStoreIn(filepath.Join(store.Dir, "new"), "")
			// The source is of the target's kind, because XFS shows an ACL as one more attribute.
			testbed.MountAt(t, kind, 300*mebibyte, s.source)
			s.source = filepath.Join(s.source, "data")
			trees.NewRandom(t, s.source, 1).Grow(60)

			s.backUp()
			state.PowerCut()
			store.PowerCut()
			s.onlyJob("done")
			s.wantSnapshots("data@1")

			restored := filepath.Join(target.Dir, "new", "restored")
			s.Must(t, "restore", "data@1", "--to", restored)
			target.PowerCut()
			trees.Require(t, trees.Describe(t, s.source), restored)
		})
	}
}

func TestPowerCutDuringABackup(t *testing.T) {
	s := newSite(t)
	disk := testbed.Mount(t, testbed.Ext4, 128*mebibyte)
	s.keepStateIn(disk.Dir)
	s.addNoise("old", 3, 1000)
	old := trees.Describe(t, s.source)
	s.backUp()
	gate := newGate(t, s.addNoise("new", 24, mebibyte)[23])
	backup := s.Start(t, "backup", s.source)
	testbed.WaitFor(t, "a new pack", func() bool { _, total := s.packs(); return total > 8*mebibyte })
	disk.Shutdown()
	backup.Kill()
	gate.open()
	disk.Unmount()
	disk.MountAgain()

	s.wantSnapshots("data@1")
	s.wantRestores("data@1", old)
	s.Must(t, "jobs", "retry", s.onlyJob("queued"))
	s.wantSnapshots("data@1", "data@2")
	s.wantSound()
}
