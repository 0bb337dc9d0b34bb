package scan

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/feed"
	"github.com/holdfast/holdfast/storage/metadata"
	"github.com/holdfast/holdfast/storage/spill"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/volume"
)

// leavesInFlightMax bounds the results that wait for the leaves before them.
const leavesInFlightMax = 256

// directory is a directory that is being read.
type directory struct {
	*dirfd.Dir
	root *root
	// prefix leads from the root to where this walk of descriptors began: at an image, or at a volume inside one.
	prefix   string
	volume   *scannedVolume
	previous *tree.Entry
	// place is nil unless something at or below the directory is treated specially.
	place     *place
	omissions []*place
	required  bool
	// image is nil where the live files are read.
	image *Image
	// clones says that large files are cloned inside the window, and read after it.
	clones     bool
	attachment *Attachment
	// followed is nil where the change feed is not told of the entries, and changes where all must be looked at.
	followed *feed.Directory
	changes  *feed.Changes
}

// relative returns an entry's path from its root.
func (d *directory) relative(name string) string { return joinPaths(d.prefix, d.Path(name)) }

// path returns an entry's path within the dataset.
func (d *directory) path(name string) string { return joinPaths(d.root.name, d.relative(name)) }

func joinPaths(dir, rest string) string {
	if rest == "" {
		return dir
	}
	return tree.Join(dir, rest)
}

// below returns a subdirectory, with what it inherits.
func (d *directory) below(dir *dirfd.Dir, name string, previous *tree.Entry) *directory {
	child := *d
	child.Dir, child.previous, child.followed, child.changes = dir, previous, nil, nil
	child.enter(d.place.child(name))
	return &child
}

var errNotEntered = errors.New("is another volume, which the backup does not enter, although the application needs it")

// sourceError is a failure to read the source. It costs one entry, where any other error ends the scan.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// directory fills in the entry of an open directory, with all that is below it.
func (s *scanner) directory(w *worker, d *directory, entry *tree.Entry) (err error) {
	s.describe(entry, &d.Status, d)
	if entry.Xattrs, err = metadata.ReadXattrs(d.File); err != nil {
		return sourceError{err}
	}
	if d.canPatch(entry) {
		if err := s.patchListing(w, d, entry); !errors.Is(err, errNoPrevious) {
			return err
		}
	}
	d.changes = nil
	names := spill.NewSorter(s.Scratch)
	defer names.Close()
	if err := d.Names(names.Add); err != nil {
		return sourceError{err}
	}
	return s.listing(w, d, names, entry)
}

// listing cuts the names into leaves, fills those in parallel and joins them.
func (s *scanner) listing(w *worker, d *directory, names *spill.Sorter, entry *tree.Entry) error {
	var (
		listing  tree.ListingBuilder
		group    = w.Group(d.Deep())
		inFlight []*leaf
		open     = &leaf{}
	)
	start := func() {
		started := open
		inFlight = append(inFlight, started)
		group.Go(func(w *worker) error { return s.leaf(w, d, started) })
	}
	collect := func() error {
		if err := group.Wait(); err != nil {
			return err
		}
		for _, done := range inFlight {
			if err := listing.Add(w.Tools.lane, done.parts); err != nil {
				return err
			}
		}
		inFlight = inFlight[:0]
		return nil
	}
	err := names.Each(func(name string) error {
		if count := len(open.names); count > 0 && tree.EndsLeaf(count, open.names[count-1]) {
			next := &leaf{from: open.names[count-1] + "\x00"}
			start()
			open = next
		}
		open.names = append(open.names, name)
		if len(inFlight) >= leavesInFlightMax {
			return collect()
		}
		return nil
	})
	if err == nil {
		// The last leaf stays on this worker: most directories have no other.
		open.last = true
		inFlight = append(inFlight, open)
		err = s.leaf(w, d, open)
	}
	if err := group.Finish(err); err != nil {
		return err
	}
	if err := collect(); err != nil {
		return err
	}
	return listing.Finish(w.Tools.lane, entry)
}

// subdirectory fills in the entry of a directory that its parent's listing showed.
func (s *scanner) subdirectory(w *worker, parent *directory, previous, entry *tree.Entry) error {
	dir, err := parent.Child(entry.Name)
	if err != nil {
		return sourceError{err}
	}
	defer dir.Close()
	if s.wasMounted(previous) && !dir.IsMountPoint() {
		return sourceError{ErrUnmounted}
	}
	d := parent.below(dir, entry.Name, previous)
	if d.followFrom(parent, entry.Name); d.isMissedSubvolume() {
		return sourceError{errMissedSubvolume}
	}
	if dir.IsMountPoint() {
		entry.Flags |= tree.MountPoint
	}
	if dir.IsMountPoint() || dir.Identity().Device != parent.Identity().Device {
		if d.volume, err = s.volumes.of(dir, dir.Identity().Device, d.path("")); err != nil {
			return sourceError{err}
		}
		if s.OneFileSystem || d.volume.stamps.Kind.IsKernelState() {
			if entry.Flags |= tree.ContentAbsent; d.required {
				return sourceError{errNotEntered}
			}
			return nil
		}
	}
	if err := s.directory(w, d, entry); err != nil || !dir.IsMountPoint() {
		return err
	}
	if err := volume.Probe(dir); err != nil {
		return sourceError{err}
	}
	return nil
}

// wasMounted says that the previous snapshot has the files of a volume that was mounted here, and must not lose them.
func (s *scanner) wasMounted(previous *tree.Entry) bool {
	return previous != nil && previous.Has(tree.MountPoint) && !previous.Has(tree.ContentAbsent) && !s.AcceptVolume && !s.OneFileSystem
}

// isOwn says whether a subdirectory is Holdfast's own.
func (s *scanner) isOwn(parent *directory, name string, status *unix.Statx_t) bool {
	identity := dirfd.IdentityOf(status)
	if identity.Device == parent.Identity().Device {
		identity.Device = parent.volume.device
	}
	return volume.HoldsViews(name, true) || slices.Contains(s.skip, identity)
}
