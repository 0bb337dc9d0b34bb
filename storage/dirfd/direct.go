package dirfd

import (
	"errors"

	"golang.org/x/sys/unix"
)

// DirectAlignment divides the address, offset and length of a direct write. Go begins any large buffer at such an address.
const DirectAlignment = 4096

// Direct writes from the caller's memory to the disk, with no copy in the page cache. A write returns when the disk has
// taken it, and still needs a sync.
type Direct struct{ direct, ordinary File }

// OpenDirect returns nil unless the file system says that it takes such writes. The file must stay open meanwhile.
func (f File) OpenDirect() *Direct {
	var status unix.Statx_t
	if unix.Statx(f.fd, "", unix.AT_EMPTY_PATH, unix.STATX_DIOALIGN, &status) != nil || status.Mask&unix.STATX_DIOALIGN == 0 ||
		status.Dio_offset_align == 0 || max(status.Dio_offset_align, status.Dio_mem_align) > DirectAlignment {
		return nil
	}
	direct, err := open(unix.AT_FDCWD, f.procPath(), unix.O_WRONLY|unix.O_DIRECT, 0)
	if err != nil {
		return nil
	}
	return &Direct{direct, f}
}

// WriteAt writes all of data. What turns out not to be aligned goes through the page cache.
func (d *Direct) WriteAt(data []byte, offset int64) error {
	if err := d.direct.WriteAt(data, offset); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return d.ordinary.WriteAt(data, offset)
}

// Allocate gives a range its blocks, which read as zeros until they are written.
func (d *Direct) Allocate(offset, length int64) error {
	return retry(func() error { return unix.Fallocate(d.direct.fd, unix.FALLOC_FL_KEEP_SIZE, offset, length) })
}

// Close has nothing to report: each write has had its answer.
func (d *Direct) Close() { _ = d.direct.Close() }
