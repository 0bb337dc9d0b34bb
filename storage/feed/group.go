package feed

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A listener is given every event of a file system, under the hub's lock.
type listener interface {
	hear(*event)
	// lose says that events are missing.
	lose(why error)
}

// A group is the kernel's queue of one file system's events. It holds no file open there, and its mark goes when the file
// system is unmounted.
type group struct {
	hub    *Hub
	device uint64
	// listeners and prompt, which counts those of them that must not be kept waiting, are under the hub's lock.
	listeners map[listener]struct{}
	prompt    int

	// reading is held from a read until its events have been heard, so that nothing is in between when drain returns.
	reading  sync.Mutex
	fd, stop int // fd is -1 once closed
	buffer   [64 << 10]byte
}

var (
	errOverflow  = errors.New("the kernel's queue of events overflowed (fs.fanotify.max_queued_events)")
	errUnmounted = errors.New("the file system has been unmounted since the last backup")
)

func openGroup(hub *Hub, at site) (*group, error) {
	fd, err := at.mark()
	if err != nil {
		return nil, err
	}
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		_ = unix.Close(fd)
		return nil, os.NewSyscallError("eventfd", err)
	}
	g := &group{hub: hub, device: at.superblock, listeners: map[listener]struct{}{}, fd: fd, stop: stop}
	hub.running.Go(g.run)
	return g, nil
}

// After a read the queue is left alone for a moment, in which the kernel merges the events of each file. That bounds what
// a busy file system costs. The queue holds 16,384 events by default, so the pause is short once it fills quickly.
const (
	pauseQuiet  = 50 * time.Millisecond
	pauseBusy   = time.Millisecond
	eventsQuiet = 512
)

// run waits in poll, and not in the runtime's poller, which would wake for each event during a pause.
func (g *group) run() {
	for {
		waits := []unix.PollFd{{Fd: int32(g.fd), Events: unix.POLLIN}, {Fd: int32(g.stop), Events: unix.POLLIN}}
		if _, _ = unix.Poll(waits, -1); waits[1].Revents != 0 {
			break
		}
		heard := g.drain()
		g.hub.mu.Lock()
		awaited := g.prompt > 0
		g.hub.mu.Unlock()
		pause := pauseQuiet
		if heard > eventsQuiet || awaited {
			pause = pauseBusy
		}
		_, _ = unix.Poll(waits[1:], int(pause.Milliseconds())) // a timer would wake other threads too
	}
	g.reading.Lock()
	defer g.reading.Unlock()
	_, _ = unix.Close(g.fd), unix.Close(g.stop)
	g.fd = -1
}

// close is called once, when the last listener has left.
func (g *group) close() { _, _ = unix.Write(g.stop, native.AppendUint64(nil, 1)) }

// drain returns when every event that was queued before the call has been heard, however fast others come.
func (g *group) drain() (heard int) {
	g.reading.Lock()
	defer g.reading.Unlock()
	if g.fd < 0 {
		return 0
	}
	// FIONREAD counts at least a header for each event.
	queuedBytes, err := unix.IoctlGetInt(g.fd, unix.TIOCINQ)
	for err == nil && heard*unix.FAN_EVENT_METADATA_LEN < queuedBytes {
		var size int
		if size, err = unix.Read(g.fd, g.buffer[:]); err == nil {
			heard += g.tell(g.buffer[:size])
		}
	}
	if err != nil && !errors.Is(err, unix.EAGAIN) {
		g.hub.mu.Lock()
		defer g.hub.mu.Unlock()
		g.lose(fmt.Errorf("events could not be read: %w", err))
	}
	return heard
}

func (g *group) tell(data []byte) (count int) {
	g.hub.mu.Lock()
	defer g.hub.mu.Unlock()
	var e event
	for ; len(data) > 0; count++ {
		var err error
		if e, data, err = decodeEvent(data); err != nil {
			g.lose(err)
		} else if e.has(unix.FAN_Q_OVERFLOW) {
			g.lose(errOverflow)
		} else {
			for each := range g.listeners {
				each.hear(&e)
			}
		}
	}
	return count
}

func (g *group) lose(why error) {
	for each := range g.listeners {
		each.lose(why)
	}
}

// isMarked says that the file system has stayed mounted: no event tells of that, and a mount's id is used again.
func (g *group) isMarked() bool {
	g.reading.Lock()
	defer g.reading.Unlock()
	info, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(g.fd))
	return bytes.Contains(info, []byte("fanotify sdev:"))
}
