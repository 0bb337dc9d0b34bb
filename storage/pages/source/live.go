package source

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/metadata"
	"github.com/holdfast/holdfast/storage/pages/wire"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/volume"
)

// Live says which directories to read.
type Live struct {
	// Paths are absolute. With several, each appears under its last element.
	Paths []string
	// Skip are Holdfast's own directories, which are left out wherever they are met.
	Skip          []string
	OneFileSystem bool
	// Exact refuses a path that leads through a link.
	Exact bool
	// State is a directory in which to remember the volume of each path, so that an unmounted one is not taken for empty.
	State string
	// AcceptVolume takes the paths on whichever volumes they are at first, although others are remembered.
	AcceptVolume bool
	// Clock is the clock that stamps files, by default the kernel's.
	Clock func() time.Time
}

type live struct {
	Live
	skip    []dirfd.Identity
	volumes []*Volume
}

// NewLive returns a source that reads the directories as they are. They need not be there yet.
func NewLive(options Live) Source {
	l := &live{Live: options, skip: dirfd.Identities(options.Skip)}
	if l.Clock == nil {
		l.Clock = metadata.StampClock
	}
	for _, path := range options.Paths {
		l.volumes = append(l.volumes, &Volume{Path: path, State: options.State, Accept: options.AcceptVolume})
	}
	return l
}

func (l *live) Top() (Directory, error) {
	if len(l.Paths) == 1 {
		return l.root(0, "")
	}
	for number := range l.Paths {
		root, err := l.root(number, "")
		if err != nil {
			return nil, err
		}
		root.Close()
	}
	return gathering{l}, nil
}

// root never says that a directory is gone: a dataset's own directory is missing, and not deleted.
func (l *live) root(number int, path string) (Directory, error) {
	open := dirfd.Open
	if l.Exact {
		open = func(path string) (*dirfd.Dir, error) { return dirfd.OpenExact(path, 0) }
	}
	dir, err := open(l.Paths[number])
	if IsGone(err) {
		return nil, fmt.Errorf("%s is not a directory; if it is on a disk that is not mounted, mount it", l.Paths[number])
	} else if err != nil {
		return nil, err
	}
	d := &liveDirectory{live: l, dir: dir, path: path, isRoot: true}
	if slices.Contains(l.skip, dir.Identity()) {
		err = fmt.Errorf("%s is Holdfast's own store or state", l.Paths[number])
	} else if err = l.volumes[number].Hold(dir); err == nil {
		err = d.enterVolume()
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return d, nil
}

// gathering holds the roots of a dataset with several.
type gathering struct{ *live }

func (gathering) Entry() (tree.Entry, error) {
	return tree.Entry{Type: tree.Directory, Flags: tree.Gathering, Mode: 0o755}, nil
}

func (g gathering) Names(take func([]string)) error {
	for _, path := range g.Paths {
		take([]string{snapshot.RootName(path)})
	}
	return nil
}

func (g gathering) Stat(name string) (tree.Entry, error) {
	root, err := g.Child(name)
	if err != nil {
		return tree.Entry{}, err
	}
	defer root.Close()
	return root.Entry()
}

func (g gathering) Child(name string) (Directory, error) {
	number := slices.IndexFunc(g.Paths, func(path string) bool { return snapshot.RootName(path) == name })
	if number < 0 {
		return nil, fs.ErrNotExist
	}
	return g.root(number, name)
}

func (gathering) Open(*tree.Entry) (File, error) { return nil, unix.EISDIR }
func (gathering) Close()                         {}

type liveDirectory struct {
	*live
	dir    *dirfd.Dir
	path   string
	isRoot bool
	// volume names the file system after the path at which it is met, which unlike its device outlasts a reboot.
	volume uint64
	stamps *metadata.Stamps
	// hollow says that the directory is a file system which is not replicated.
	hollow bool
}

func (d *liveDirectory) enterVolume() error {
	kind, err := volume.TypeOf(d.dir)
	d.volume, d.stamps = xxh3.HashString(d.path), &metadata.Stamps{Kind: kind}
	d.hollow = !d.isRoot && (d.OneFileSystem || kind.IsKernelState())
	return err
}

func (d *liveDirectory) startsVolume(status *unix.Statx_t) bool {
	return isMountPoint(status) || dirfd.IdentityOf(status).Device != d.dir.Identity().Device
}

func isMountPoint(status *unix.Statx_t) bool {
	return status.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

func (d *liveDirectory) Entry() (entry tree.Entry, err error) {
	now := d.Clock()
	var status unix.Statx_t
	if err := d.dir.Stat(&status); err != nil {
		return entry, err
	}
	metadata.Describe(&entry, &status)
	entry.Volume = d.volume
	if isMountPoint(&status) && !d.isRoot && !d.hollow {
		entry.Flags |= tree.MountPoint
	}
	d.stamps.DistrustIfRecent(&entry, now)
	entry.Xattrs, err = metadata.ReadXattrs(d.dir.File)
	return entry, err
}

func (d *liveDirectory) Names(take func([]string)) error {
	if d.hollow {
		return nil
	}
	if err := d.dir.Names(take); err != nil || !d.isRoot && !d.dir.IsMountPoint() {
		return err
	}
	return volume.Probe(d.dir)
}

func (d *liveDirectory) Stat(name string) (entry tree.Entry, err error) {
	if d.hollow || d.isRoot && strings.EqualFold(name, wire.PrivateName) {
		return entry, fs.ErrNotExist
	}
	var status unix.Statx_t
	if err := d.dir.Lstat(name, &status); err != nil {
		return entry, err
	}
	metadata.Describe(&entry, &status)
	entry.Name, entry.Volume = name, d.volume
	if !entry.IsDir() {
		return entry, nil
	}
	if slices.Contains(d.skip, dirfd.IdentityOf(&status)) || volume.HoldsViews(name, true) {
		return tree.Entry{}, fs.ErrNotExist
	}
	if d.startsVolume(&status) {
		entry.Volume = xxh3.HashString(tree.Join(d.path, name))
	}
	if isMountPoint(&status) {
		entry.Flags |= tree.MountPoint
	}
	return entry, nil
}

func (d *liveDirectory) Child(name string) (Directory, error) {
	if d.hollow || d.isRoot && strings.EqualFold(name, wire.PrivateName) {
		return nil, fs.ErrNotExist
	}
	dir, err := d.dir.Child(name)
	if err != nil {
		return nil, err
	}
	child := &liveDirectory{live: d.live, dir: dir, path: tree.Join(d.path, name), volume: d.volume, stamps: d.stamps}
	if slices.Contains(d.skip, dir.Identity()) || volume.HoldsViews(name, true) {
		err = fs.ErrNotExist
	} else if d.startsVolume(&dir.Status) {
		err = child.enterVolume()
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return child, nil
}

func (d *liveDirectory) Close() { d.dir.Close() }

func (d *liveDirectory) Open(entry *tree.Entry) (File, error) {
	open := d.dir.Handle
	if entry.Type == tree.File {
		open = d.dir.OpenFile
	}
	now := d.Clock()
	file, err := open(entry.Name)
	if errors.Is(err, unix.EWOULDBLOCK) {
		file, err = d.dir.OpenLeasedFile(entry.Name)
	}
	if IsGone(err) || errors.Is(err, unix.ENXIO) {
		return nil, ErrChanged
	} else if err != nil {
		return nil, err
	}
	// Writeback is not worth starting for a file that is too recent to be trusted anyway.
	if d.stamps.DistrustIfRecent(entry, now); entry.Type == tree.File && !entry.Has(tree.ReadAgain) {
		d.stamps.DistrustIfRecent(entry, d.stamps.Rearm(file, func() time.Time { return now }))
	}
	opened := &liveFile{Descriptor: Descriptor{File: file, Size: int64(entry.Size)}, entry: *entry}
	if entry.Xattrs, err = metadata.ReadXattrs(file); err == nil && entry.Type == tree.Symlink {
		entry.Target, err = metadata.ReadTarget(file)
	}
	if err != nil {
		defer opened.Close()
		return nil, Blame(opened, err)
	}
	return opened, nil
}

// Blame returns ErrChanged in place of an error that may only come of a change to the file.
func Blame(file File, err error) error {
	if errors.Is(file.Verify(), ErrChanged) {
		return ErrChanged
	}
	return err
}

type liveFile struct {
	Descriptor
	entry tree.Entry
}

func (f *liveFile) Verify() error {
	var (
		status unix.Statx_t
		now    tree.Entry
	)
	if err := f.Stat(&status); err != nil {
		return err
	}
	if metadata.Describe(&now, &status); !metadata.SameStamps(&f.entry, &now) {
		return ErrChanged
	}
	return nil
}

func (f *liveFile) Close() { _ = f.File.Close() }

// Descriptor is the Data of an open file, up to a size.
type Descriptor struct {
	dirfd.File
	Size int64
	// known is the last run that was found. Finding the end of a long one takes the kernel as long as it is.
	known atomic.Pointer[[2]int64]
}

// NextData implements Data. The seek also waits out a write that has stamped the file and is still copying.
func (d *Descriptor) NextData(offset int64) (start, end int64, err error) {
	if run := d.known.Load(); run != nil && run[0] <= offset && offset < run[1] {
		return offset, run[1], nil
	}
	start, end = offset, metadata.Seek(d.File, offset, unix.SEEK_HOLE, d.Size)
	if end <= start {
		start = metadata.Seek(d.File, offset, unix.SEEK_DATA, d.Size)
		if end = metadata.Seek(d.File, start, unix.SEEK_HOLE, d.Size); end <= start {
			end = d.Size // the file system calls one place both hole and data
		}
	}
	if d.Size > wire.PageSize {
		d.known.Store(&[2]int64{start, end})
	}
	return start, end, nil
}
