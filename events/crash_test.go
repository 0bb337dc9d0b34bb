package events

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// Each writer appends to two streams at once, through two runs. The power is cut
// before every write to the disk, from the creation of the journal on.
func TestPowerCutAtEveryWrite(t *testing.T) {
	const dir, writers, appendsPerRun = "/state/journal", 3, 6
	type cut struct {
		disk         *vfs.MemFS
		acknowledged []uint64
	}
	var (
		mu           sync.Mutex
		cuts         []cut
		acknowledged = make([]uint64, writers)
		memory       = vfs.NewCrashableMem()
		random       = rand.New(rand.NewPCG(1, 2))
	)
	cutNow := func() {
		mu.Lock()
		defer mu.Unlock()
		for _, kept := range []int{0, 30, 50, 70, 100} {
			clone := memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: random})
			cuts = append(cuts, cut{clone, slices.Clone(acknowledged)})
		}
	}
	disk := errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			cutNow()
		}
		return nil
	}))
	text := strings.Repeat("x", 3000)
	for run := range uint64(2) {
		j := open(t, dir, Options{FS: disk})
		var running sync.WaitGroup
		for w := range writers {
			running.Go(func() {
				for n := run * appendsPerRun; n < (run+1)*appendsPerRun; n++ {
					if err := j.Append(write(fmt.Sprint("left", w), n, text), write(fmt.Sprint("right", w), n, text)); err != nil {
						t.Error(err)
					}
					mu.Lock()
					acknowledged[w]++
					mu.Unlock()
				}
			})
		}
		running.Wait()
		cutNow()
		check(t, j.Close())
	}

	for k, cut := range cuts {
		j, err := Open(dir, Options{FS: cut.disk})
		if err != nil {
			t.Fatalf("cut %d: %v", k, err)
		}
		versions := map[string]uint64{}
		for event, err := range j.Read(0) { // Read fails at a gap in the positions.
			check(t, err)
			if versions[event.Stream]++; event.Version != versions[event.Stream] {
				t.Fatalf("cut %d: stream %s skips to version %d", k, event.Stream, event.Version)
			}
		}
		for w, want := range cut.acknowledged {
			left, right := versions[fmt.Sprint("left", w)], versions[fmt.Sprint("right", w)]
			if left != right || left < want {
				t.Fatalf("cut %d: writer %d has %d and %d events, and %d were acknowledged", k, w, left, right, want)
			}
		}
		check(t, j.Append(write("left0", versions["left0"], "life goes on")))
		check(t, j.Close())
	}
}

func TestFailedSyncIsAnErrorAndTheNextRunWorks(t *testing.T) {
	memory := vfs.NewCrashableMem()
	var failing atomic.Bool
	j := open(t, "/j", Options{FS: onLogSync(memory, func() error {
		if failing.Load() {
			return syscall.EIO
		}
		return nil
	})})
	check(t, j.Append(write("a", 0, "kept")))
	failing.Store(true)
	wantError(t, j.Append(write("a", 1, "lost")), syscall.EIO)
	failing.Store(false)
	wantError(t, j.Append(write("b", 0, "refused")), syscall.EIO)
	wantEvents(t, j.Read(0), "1 a@1 kept")

	j = open(t, "/j", Options{FS: memory.CrashClone(vfs.CrashCloneCfg{})})
	check(t, j.Append(write("a", 1, "next")))
	wantEvents(t, j.Read(0), "1 a@1 kept", "2 a@2 next")
}
