package scan

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sort"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/feed"
	"github.com/holdfast/holdfast/storage/tree"
)

// follow ties one of the dataset's directories to its change feed, given the live directory.
func (s *scanner) follow(d *directory, live *unix.Statx_t) {
	index := slices.Index(s.roots, d.root)
	if isEncrypted(live) {
		s.Feed.Revisit(index, "")
	}
	if d.followed = s.Feed.Top(index, dirfd.IdentityOf(live)); d.followed != nil && s.previousIsWhole && !s.Reread {
		if changes := s.cut(); changes != nil {
			d.changes = changes[index]
		}
	}
}

// followFrom ties a subdirectory to the feed. That has no events from other volumes, and none for the key that comes or
// goes and so changes all names in an encrypted directory. Every scan reads those in full.
func (d *directory) followFrom(parent *directory, name string) {
	if d.IsMountPoint() || d.Identity().Device != parent.Identity().Device || isEncrypted(&d.Status) {
		parent.followed.Revisit(name)
	} else if d.followed = parent.followed.Enter(name, d.Status.Ino); d.followed != nil {
		d.changes = parent.changes.Below(name)
	}
}

func isEncrypted(status *unix.Statx_t) bool { return status.Attributes&unix.STATX_ATTR_ENCRYPTED != 0 }

// canPatch says that the previous listing is this directory's, and that its changes are known by their exact names.
func (d *directory) canPatch(entry *tree.Entry) bool {
	const casefold = 0x40000000 // FS_CASEFOLD_FL
	previous := d.previous
	if d.changes == nil || previous == nil || !previous.IsDir() || previous.Flags != 0 || previous.Inode != entry.Inode || previous.Btime != entry.Btime {
		return false
	}
	flags, err := unix.IoctlGetUint32(d.Fd(), unix.FS_IOC_GETFLAGS)
	return err == nil && flags&casefold == 0
}

// errNoPrevious means that a part of the previous listing cannot be read, so the directory has to be listed.
var errNoPrevious = errors.New("the previous listing cannot be read")

// A patch is a leaf of the previous listing, with the names that have changed in its range.
type patch struct {
	previous tree.Part
	names    []string
	// entries take the leaf's place, if it is changed.
	entries []tree.Entry
	changed bool
	err     error
}

// patchesInFlightMax bounds the changed leaves that wait for those before them.
const patchesInFlightMax = 64

// patchListing makes a directory's listing from the previous one. It looks only at the names that the feed gives, and
// loads only the leaves that hold those.
func (s *scanner) patchListing(w *worker, d *directory, entry *tree.Entry) error {
	leaves, err := tree.Leaves(s.objects, d.previous)
	if err != nil {
		return errNoPrevious
	}
	patches := patchesOf(leaves, d.changes)
	joined := splice{objects: s.objects}
	for len(patches) > 0 {
		group, count := w.Group(d.Deep()), 0
		for started := 0; count < len(patches) && started < patchesInFlightMax; count++ {
			if p := &patches[count]; len(p.names) > 0 || d.changes.Inodes != nil {
				started++
				group.Go(func(w *worker) error { return s.patchLeaf(w, d, p) })
			} else {
				s.Meter.Add(p.previous.Totals.Entries(), p.previous.Totals.Bytes)
			}
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for i := range patches[:count] {
			if err := cmp.Or(patches[i].err, joined.add(w.Tools, &patches[i])); err != nil {
				return err
			}
		}
		clear(patches[:count])
		patches = patches[count:]
	}
	return joined.finish(w.Tools, entry)
}

// patchesOf gives each name to the leaf that would hold it. An empty listing counts as one leaf.
func patchesOf(leaves []tree.Part, changes *feed.Changes) []patch {
	patches, names := make([]patch, max(len(leaves), 1)), slices.Sorted(maps.Keys(changes.Names))
	for i, leaf := range leaves {
		count := sort.Search(len(names), func(i int) bool { return names[i] > leaf.Last })
		patches[i], names = patch{previous: leaf, names: names[:count:count]}, names[count:]
	}
	last := &patches[len(patches)-1]
	last.names = append(last.names, names...)
	return patches
}

func (s *scanner) patchLeaf(w *worker, d *directory, p *patch) error {
	_, before, err := tree.ReadNode(s.objects, p.previous.ID)
	if err != nil {
		p.err = errNoPrevious
		return nil //nolint:nilerr // an error here would end the scan
	}
	names := withSuspects(p.names, before, d.changes)
	if p.changed = len(names) > 0; !p.changed {
		return nil
	}
	// Workers fill in entries where they lie, so there is room for all from the start.
	entries, group := make([]tree.Entry, 0, len(before)+len(names)), w.Group(d.Deep())
	for i := 0; err == nil && i < len(names); i++ {
		count, found := slices.BinarySearchFunc(before, names[i], func(e tree.Entry, name string) int { return cmp.Compare(e.Name, name) })
		entries, before = append(append(entries, before[:count]...), tree.Entry{Name: names[i]}), before[count:]
		var previous *tree.Entry
		if found {
			if previous, before = &before[0], before[1:]; previous.Has(tree.Attached) {
				previous = nil
			}
		}
		// A name that has gone is an ordinary removal, and has not vanished under the scan.
		var status unix.Statx_t
		if !errors.Is(d.Lstat(names[i], &status), unix.ENOENT) || s.wasMounted(previous) {
			_, err = s.entry(w, group, d, previous, &entries[len(entries)-1])
		}
		err = cmp.Or(err, w.Err())
	}
	if err := group.Finish(err); err != nil {
		return err
	}
	p.entries = slices.DeleteFunc(append(entries, before...), isLeftOut)
	d.followed.Saw(p.entries)
	s.Meter.Add(uint64(len(p.entries)), 0)
	return nil
}

// withSuspects adds the names of the entries whose inodes have changed, and keeps the order.
func withSuspects(names []string, entries []tree.Entry, changes *feed.Changes) []string {
	if changes.Inodes == nil {
		return names
	}
	names = slices.Clone(names)
	for i := range entries {
		if _, suspect := changes.Inodes[entries[i].Inode]; suspect && !entries[i].IsDir() {
			names = append(names, entries[i].Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// A splice joins changed and unchanged leaves. It cuts them where a full scan would, so that both share their leaves.
type splice struct {
	objects tree.Getter
	listing tree.ListingBuilder
	// open are the entries since the last cut.
	open []tree.Entry
}

func (s *splice) add(with *tools, p *patch) (err error) {
	entries := p.entries
	switch {
	case p.changed || p.previous.Last == "":
	case len(s.open) == 0:
		return s.listing.Add(with.lane, []tree.Part{p.previous})
	default:
		if _, entries, err = tree.ReadNode(s.objects, p.previous.ID); err != nil {
			return errNoPrevious
		}
	}
	for len(entries) > 0 && err == nil {
		count, ends := 0, false
		for ; count < len(entries) && !ends; count++ {
			ends = tree.EndsLeaf(len(s.open)+count+1, entries[count].Name)
		}
		if len(s.open) == 0 {
			s.open = entries[:count:count]
		} else {
			s.open = append(s.open, entries[:count]...)
		}
		if entries = entries[count:]; ends {
			err = s.cut(with)
		}
	}
	return err
}

func (s *splice) cut(with *tools) error {
	parts, err := with.leaves.Write(with.lane, s.open)
	if s.open = nil; err != nil {
		return err
	}
	return s.listing.Add(with.lane, parts)
}

func (s *splice) finish(with *tools, entry *tree.Entry) error {
	if err := s.cut(with); err != nil {
		return err
	}
	return s.listing.Finish(with.lane, entry)
}
