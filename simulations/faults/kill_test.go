package faults

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestFirstBackupKilledNearItsEndReusesItsPacks(t *testing.T) {
	s := newSite(t)
	const size = 100 * mebibyte
	files := s.addNoise("", 100, size/100)
	gate := newGate(t, files[99])
	backup := s.Start(t, "backup", s.source)
	testbed.WaitFor(t, "most of the packs", func() bool { _, total := s.packs(); return total > size*85/100 })
	backup.Kill()
	gate.open()
	s.wantSnapshots()
	killed := s.onlyJob("queued")
	before, _ := s.packs()

	s.Run(t, "backup", s.source).Want(t, 0, "an earlier backup of data goes first", killed, "data@2: 0 added")
	after, total := s.packs()
	for pack := range before {
		if after[pack] == 0 {
			t.Errorf("%s has gone", pack)
		}
	}
	if total > size*102/100 {
		t.Errorf("the store holds %d bytes for a source of %d", total, size)
	}
	s.wantSnapshots("data@1", "data@2")
	s.wantSound()
}

// The moment between the record and its event is too short to aim at. Putting back the journal from before the record
// leaves the same store and the same journal as a kill there.
func TestBackupKilledAfterItsRecordMakesOneSnapshot(t *testing.T) {
	s := newSite(t)
	gate := newGate(t, s.addNoise("", 3, 1000)[0])
	backup := s.Start(t, "backup", s.source)
	gate.waitForArrival()
	backup.Kill()
	gate.open()
	job := s.onlyJob("queued")
	journal, saved := filepath.Join(s.State, "journal"), filepath.Join(s.Dir, "saved")
	must(t, os.CopyFS(saved, os.DirFS(journal)))
	s.Must(t, "jobs", "retry", job)
	recorded := trees.Describe(t, s.source)
	must(t, os.RemoveAll(journal))
	must(t, os.Rename(saved, journal))
	s.addNoise("later", 1, 1000)

	s.Run(t, "jobs", "retry", s.onlyJob("queued")).Want(t, 0, "data@1: 3 added")
	s.wantSnapshots("data@1")
	s.wantRestores("data@1", recorded)
}

// startRestore returns a restore that is held as it creates its first files.
func (s *site) startRestore() (restore *testbed.Process, held gate, target string) {
	s.t.Helper()
	s.addNoise("", 40, 100_000)
	s.addNoise("sub", 40, 100_000)
	s.backUp()
	target = filepath.Join(s.Dir, "target")
	must(s.t, os.Mkdir(target, 0o755))
	held = newGate(s.t, target)
	restore = s.Start(s.t, "restore", "data@1", "--to", target)
	held.waitForArrival()
	return restore, held, target
}

func TestKilledRestoreGoesOnOnlyWhenRetried(t *testing.T) {
	s := newSite(t)
	restore, gate, target := s.startRestore()
	restore.Kill()
	gate.open()
	partial := trees.Describe(t, target)

	s.backUp()
	s.wantSound()
	trees.Require(t, partial, target)
	s.Must(t, "jobs", "retry", s.onlyJob("queued"))
	trees.Require(t, trees.Describe(t, s.source), target)
}

func TestRestoringAgainReplacesTheKilledRestore(t *testing.T) {
	s := newSite(t)
	restore, gate, target := s.startRestore()
	restore.Kill()
	gate.open()

	s.fails([]string{"restore", "data@1", "--to", target}, "not empty", "--overwrite")
	s.Must(t, "restore", "data@1", "--to", target, "--overwrite")
	trees.Require(t, trees.Describe(t, s.source), target)
	s.onlyJob("aborted")
}
