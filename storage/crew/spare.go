package crew

import (
	"os"
	"runtime"
	"sync"
)

const spareProcessors = 2

var spares struct {
	sync.Mutex
	users int
}

// SpareProcessors has Go run a few more goroutines at once than there are cores, until the last user has ended. It is for
// workers that compute and wait for the disk by turns. Go takes up to 10 ms to notice that a goroutine waits in the
// kernel, so through many shorter waits its core would stand idle.
func SpareProcessors() (end func()) {
	addSpareUsers(1)
	return func() { addSpareUsers(-1) }
}

func addSpareUsers(change int) {
	spares.Lock()
	defer spares.Unlock()
	before := spares.users
	if spares.users += change; before == 0 || spares.users == 0 {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + change*spareProcessors)
	}
	if spares.users == 0 && os.Getenv("GOMAXPROCS") == "" {
		runtime.SetDefaultGOMAXPROCS() // so that it follows the cgroup's limit again
	}
}
