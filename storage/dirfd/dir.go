// Package dirfd walks directories by descriptor.
//
// Below the top directory every operation names a single element relative to an open directory. So no link is ever
// followed, and neither the length of a path nor the number of descriptors limits the depth.
package dirfd

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// heldDepthMax is the depth down to which a directory stays open while one of its children is.
const heldDepthMax = 48

// Identity tells files apart while they exist and their file system stays mounted.
type Identity struct{ Device, Inode uint64 }

// IdentityOf returns the identity in a file's status.
func IdentityOf(status *unix.Statx_t) Identity {
	return Identity{Device: unix.Mkdev(status.Dev_major, status.Dev_minor), Inode: status.Ino}
}

// Identities returns the identities of those of the paths that exist.
func Identities(paths []string) []Identity {
	var found []Identity
	for _, path := range paths {
		var status unix.Statx_t
		if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO, &status) == nil {
			found = append(found, IdentityOf(&status))
		}
	}
	return found
}

// Dir is an open directory. Unless it is Deep, it is safe for concurrent use.
type Dir struct {
	File
	// Status is the directory's status when it was opened.
	Status unix.Statx_t

	parent *Dir
	name   string
	depth  int
}

// Open opens the top of a walk. Links in this path, which a user chose, are followed.
func Open(path string) (*Dir, error) {
	dir := &Dir{}
	if err := dir.open(unix.AT_FDCWD, path, 0); err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return dir, nil
}

// ErrLinked means that a path which must be exact leads through a link.
var ErrLinked = errors.New("it leads through a symbolic link, which a path from a remote caller must not")

// OpenExact opens the top of a walk by a clean, absolute path, and follows no link at all. With a mode other than 0 it
// creates the directories that are missing, the last with that mode.
func OpenExact(path string, mode uint32) (*Dir, error) {
	dir, err := Open("/")
	for rest := strings.TrimPrefix(path, "/"); err == nil && rest != ""; {
		var name string
		if name, rest, _ = strings.Cut(rest, "/"); mode != 0 && rest != "" {
			_ = unix.Mkdirat(dir.fd, name, 0o777) // opening says what is wrong
		} else if mode != 0 {
			_ = unix.Mkdirat(dir.fd, name, mode)
		}
		parent := dir
		dir = &Dir{}
		if err = dir.open(parent.fd, name, unix.O_NOFOLLOW); err != nil {
			var status unix.Statx_t
			if parent.Lstat(name, &status) == nil && status.Mode&unix.S_IFMT == unix.S_IFLNK {
				err = ErrLinked
			}
			err = &os.PathError{Op: "open", Path: path, Err: err}
		}
		parent.Close()
	}
	if err != nil {
		return nil, err
	}
	return dir, nil
}

// Child opens a subdirectory. A Deep directory cannot be used again until the child is closed.
func (d *Dir) Child(name string) (*Dir, error) {
	child := &Dir{parent: d, name: name, depth: d.depth + 1}
	if err := child.open(d.fd, name, unix.O_NOFOLLOW); err != nil {
		return nil, err
	}
	if d.Deep() {
		d.release()
	}
	return child, nil
}

// Deep says that the directory gives up its descriptor to its open child, and so must be walked by one goroutine.
func (d *Dir) Deep() bool { return d.depth > heldDepthMax }

// Close closes the directory. If that leaves no way back to a Deep parent, operations on the parent fail with EBADF.
func (d *Dir) Close() {
	if parent := d.parent; parent != nil && parent.Deep() && !parent.reopen(d.fd, "..") {
		parent.reopenByName()
	}
	d.release()
}

// Identity returns the directory's identity.
func (d *Dir) Identity() Identity { return IdentityOf(&d.Status) }

// IsMountPoint says whether a file system is mounted on the directory.
func (d *Dir) IsMountPoint() bool { return d.Status.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 }

// Path returns the path of an entry from the top of the walk. With an empty name, it is the directory's own.
func (d *Dir) Path(name string) string {
	elements := make([]string, 0, d.depth+1)
	if name != "" {
		elements = append(elements, name)
	}
	for ; d.parent != nil; d = d.parent {
		elements = append(elements, d.name)
	}
	slices.Reverse(elements)
	return strings.Join(elements, "/")
}

// Lstat reads the status of an entry.
func (d *Dir) Lstat(name string, status *unix.Statx_t) error { return statx(d.fd, name, 0, status) }

var direntBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// Names passes the directory's names to take, some at a time and in no order. It can be called once.
func (d *Dir) Names(take func(names []string)) error {
	buffer, _ := direntBuffers.Get().(*[64 << 10]byte)
	defer direntBuffers.Put(buffer)
	for {
		var size int
		err := retry(func() (err error) { size, err = unix.Getdents(d.fd, buffer[:]); return err })
		if err != nil || size == 0 {
			return err
		}
		_, _, names := unix.ParseDirent(buffer[:size], -1, make([]string, 0, size/24))
		take(names)
	}
}

func (d *Dir) open(at int, name string, flags int) (err error) {
	if d.File, err = openQuietly(at, name, flags|unix.O_DIRECTORY); err != nil {
		return err
	}
	if err = d.Stat(&d.Status); err != nil {
		d.release()
	}
	return err
}

func (d *Dir) release() {
	_ = d.File.Close() // nothing was written through it
	d.fd = -1
}

// reopen gets the descriptor back, if the name still leads to the same directory.
func (d *Dir) reopen(at int, name string) bool {
	var again Dir
	if again.open(at, name, unix.O_NOFOLLOW) != nil {
		return false
	}
	if again.Identity() != d.Identity() {
		again.release()
		return false
	}
	d.File = again.File
	return true
}

func (d *Dir) reopenByName() {
	if d.parent.Deep() {
		d.parent.reopenByName()
		defer d.parent.release()
	}
	d.reopen(d.parent.fd, d.name)
}
