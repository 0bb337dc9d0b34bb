package faults

import (
	"os"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

// startEndless returns a backup that would take minutes, and the file that makes it so.
func (s *site) startEndless() (backup *testbed.Process, large string) {
	s.t.Helper()
	s.addNoise("small", 3, 1000)
	large = s.addNoise("large", 1, 16*mebibyte)[0]
	backup = s.Start(s.t, "backup", s.source, "--read-limit", "50KB")
	waitToSay(s.t, backup, "backing up")
	return backup, large
}

func TestCtrlCAbortsABackup(t *testing.T) {
	s := newSite(t)
	backup, _ := s.startEndless()
	backup.Signal(os.Interrupt)
	result := backup.Wait()
	result.Want(t, 1, "interrupted; nothing is lost", "jobs retry "+s.onlyJob("aborted"))
	s.wantSnapshots()

	s.backUp()
	s.wantSnapshots("data@1")
	s.wantSound()
}

func TestSIGTERMLeavesABackupToGoOn(t *testing.T) {
	s := newSite(t)
	backup, large := s.startEndless()
	backup.Signal(syscall.SIGTERM)
	result := backup.Wait()
	job := s.onlyJob("queued")
	result.Want(t, 1, "terminated; nothing is lost", "jobs retry "+job)
	s.wantSnapshots()

	must(t, os.Remove(large))
	s.Must(t, "jobs", "retry", job)
	s.wantSnapshots("data@1")
	s.wantSound()
}

func TestCtrlCAbortsAllJobsOfARetry(t *testing.T) {
	s := newSite(t)
	first, _ := s.startEndless()
	second := s.Start(t, "backup", s.source, "--read-limit", "50KB")
	testbed.WaitFor(t, "the second job", func() bool { return len(s.jobs()) == 2 })
	second.Kill()
	first.Kill()

	retry := s.Start(t, "jobs", "retry", "--all")
	waitToSay(t, retry, "backing up")
	retry.Signal(os.Interrupt)
	retry.Wait().Want(t, 1, "interrupted")
	if aborted := s.jobs("--status", "aborted"); len(aborted) != 2 {
		t.Errorf("want two aborted jobs: %+v", s.jobs())
	}
}

func TestAbortFromAnotherCommandEndsABackup(t *testing.T) {
	s := newSite(t)
	backup, _ := s.startEndless()
	s.Run(t, "jobs", "abort", "--status", "running", "--dataset", "data").Want(t, 0, "aborted")
	backup.Wait().Want(t, 1, "is aborted")
	s.wantSnapshots()
}

func TestTerminatedRestoreFromAStoreAloneSaysHowToGoOn(t *testing.T) {
	s := newSite(t)
	s.addNoise("", 40, 100_000)
	s.backUp()
	alone, target := testbed.Holdfast{}, t.TempDir()
	gate := newGate(t, target)
	restore := alone.Start(t, "--store", s.store, "restore", "data@1", "--to", target)
	gate.waitForArrival()
	restore.Signal(syscall.SIGTERM)
	gate.open()
	// The restore may still win the race to its end.
	if result := restore.Wait(); result.Status != 0 {
		result.Want(t, 1, "run it again with --overwrite")
	}
	alone.Must(t, "--store", s.store, "restore", "data@1", "--to", target, "--overwrite")
	trees.Require(t, trees.Describe(t, s.source), target)
}
