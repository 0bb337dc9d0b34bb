package scan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/volume"
)

// describe fills in what an entry's status says.
func (s *scanner) describe(entry *tree.Entry, status *unix.Statx_t, on *scannedVolume) {
	entry.Type = tree.TypeOfMode(uint32(status.Mode))
	entry.Mode, entry.UID, entry.GID, entry.Links = status.Mode&0o7777, status.Uid, status.Gid, status.Nlink
	entry.Allocated, entry.Volume, entry.Inode = status.Blocks*512, on.id, status.Ino
	entry.Mtime, entry.Ctime = timeOf(status.Mtime), timeOf(status.Ctime)
	if status.Mask&unix.STATX_BTIME != 0 {
		entry.Btime = timeOf(status.Btime)
	}
	if s.Atime {
		entry.Atime = timeOf(status.Atime)
	}
	entry.Size = 0
	switch entry.Type {
	case tree.File, tree.Symlink:
		entry.Size = status.Size
	case tree.CharDevice, tree.BlockDevice:
		entry.Device = unix.Mkdev(status.Rdev_major, status.Rdev_minor)
	default:
	}
}

func timeOf(stamp unix.StatxTimestamp) tree.Time {
	return tree.Time{Seconds: stamp.Sec, Nanoseconds: stamp.Nsec}
}

// sameStamps leaves out the device number, which changes with a reboot or a view.
func sameStamps(a, b *tree.Entry) bool {
	return a.Type == b.Type && a.Size == b.Size && a.Mtime == b.Mtime && a.Ctime == b.Ctime && a.Inode == b.Inode
}

// isUnchanged says that the previous entry's content and attributes still hold, and are still in the store.
func (s *scanner) isUnchanged(previous, entry *tree.Entry) bool {
	if previous == nil || s.Reread || previous.Has(tree.ReadAgain|tree.Unreadable) || !sameStamps(previous, entry) {
		return false
	}
	if entry.Type != tree.File || s.MetadataOnly || previous.Has(tree.ContentAbsent) {
		return entry.Type != tree.File || previous.Has(tree.ContentAbsent) == s.MetadataOnly
	}
	return s.previousIsWhole || nil == tree.EachExtent(sound{s.objects.Reader}, previous, func(extent tree.Extent) error {
		return sound{s.objects.Reader}.check(extent)
	})
}

// sound reads only objects that are not known to be damaged, since those that are must be stored again.
type sound struct{ objects *store.Reader }

func (s sound) check(extent tree.Extent) error {
	if extent.IsHole() || s.objects.Has(extent.ID) {
		return nil
	}
	return store.ErrDamaged
}

func (s sound) Get(id store.ID) ([]byte, error) {
	if !s.objects.Has(id) {
		return nil, store.ErrDamaged
	}
	return s.objects.Get(id)
}

// stampClock reads the clock that the kernel stamps files with, which runs up to a tick behind the precise one.
func stampClock() time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // on failure no stamp is trusted
	return time.Unix(now.Unix())
}

// scannedVolume is a file system that the scan has met.
type scannedVolume struct {
	id   uint64
	kind volume.Type

	sync     sync.Once
	syncedAt time.Time
}

// volumes names each file system after the first path at which the dataset meets it. Unlike a device number or a UUID,
// that is the same after a reboot and in every view.
type volumes struct {
	mu       sync.Mutex
	byDevice map[uint64]*scannedVolume
}

func (v *volumes) of(dir *dirfd.Dir, path string) (*scannedVolume, error) {
	kind, err := volume.TypeOf(dir)
	if err != nil {
		return nil, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	device := dir.Identity().Device
	if v.byDevice[device] == nil {
		if v.byDevice == nil {
			v.byDevice = map[uint64]*scannedVolume{}
		}
		v.byDevice[device] = &scannedVolume{kind: kind}
		if path != "" {
			v.byDevice[device].id = xxh3.HashString(path)
		}
	}
	return v.byDevice[device], nil
}

// rearm makes sure that any later write to the file moves its ctime. It returns the time from which that holds, which
// is zero if it cannot be done. A second write to a dirty mapped page moves no stamp, until writeback protects the page.
func (s *scanner) rearm(file dirfd.File, on *scannedVolume) time.Time {
	switch on.kind.Writeback() {
	case volume.WritebackFile:
		if now := s.Clock(); unix.SyncFileRange(file.Fd(), 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE|unix.SYNC_FILE_RANGE_WRITE) == nil {
			return now
		}
	case volume.WritebackVolume:
		on.sync.Do(func() {
			if now := s.Clock(); unix.Syncfs(file.Fd()) == nil {
				on.syncedAt = now
			}
		})
		return on.syncedAt
	case volume.WritebackNone:
	}
	return time.Time{}
}

// distrustIfRecent flags an entry unless its ctime is a tick older than the moment from which writes are sure to be
// stamped: a write within the same tick would leave the stamp as it is.
func distrustIfRecent(entry *tree.Entry, on *scannedVolume, armedAt time.Time) {
	tick := on.kind.Tick()
	if entry.Ctime.Nanoseconds == 0 {
		tick = volume.CoarseTick
	}
	if !entry.Ctime.Std().Add(tick).Before(armedAt) {
		entry.Flags |= tree.ReadAgain
	}
}

// xattrBytesMax is the limit on one entry's extended attributes: 128 values of the largest size.
const xattrBytesMax = 8 << 20

func readXattrs(file dirfd.File) (xattrs []tree.Xattr, err error) {
	names, err := file.XattrNames()
	if err != nil {
		return nil, fmt.Errorf("list extended attributes: %w", err)
	}
	size := 0
	for _, name := range names {
		if strings.HasPrefix(name, "trusted.SGI_ACL_") {
			continue // XFS shows root each access control list a second time, in its own encoding
		}
		value, err := file.Xattr(name)
		if errors.Is(err, unix.ENODATA) {
			continue // removed just now
		}
		if err != nil {
			return nil, fmt.Errorf("read extended attribute %q: %w", name, err)
		}
		if size += len(value); size > xattrBytesMax {
			return nil, fmt.Errorf("its extended attributes are over the limit of %d MiB", xattrBytesMax>>20)
		}
		xattrs = append(xattrs, tree.Xattr{Name: name, Value: string(value)})
	}
	slices.SortFunc(xattrs, func(a, b tree.Xattr) int { return cmp.Compare(a.Name, b.Name) })
	return xattrs, nil
}
