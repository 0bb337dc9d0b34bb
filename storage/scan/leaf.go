package scan

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/crew"
	"github.com/holdfast/holdfast/storage/tree"
)

// leaf is a run of a directory's names, and the unit of parallel work. It answers for every name from its from to its
// greatest or, if it is the last, to the end.
type leaf struct {
	from  string
	names []string
	last  bool
	parts []tree.Part
}

// largeFileSize is the size from which a file is worth handing to another worker.
const largeFileSize = 1 << 20

// spareEntries are those of leaves that have been written, and of their predecessors. They would be most of a scan's garbage.
var spareEntries = sync.Pool{New: func() any { return new([]tree.Entry) }}

func (s *scanner) leaf(w *worker, d *directory, l *leaf) (err error) {
	spare, _ := spareEntries.Get().(*[]tree.Entry)
	defer spareEntries.Put(spare)
	count := len(l.names)
	*spare = slices.Grow((*spare)[:0], 2*count)[:2*count]
	clear(*spare)
	entries := (*spare)[:count:count]
	previous := predecessors{cursor: tree.NewCursor(s.objects, d.previous, l.from), keep: s.wasMounted}
	previous.cursor.Lend((*spare)[count:])
	group := w.Group(d.Deep())
	var bytes uint64
	for i, name := range l.names {
		if err = cmp.Or(err, w.Err()); err != nil {
			break
		}
		entry := &entries[i]
		entry.Name = name
		var unchanged bool
		if unchanged, err = s.entry(w, group, d, previous.of(name), entry); unchanged {
			bytes += entry.Size
		}
	}
	if err := group.Finish(err); err != nil {
		return err
	}
	if l.last {
		previous.of(beyondEveryName)
	}
	for _, mount := range previous.missed {
		// An automounter removes the directory when it unmounts.
		if !s.isExcluded(d, mount.Name, true) {
			entries = slices.Insert(entries, 0, tree.Entry{Name: mount.Name})
			s.carryOver(d, mount, &entries[0], ErrUnmounted)
			slices.SortFunc(entries, func(a, b tree.Entry) int { return cmp.Compare(a.Name, b.Name) })
		}
	}
	entries = slices.DeleteFunc(entries, isLeftOut)
	d.followed.Saw(entries)
	s.Meter.Add(uint64(len(entries)), bytes)
	l.names = nil
	l.parts, err = w.Tools.leaves.Write(w.Tools.lane, entries)
	return err
}

// An entry that never got a type is left out of the listing.
func isLeftOut(entry tree.Entry) bool { return entry.Type == 0 }

func leaveOut(entry *tree.Entry) { entry.Type = 0 }

// entry fills in an entry that has only its name, at once or through the group. It says whether nothing had to be read.
func (s *scanner) entry(w *worker, group *crew.Group[*tools], d *directory, previous, entry *tree.Entry) (unchanged bool, err error) {
	if at := d.place.child(entry.Name); at.isElsewhere() && d.image != nil {
		if !s.isExcluded(d, entry.Name, true) {
			group.Go(func(w *worker) error { return s.elsewhere(w, d, at, previous, entry) })
		}
		return false, nil
	}
	var status unix.Statx_t
	if err := d.Lstat(entry.Name, &status); err != nil {
		if s.isExcluded(d, entry.Name, previous != nil && previous.IsDir()) {
			return false, nil
		}
		return false, s.settle(d, previous, entry, sourceError{err})
	}
	s.describe(entry, &status, d)
	switch {
	case s.isExcluded(d, entry.Name, entry.IsDir()), entry.IsDir() && s.isOwn(d, entry.Name, &status):
		leaveOut(entry)
	case entry.IsDir():
		group.Go(func(w *worker) error { return s.settle(d, previous, entry, s.subdirectory(w, d, previous, entry)) })
	case s.isUnchanged(previous, entry):
		entry.Flags, entry.Content, entry.Xattrs, entry.Target = previous.Flags, previous.Content, previous.Xattrs, previous.Target
		return true, nil
	case d.clones && s.held == nil && s.isBusy(entry):
		leaveForWindow(d, previous, entry)
	case entry.Size >= largeFileSize:
		group.Go(func(w *worker) error { return s.settle(d, previous, entry, s.read(w, d, entry)) })
	default:
		return false, s.settle(d, previous, entry, s.read(w, d, entry))
	}
	return false, nil
}

func (s *scanner) isExcluded(d *directory, name string, isDir bool) bool {
	return !s.excludes.Empty() && !d.required && s.excludes.Match(d.relative(name), isDir) || d.omits(name, isDir)
}

// settle deals with the outcome of reading an entry, and returns only errors that end the scan.
func (s *scanner) settle(d *directory, previous, entry *tree.Entry, err error) error {
	if err == nil {
		return nil
	}
	var failure sourceError
	if !errors.As(err, &failure) {
		return err
	}
	var status unix.Statx_t
	if errors.Is(err, unix.ENOENT) && !s.wasMounted(previous) && errors.Is(d.Lstat(entry.Name, &status), unix.ENOENT) {
		s.notice(d.path(entry.Name), ErrVanished, false)
		leaveOut(entry)
	} else {
		s.carryOver(d, previous, entry, failure.error)
	}
	return nil
}

// carryOver puts the previous entry in place of one that cannot be read. With no previous one, it keeps what is known.
func (s *scanner) carryOver(d *directory, previous, entry *tree.Entry, cause error) {
	s.notice(d.path(entry.Name), cause, true)
	if previous != nil {
		*entry = *previous
	} else {
		entry.Flags |= tree.ContentAbsent
		entry.Content, entry.Totals = tree.Content{}, tree.Totals{}
		entry.Type = cmp.Or(entry.Type, tree.File) // even a bare name is listed, or a restore would take it for deleted
	}
	entry.Flags |= tree.Unreadable
}

// beyondEveryName is greater than any name that a file system allows.
var beyondEveryName = string(slices.Repeat([]byte{0xff}, unix.PathMax))

// predecessors looks up names, in order, in the previous snapshot's listing.
type predecessors struct {
	cursor *tree.Cursor
	// keep picks the entries that matter although their name has gone, and missed gathers them.
	keep   func(*tree.Entry) bool
	missed []*tree.Entry
}

func (p *predecessors) of(name string) *tree.Entry {
	for {
		entry, err := p.cursor.NextUpTo(name)
		switch {
		case err != nil: // a damaged part: its files are read afresh, and it is stored again
		case entry == nil:
			return nil
		case entry.Has(tree.Attached): // it never was a live file
		case entry.Name == name:
			return entry
		case p.keep(entry):
			p.missed = append(p.missed, entry)
		}
	}
}
