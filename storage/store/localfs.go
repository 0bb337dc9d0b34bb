package store

import (
	"errors"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// localFS is the real file system, with what a store needs beyond Pebble's own use of it.
type localFS struct{ vfs.FS }

// Create makes a file that only its owner can read.
func (l localFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := l.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	_ = unix.Fchmod(int(file.Fd()), 0o600) // FAT has no modes, and the directory is private in any case
	return uncachedFile{file}, nil
}

// uncachedSizeMin is more than a pack of listings has, and those are read again at once.
const uncachedSizeMin = 4 << 20

// uncachedFile leaves the page cache once it is written, if it is large. A backup would otherwise push out what the
// server's users need, and the kernel would have to find fresh pages for every pack.
type uncachedFile struct{ vfs.File }

func (f uncachedFile) Close() error {
	if info, err := f.Stat(); err == nil && info.Size() >= uncachedSizeMin {
		_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) // drops only pages that are on the disk
	}
	return f.File.Close()
}

// Link gives a file a name that must be free, and may take away the old one: exFAT has no hard links, and NFS has no
// exclusive rename.
func (l localFS) Link(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) {
		return l.FS.Link(from, to)
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}
