package simdisk

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// file is an open file or directory, and implements vfs.File.
type file struct {
	disk   *Disk
	node   *node
	path   string
	offset int64
}

func (f *file) ReadAt(buffer []byte, offset int64) (int, error) {
	if err := f.disk.before(Op{Verb: Read, Path: f.path}); err != nil {
		return 0, err
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return bytes.NewReader(f.node.data).ReadAt(buffer, offset)
}

func (f *file) Read(buffer []byte) (int, error) {
	n, err := f.ReadAt(buffer, f.offset)
	if f.offset += int64(n); n > 0 && err == io.EOF { //nolint:errorlint // io.EOF is never wrapped
		err = nil
	}
	return n, err
}

func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	if err := f.disk.before(Op{Verb: Write, Path: f.path}); err != nil {
		return 0, err
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	n, end := f.node, int(offset)+len(data)
	if int(offset) > len(n.data) && int64(end) <= n.reservedBytes && bytes.Count(data, []byte{0}) == len(data) {
		return len(data), nil // it only pins a reservation, which then needs no memory
	}
	if growth := blocks(end) - blocks(len(n.data)); !f.disk.options.ReservationsOnly && growth > 0 && growth > f.disk.free() {
		return 0, syscall.ENOSPC
	}
	n.write(data, int(offset))
	return len(data), nil
}

func (f *file) Write(data []byte) (int, error) {
	n, err := f.WriteAt(data, f.offset)
	f.offset += int64(n)
	return n, err
}

// Preallocate takes no room for a database's log, which is replaced in the background.
func (f *file) Preallocate(offset, length int64) error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	growth := offset + length - f.node.reservedBytes
	switch {
	case growth <= 0 || path.Ext(f.path) == ".log":
	case growth > f.disk.free():
		return syscall.ENOSPC
	default:
		f.node.reservedBytes += growth
	}
	return nil
}

func (f *file) Sync() error {
	f.disk.mu.Lock()
	op := Op{Verb: Sync, Path: f.path, DirtyBytes: f.node.dirtyTo - f.node.dirtyFrom}
	f.disk.mu.Unlock()
	if err := f.disk.before(op); err != nil {
		return err
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.node.sync()
	return nil
}

func (f *file) Stat() (vfs.FileInfo, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return info{path.Base(f.path), int64(len(f.node.data)), f.node.isDir()}, nil
}

func (f *file) SyncData() error           { return f.Sync() }
func (*file) SyncTo(int64) (bool, error)  { return false, nil }
func (*file) Prefetch(int64, int64) error { return nil }
func (*file) Fd() uintptr                 { return vfs.InvalidFd }
func (*file) Close() error                { return nil }

type info struct {
	name  string
	size  int64
	isDir bool
}

func (i info) Name() string         { return i.name }
func (i info) Size() int64          { return i.size }
func (i info) IsDir() bool          { return i.isDir }
func (info) ModTime() time.Time     { return time.Time{} }
func (info) Sys() any               { return nil }
func (info) DeviceID() vfs.DeviceID { return vfs.DeviceID{} }

func (i info) Mode() fs.FileMode {
	if i.isDir {
		return fs.ModeDir | 0o700
	}
	return 0o600
}
