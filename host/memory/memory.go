// Package memory has a daemon give back what its work has used, once that is over. Left alone, Go takes many minutes.
package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// RestAfter is how long a process has been without work when it is worth calling Release.
const RestAfter = 3 * time.Second

// Release gives back the free heap, and the pages of the program itself. It takes some milliseconds.
func Release() {
	runtime.GC() // pools last two collections
	debug.FreeOSMemory()
	unmapProgram()
}

// A Watch is for work that has no end to wait for. The zero value is ready, and safe for concurrent use.
type Watch struct {
	mu             sync.Mutex
	looked         time.Time
	allocatedBytes uint64
	wasBusy        bool
}

// ReleaseIfQuiet calls Release when the process has just stopped allocating much. It can be called often.
func (w *Watch) ReleaseIfQuiet() {
	const lookEvery, busyBytes = 5 * time.Second, 32 << 20
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.looked) < lookEvery {
		return
	}
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(allocated)
	busy := allocated[0].Value.Uint64()-w.allocatedBytes > busyBytes
	if w.wasBusy && !busy {
		Release()
	}
	w.looked, w.allocatedBytes, w.wasBusy = time.Now(), allocated[0].Value.Uint64(), busy
}
