package scan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/exclude"
	"github.com/holdfast/holdfast/storage/feed"
	"github.com/holdfast/holdfast/storage/metadata"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/spill"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/volume"
)

// A Sighting is how a dataset differs from a snapshot. A greater one says more.
type Sighting int

const (
	// Same is no difference.
	Same Sighting = iota
	// InDoubt is none either, but the snapshot does not trust the stamps of some file.
	InDoubt
	// Stale is a difference that was there at the given time already, or that cannot be dated.
	Stale
	// Fresh is one that was made after it.
	Fresh
)

// A Glance compares a dataset's names and stamps with a snapshot. It opens no file and stores nothing, so it can tell
// whether a backup is worth starting without any job or window.
type Glance struct {
	Source   Source
	Snapshot *snapshot.Snapshot
	Objects  tree.Getter
	Skip     []string
	Scratch  string
	// Changes, unless it is nil, has for each of the source's paths the only places to look at.
	Changes []*feed.Changes
	// Since tells Fresh from Stale.
	Since time.Time
}

var errFresh = errors.New("nothing more is to be learnt")

// glancer borrows a scanner's rules for what belongs to the dataset.
type glancer struct {
	Glance
	ctx   context.Context
	rules *scanner
	found Sighting
}

// Take ends at the first fresh difference. What cannot be read counts as a stale one, for a backup to report.
func (g Glance) Take(ctx context.Context) (_ Sighting, err error) {
	l := &glancer{Glance: g, ctx: ctx, rules: &scanner{Source: g.Source, skip: dirfd.Identities(g.Skip)}}
	if l.rules.excludes, err = exclude.Compile(g.Source.Excludes); err == nil {
		err = l.rules.layOut()
	}
	for i := 0; err == nil && i < len(l.rules.roots); i++ {
		err = l.root(i)
	}
	if errors.Is(err, errFresh) {
		err = nil
	}
	return l.found, err
}

func (l *glancer) root(index int) error {
	r := l.rules.roots[index]
	previous, _ := l.Snapshot.Root(l.Objects, r.path)
	d, err := l.rules.openRoot(r)
	if err != nil {
		return l.differs(unix.StatxTimestamp{})
	}
	defer d.Close()
	if d.previous = previous; l.Changes != nil {
		d.changes = l.Changes[index]
	}
	return l.directory(d)
}

func (l *glancer) differs(changed unix.StatxTimestamp) error {
	if l.found = max(l.found, Stale); metadata.TimeOf(changed).Std().After(l.Since) {
		l.found = Fresh
		return errFresh
	}
	return nil
}

// directory overlooks the directory's own times, which also move when an excluded or short-lived name comes and goes.
func (l *glancer) directory(d *directory) error {
	var now tree.Entry
	metadata.Describe(&now, &d.Status)
	if d.previous == nil || !d.previous.IsDir() || d.previous.Inode != now.Inode {
		return l.differs(d.Status.Ctime)
	}
	if now.Ctime != d.previous.Ctime {
		if now.Xattrs, _ = metadata.ReadXattrs(d.File); !now.SameAccess(d.previous) {
			if err := l.differs(d.Status.Ctime); err != nil {
				return err
			}
		}
	}
	if d.changes == nil {
		return l.all(d)
	}
	return l.changed(d)
}

func (l *glancer) all(d *directory) error {
	names := spill.NewSorter(l.Scratch)
	defer names.Close()
	if d.Names(names.Add) != nil {
		return l.differs(d.Status.Ctime)
	}
	cursor := tree.NewCursor(l.Objects, d.previous, "")
	upTo := func(name string) error {
		for {
			previous, err := cursor.NextUpTo(name)
			switch {
			case err != nil:
				err = l.differs(unix.StatxTimestamp{})
			case previous == nil && name == beyondEveryName:
				return nil
			case previous == nil || previous.Name == name:
				return l.entry(d, name, previous)
			default:
				err = l.entry(d, previous.Name, previous)
			}
			if err != nil {
				return err
			}
		}
	}
	if err := names.Each(upTo); err != nil {
		return err
	}
	return upTo(beyondEveryName)
}

func (l *glancer) changed(d *directory) error {
	for _, name := range slices.Sorted(maps.Keys(d.changes.Names)) {
		previous, _ := tree.Find(l.Objects, d.previous, name) // without it the name counts as new
		if err := l.entry(d, name, previous); err != nil {
			return err
		}
	}
	if d.changes.Inodes == nil {
		return nil
	}
	for previous, damage := range tree.Entries(l.Objects, d.previous) {
		if damage != nil {
			return l.differs(unix.StatxTimestamp{})
		}
		if _, suspect := d.changes.Inodes[previous.Inode]; suspect && !previous.IsDir() {
			if err := l.entry(d, previous.Name, previous); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *glancer) entry(d *directory, name string, previous *tree.Entry) error {
	if err := l.ctx.Err(); err != nil || previous != nil && previous.Has(tree.Attached) {
		return err
	}
	var (
		status unix.Statx_t
		now    tree.Entry
	)
	err := d.Lstat(name, &status)
	if err == nil {
		metadata.Describe(&now, &status)
	}
	isAbsent := errors.Is(err, unix.ENOENT) || l.rules.isExcluded(d, name, now.IsDir()) || now.IsDir() && l.rules.isOwn(d, name, &status)
	switch {
	case isAbsent && (previous == nil || d.omits(name, previous.IsDir())):
		return nil
	case isAbsent || err != nil:
		return l.differs(d.Status.Ctime)
	case previous == nil || previous.Has(tree.Unreadable) || !now.IsDir() && !metadata.SameStamps(previous, &now):
		return l.differs(status.Ctime)
	case now.IsDir():
		return l.subdirectory(d, name, previous)
	case previous.Has(tree.ReadAgain):
		l.found = max(l.found, InDoubt)
	}
	return nil
}

func (l *glancer) subdirectory(parent *directory, name string, previous *tree.Entry) error {
	dir, err := parent.Child(name)
	if err != nil {
		return l.differs(parent.Status.Ctime)
	}
	defer dir.Close()
	d := parent.below(dir, name, previous)
	if dir.IsMountPoint() || dir.Identity().Device != parent.Identity().Device {
		if kind, _ := volume.TypeOf(dir); l.Source.OneFileSystem || kind.IsKernelState() {
			return nil
		}
		d.volume = &scannedVolume{device: dir.Identity().Device}
	}
	d.changes = parent.changes.Below(name)
	return l.directory(d)
}
