package store

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/holdfast/holdfast/simulations/trees"
)

func idOf(object []byte) ID { return sha256.Sum256(object) }

var jobs = []string{"one", "two"}

// runJobs returns the jobs that were acknowledged before the first failure.
func runJobs(t *testing.T, disk vfs.FS) []string {
	for i, job := range jobs {
		objects := [][]byte{trees.Noise(uint64(i), 500), []byte(job), []byte("shared")}
		if _, err := commit(t.Context(), Directory{Path: "/backup/store", FS: disk}, "", job, objects...); err != nil {
			return jobs[:i]
		}
	}
	return jobs
}

func wantJobs(t *testing.T, disk vfs.FS, acknowledged []string) {
	t.Helper()
	listed := readBack(t, Directory{Path: "/backup/store", FS: disk}, "")
	if len(listed) < len(acknowledged) || len(listed) > len(jobs) || !slices.Equal(listed, jobs[:len(listed)]) {
		t.Fatalf("listed %q, acknowledged %q", listed, acknowledged)
	}
}

// wantRecovery retries the jobs and cuts the power: each must count once, and have stored its objects once.
func wantRecovery(t *testing.T, disk *vfs.MemFS, packsMax int) {
	t.Helper()
	if done := runJobs(t, disk); len(done) != len(jobs) {
		t.Fatalf("only %q could be retried", done)
	}
	wantJobs(t, disk.CrashClone(vfs.CrashCloneCfg{}), jobs)
	if packs, err := disk.List("/backup/store/packs"); err != nil || len(packs) > packsMax {
		t.Fatalf("%d packs: %v", len(packs), err)
	}
}

// eachFault runs the jobs once for each of their operations on the disk, which fails from there on, or only there.
func eachFault(t *testing.T, lasting bool, check func(t *testing.T, disk *vfs.MemFS, acknowledged []string)) {
	for k, reached := 0, true; reached; k++ {
		disk, operations := vfs.NewCrashableMem(), 0
		acknowledged := runJobs(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
			if operations++; operations == k+1 || operations > k && lasting {
				return errorfs.ErrInjected
			}
			return nil
		})))
		reached = operations > k
		t.Run(fmt.Sprint(k), func(t *testing.T) { check(t, disk, acknowledged) })
	}
}

func TestAPowerCutAtAnyOperationLosesNothingAcknowledged(t *testing.T) {
	eachFault(t, true, func(t *testing.T, disk *vfs.MemFS, acknowledged []string) {
		for _, survives := range []int{0, 50, 100} {
			after := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: survives, RNG: rand.New(rand.NewPCG(1, 2))})
			wantJobs(t, after, acknowledged)
			wantRecovery(t, after, 4)
		}
	})
}

func TestARetryMakesDurableWhatAKilledWriterLeftUnsynced(t *testing.T) {
	eachFault(t, true, func(t *testing.T, disk *vfs.MemFS, _ []string) { wantRecovery(t, disk, 4) })
}

func TestOneFailedOperationLosesNothingAcknowledged(t *testing.T) {
	eachFault(t, false, func(t *testing.T, disk *vfs.MemFS, acknowledged []string) {
		wantJobs(t, disk.CrashClone(vfs.CrashCloneCfg{}), acknowledged)
		wantRecovery(t, disk, 5)
	})
}
