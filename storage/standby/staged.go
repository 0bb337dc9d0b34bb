package standby

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/pages/wire"
)

// partialAgeMax is how long a broken transfer waits to be resumed.
const partialAgeMax = 7 * 24 * time.Hour

// staged is a name in a private directory. The zero staged is none.
type staged struct {
	dir   *dirfd.Dir
	name  string
	isDir bool
	// lease is held for a name in partial.
	lease *lease
	// within is the new directory that it is in, under its final name.
	within *newDirectory
}

// isPublished says that the entry has gone into the target with its directory.
func (s *staged) isPublished() bool { return s.within != nil && s.within.published }

// use runs some work on the name, unless another connection has taken it over.
func (s *staged) use(work func() error) error {
	if s.lease == nil {
		return work()
	}
	s.lease.mu.Lock()
	defer s.lease.mu.Unlock()
	if s.lease.lost {
		return wire.ErrStale
	}
	return work()
}

// moveTo renames the entry out of its directory.
func (s *staged) moveTo(dir *dirfd.Dir, name string) error {
	err := s.use(func() error { return unix.Renameat(s.dir.Fd(), s.name, dir.Fd(), name) })
	if err == nil {
		s.dir = nil
	}
	return err
}

// release removes the entry, unless it is to be kept and can be found again.
func (s *staged) release(keep bool) {
	if s.dir != nil && !s.isPublished() && (!keep || s.lease == nil) {
		flags := 0
		if s.isDir {
			flags = unix.AT_REMOVEDIR
		}
		// It may never have been made.
		if err := s.use(func() error { return unix.Unlinkat(s.dir.Fd(), s.name, flags) }); err != nil && !errors.Is(err, unix.ENOENT) {
			s.within.spoil()
		}
	}
	if s.lease != nil {
		s.lease.from.giveBack(s.lease)
	}
	*s = staged{}
}

// leases give each name in partial to one connection. The latest to ask gets it, since after a partition the standby may
// not know for minutes that the earlier connection is dead.
type leases struct {
	mu     sync.Mutex
	byName map[string]*lease
}

type lease struct {
	from *leases
	name string
	mu   sync.Mutex
	lost bool
}

func (l *leases) take(name string) *lease {
	taken := &lease{from: l, name: name}
	l.mu.Lock()
	if l.byName == nil {
		l.byName = map[string]*lease{}
	}
	earlier := l.byName[name]
	l.byName[name] = taken
	taken.mu.Lock() // whoever comes next waits until the earlier holder has stopped, too
	defer taken.mu.Unlock()
	l.mu.Unlock()
	if earlier != nil {
		earlier.mu.Lock()
		earlier.lost = true
		earlier.mu.Unlock()
	}
	return taken
}

func (l *leases) giveBack(given *lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byName[given.name] == given {
		delete(l.byName, given.name)
	}
}

// partial returns the name under which a transfer can be resumed.
func (s *session) partial(token uint64, kind string) staged {
	name := fmt.Sprintf("%016x.%s", token, kind)
	return staged{dir: s.home.partial, name: name, lease: s.leases.take(name)}
}

// expirePartials removes the transfers that nobody has come back for.
func (s *session) expirePartials() {
	entries, _ := os.ReadDir(within(s.home.partial, "."))
	s.leases.mu.Lock()
	defer s.leases.mu.Unlock()
	for _, entry := range entries {
		var status unix.Statx_t
		if s.leases.byName[entry.Name()] == nil && s.home.partial.Lstat(entry.Name(), &status) == nil &&
			time.Since(time.Unix(status.Ctime.Sec, 0)) > partialAgeMax {
			_ = unix.Unlinkat(s.home.partial.Fd(), entry.Name(), 0)
		}
	}
}

// syncsMax files are synced one by one, which does not wait for the rest of the file system. More share one syncfs.
const syncsMax = 6

// syncs is a set of files and directories that are to be made durable together.
type syncs struct {
	descriptors []int
	all         bool
}

// addCopyOf leaves the caller free to close the file.
func (s *syncs) addCopyOf(file dirfd.File) {
	if s.all = s.all || len(s.descriptors) == syncsMax; s.all {
		return
	}
	if descriptor, err := unix.FcntlInt(uintptr(file.Fd()), unix.F_DUPFD_CLOEXEC, 0); err == nil {
		s.descriptors = append(s.descriptors, descriptor)
	} else {
		s.all = true
	}
}

func (s *syncs) run(h *home) (err error) {
	defer s.close()
	if s.all {
		return unix.Syncfs(h.private.Fd())
	}
	for _, descriptor := range s.descriptors {
		err = cmp.Or(err, unix.Fsync(descriptor))
	}
	return err
}

func (s *syncs) close() {
	for _, descriptor := range s.descriptors {
		_ = unix.Close(descriptor)
	}
	*s = syncs{}
}
