package feed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/volume"
)

// Check says why a daemon's backups of a directory cannot use the change feed, or returns nil. It changes nothing.
func Check(path string) error { return Checker{}.Check(path) }

// A Checker is for checking many directories at one time. It remembers the answer for each file system, by its superblock,
// since that takes a look at every process.
type Checker map[uint64]error

// Check is the function of that name.
func (c Checker) Check(path string) error {
	sites, err := survey([]string{path})
	if err != nil {
		return err
	}
	at := sites[0]
	if _, known := c[at.superblock]; !known {
		c[at.superblock] = at.try()
	}
	return c[at.superblock]
}

func (s site) try() error {
	fd, err := s.mark()
	if err != nil {
		return err
	}
	_ = unix.Close(fd)
	_, err = findWriters()
	return err
}

// A site is where one of a dataset's directories lies.
type site struct {
	standing
	// mountPoints are all those of its file system.
	mountPoints []string
}

// standing is what must stay the same from one backup to the next.
type standing struct {
	path string
	top  inode
	// device is what stat reports, which on btrfs is a subvolume's and not the superblock's.
	device, superblock uint64
	// mounts describes the directory's own, and all below it.
	mounts string
}

func survey(paths []string) ([]site, error) {
	if isKernelBefore(6, 1) { // io_uring and splice may write without an event there
		return nil, errors.New("the change feed needs Linux 6.1 or later")
	}
	mounts, err := mountinfo.GetMounts(nil)
	sites := make([]site, len(paths))
	for i := 0; err == nil && i < len(paths); i++ {
		sites[i], err = locate(paths[i], mounts)
	}
	return sites, err
}

var kernelVersion = sync.OnceValues(func() (major, minor int) {
	var system unix.Utsname
	_ = unix.Uname(&system) // on failure the version is 0.0
	_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	return major, minor
})

func isKernelBefore(major, minor int) bool {
	ownMajor, ownMinor := kernelVersion()
	return ownMajor < major || ownMajor == major && ownMinor < minor
}

func locate(path string, mounts []*mountinfo.Info) (at site, err error) {
	if at.path, err = filepath.EvalSymlinks(path); err != nil {
		return at, err
	}
	dir, err := dirfd.Open(at.path)
	if err != nil {
		return at, err
	}
	defer dir.Close()
	index := slices.IndexFunc(mounts, func(m *mountinfo.Info) bool { return uint64(m.ID) == dir.Status.Mnt_id })
	if index < 0 {
		return at, fmt.Errorf("the mount of %s is not in the mount table", path)
	}
	own := mounts[index]
	if !slices.Contains([]string{"ext4", "xfs", "btrfs"}, own.FSType) {
		return at, fmt.Errorf("%s is on %s, and the change feed follows only ext4, XFS and btrfs", path, own.FSType)
	}
	if own.FSType == "xfs" && isCaseInsensitiveXFS(dir) {
		return at, fmt.Errorf("%s is on an XFS that ignores case, where an event need not spell a name as it is listed", path)
	}
	at.device, at.superblock = dir.Identity().Device, unix.Mkdev(uint32(own.Major), uint32(own.Minor))
	if at.top, err = identify(dir.Fd(), ""); err != nil || at.top.number != dir.Status.Ino {
		return at, fmt.Errorf("the file handles of %s do not hold inode numbers: %w", path, errors.Join(err, errors.ErrUnsupported))
	}
	var described strings.Builder
	for _, m := range mounts {
		if _, below := volume.Below(at.path, m.Mountpoint); below || m == own {
			fmt.Fprintf(&described, "%d %d:%d %q %q\n", m.ID, m.Major, m.Minor, m.Root, m.Mountpoint)
		}
		if m.Major == own.Major && m.Minor == own.Minor {
			at.mountPoints = append(at.mountPoints, m.Mountpoint)
		}
	}
	at.mounts = described.String()
	return at, nil
}

// identify returns the inode at a path from a descriptor, as events name it.
func identify(fd int, path string) (inode, error) {
	handle, _, err := unix.NameToHandleAt(fd, path, unix.AT_EMPTY_PATH)
	if err != nil {
		return inode{}, err
	}
	return inodeOf(handle.Type(), handle.Bytes())
}

func isCaseInsensitiveXFS(dir *dirfd.Dir) bool {
	const request, asciiCaseInsensitive = 0x8100587e, 1 << 12 // XFS_IOC_FSGEOMETRY, XFS_FSOP_GEOM_FLAGS_DIRV2CI
	var geometry struct {
		_     [92]byte
		flags uint32
		_     [160]byte
	}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(dir.Fd()), request, uintptr(unsafe.Pointer(&geometry)))
	return errno != 0 || geometry.flags&asciiCaseInsensitive != 0
}

// mark returns a new fanotify group that hears all of the site's file system.
func (s site) mark() (fd int, err error) {
	fd, err = unix.FanotifyInit(unix.FAN_CLASS_NOTIF|unix.FAN_CLOEXEC|unix.FAN_NONBLOCK|unix.FAN_REPORT_DFID_NAME_TARGET, unix.O_RDONLY)
	if err != nil {
		return -1, explain(os.NewSyscallError("fanotify_init", err))
	}
	// btrfs takes the mark only through its top-level subvolume, and then reports the events of all.
	err = s.markThrough(fd, s.path)
	for i := 0; errors.Is(err, unix.EXDEV) && i < len(s.mountPoints); i++ {
		err = s.markThrough(fd, s.mountPoints[i])
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, explain(err)
	}
	return fd, nil
}

func (s site) markThrough(fd int, path string) error {
	dir, err := dirfd.Open(path)
	if err != nil {
		return unix.EXDEV // a single mounted file, or one that has gone
	}
	defer dir.Close()
	// Another file system may have been mounted over the path.
	same, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) {
		return uint64(m.ID) != dir.Status.Mnt_id || unix.Mkdev(uint32(m.Major), uint32(m.Minor)) != s.superblock, false
	})
	if err != nil || len(same) == 0 {
		return errors.Join(err, unix.EXDEV)
	}
	return os.NewSyscallError("fanotify_mark", unix.FanotifyMark(fd, unix.FAN_MARK_ADD|unix.FAN_MARK_FILESYSTEM, allEvents, dir.Fd(), ""))
}

var errNotRoot = errors.New("the change feed needs root")

func explain(err error) error {
	switch {
	case errors.Is(err, unix.EPERM):
		return errNotRoot
	case errors.Is(err, unix.EXDEV):
		return errors.New("on btrfs the change feed needs the top-level subvolume (subvolid=5) mounted somewhere")
	}
	return fmt.Errorf("the change feed cannot be had: %w", err)
}
