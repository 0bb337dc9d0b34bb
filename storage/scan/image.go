package scan

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/volume"
	"github.com/holdfast/holdfast/storage/volume/btrfs"
)

// A Location is where a dataset meets a volume.
type Location struct {
	// Root is the index of one of the source's paths, and Path leads on from there.
	Root int
	Path string
}

// An Image is a frozen copy of a volume, with the inode numbers and stamps of the original. It shows nothing of the
// volumes that are nested in it, so each of those needs an Image too.
type Image struct {
	Location
	// Open opens the copy of the directory at the Location. It is nil for a nested volume that is read live.
	Open func() (*dirfd.Dir, error)
	// Original is the live directory, and MountPoint says whether a file system is mounted on it.
	Original   dirfd.Identity
	MountPoint bool
	// ArmedAt is a time before the copy was made, and before the volume's mapped pages were last written back.
	ArmedAt time.Time
}

var errMissedSubvolume = errors.New("is a subvolume that appeared while the view was made; the next backup reads it")

// openLive opens a directory by its path from a root, and follows no link on the way.
func (s *scanner) openLive(r *root, relative string) (*dirfd.Dir, error) {
	switch {
	case s.Exact:
		return dirfd.OpenExact(filepath.Join(r.path, relative), 0)
	case relative == "":
		return dirfd.Open(r.path)
	default:
		return dirfd.OpenBelow(r.path, relative)
	}
}

func (s *scanner) openRoot(r *root) (*directory, error) {
	dir, err := s.openLive(r, "")
	if err != nil {
		return nil, err
	}
	d, live := &directory{Dir: dir, root: r, image: r.place.image}, dir.Identity()
	if slices.Contains(s.skip, live) {
		dir.Close()
		return nil, fmt.Errorf("%s is Holdfast's own store or state, which it does not back up", r.path)
	}
	s.follow(d, &dir.Status)
	if d.enter(r.place); d.image != nil {
		dir.Close()
		if d.image.Original != live {
			return nil, fmt.Errorf("%s was replaced during the backup", r.path)
		}
		if d.Dir, err = d.image.open(); err != nil {
			return nil, fmt.Errorf("%s: %w", r.path, err)
		}
	}
	if d.volume, err = s.volumes.of(d.Dir, live.Device, r.name); err != nil {
		d.Close()
		return nil, fmt.Errorf("%s: %w", r.path, err)
	}
	return d, nil
}

func (i *Image) open() (*dirfd.Dir, error) {
	dir, err := i.Open()
	if err != nil {
		return nil, fmt.Errorf("open its view: %w", err)
	}
	if dir.Identity().Inode != i.Original.Inode {
		dir.Close()
		return nil, errors.New("its view shows another directory")
	}
	return dir, nil
}

// nameRoots names the volumes of the roots before any other, so that a pass over only some of them agrees with one over all.
func (s *scanner) nameRoots() error {
	for _, r := range s.roots {
		dir, err := s.openLive(r, "")
		if err != nil {
			return err
		}
		_, err = s.volumes.of(dir, dir.Identity().Device, r.name)
		if dir.Close(); err != nil {
			return fmt.Errorf("%s: %w", r.path, err)
		}
	}
	return nil
}

// elsewhere fills in the entry of a volume that is nested in an image.
func (s *scanner) elsewhere(w *worker, parent *directory, at *place, previous, entry *tree.Entry) error {
	parent.followed.Revisit(entry.Name)
	switch {
	case at.drafted != nil:
		*entry = *at.drafted
		return nil
	case at.live:
		return s.nested(w, parent.root, at.relative, previous, entry)
	case s.wasMounted(previous) && !at.image.MountPoint:
		return s.settle(parent, previous, entry, sourceError{ErrUnmounted})
	}
	dir, err := at.image.open()
	if err != nil {
		return fmt.Errorf("%s: %w", at.relative, err)
	}
	defer dir.Close()
	d := parent.below(dir, entry.Name, previous)
	d.prefix, d.image = at.relative, at.image
	if d.volume, err = s.volumes.of(dir, at.image.Original.Device, d.path("")); err != nil {
		return err
	}
	if at.image.MountPoint {
		entry.Flags |= tree.MountPoint
	}
	if err := s.settle(parent, previous, entry, s.directory(w, d, entry)); err != nil {
		return err
	}
	return volume.Probe(dir)
}

// nested fills in the entry of a volume that is read live, from its live parent. It may be a single mounted file.
func (s *scanner) nested(w *worker, r *root, relative string, previous, entry *tree.Entry) error {
	above, name := path.Split(relative)
	above, entry.Name = strings.TrimSuffix(above, "/"), name
	dir, err := s.openLive(r, above)
	if err != nil {
		return fmt.Errorf("%s: %w", relative, err)
	}
	defer dir.Close()
	d := &directory{Dir: dir, root: r, prefix: above}
	d.enter(r.place)
	for name := range strings.FieldsFuncSeq(above, isSlash) {
		d.enter(d.place.child(name))
	}
	if d.volume, err = s.volumes.of(dir, dir.Identity().Device, d.path("")); err != nil {
		return err
	}
	group := w.Group(true)
	_, err = s.entry(w, group, d, previous, entry)
	return group.Finish(err)
}

// isMissedSubvolume says that an image has only a stub where there is a subvolume, which must not pass for empty. A
// live snapshot has stubs of its own, which are just that.
func (d *directory) isMissedSubvolume() bool {
	if d.image == nil || d.Status.Ino != btrfs.StubInode || d.volume.stamps.Kind != unix.BTRFS_SUPER_MAGIC {
		return false
	}
	live := dirfd.Identities([]string{filepath.Join(d.root.path, d.relative(""))})
	return len(live) == 0 || live[0].Inode != btrfs.StubInode
}
