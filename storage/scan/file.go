package scan

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/chunk"
	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/metadata"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

const (
	// blockSize is the smallest size at which a file can have both data and a hole.
	blockSize = 1024
	// readAttemptsMax bounds how often a file is read that is replaced each time, and how often a small one is read
	// that changes each time.
	readAttemptsMax = 3
)

var errReplaced = errors.New("it was replaced each time that it was read")

// read completes an entry that is not a directory, and whose status is already in it.
func (s *scanner) read(w *worker, d *directory, entry *tree.Entry) error {
	for attempt := 1; ; attempt++ {
		var err error
		if entry.Type == tree.File && !s.MetadataOnly {
			err = s.readFile(w, d, entry)
		} else {
			err = s.readMetadata(d, entry)
		}
		changed := errors.Is(err, ErrChanged)
		if s.held != nil && (changed || errors.Is(err, errReplaced)) {
			s.notice(d.path(entry.Name), ErrChanged, false) // even if the next attempt succeeds, the file was not held
		}
		if changed && (attempt == readAttemptsMax || entry.Size >= largeFileSize) {
			entry.Flags |= tree.ReadAgain
			s.notice(d.path(entry.Name), ErrChanged, false)
			return nil
		}
		if !changed && (!errors.Is(err, errReplaced) || attempt == readAttemptsMax) {
			return err
		}
		var status unix.Statx_t
		if err := d.Lstat(entry.Name, &status); err != nil {
			return sourceError{err}
		}
		if status.Mode&unix.S_IFMT == unix.S_IFDIR {
			return sourceError{errors.New("it became a directory while it was read")}
		}
		*entry = tree.Entry{Name: entry.Name}
		s.describe(entry, &status, d)
	}
}

// readMetadata reads attributes and a link's target, without opening the entry.
func (s *scanner) readMetadata(d *directory, entry *tree.Entry) error {
	now := s.instant(d)
	handle, err := d.Handle(entry.Name)
	if err != nil {
		return sourceError{err}
	}
	defer handle.Close()
	if entry.Type == tree.Symlink {
		if entry.Target, err = metadata.ReadTarget(handle); err != nil {
			return s.finishRead(handle, d, entry, sourceError{err})
		}
	}
	if entry.Type == tree.File {
		entry.Flags |= tree.ContentAbsent
	}
	d.volume.stamps.DistrustIfRecent(entry, now)
	return s.finishRead(handle, d, entry, nil)
}

func (s *scanner) readFile(w *worker, d *directory, entry *tree.Entry) error {
	file, err := d.OpenFile(entry.Name)
	if errors.Is(err, unix.EWOULDBLOCK) {
		file, err = d.OpenLeasedFile(entry.Name)
	}
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENXIO) {
		return sourceError{errReplaced}
	}
	if err != nil {
		return sourceError{err}
	}
	defer file.Close()
	d.volume.stamps.DistrustIfRecent(entry, s.rearm(d, file))
	if s.held.clone(d, file, entry) {
		return s.finishRead(file, d, entry, nil)
	}

	// A file with several names is read once, provided that its stamps would show a change in between.
	var linkKey string
	if entry.Links > 1 && !entry.Has(tree.ReadAgain) {
		stamps := *entry
		stamps.Name, stamps.Atime = "", tree.Time{}
		linkKey = string(stamps.Encode())
		if known, found, err := s.links.Get(linkKey); err != nil {
			return err
		} else if found {
			other, err := tree.DecodeEntry([]byte(known))
			entry.Content = other.Content
			s.Meter.Add(0, entry.Size)
			return s.finishRead(file, d, entry, err)
		}
	}
	size := entry.Size
	err = s.readContent(w, file, entry)
	sizeRead := entry.Size
	entry.Size = size
	if err = s.finishRead(file, d, entry, err); err == nil && sizeRead != size {
		err = ErrChanged
	}
	entry.Size = sizeRead
	if err == nil && linkKey != "" {
		return s.links.Set(linkKey, string(entry.Encode()))
	}
	return err
}

// finishRead adds the attributes, and compares the stamps with those from before the read.
func (s *scanner) finishRead(file dirfd.File, d *directory, entry *tree.Entry, err error) error {
	if err == nil {
		if entry.Xattrs, err = metadata.ReadXattrs(file); err != nil {
			err = sourceError{err}
		}
	} else if !errors.As(err, &sourceError{}) {
		return err
	}
	var (
		status unix.Statx_t
		after  tree.Entry
	)
	if err := file.Stat(&status); err != nil {
		return sourceError{err}
	}
	s.describe(&after, &status, d)
	switch {
	case after.Inode != entry.Inode || after.Type != entry.Type || after.Btime != entry.Btime:
		return sourceError{errReplaced}
	case err != nil:
		return err
	case !metadata.SameStamps(entry, &after):
		return ErrChanged
	}
	// Writeback has just placed the file's blocks. A file that is itself a mount point is not on this directory's volume.
	if entry.Allocated = after.Allocated; status.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		entry.Flags |= tree.ReadAgain
	}
	return nil
}

// readContent stores a file's bytes up to the size that it had, so that a file which keeps growing still ends. It sets
// the size to what there was to read. Holes are not read.
func (s *scanner) readContent(w *worker, file dirfd.File, entry *tree.Entry) error {
	size := int64(entry.Size)
	if size == 0 {
		return nil
	}
	dataEnd := size
	if size > blockSize || entry.Allocated == 0 {
		dataEnd = metadata.Seek(file, 0, unix.SEEK_HOLE, size)
	}
	if dataEnd == size && size <= chunk.SizeMax {
		data, err := s.readAt(w, file, w.Tools.buffer[:size], 0)
		if entry.Size = uint64(len(data)); err == nil && len(data) > 0 {
			entry.Content.ID, err = w.Tools.lane.Put(store.Content, data)
		}
		return err
	}
	content := newCutter(w)
	return content.finish(entry, s.readRuns(w, file, content, dataEnd, size))
}

// readRuns gives the cutter a file's runs of data and its holes. The first run ends at dataEnd.
func (s *scanner) readRuns(w *worker, file dirfd.File, content *cutter, dataEnd, size int64) error {
	for offset := int64(0); offset < size; dataEnd = metadata.Seek(file, offset, unix.SEEK_HOLE, size) {
		reached, err := s.readRun(w, file, content, offset, dataEnd)
		if err != nil || reached < dataEnd || dataEnd == size {
			return err
		}
		start := offset
		if offset = metadata.Seek(file, dataEnd, unix.SEEK_DATA, size); offset == start {
			// The file system calls one place both hole and data, so the rest is read as data.
			_, err := s.readRun(w, file, content, offset, size)
			return err
		}
		s.Meter.Add(0, uint64(offset-dataEnd))
		if err := content.addHole(uint64(offset - dataEnd)); err != nil {
			return err
		}
	}
	return nil
}

// readRun returns how far the file reached.
func (s *scanner) readRun(w *worker, file dirfd.File, content *cutter, offset, end int64) (int64, error) {
	err := content.addData(func(space []byte) (int, error) {
		data, err := s.readAt(w, file, space[:min(int64(len(space)), end-offset)], offset)
		offset += int64(len(data))
		return len(data), err
	})
	return offset, err
}

func (s *scanner) readAt(w *worker, file dirfd.File, space []byte, offset int64) ([]byte, error) {
	for owed := len(space); s.limiter != nil && owed > 0; owed -= s.limiter.Burst() {
		if err := s.limiter.WaitN(w.Context(), min(owed, s.limiter.Burst())); err != nil {
			return nil, err
		}
	}
	size, err := file.ReadAt(space, offset)
	if err != nil {
		return nil, sourceError{err}
	}
	s.Meter.Add(0, uint64(size))
	return space[:size], w.Err()
}
