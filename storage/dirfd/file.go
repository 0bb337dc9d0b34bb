package dirfd

import (
	"errors"
	"io"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// File is a bare descriptor. It leaves out the poller, locks and finalizer of an os.File, which cost as much as
// reading a small file does. Its errors are plain errnos: the caller knows the path.
type File struct {
	fd       int
	pathOnly bool
}

// OpenFile opens a regular file for reading. If something else has taken its place, the call does not block.
func (d *Dir) OpenFile(name string) (File, error) {
	return openQuietly(d.fd, name, unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY)
}

// OpenLeasedFile opens a regular file that Samba or the NFS server has lent to a client, for which OpenFile fails with
// EWOULDBLOCK. It waits until the lease is given back, which the kernel enforces after fs.lease-break-time.
func (d *Dir) OpenLeasedFile(name string) (File, error) {
	handle, err := d.Handle(name)
	if err != nil {
		return File{}, err
	}
	defer handle.Close()
	var status unix.Statx_t
	if err := handle.Stat(&status); err != nil {
		return File{}, err
	}
	if status.Mode&unix.S_IFMT != unix.S_IFREG {
		return File{}, unix.ENXIO
	}
	return openQuietly(unix.AT_FDCWD, handle.procPath(), 0)
}

// CreateFile creates a regular file that does not exist yet.
func (d *Dir) CreateFile(name string, mode uint32) (File, error) {
	return open(d.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, mode)
}

// Handle refers to an entry of this directory, of any type, without opening it. Only its metadata can be used.
func (f File) Handle(name string) (File, error) {
	file, err := open(f.fd, name, unix.O_PATH|unix.O_NOFOLLOW, 0)
	file.pathOnly = true
	return file, err
}

// Link gives the file another name, in a directory.
func (f File) Link(dir *Dir, name string) error {
	return unix.Linkat(unix.AT_FDCWD, f.procPath(), dir.fd, name, unix.AT_SYMLINK_FOLLOW)
}

// Fd returns the descriptor.
func (f File) Fd() int { return f.fd }

// Close closes the descriptor.
func (f File) Close() error { return unix.Close(f.fd) }

// Stat reads the file's status.
func (f File) Stat(status *unix.Statx_t) error { return statx(f.fd, "", unix.AT_EMPTY_PATH, status) }

// ReadAt fills the buffer, or as much of it as the file has.
func (f File) ReadAt(buffer []byte, offset int64) (filled int, err error) {
	for filled < len(buffer) {
		var n int
		err = retry(func() (err error) { n, err = unix.Pread(f.fd, buffer[filled:], offset+int64(filled)); return err })
		if err != nil || n == 0 {
			break
		}
		filled += n
	}
	return filled, err
}

// WriteAt writes all of data.
func (f File) WriteAt(data []byte, offset int64) error {
	for len(data) > 0 {
		var n int
		if err := retry(func() (err error) { n, err = unix.Pwrite(f.fd, data, offset); return err }); err != nil {
			return err
		}
		if n == 0 {
			return io.ErrShortWrite
		}
		data, offset = data[n:], offset+int64(n)
	}
	return nil
}

// uncachedBytesMin leaves out short writes, which are better written back together.
const uncachedBytesMin = 64 << 10

// WriteUncachedAt is WriteAt for data that nobody is about to read. Where the kernel can, it forgets the pages once they
// are on the disk, so that a long copy uses the same memory over and over and displaces nothing.
func (f File) WriteUncachedAt(data []byte, offset int64) error {
	if len(data) >= uncachedBytesMin {
		if n, err := unix.Pwritev2(f.fd, [][]byte{data}, offset, unix.RWF_DONTCACHE); err == nil && n == len(data) {
			return nil
		}
	}
	return f.WriteAt(data, offset) // which also tells what is wrong
}

// Chmod sets the permission bits.
func (f File) Chmod(mode uint32) error {
	if f.pathOnly {
		return unix.Chmod(f.procPath(), mode)
	}
	return unix.Fchmod(f.fd, mode)
}

// XattrNames lists the extended attributes. A file system that has none lists none.
func (f File) XattrNames() ([]string, error) {
	list, err := sized(func(buffer []byte) (int, error) {
		if f.pathOnly {
			return unix.Listxattr(f.procPath(), buffer)
		}
		return unix.Flistxattr(f.fd, buffer)
	})
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	if err != nil || len(list) == 0 {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(string(list), "\x00"), "\x00"), nil
}

// Xattr reads an extended attribute.
func (f File) Xattr(name string) ([]byte, error) {
	return sized(func(buffer []byte) (int, error) {
		if f.pathOnly {
			return unix.Getxattr(f.procPath(), name, buffer)
		}
		return unix.Fgetxattr(f.fd, name, buffer)
	})
}

// SetXattr writes an extended attribute.
func (f File) SetXattr(name string, value []byte) error {
	if f.pathOnly {
		return unix.Setxattr(f.procPath(), name, value, 0)
	}
	return unix.Fsetxattr(f.fd, name, value, 0)
}

// RemoveXattr removes an extended attribute.
func (f File) RemoveXattr(name string) error {
	if f.pathOnly {
		return unix.Removexattr(f.procPath(), name)
	}
	return unix.Fremovexattr(f.fd, name)
}

// procPath names the very file that a handle refers to, for the calls that do not take an O_PATH descriptor.
func (f File) procPath() string { return "/proc/self/fd/" + strconv.Itoa(f.fd) }

// sized asks for the size of a value and then for the value, again if it has grown in between.
func sized(read func(buffer []byte) (int, error)) ([]byte, error) {
	for attempt := 1; ; attempt++ {
		size, err := read(nil)
		if err != nil || size == 0 {
			return nil, err
		}
		buffer := make([]byte, size)
		if size, err = read(buffer); err == nil {
			return buffer[:size], nil
		}
		if !errors.Is(err, unix.ERANGE) || attempt == 8 {
			return nil, err
		}
	}
}

// openQuietly opens for reading without moving the access time, which only root and the owner may ask for.
func openQuietly(at int, name string, flags int) (File, error) {
	file, err := open(at, name, flags|unix.O_NOATIME, 0)
	if errors.Is(err, unix.EPERM) {
		return open(at, name, flags, 0)
	}
	return file, err
}

func open(at int, name string, flags int, mode uint32) (file File, err error) {
	err = retry(func() (err error) { file.fd, err = unix.Openat(at, name, flags|unix.O_CLOEXEC, mode); return err })
	return file, err
}

func statx(at int, name string, flags int, status *unix.Statx_t) error {
	flags |= unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT
	return retry(func() error { return unix.Statx(at, name, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME, status) })
}

// retry repeats a call that one of the Go runtime's signals interrupted, as happens on FUSE and CIFS.
func retry(call func() error) error {
	for {
		if err := call(); err == nil || !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
