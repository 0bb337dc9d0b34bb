package restore

import (
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/metadata"
	"github.com/holdfast/holdfast/storage/tree"
)

// inexactError is about an entry that is in place with its contents, but lacks some metadata.
type inexactError struct{ error }

func (e inexactError) Unwrap() error { return e.error }

func isInPlace(err error) bool { return err == nil || errors.As(err, &inexactError{}) }

// file restores an entry that is not a directory.
func (r *restorer) file(w *worker, d *directory, entry *tree.Entry) error {
	if entry.Has(tree.ContentAbsent) {
		return tree.ErrContentAbsent
	}
	if key := entry.LinkKey(); key != "" {
		return r.linkedFile(w, d, entry, key)
	}
	return r.place(w, d, entry.Name, func(name string) error { return r.create(w, d, name, entry, false) })
}

// place has an entry created. Where something may be in the way, that is under a temporary name and then renamed, so
// the old one stays until the new one is whole. The name is the same each time, so a second run clears up after the first.
func (r *restorer) place(w *worker, d *directory, name string, create func(name string) error) error {
	if d.fresh {
		return create(name)
	}
	temporary := fmt.Sprintf(".holdfast-%016x.tmp", xxh3.HashString(name))
	created := create(temporary)
	if errors.Is(created, unix.EEXIST) && unix.Unlinkat(d.Fd(), temporary, 0) == nil {
		created = create(temporary)
	}
	if !isInPlace(created) {
		return created
	}
	err := unix.Renameat(d.Fd(), temporary, d.Fd(), name)
	if errors.Is(err, unix.EISDIR) {
		if err = r.clearDirectory(w.Context(), d, name, r.removeEntry); err == nil {
			err = unix.Renameat(d.Fd(), temporary, d.Fd(), name)
		}
	}
	if err != nil {
		_ = unix.Unlinkat(d.Fd(), temporary, 0)
		return writing(err)
	}
	return created
}

// create makes an entry under a name that is free, and takes it away again unless its contents are whole.
func (r *restorer) create(w *worker, d *directory, name string, entry *tree.Entry, alone bool) error {
	file, err := r.makeNode(d, name, entry)
	if err != nil {
		return writing(err)
	}
	if entry.Type == tree.File {
		kept := d.openKept(entry)
		err = r.writeContent(w, transfer{File: file, kept: kept}, entry, alone)
		kept.close()
	}
	if err == nil {
		err = r.setMetadata(file, entry, d.handsDownACL)
	}
	if closeErr := file.Close(); closeErr != nil && isInPlace(err) {
		err = writing(closeErr)
	}
	if !isInPlace(err) {
		_ = unix.Unlinkat(d.Fd(), name, 0)
	}
	return err
}

// makeNode gives a file its permissions from the start where nobody else can reach it yet, which spares changing them.
func (r *restorer) makeNode(d *directory, name string, entry *tree.Entry) (dirfd.File, error) {
	if entry.Type == tree.File && d.fresh {
		return d.CreateFile(name, uint32(entry.Mode)&0o777|0o600)
	}
	return metadata.MakeNode(d.Dir, name, entry)
}
