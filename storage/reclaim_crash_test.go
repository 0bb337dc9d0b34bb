package storage_test

import (
	"math/rand/v2"
	"os"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/store"
)

func TestAFaultAtAnyOperationOfAPruneLosesNothing(t *testing.T) {
	f := newFixture(t, files{"stays": unique(1), "goes": unique(2)})
	before := vfs.NewCrashableMem()
	f.backend.FS, f.cache = before, ""
	f.backup()
	must(t, os.Remove(f.path("goes")))
	trees.Write(t, f.dir, files{"new": "new"})
	kept := f.backup()
	wantWhole := func(disk vfs.FS) {
		t.Helper()
		f.backend.FS = disk
		f.wantSound() // which takes in data@1, if that is still listed
		_, err := f.open().Record("data", kept.Number)
		must(t, err)
	}

	for _, lasting := range []bool{true, false} {
		for k, reached := 0, true; reached; k++ {
			disk, operations := before.CrashClone(vfs.CrashCloneCfg{}), 0
			faulty := f.backend
			faulty.FS = errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
				if operations++; operations == k+1 || operations > k && lasting {
					return errorfs.ErrInjected
				}
				return nil
			}))
			if opened, err := store.Open(faulty, store.Options{}); err == nil {
				_ = opened.Forget("data", []uint64{1}) // a reclaim must be safe whatever came of that
				_, _ = f.tryReclaim(faulty)
			}
			reached = operations > k
			for _, survives := range []int{0, 50} {
				wantWhole(disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: survives, RNG: rand.New(rand.NewPCG(uint64(k), 0))}))
			}

			// After a kill, the next reclaim builds on whatever was left unsynced.
			f.backend.FS = disk
			f.reclaim()
			wantWhole(disk.CrashClone(vfs.CrashCloneCfg{}))
			f.backend.FS = disk
			f.forget(1)
			f.reclaim()
			if _, left := f.packs(); left > 25_000 {
				t.Fatalf("after a fault at operation %d, %d bytes stay", k, left)
			}
		}
	}
}
