// Package archive writes part of a snapshot as a POSIX (pax) tar stream.
package archive

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/spill"
	"github.com/holdfast/holdfast/storage/tree"
)

// Options are an export's surroundings.
type Options struct {
	Scratch string
	// Absent is told of each entry whose contents the backup could not read.
	Absent func(path string)
}

var typeFlags = map[tree.Type]byte{
	tree.File: tar.TypeReg, tree.Directory: tar.TypeDir, tree.Symlink: tar.TypeSymlink,
	tree.FIFO: tar.TypeFifo, tree.CharDevice: tar.TypeChar, tree.BlockDevice: tar.TypeBlock,
}

// Write writes an entry and all below it, under their paths in the dataset. After an error the stream has no end marker.
func Write(ctx context.Context, out io.Writer, objects tree.Getter, path string, top *tree.Entry, options Options) error {
	w := &writer{Options: options, tar: tar.NewWriter(out), objects: objects, firstNames: spill.New(options.Scratch)}
	defer w.firstNames.Close()
	visit := func(path *tree.Path, entry *tree.Entry) error {
		if err := w.entry(path.String(), entry); err != nil {
			return fmt.Errorf("%q: %w", path, err)
		}
		return context.Cause(ctx)
	}
	if path != "" {
		if err := visit(tree.NewPath(path), top); err != nil {
			return err
		}
	}
	if err := tree.Walk(objects, tree.NewPath(path), top, visit); err != nil {
		return err
	}
	return w.tar.Close()
}

type writer struct {
	Options
	tar        *tar.Writer
	objects    tree.Getter
	firstNames *spill.Table // by link key
}

// GNU tar escapes these in the name of an attribute, since a pax key ends at "=".
var xattrNameEscaper = strings.NewReplacer("%", "%25", "=", "%3D")

func (w *writer) entry(path string, entry *tree.Entry) error {
	if entry.Has(tree.ContentAbsent) && entry.Has(tree.Unreadable) {
		w.Absent(path)
	}
	if entry.Type == tree.Socket || !entry.IsDir() && entry.Has(tree.ContentAbsent) {
		return nil // tar has no type for a socket
	}
	header := &tar.Header{
		Format: tar.FormatPAX, Typeflag: typeFlags[entry.Type], Name: path, Linkname: entry.Target,
		Mode: int64(entry.Mode), Uid: int(entry.UID), Gid: int(entry.GID), ModTime: entry.Mtime.Std(),
		Devmajor: int64(unix.Major(entry.Device)), Devminor: int64(unix.Minor(entry.Device)),
		PAXRecords: map[string]string{},
	}
	if entry.IsDir() {
		header.Name += "/"
	}
	for _, xattr := range entry.Xattrs {
		header.PAXRecords["SCHILY.xattr."+xattrNameEscaper.Replace(xattr.Name)] = xattr.Value
	}
	if key := entry.LinkKey(); key != "" {
		first, seen, err := w.firstNames.Get(key)
		if seen {
			header.Typeflag, header.Linkname = tar.TypeLink, first
		} else if err == nil {
			err = w.firstNames.Set(key, path)
		}
		if err != nil {
			return err
		}
	}
	if header.Typeflag != tar.TypeReg {
		return w.tar.WriteHeader(header)
	}
	header.Size = int64(entry.Size)
	if err := w.tar.WriteHeader(header); err != nil {
		return err
	}
	return tree.WriteContent(w.tar, w.objects, entry)
}
