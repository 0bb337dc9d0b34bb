package memory

import (
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestAHeapMayDoubleUnlessItIsMostlyBuffers(t *testing.T) {
	t.Setenv("GOGC", "")
	Pace()
	collectedAt := func(holds func(percent uint64) bool) func() bool {
		return func() bool {
			runtime.GC()
			percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(percent)
			return holds(percent[0].Value.Uint64())
		}
	}
	buffer := make([]byte, 64<<20)
	testbed.WaitFor(t, "earlier collections", collectedAt(func(percent uint64) bool { return percent < 30 }))
	pointers := make([]*byte, 16<<20)
	testbed.WaitFor(t, "the usual pace", collectedAt(func(percent uint64) bool { return percent == 100 }))
	runtime.KeepAlive(buffer)
	runtime.KeepAlive(pointers)
}
