package restore

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/spill"
	"github.com/holdfast/holdfast/storage/tree"
)

// links remembers where each file with several names was first restored.
type links struct {
	top *dirfd.Dir
	// first maps a link key to an inode number and a path.
	first *spill.Table
	// A key's lock is held until its first name is whole.
	locks [64]sync.Mutex
}

func newLinks(top *dirfd.Dir, scratch string) *links {
	return &links{top: top, first: spill.New(scratch)}
}

func (l *links) close() { l.first.Close() }

// linkedFile restores one name of a file that has several. If it cannot be linked, it becomes a copy.
func (r *restorer) linkedFile(w *worker, d *directory, entry *tree.Entry, key string) error {
	lock := &r.links.locks[xxh3.HashString(key)%uint64(len(r.links.locks))]
	lock.Lock()
	defer lock.Unlock()
	row, known, err := r.links.first.Get(key)
	if err != nil {
		return targetError{err}
	}
	var linkErr error
	if known {
		inode, path, _ := strings.Cut(row, " ")
		if linkErr = r.place(w, d, entry.Name, func(name string) error { return r.links.link(path, inode, d, name) }); linkErr == nil {
			r.Meter.Add(0, entry.Size)
			return nil
		}
	}
	// Alone, because a worker that is lent out while this lock is held might wait for the lock.
	created := r.place(w, d, entry.Name, func(name string) error { return r.create(w, d, name, entry, true) })
	if !isInPlace(created) {
		return created
	}
	var status unix.Statx_t
	if err := d.Lstat(entry.Name, &status); err != nil {
		return err
	}
	if err := r.links.first.Set(key, strconv.FormatUint(status.Ino, 10)+" "+d.Path(entry.Name)); err != nil {
		return targetError{err}
	}
	if linkErr != nil {
		return fmt.Errorf("restored as a copy, because it could not be linked: %w", linkErr)
	}
	return created
}

// link walks to the first name one element at a time, and makes sure that it still is the file that was restored there.
func (l *links) link(path, inode string, d *directory, name string) (err error) {
	file := l.top.File
	for element := range strings.SplitSeq(path, "/") {
		parent := file
		file, err = parent.Handle(element)
		if parent != l.top.File {
			_ = parent.Close()
		}
		if err != nil {
			return err
		}
	}
	defer file.Close()
	var status unix.Statx_t
	if err := file.Stat(&status); err != nil {
		return err
	}
	if strconv.FormatUint(status.Ino, 10) != inode {
		return errors.New("its first name has been replaced")
	}
	return file.Link(d.Dir, name)
}
