package restore

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/metadata"
	"github.com/holdfast/holdfast/storage/tree"
)

// unfinishedMode is a directory's mode until all is in it. It keeps others out, and its needless sticky bit tells a
// later run that a restore made the directory.
const unfinishedMode = unix.S_ISVTX | 0o700

// directory is a directory of the target that is being filled.
type directory struct {
	*dirfd.Dir
	entry     *tree.Entry
	selection selection
	// kept is the same directory in a kept view, or nil.
	kept *dirfd.Dir
	// fresh says that this run made it, so that nothing is in the way.
	fresh bool
	// handsDownACL says that what is created here inherits an access control list, which must come off again.
	handsDownACL bool
	// unseen says that the snapshot does not speak for what is here: the backup could not read this directory or one
	// above it, or a volume has been mounted there since.
	unseen bool
}

func (d *directory) below(dir *dirfd.Dir, entry *tree.Entry) *directory {
	unseen := d.unseen || entry.Has(tree.Unreadable) || dir.IsMountPoint() && !entry.Has(tree.MountPoint) && !d.entry.Has(tree.Gathering)
	return &directory{Dir: dir, entry: entry, selection: d.selection[entry.Name], unseen: unseen}
}

// takesMetadata is false for a directory that was there before and only leads to what was chosen.
func (r *restorer) takesMetadata(d *directory) bool {
	return !d.entry.Has(tree.Gathering) && (d.selection == nil || d.fresh || r.isUnfinished(&d.Status))
}

func (r *restorer) isUnfinished(status *unix.Statx_t) bool {
	return status.Mode&0o1777 == unfinishedMode && status.Uid == r.uid
}

// leavesAlone says that the target has a directory which the backup never opened. The snapshot knows neither its entries
// nor its access control lists, and must not replace them with none.
func (r *restorer) leavesAlone(parent *directory, entry *tree.Entry) bool {
	var status unix.Statx_t
	return entry.Has(tree.ContentAbsent) && parent.Lstat(entry.Name, &status) == nil &&
		tree.TypeOfMode(uint32(status.Mode)) == tree.Directory && !r.isUnfinished(&status)
}

// absence is the error for a directory whose entries the backup wanted and could not read.
func absence(entry *tree.Entry) error {
	if entry.Has(tree.ContentAbsent) && entry.Has(tree.Unreadable) {
		return tree.ErrContentAbsent
	}
	return nil
}

// fill restores what is in a directory, and then its metadata, since writing would move its time and need its mode.
func (r *restorer) fill(w *worker, d *directory) error {
	takesMetadata := r.takesMetadata(d)
	if takesMetadata && r.uid != 0 && d.Status.Mode&0o700 != 0o700 {
		_ = d.Chmod(uint32(d.Status.Mode)&0o7777 | 0o700) // if this fails, so does each entry, with its reason
	}
	if !d.fresh {
		_, err := d.Xattr(metadata.DefaultACL)
		d.handsDownACL = err == nil
		if err := r.deleteExtras(w.Context(), d, r.removeEntry); err != nil {
			return stopped(w.Group(true).Finish(err))
		}
	}

	group := w.Group(d.Deep())
	if err := group.Finish(r.eachChosen(d, func(entries []tree.Entry) error {
		group.Go(func(w *worker) error { return r.entries(w, d, entries) })
		return w.Err()
	})); err != nil {
		return errStopped
	}
	if takesMetadata {
		if err := r.setMetadata(d.File, d.entry, !d.fresh); err != nil {
			return err
		}
	}
	return absence(d.entry)
}

// eachChosen visits a directory's chosen entries, some at a time. It reports a damaged part of the listing and goes on.
func (r *restorer) eachChosen(d *directory, visit func([]tree.Entry) error) error {
	cursor := tree.NewCursor(r.objects, d.entry, "")
	names := slices.Sorted(maps.Keys(d.selection))
	for d.selection == nil || len(names) > 0 {
		var (
			entries []tree.Entry
			err     error
		)
		if d.selection == nil {
			if entries, err = cursor.NextLeaf(); len(entries) == 0 && err == nil {
				break
			}
		} else {
			var entry *tree.Entry
			if entry, err = tree.Find(r.objects, d.entry, names[0]); entry != nil {
				entries = []tree.Entry{*entry}
			}
			names = names[1:]
		}
		if err != nil {
			err = r.settle(d, "", fmt.Errorf("some of its entries are lost: %w", err))
		} else {
			err = visit(entries)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// largeFileSize is the size from which a file is worth handing to another worker.
const largeFileSize = 1 << 20

func (r *restorer) entries(w *worker, d *directory, entries []tree.Entry) error {
	group := w.Group(d.Deep())
	for i := range entries {
		entry := &entries[i]
		task := func(w *worker) error {
			var err error
			if entry.IsDir() {
				err = r.subdirectory(w, d, entry)
			} else {
				err = r.file(w, d, entry)
			}
			if err == nil {
				r.restored.Add(1)
			}
			r.Meter.Add(1, 0)
			return r.settle(d, entry.Name, err)
		}
		if entry.IsDir() || entry.Size >= largeFileSize {
			group.Go(task)
		} else if err := task(w); err != nil || w.Err() != nil {
			return group.Finish(err)
		}
	}
	return group.Wait()
}

func (r *restorer) subdirectory(w *worker, parent *directory, entry *tree.Entry) error {
	if r.leavesAlone(parent, entry) {
		return absence(entry)
	}
	fresh, err := r.makeDirectory(parent, entry.Name)
	if err != nil {
		return writing(err)
	}
	dir, err := parent.Child(entry.Name)
	if err != nil {
		return err
	}
	defer dir.Close()
	if r.isProtected(dir.Identity()) {
		return errProtected
	}
	// In a directory that others can write to, the one just made could have been exchanged for theirs.
	fresh = fresh && dir.Status.Uid == r.uid
	if fresh && parent.handsDownACL {
		if err := metadata.RemoveXattrs(dir.File, metadata.AccessACL, metadata.DefaultACL); err != nil {
			return err
		}
	}
	d := parent.below(dir, entry)
	d.fresh, d.kept = fresh, r.keptBelow(parent, entry.Name)
	defer d.closeKept()
	err = r.fill(w, d)
	if w.Err() != nil || dir.Identity().Device == parent.Identity().Device {
		return err
	}
	// The final sync does not reach another volume. Its files count, whatever has gone wrong with its top.
	return cmp.Or(writing(unix.Syncfs(dir.Fd())), err)
}

var errProtected = errors.New("Holdfast's own store or state is there, and is left as it is") //nolint:staticcheck // a name

// makeDirectory makes sure that a name is a directory that can be opened. A link in its place is removed, not followed.
func (r *restorer) makeDirectory(parent *directory, name string) (made bool, err error) {
	if err := unix.Mkdirat(parent.Fd(), name, unfinishedMode); !errors.Is(err, unix.EEXIST) {
		return err == nil, err
	}
	handle, err := parent.Handle(name)
	if err != nil {
		return false, err
	}
	defer handle.Close()
	var status unix.Statx_t
	if err := handle.Stat(&status); err != nil {
		return false, err
	}
	if tree.TypeOfMode(uint32(status.Mode)) == tree.Directory {
		if r.uid != 0 && status.Mode&0o500 != 0o500 {
			return false, handle.Chmod(unfinishedMode)
		}
		return false, nil
	}
	if err := unix.Unlinkat(parent.Fd(), name, 0); err != nil {
		return false, err
	}
	return true, unix.Mkdirat(parent.Fd(), name, unfinishedMode)
}
