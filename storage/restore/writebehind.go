package restore

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
)

const writeBehindPause = 200 * time.Millisecond

// writeBehind keeps the disk at work during the restore. Left alone, the kernel holds gigabytes back until the final
// sync, and the processors and the disk take turns. It syncs through a descriptor of its own, since the kernel reports
// a write error to each descriptor once, and the final sync must see it.
func writeBehind(top *dirfd.Dir, workers int) (stop func()) {
	own, err := top.OpenFile(".")
	if err != nil {
		return func() {}
	}
	var running sync.WaitGroup
	done := make(chan struct{})
	if workers > 1 {
		running.Go(func() {
			for {
				select {
				case <-done:
					return
				case <-time.After(writeBehindPause):
					_ = unix.Syncfs(own.Fd())
				}
			}
		})
	}
	return func() {
		close(done)
		running.Wait()
		_ = own.Close()
	}
}
