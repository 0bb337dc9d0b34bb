package faults

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestFullDiskFailsABackupAndTheNextWorks(t *testing.T) {
	for name, place := range map[string]func(s *site, disk string){
		"store":                func(s *site, disk string) { s.keepStoreIn(disk, "") },
		"store, min_free of 0": func(s *site, disk string) { s.keepStoreIn(disk, "min_free: 0") },
		"state and store":      func(s *site, disk string) { s.keepStateIn(disk) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			disk := testbed.Mount(t, testbed.Ext4, 96*mebibyte)
			place(s, disk.Dir)
			s.addNoise("old", 3, 1000)
			old := trees.Describe(t, s.source)
			s.backUp()
			s.addNoise("new", 10, mebibyte)
			filler := disk.Fill()

			for range 3 {
				s.fails([]string{"backup", s.source}, "full", "free some space")
			}
			s.wantSnapshots("data@1")
			s.wantRestores("data@1", old)
			s.Must(t, "verify")

			must(t, os.Remove(filler))
			s.backUp()
			s.wantSnapshots("data@1", "data@2")
			s.wantSound()
		})
	}
}

func TestBackupThatFillsTheDiskOfItsOwnState(t *testing.T) {
	s := newSite(t)
	s.keepStateIn(testbed.Mount(t, testbed.Ext4, 64*mebibyte).Dir)
	s.addNoise("fits", 3, 1000)
	s.backUp()
	s.addNoise("too much", 64, mebibyte)
	s.fails([]string{"backup", s.source}, "the store is full", "min_free")
	s.onlyJob("failed")

	must(t, os.RemoveAll(filepath.Join(s.source, "too much")))
	s.backUp()
	s.wantSound()
}

func TestFullStateDiskStopsNeitherBackupNorRestore(t *testing.T) {
	s := newSite(t)
	disk := testbed.Mount(t, testbed.Ext4, 64*mebibyte)
	s.keepStateIn(disk.Dir)
	s.keepStoreIn(s.Dir, "")
	s.addNoise("old", 3, 1000)
	s.backUp()
	for _, dir := range []string{"a", "b", "c"} {
		disk.Fill()
		s.addNoise(dir, 3, 1000)
		s.backUp()
	}
	disk.Fill()
	s.wantSound()
}

func TestFirstBackupOnAFullDisk(t *testing.T) {
	s := newSite(t)
	disk := testbed.Mount(t, testbed.Ext4, 64*mebibyte)
	s.keepStateIn(disk.Dir)
	s.addNoise("", 3, 1000)
	filler := disk.Fill()
	s.fails([]string{"backup", s.source}, "no space left")

	must(t, os.Remove(filler))
	s.backUp()
	s.wantSound()
}

func TestFullTargetFailsARestoreAndARetryEndsIt(t *testing.T) {
	s := newSite(t)
	s.addNoise("", 16, mebibyte)
	s.backUp()
	disk := testbed.Mount(t, testbed.Ext4, 48*mebibyte)
	filler := disk.Fill()
	info, err := os.Stat(filler)
	must(t, err)
	must(t, os.Truncate(filler, info.Size()-6*mebibyte))
	target := filepath.Join(disk.Dir, "target")
	s.fails([]string{"restore", "data@1", "--to", target}, "no space left")
	source := trees.Describe(t, s.source)
	for path, node := range trees.Describe(t, target) {
		if !node.IsDir() && trees.Diff(trees.Tree{path: source[path]}, trees.Tree{path: node}) != "" {
			t.Errorf("%s was left incomplete", path)
		}
	}

	must(t, os.Remove(filler))
	s.Must(t, "jobs", "retry", s.onlyJob("failed"))
	trees.Require(t, source, target)
}
