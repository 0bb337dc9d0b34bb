package standby

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/pages/source"
	"github.com/holdfast/holdfast/storage/pages/wire"
)

const (
	// largeMin is the size from which a file's page hashes are kept, and an update is made in place. A smaller file is
	// hashed or copied in less time than a sync takes.
	largeMin = 1 << 20
	// writeBehindBytes are written before the disk is set to work on them, so that the final sync has little to do.
	writeBehindBytes = 8 << 20
)

// newCopy is a file that is built out of sight.
type newCopy struct {
	*session
	op   *operation
	file dirfd.File
	sum  wire.Hash
	// resumed is the number of pages that an earlier connection may have written to.
	resumed       uint64
	size, pending int64
}

func (s *session) newCopy(op *operation, allocated uint64) (_ destination, err error) {
	if err := s.checkRoom(s.home, allocated); err != nil {
		return nil, err
	}
	c := &newCopy{session: s, op: op}
	// Nobody else can reach it yet, so it may have its permissions from the start.
	err = s.stageEntry(op, func(dir *dirfd.Dir, name string) (err error) {
		c.file, err = dir.CreateFile(name, uint32(op.entry.Mode)&0o777|0o600)
		return err
	})
	if err != nil {
		return nil, err
	}
	if op.entry.Size >= largeMin {
		op.hashes = s.index.NewList()
	}
	return c, nil
}

// resumeCopy goes on with whatever is there under the file's token. It hashes that, so it need not have been synced.
func (s *session) resumeCopy(op *operation, begin *wire.Begin) (destination, error) {
	op.staged, op.hashes = s.partial(begin.Token, "copy"), s.index.NewList()
	c := &newCopy{session: s, op: op, size: int64(op.entry.Size)}
	err := op.staged.use(func() (err error) { c.file, err = openOwn(op.staged.dir, op.staged.name, true); return err })
	if err != nil {
		return nil, err
	}
	var status unix.Statx_t
	err = op.staged.use(func() error { return errors.Join(c.file.Truncate(c.size), c.file.Stat(&status)) })
	if err == nil {
		err = s.checkRoom(s.home, begin.Allocated-min(begin.Allocated, status.Blocks*512))
	}
	if err != nil {
		return c, err
	}
	pages := source.Pages{Data: &source.Descriptor{File: c.file, Size: c.size}, Size: op.entry.Size}
	c.sum, err = pages.Digest(s.ctx, s.options.Workers, func(number uint64, hash wire.Hash) error {
		c.resumed = number + 1
		return op.hashes.Set(number, hash)
	})
	if err != nil && s.ctx.Err() != nil {
		op.staged.release(true)
	}
	return c, err
}

// openOwn opens a file in a private directory for writing, even if it has been given its final mode.
func openOwn(dir *dirfd.Dir, name string, create bool) (dirfd.File, error) {
	file, err := dir.OpenForUpdate(name, create)
	if errors.Is(err, unix.EACCES) && unix.Fchmodat(dir.Fd(), name, 0o600, 0) == nil {
		return dir.OpenForUpdate(name, create)
	}
	return file, err
}

func (c *newCopy) held() wire.Held   { return wire.Held{Pages: c.resumed} }
func (c *newCopy) digest() wire.Hash { return c.sum }
func (c *newCopy) close()            { _ = c.file.Close() } // a sync reports what went wrong

func (c *newCopy) segment(number uint64) (wire.Segment, error) {
	if c.op.hashes == nil {
		return wire.Segment{}, nil
	}
	hashes, err := c.op.hashes.Segment(number)
	if err != nil {
		return wire.Segment{}, err
	}
	return *hashes, nil
}

func (c *newCopy) write(page *wire.Page) (err error) {
	var old wire.Hash
	if c.op.hashes != nil {
		if old, err = c.op.hashes.Get(page.Number); err == nil {
			err = c.op.hashes.Set(page.Number, page.Hash)
		}
	}
	if err == nil {
		err = writePage(c.file, page, old != wire.Hash{})
	}
	c.sum.Toggle(page.Number, old)
	c.sum.Toggle(page.Number, page.Hash)
	c.size = max(c.size, page.End())
	if c.pending += int64(len(page.Data)); c.pending >= writeBehindBytes {
		c.pending = 0
		_ = unix.SyncFileRange(c.file.Fd(), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // only a head start
	}
	return err
}

func (c *newCopy) finish() error {
	return c.op.staged.use(func() error {
		if c.size != int64(c.op.entry.Size) {
			if err := c.file.Truncate(int64(c.op.entry.Size)); err != nil {
				return err
			}
		}
		c.unsynced.addCopyOf(c.file)
		return c.op.complete(c.file)
	})
}

var zeros [wire.PageSize]byte

// writePage writes a page's data and, if there may be something in their place, makes its holes.
func writePage(file dirfd.File, page *wire.Page, overwriting bool) error {
	data, write := page.Data, file.WriteUncachedAt
	if overwriting {
		write = file.WriteAt
	}
	for start, end := range wire.Runs(page.Blocks) {
		run := data[:min(end-start, len(data))]
		if err := write(run, page.Offset()+int64(start)); err != nil {
			return err
		}
		data = data[len(run):]
	}
	if !overwriting {
		return nil
	}
	for start, end := range wire.Runs(^page.Blocks) {
		err := file.Punch(page.Offset()+int64(start), int64(end-start))
		if errors.Is(err, unix.ENOTSUP) {
			err = writeZeros(file, page.Offset()+int64(start), int64(end-start))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeZeros stands in for a hole on a file system that has none. It does not extend the file.
func writeZeros(file dirfd.File, offset, length int64) error {
	var status unix.Statx_t
	if err := file.Stat(&status); err != nil {
		return err
	}
	return file.WriteAt(zeros[:max(min(length, int64(status.Size)-offset), 0)], offset)
}
