package storage_test

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/scan"
)

func (f *fixture) wantBackupFails(message string, snapshots int) {
	f.t.Helper()
	if _, err := f.tryBackup(); err == nil || !strings.Contains(err.Error(), message) {
		f.t.Fatalf("got %v, want %q", err, message)
	}
	if dataset, err := f.open().Dataset("data"); err != nil || len(dataset.Numbers) != snapshots {
		f.t.Fatalf("snapshots %v: %v", dataset.Numbers, err)
	}
}

func TestAMissingSourceMakesNoSnapshot(t *testing.T) {
	f := newFixture(t, nil)
	must(t, os.Remove(f.dir))
	f.wantBackupFails("does not exist", 0)
}

func TestAnUnmountedSourceIsNotEmpty(t *testing.T) {
	disk := testbed.Mount(t, testbed.Ext4, 32<<20)
	f := newFixtureAt(t, disk.Dir, files{"a": "a"})
	before := f.backup()
	disk.Unmount()
	f.wantBackupFails("no longer a mount point", 1)
	other := testbed.MountAt(t, testbed.Ext4, 32<<20, disk.Dir)
	f.wantBackupFails("another file system", 1)
	other.Unmount()
	disk.MountAgain()
	f.wantChanges(before, f.backup())
	disk.Unmount()
	f.options.AcceptVolume = true
	f.wantPaths(f.backup())
}

func TestASourceThatGoesDuringTheScanMakesNoSnapshot(t *testing.T) {
	for name, lose := range map[string]func(*testbed.Disk){"detached": (*testbed.Disk).Detach, "failed": (*testbed.Disk).Shutdown} {
		t.Run(name, func(t *testing.T) {
			disk := testbed.Mount(t, testbed.Ext4, 32<<20)
			f := newFixtureAt(t, disk.Dir, files{"a": "a", "b/c": "c"})
			f.afterEachRead(sync.OnceFunc(func() { lose(disk) }))
			f.wantBackupFails("during the backup", 0)
		})
	}
}

func TestANestedVolumeThatIsLostKeepsItsEntries(t *testing.T) {
	for name, lose := range map[string]func(*testbed.Disk){
		"unmounted":   (*testbed.Disk).Unmount,
		"automounted": func(disk *testbed.Disk) { disk.Unmount(); must(t, os.Remove(disk.Dir)) },
		"failed":      (*testbed.Disk).Shutdown,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, files{"a": "a"})
			disk := testbed.MountAt(t, testbed.Ext4, 32<<20, f.path("nested"))
			trees.Write(t, disk.Dir, files{"dir/b": "b"})
			before := f.roundTrip()
			lose(disk)
			for range 2 {
				after := f.backup()
				if cause := f.notices["nested"]; cause == nil || name != "failed" && !errors.Is(cause, scan.ErrUnmounted) {
					t.Error(f.notices)
				}
				f.wantChanges(before, after)
			}
		})
	}
}

func TestOneFileSystemStopsAtAMountAndSoDoesDelete(t *testing.T) {
	f := newFixture(t, files{"a": "a"})
	trees.Write(t, testbed.MountAt(t, testbed.Tmpfs, 1<<20, f.path("nested")).Dir, files{"b": "b"})
	f.source.OneFileSystem = true
	taken := f.backup()
	f.wantPaths(taken, "a", "nested")
	f.restore(taken, mirror(f.dir))
	wantTree(t, f.dir, "a", "nested", "nested/b")
}

func TestDeleteSparesAVolumeThatWasNotMountedAtTheBackup(t *testing.T) {
	f := newFixture(t, files{"usb/": ""})
	taken := f.backup()
	for _, name := range []string{"new", "usb"} {
		trees.Write(t, testbed.MountAt(t, testbed.Tmpfs, 1<<20, f.path(name)).Dir, files{"photo": "only copy"})
	}
	if actions := f.preview(taken, mirror(f.dir)); len(actions) > 0 {
		t.Errorf("a dry run would %v", actions)
	}
	f.restore(taken, mirror(f.dir))
	wantTree(t, f.dir, "new", "new/photo", "usb", "usb/photo")
}
