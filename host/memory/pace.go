package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// garbageBytesMin may gather between two collections, unless the live heap is smaller.
const garbageBytesMin = 8 << 20

// firstPercent puts the first collection at 16 MiB, so that a short command has none.
const firstPercent = 400

// Pace has garbage collected sooner while the heap is mostly buffers, as it is in a backup. Go lets any heap double,
// although a collection costs only what holds pointers. A GOGC in the environment is left to decide.
func Pace() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(firstPercent)
		paceAfterNextCollection()
	}
}

func paceAfterNextCollection() {
	// A pointer is never allocated together with other values, which could keep it alive.
	runtime.AddCleanup(new(*byte), func(struct{}) {
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		metrics.Read(heap)
		debug.SetGCPercent(growthPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
		paceAfterNextCollection()
	}, struct{}{})
}

// growthPercent leaves Go's own 100 to a heap that is small, or of which half has to be scanned.
func growthPercent(liveBytes, scannedBytes uint64) int {
	const percentMin, percentMax = 15, 100
	garbageBytes := max(garbageBytesMin, 2*scannedBytes)
	return int(min(max(100*garbageBytes/max(liveBytes, 1), percentMin), percentMax))
}
