// Package simdisk is a file system in memory that knows what has been synced.
//
// It promises no more than POSIX does. A power cut keeps what was synced, any subset of a directory's other changes, and
// any prefix of a file's other bytes. Which ones depends only on the number that the cut is given.
package simdisk

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// BlockBytes is the unit in which files take up room.
const BlockBytes = 4096

// Verb is a kind of operation.
type Verb string

// The operations that Options.Before is told of. All but Read change the disk.
const (
	Read   Verb = "read"
	Create Verb = "create"
	Write  Verb = "write"
	Sync   Verb = "sync"
	Link   Verb = "link"
	Rename Verb = "rename"
	Remove Verb = "remove"
)

// Op is an operation that is about to happen.
type Op struct {
	Verb Verb
	Path string
	// DirtyBytes is how much a Sync has to write.
	DirtyBytes int
}

// Options describe a disk.
type Options struct {
	CapacityBytes int64
	// ReservationsOnly has just preallocated bytes take up room. It is for a database whose files grow and shrink in the
	// background, at moments that no seed decides.
	ReservationsOnly bool
}

// Disk is a vfs.FS. It is safe for concurrent use.
type Disk struct {
	// Before, if not nil, may hold up an operation or fail it. It is called with no lock held.
	Before func(Op) error

	mu      sync.Mutex
	options Options
	root    *node
	// greedy says that another program takes every block that is freed.
	greedy bool
}

// New returns an empty disk.
func New(options Options) *Disk { return &Disk{options: options, root: newDirectory()} }

// Fill leaves so many bytes free. With greedy, what is freed later is taken too.
func (d *Disk) Fill(freeBytes int64, greedy bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.options.CapacityBytes, d.greedy = d.used()+freeBytes, greedy
}

// Resize undoes Fill.
func (d *Disk) Resize(capacityBytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.options.CapacityBytes, d.greedy = capacityBytes, false
}

func (d *Disk) used() int64 { return d.root.room(d.options.ReservationsOnly) }

func (d *Disk) free() int64 {
	if d.greedy {
		return 0
	}
	return max(d.options.CapacityBytes-d.used(), 0)
}

func (d *Disk) before(op Op) error {
	if d.Before == nil {
		return nil
	}
	return d.Before(op)
}

// at runs use, under the lock, on the directory that holds a path. An error names no file, since some names are random.
func (d *Disk) at(verb Verb, name string, use func(parent *node, base string) error) error {
	if err := d.before(Op{Verb: verb, Path: name}); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	parent := d.find(path.Dir(name))
	if parent == nil || !parent.isDir() {
		return syscall.ENOENT
	}
	return use(parent, path.Base(name))
}

func elements(name string) []string {
	return strings.FieldsFunc(path.Clean("/"+name), func(c rune) bool { return c == '/' })
}

func (d *Disk) find(name string) *node {
	found := d.root
	for _, element := range elements(name) {
		if found = found.entries[element]; found == nil {
			break
		}
	}
	return found
}

// Create implements vfs.FS.
func (d *Disk) Create(name string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	created := &node{}
	if err := d.at(Create, name, func(parent *node, base string) error {
		parent.change(change{name: base, node: created})
		return nil
	}); err != nil {
		return nil, err
	}
	return &file{disk: d, node: created, path: name}, nil
}

// Link implements vfs.FS.
func (d *Disk) Link(from, to string) error {
	return d.at(Link, to, func(parent *node, base string) error {
		linked := d.find(from)
		switch {
		case linked == nil:
			return syscall.ENOENT
		case parent.entries[base] != nil:
			return syscall.EEXIST
		}
		parent.change(change{name: base, node: linked})
		return nil
	})
}

// Rename implements vfs.FS, within one directory.
func (d *Disk) Rename(from, to string) error {
	return d.at(Rename, to, func(parent *node, base string) error {
		moved := d.find(from)
		switch {
		case moved == nil:
			return syscall.ENOENT
		case path.Dir(from) != path.Dir(to):
			return syscall.EXDEV
		}
		parent.change(change{name: base, node: moved, from: path.Base(from)})
		return nil
	})
}

// Remove implements vfs.FS.
func (d *Disk) Remove(name string) error {
	return d.at(Remove, name, func(parent *node, base string) error {
		if parent.entries[base] == nil {
			return syscall.ENOENT
		}
		parent.change(change{from: base})
		return nil
	})
}

// RemoveAll implements vfs.FS.
func (d *Disk) RemoveAll(name string) error {
	if err := d.Remove(name); !os.IsNotExist(err) {
		return err
	}
	return nil
}

// Open implements vfs.FS.
func (d *Disk) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	found := d.find(name)
	if found == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOENT}
	}
	return &file{disk: d, node: found, path: name}, nil
}

// OpenDir implements vfs.FS.
func (d *Disk) OpenDir(name string) (vfs.File, error) { return d.Open(name) }

// OpenReadWrite implements vfs.FS.
func (d *Disk) OpenReadWrite(name string, category vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	if opened, err := d.Open(name); err == nil {
		return opened, nil
	}
	return d.Create(name, category)
}

// ReuseForWrite implements vfs.FS.
func (d *Disk) ReuseForWrite(from, to string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	if err := d.Rename(from, to); err != nil {
		return nil, err
	}
	return d.Open(to)
}

// MkdirAll implements vfs.FS.
func (d *Disk) MkdirAll(dir string, _ os.FileMode) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	parent := d.root
	for _, element := range elements(dir) {
		if parent.entries[element] == nil {
			parent.change(change{name: element, node: newDirectory()})
		}
		if parent = parent.entries[element]; !parent.isDir() {
			return syscall.ENOTDIR
		}
	}
	return nil
}

// Lock implements vfs.FS. It excludes nobody: each process has a Copy of its own.
func (*Disk) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

// List implements vfs.FS.
func (d *Disk) List(dir string) ([]string, error) {
	if err := d.before(Op{Verb: Read, Path: dir}); err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	found := d.find(dir)
	if found == nil {
		return nil, syscall.ENOENT
	}
	return slices.Sorted(maps.Keys(found.entries)), nil
}

// Stat implements vfs.FS.
func (d *Disk) Stat(name string) (vfs.FileInfo, error) {
	opened, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	return opened.Stat()
}

// GetDiskUsage implements vfs.FS.
func (d *Disk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	free, used := uint64(d.free()), uint64(d.used())
	return vfs.DiskUsage{AvailBytes: free, UsedBytes: used, TotalBytes: max(free+used, BlockBytes)}, nil
}

// PathBase implements vfs.FS.
func (*Disk) PathBase(name string) string { return path.Base(name) }

// PathJoin implements vfs.FS.
func (*Disk) PathJoin(parts ...string) string { return path.Join(parts...) }

// PathDir implements vfs.FS.
func (*Disk) PathDir(name string) string { return path.Dir(name) }

// Unwrap implements vfs.FS.
func (*Disk) Unwrap() vfs.FS { return nil }
