package faults

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func edit(t *testing.T, path string, change func(data []byte)) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	change(data)
	must(t, os.Chmod(path, 0o600))
	must(t, os.WriteFile(path, data, 0o600))
}

func TestDamageIsNamedAndAllElseRestores(t *testing.T) {
	for name, damage := range map[string]func(t *testing.T, pack string){
		"flipped bit": func(t *testing.T, pack string) { edit(t, pack, func(data []byte) { data[len(data)/2] ^= 1 }) },
		"cut short":   func(t *testing.T, pack string) { must(t, os.Truncate(pack, 100_000)) },
		"missing":     func(t *testing.T, pack string) { must(t, os.Remove(pack)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.addNoise("safe", 3, 1000)
			s.backUp()
			s.addNoise("victim", 1, 300_000)
			s.backUp()
			packs, _ := s.packs()
			for pack, size := range packs {
				if size > 300_000 {
					damage(t, pack)
				}
			}

			s.fails([]string{"cat", "data@2", "victim/000"}, "damaged")
			s.fails([]string{"export", "data@2"}, "damaged")
			target := filepath.Join(s.Dir, "target")
			s.fails([]string{"restore", "data@2", "--to", target}, `"victim/000"`, "all others were")
			trees.Require(t, trees.Describe(t, filepath.Join(s.source, "safe")), filepath.Join(target, "safe"))
			if left, _ := os.ReadDir(filepath.Join(target, "victim")); len(left) > 0 {
				t.Errorf("damage was returned as data: %v", left)
			}
			s.fails([]string{"verify"}, "data@2  victim/000", "damaged snapshots: data@2\n")
			s.Must(t, "verify", "data@1")

			s.backUp()
			s.wantRestores("data@2", trees.Describe(t, s.source))
			s.Must(t, "verify", "data@3")
		})
	}
}

func TestStoreOfANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	s := newSite(t)
	s.addNoise("", 3, 1000)
	s.backUp()
	const versionAt, checksumAt = 10, 28
	edit(t, filepath.Join(s.store, "format"), func(header []byte) {
		binary.LittleEndian.PutUint16(header[versionAt:], 99)
		binary.LittleEndian.PutUint32(header[checksumAt:], crc32.Checksum(header[:checksumAt], crc32.MakeTable(crc32.Castagnoli)))
	})
	before := trees.Describe(t, s.store)
	for _, command := range []string{"backup ./data", "snapshots", "verify", "ls data@1", "restore data@1 --to target"} {
		s.fails(strings.Fields(command), "newer Holdfast", "upgrade")
	}
	trees.Require(t, before, s.store)
}

func TestStoreAloneOnReadOnlyMediaWithoutAHome(t *testing.T) {
	s := newSite(t)
	disk := testbed.Mount(t, testbed.Ext4, 32*mebibyte)
	must(t, os.Chown(disk.Dir, testbed.Nobody, testbed.Nobody))
	s.keepStoreIn(disk.Dir, "")
	s.addNoise("dir", 5, 100_000)
	s.asOrdinaryUser()
	s.backUp()
	must(t, os.RemoveAll(s.State))
	disk.ReadOnly()

	alone := testbed.Holdfast{UID: testbed.Nobody, Dir: s.Dir}
	alone.Run(t, "--store", s.store, "snapshots").Want(t, 0, "data@1")
	alone.Run(t, "--store", s.store, "verify").Want(t, 0, "all is well")
	alone.Must(t, "--store", s.store, "restore", "data@latest", "--to", "restored")
	trees.Require(t, trees.Describe(t, s.source), filepath.Join(s.Dir, "restored"))
	alone.Run(t, "--store", s.store, "backup", "./data").Want(t, 1, "--state")
	s.fails([]string{"backup", s.source}, "read-only")
}

func TestUnmountedStoreIsNotStartedAfresh(t *testing.T) {
	s := newSite(t)
	disk := testbed.Mount(t, testbed.Ext4, 32*mebibyte)
	s.keepStoreIn(disk.Dir, "")
	s.addNoise("", 3, 1000)
	s.backUp()
	disk.Unmount()
	s.fails([]string{"backup", s.source}, s.store, "mount")
	s.fails([]string{"snapshots"}, s.store, "mount")
	if left, _ := os.ReadDir(disk.Dir); len(left) > 0 {
		t.Errorf("the bare mount point holds %v", left)
	}

	disk.MountAgain()
	s.backUp()
	s.wantSnapshots("data@1", "data@2")

	// With its disk mounted, a store that is gone was removed on purpose.
	must(t, os.RemoveAll(s.store))
	s.backUp()
	s.wantSnapshots("data@1")
}
