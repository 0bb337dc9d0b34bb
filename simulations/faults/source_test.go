package faults

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

// withDiskAt returns a site that has one snapshot, and a disk mounted at a directory of its source.
func withDiskAt(t *testing.T, dir string) (*site, *testbed.Disk) {
	s := newSite(t)
	disk := testbed.MountAt(t, testbed.Ext4, 32*mebibyte, filepath.Join(s.source, dir))
	s.addNoise(filepath.Join(dir, "old"), 3, 1000)
	s.backUp()
	return s, disk
}

func TestUnmountedSourceIsNotEmpty(t *testing.T) {
	s, disk := withDiskAt(t, "")
	disk.Unmount()
	s.fails([]string{"backup", s.source}, disk.Dir, "--accept-volume")
	s.wantSnapshots("data@1")

	disk.MountAgain()
	s.Run(t, "backup", s.source).Want(t, 0, "data@2: 0 added, 0 modified, 0 removed")
	s.wantSound()

	disk.Unmount()
	s.Must(t, "backup", s.source, "--accept-volume")
	s.backUp()
	s.wantSound()
}

func TestNestedMountThatHasGoneKeepsItsEntries(t *testing.T) {
	s, disk := withDiskAt(t, "nested")
	mounted := trees.Describe(t, filepath.Join(disk.Dir, "old"))
	disk.Unmount()
	for range 2 {
		s.Run(t, "backup", s.source).Want(t, 3, `"nested"`, "--accept-volume", " 0 removed")
	}
	s.Must(t, "restore", "data@3", "nested/old", "--to", "restored")
	trees.Require(t, mounted, filepath.Join(s.Dir, "restored/nested/old"))

	s.Must(t, "backup", s.source, "--accept-volume")
	s.backUp()
	s.wantSound()
}

func TestSourceLostDuringABackupGivesNoSnapshot(t *testing.T) {
	for name, lose := range map[string]func(*testbed.Disk){
		"unmounted": (*testbed.Disk).Detach,
		"unplugged": func(disk *testbed.Disk) { disk.Shutdown(); disk.Detach() },
	} {
		t.Run(name, func(t *testing.T) {
			s, disk := withDiskAt(t, "")
			gate := newGate(t, s.addNoise("new", 3, 1000)[0])
			backup := s.Start(t, "backup", s.source)
			gate.waitForArrival()
			lose(disk)
			gate.open()
			backup.Wait().Want(t, 1, disk.Dir)
			s.wantSnapshots("data@1")

			disk.MountAgain()
			s.backUp()
			s.wantSound()
		})
	}
}

func TestNestedDiskThatFailsDuringABackupLosesNoEntry(t *testing.T) {
	s, disk := withDiskAt(t, "nested")
	gate := newGate(t, s.addNoise("nested/new", 3, 1000)[0])
	backup := s.Start(t, "backup", s.source)
	gate.waitForArrival()
	disk.Shutdown()
	gate.open()
	backup.Wait().Want(t, 3, `"nested/new/000": input/output error`, " 0 removed")
	s.Must(t, "cat", "data@2", "nested/old/002")
}

func TestOneFileSystemStaysOutOfNestedMounts(t *testing.T) {
	s := newSite(t)
	testbed.MountAt(t, testbed.Tmpfs, mebibyte, filepath.Join(s.source, "nested"))
	s.addNoise("nested", 1, 10)
	s.Must(t, "backup", s.source, "--one-file-system")
	if listed := s.Must(t, "ls", "-r", "data@1").Stdout; listed != "nested/\n" {
		t.Errorf("the snapshot holds %q", listed)
	}
}

// asOrdinaryUser hands the site to somebody whom modes apply to.
func (s *site) asOrdinaryUser() {
	if os.Geteuid() == 0 {
		s.UID = testbed.Nobody
		must(s.t, filepath.WalkDir(s.Dir, func(path string, _ os.DirEntry, _ error) error {
			return os.Lchown(path, testbed.Nobody, testbed.Nobody)
		}))
	}
}

func (s *site) lock(dir string) {
	path := filepath.Join(s.source, dir)
	must(s.t, os.Chmod(path, 0))
	s.t.Cleanup(func() { must(s.t, os.Chmod(path, 0o755)) })
}

func TestUnreadableIsNotDeleted(t *testing.T) {
	s := newSite(t)
	trees.Write(t, s.source, map[string]string{"locked\xfe/kept": "old text", "open": "text"})
	s.asOrdinaryUser()
	s.backUp()
	s.lock("locked\xfe")

	result := s.Run(t, "backup", s.source, "--json")
	result.Want(t, 3, `"locked\xfe"`, "permission denied")
	if made := testbed.DecodeLines[api.BackupResult](t, result.Stdout)[0]; made.Unreadable != 1 || made.Removed != 0 {
		t.Errorf("the backup made %+v", made)
	}
	s.Run(t, "cat", "data@2", "locked\xfe/kept").Want(t, 0, "old text")
	s.Run(t, "jobs", "show", s.jobs()[1].Job).Want(t, 0, `"locked\xfe"`)

	must(t, os.Chmod(filepath.Join(s.source, "locked\xfe"), 0o755))
	s.backUp()
	s.Must(t, "restore", "data@3", "--to", "restored")
	trees.Require(t, trees.Describe(t, s.source), filepath.Join(s.Dir, "restored"))
}

func TestWhatWasNeverReadIsMissedByRestoreAndExport(t *testing.T) {
	s := newSite(t)
	trees.Write(t, s.source, map[string]string{"secret": "text", "open": "text"})
	s.asOrdinaryUser()
	s.lock("secret")
	s.Run(t, "backup", s.source).Want(t, 3, `"secret"`)
	s.Run(t, "restore", "data@1", "--to", "restored").Want(t, 3, `"secret"`)
	s.Run(t, "export", "data@1").Want(t, 3, `"secret"`)
	s.fails([]string{"cat", "data@1", "secret"})
}

func TestIncompleteJobDoesNotHideAFailedOne(t *testing.T) {
	s := newSite(t)
	s.asOrdinaryUser()
	s.fails([]string{"backup", "./missing"})
	s.fails([]string{"backup", filepath.Join(s.source, "late")})
	trees.Write(t, s.source, map[string]string{"late/secret": "text"})
	s.asOrdinaryUser()
	s.lock("late/secret")
	s.fails([]string{"jobs", "retry", "--all"}, "late@1: 1 added", "does not exist")
}

func TestRootLeavesAnotherUsersStateUsable(t *testing.T) {
	testbed.NeedRoot(t, "be two users")
	s := newSite(t)
	s.addNoise("", 3, 1000)
	s.asOrdinaryUser()
	s.backUp()
	root := testbed.Holdfast{State: s.State}
	root.Run(t, "backup", s.source).Want(t, 1, "belongs to")
	for _, command := range []string{"jobs", "snapshots", "verify"} {
		root.Must(t, command)
	}
	for path, node := range trees.Describe(t, s.State) {
		if node.UID != testbed.Nobody {
			t.Errorf("root left %s behind", path)
		}
	}
	s.backUp()
}
