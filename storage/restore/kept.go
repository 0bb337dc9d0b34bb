package restore

import (
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/tree"
)

// A kept view is never trusted and never needed: whatever goes wrong with it, the store is read instead.

// keptAt opens the top of the kept view or, by name, one of its roots.
func (r *restorer) keptAt(name string) *dirfd.Dir {
	if r.Native == "" {
		return nil
	}
	dir, _ := dirfd.Open(filepath.Join(r.Native, name))
	return dir
}

func (r *restorer) keptBelow(parent *directory, name string) *dirfd.Dir {
	if parent.kept == nil {
		return nil
	}
	if parent.entry.Has(tree.Gathering) {
		return r.keptAt(name)
	}
	dir, _ := parent.kept.Child(name)
	return dir
}

func (d *directory) closeKept() {
	if d.kept != nil {
		d.kept.Close()
	}
}

// keptFile is a file in a kept view.
type keptFile struct{ dirfd.File }

// openKept returns nil unless the kept view has a regular file of the entry's size.
func (d *directory) openKept(entry *tree.Entry) *keptFile {
	var status unix.Statx_t
	if d.kept == nil || entry.Size == 0 || d.kept.Lstat(entry.Name, &status) != nil ||
		status.Mode&unix.S_IFMT != unix.S_IFREG || status.Size != entry.Size {
		return nil
	}
	file, err := d.kept.OpenFile(entry.Name)
	if err != nil {
		return nil
	}
	return &keptFile{file}
}

func (k *keptFile) close() {
	if k != nil {
		_ = k.Close()
	}
}

// readChunk fills a buffer of the chunk's length: from the kept view if that has the very bytes, or else from the store.
func (r *restorer) readChunk(kept *keptFile, wanted chunk, buffer []byte) (isNative bool, err error) {
	if kept != nil {
		if size, _ := kept.ReadAt(buffer, int64(wanted.start)); size == len(buffer) && r.objects.Sum(buffer) == wanted.ID {
			return true, nil
		}
	}
	read, err := wanted.Read(r.objects.Into(buffer))
	copy(buffer, read) // free, as long as the reader puts it there
	return false, err
}
