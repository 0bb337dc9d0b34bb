package events

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/holdfast/holdfast/simulations/simdisk"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func onSmallDisks(t *testing.T, test func(t *testing.T, disk *testbed.Disk, dir string)) {
	for _, kind := range []testbed.Kind{testbed.Tmpfs, testbed.Ext4} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			disk := testbed.Mount(t, kind, 64<<20)
			test(t, disk, filepath.Join(disk.Dir, "journal"))
		})
	}
}

func TestJournalWorksRunAfterRunOnAFullDisk(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, disk *testbed.Disk, dir string) {
		j := open(t, dir, Options{})
		disk.Fill()
		for run := range uint64(30) {
			check(t, j.Append(write("a", run, "the store is full")))
			check(t, j.Close())
			disk.Fill()
			j = open(t, dir, Options{})
		}
	})
}

func TestSpentReserveIsAnErrorAndLosesNothing(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, disk *testbed.Disk, dir string) {
		j := open(t, dir, Options{})
		disk.Fill()
		var acknowledged uint64
		text := make([]byte, 100<<10)
		for {
			_, _ = io.ReadFull(rand.Reader, text)
			err := j.Append(write("a", acknowledged, string(text)))
			if err != nil {
				wantError(t, err, ErrFull)
				break
			}
			acknowledged++
		}
		if acknowledged < 20 {
			t.Errorf("the reserve lasted for only %d appends", acknowledged)
		}
		check(t, j.Close())

		disk.Fill()
		j = open(t, dir, Options{})
		var read uint64
		for _, err := range j.Read(0) {
			check(t, err)
			read++
		}
		if read != acknowledged {
			t.Errorf("read %d events, and %d were acknowledged", read, acknowledged)
		}
		check(t, errors.Join(j.Close(), os.Remove(filepath.Join(disk.Dir, "filler"))))

		check(t, open(t, dir, Options{}).Append(write("a", acknowledged, "there is room again")))
	})
}

func TestNewJournalOnAFullDiskSaysSo(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, disk *testbed.Disk, dir string) {
		disk.Fill()
		j, err := Open(dir, Options{})
		if err == nil {
			err = errors.Join(j.Append(write("a", 0, "x")), j.Close())
		}
		wantError(t, err, ErrFull)

		check(t, os.Remove(filepath.Join(disk.Dir, "filler")))
		check(t, open(t, dir, Options{}).Append(write("a", 0, "x")))
	})
}

func TestWhatAJournalShowsOnAFullDiskOutlastsAPowerCut(t *testing.T) {
	disk := simdisk.New(simdisk.Options{CapacityBytes: 8 << 20})
	var afterKill atomic.Pointer[simdisk.Disk]
	j := open(t, "/j", Options{FS: onLogSync(disk, func() error { afterKill.Store(disk.Copy()); return nil })})
	check(t, j.Append(write("a", 0, "written and not synced")))

	full := afterKill.Load()
	full.Fill(0, true)
	j = open(t, "/j", Options{FS: full})
	wantError(t, j.Append(write("b", 0, "refused")), ErrFull)
	wantEvents(t, j.Read(0), "1 a@1 written and not synced")
	wantEvents(t, open(t, "/j", Options{FS: full.PowerCut(0)}).Read(0), "1 a@1 written and not synced")
}
