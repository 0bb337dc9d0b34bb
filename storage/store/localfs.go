package store

import (
	"errors"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// localFS is the real file system, with the two things that a store needs beyond Pebble's own use of it.
type localFS struct{ vfs.FS }

// Create makes a file that only its owner can read.
func (l localFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := l.FS.Create(name, category)
	if err == nil {
		_ = unix.Fchmod(int(file.Fd()), 0o600) // FAT has no modes, and the directory is private in any case
	}
	return file, err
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
