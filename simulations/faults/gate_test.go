package faults

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/testbed"
)

// gate holds up whoever opens a file, so that a fault strikes at a known point of a job however fast the machine is.
type gate struct {
	t     *testing.T
	group *os.File
}

// newGate closes the way to one of the test's files, or to the files in one of its directories.
func newGate(t *testing.T, path string) gate {
	t.Helper()
	testbed.NeedRoot(t, "hold up a process with fanotify")
	fd, err := unix.FanotifyInit(unix.FAN_CLASS_CONTENT|unix.FAN_CLOEXEC, unix.O_RDONLY|unix.O_CLOEXEC)
	if err != nil {
		testbed.Unavailable(t, "needs fanotify: %v", err)
	}
	g := gate{t, os.NewFile(uintptr(fd), "fanotify")}
	t.Cleanup(g.open)
	if err := unix.FanotifyMark(fd, unix.FAN_MARK_ADD, unix.FAN_OPEN_PERM|unix.FAN_EVENT_ON_CHILD, unix.AT_FDCWD, path); err != nil {
		testbed.Unavailable(t, "needs fanotify's permission events: %v", err)
	}
	return g
}

// waitForArrival returns once some process is held.
func (g gate) waitForArrival() {
	g.t.Helper()
	testbed.WaitFor(g.t, "a process to reach the gate", func() bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(g.group.Fd()), Events: unix.POLLIN}}, 0)
		return ready > 0
	})
}

// open lets everybody through: the kernel allows what a closed group has not answered.
func (g gate) open() { g.group.Close() }
