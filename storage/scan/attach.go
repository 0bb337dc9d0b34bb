package scan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// An Attachment is a file or directory that a snapshot has at Path, in place of whatever the scan found there. A
// directory that takes the place of another leaves that its owner, mode and attributes.
type Attachment struct {
	// Path is absolute, and inside the dataset. The directories above it are made if they are missing.
	Path string
	// Source is a local file, or a directory with all that it holds. Without it, the attachment is a file with the
	// bytes of Stream or, without that, of Data.
	Source string
	Stream io.Reader
	Data   []byte
	// Mode is the permissions of a file that has no Source, by default 0600.
	Mode uint32
	// Owner, if set, owns all of the attachment. Otherwise a Source keeps its owners, and other files get the owner of
	// their directory.
	Owner *Owner
}

// An Owner is a user and a group.
type Owner struct{ UID, GID uint32 }

// attachedVolume keeps the inode numbers of attachments apart from those of the dataset's files.
const attachedVolume = 1

func (a *Attachment) mark(entry *tree.Entry) {
	entry.Flags, entry.Volume = entry.Flags|tree.Attached, attachedVolume
	if a.Owner != nil {
		entry.UID, entry.GID = a.Owner.UID, a.Owner.GID
	}
}

// Attach stores attachments and adds them to the tree of a record that is not yet committed, so that whatever reads a
// snapshot has them. Unlike a scan it fails unless it reads every one whole: an application needs them all.
func Attach(ctx context.Context, objects *store.Writer, record *store.Record, attachments []Attachment, options Options) error {
	if len(attachments) == 0 {
		return nil
	}
	top, err := tree.DecodeEntry(record.Tree)
	if err != nil {
		return err
	}
	var trouble atomic.Pointer[Notice]
	s, err := newScanner(objects, Source{Paths: record.Paths(), MetadataOnly: record.MetadataOnly, Atime: record.Atime}, Options{
		Scratch: options.Scratch, Workers: options.Workers, Clock: options.Clock, Meter: options.Meter, Feed: options.Feed,
		Notice: func(notice Notice) { trouble.CompareAndSwap(nil, &notice) },
	})
	if err != nil {
		return err
	}
	edits, entries := make([]tree.Edit, len(attachments)), make([]tree.Entry, len(attachments))
	for i := range attachments {
		if edits[i], err = s.editFor(&attachments[i], &entries[i]); err != nil {
			return err
		}
	}
	err = s.run(ctx, func(w *worker) error {
		group := w.Group(false)
		for i := range attachments {
			group.Go(func(w *worker) error {
				if err := s.readAttachment(w, &attachments[i], &entries[i]); err != nil {
					return fmt.Errorf("attach %s: %w", attachments[i].Path, err)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if notice := trouble.Load(); notice != nil {
			return notice.asFailure()
		}
		if err := objects.Flush(); err != nil {
			return err
		}
		return tree.Apply(objects, w.Tools.lane, &top, edits)
	})
	if err == nil {
		record.Tree = top.Encode()
	}
	return err
}

func (n *Notice) asFailure() error {
	if errors.Is(n.Err, ErrChanged) {
		return fmt.Errorf("attach %s: it changed while it was read", n.Path)
	}
	return fmt.Errorf("attach %s: %w", n.Path, n.Err)
}

// editFor returns the edit that puts an attachment's entry in its place, once that has been read.
func (s *scanner) editFor(a *Attachment, entry *tree.Entry) (tree.Edit, error) {
	r, relative := s.roots.find(a.Path, false)
	if r == nil || !filepath.IsAbs(a.Path) {
		return tree.Edit{}, fmt.Errorf("attach %s: it is outside the dataset", a.Path)
	}
	s.Feed.Revisit(slices.Index(s.roots, r), relative)
	return tree.Edit{Path: joinPaths(r.name, relative), Entry: func(parent, old *tree.Entry) (tree.Entry, error) {
		switch isDir := old != nil && old.IsDir(); {
		case isDir && !entry.IsDir():
			return tree.Entry{}, fmt.Errorf("attach %s: a file cannot take the place of a directory", a.Path)
		case isDir:
			filled := *old
			filled.Content, filled.Totals = entry.Content, entry.Totals
			filled.Flags &^= tree.ContentAbsent | tree.Unreadable
			return filled, nil
		case a.Source == "" && a.Owner == nil:
			entry.UID, entry.GID = parent.UID, parent.GID
		}
		return *entry, nil
	}}, nil
}

func (s *scanner) readAttachment(w *worker, a *Attachment, entry *tree.Entry) error {
	if a.Source == "" {
		return s.readStream(w, a, entry)
	}
	above, name := filepath.Split(filepath.Clean(a.Source))
	dir, err := dirfd.Open(above)
	if err != nil {
		return err
	}
	defer dir.Close()
	d := &directory{Dir: dir, root: &root{name: filepath.Clean(above)}, attachment: a}
	if d.volume, err = s.volumes.of(dir, dir.Identity().Device, ""); err != nil {
		return err
	}
	entry.Name = name
	group := w.Group(true)
	_, err = s.entry(w, group, d, nil, entry)
	if err = group.Finish(err); err == nil && !isLeftOut(*entry) && entry.Type != tree.File && !entry.IsDir() {
		return fmt.Errorf("%s is a %s, not a file or a directory", a.Source, entry.Type)
	}
	return err
}

func (s *scanner) readStream(w *worker, a *Attachment, entry *tree.Entry) error {
	now := s.Clock()
	stamp := tree.Time{Seconds: now.Unix(), Nanoseconds: uint32(now.Nanosecond())}
	*entry = tree.Entry{Type: tree.File, Mode: uint16(cmp.Or(a.Mode&0o7777, 0o600)), Links: 1, Mtime: stamp, Ctime: stamp}
	if a.mark(entry); s.Atime {
		entry.Atime = stamp
	}
	from := a.Stream
	if from == nil {
		from = bytes.NewReader(a.Data)
	}
	if s.MetadataOnly {
		size, err := io.Copy(io.Discard, from)
		entry.Size, entry.Flags = uint64(size), entry.Flags|tree.ContentAbsent
		return err
	}
	content := newCutter(w)
	err := content.finish(entry, content.addData(func(space []byte) (size int, err error) {
		for size < len(space) && err == nil {
			var n int
			n, err = from.Read(space[size:])
			size += n
		}
		if s.Meter.Add(0, uint64(size)); err == io.EOF { // only the bare EOF means that the stream is whole
			return size, nil
		}
		return size, err
	}))
	entry.Allocated = entry.Size
	return err
}
