package testbed

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestPowerCutLosesOnlyWhatWasNotSynced(t *testing.T) {
	for _, kind := range []Kind{Ext4, XFS} {
		t.Run(string(kind), func(t *testing.T) {
			disk := Mount(t, kind, 300<<20)
			synced, unsynced := filepath.Join(disk.Dir, "synced"), filepath.Join(disk.Dir, "unsynced")
			must(t, os.WriteFile(synced, []byte("data"), 0o600))
			root, err := disk.open()
			must(t, err)
			must(t, errors.Join(unix.Syncfs(int(root.Fd())), root.Close()))
			must(t, os.WriteFile(unsynced, []byte("data"), 0o600))
			disk.PowerCut()
			for path, want := range map[string]string{synced: "data", unsynced: ""} {
				if got, _ := os.ReadFile(path); string(got) != want {
					t.Errorf("%s holds %q, want %q", path, got, want)
				}
			}
		})
	}
}

func TestUnmountedDiskIsNotTakenForWhatLiesBelow(t *testing.T) {
	outer := Mount(t, Tmpfs, 1<<20)
	disk := MountAt(t, Btrfs, 128<<20, filepath.Join(outer.Dir, "inner"))
	disk.Unmount()
	disk.mounted = true // as if something else had unmounted it
	if root, err := disk.open(); err == nil {
		t.Error("the bare mount point passed for the disk", root.Close())
	}
	disk.MountAgain()
	disk.ReadOnly()
	if err := os.Mkdir(filepath.Join(disk.Dir, "new"), 0o700); !errors.Is(err, unix.EROFS) {
		t.Errorf("writing to a read-only disk: %v", err)
	}
}
