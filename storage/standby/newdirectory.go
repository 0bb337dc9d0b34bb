package standby

import (
	"errors"
	"maps"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/pages/index"
	"github.com/holdfast/holdfast/storage/pages/wire"
	"github.com/holdfast/holdfast/storage/volume"
)

// newDirectoriesMax stay open until a commit. What goes into any further one is staged at the desk.
const newDirectoriesMax = 256

// A newDirectory is one that the target lacks. It is staged as a file is, and what goes into it is staged within it, under
// its final name, so that one rename publishes all of it. If that cannot be, because another lane has made the directory
// meanwhile, each entry is moved by its own operation like any other.
type newDirectory struct {
	*dirfd.Dir
	// parent is the new directory that it is staged in, if any.
	parent *newDirectory
	// published says that it is in the target, and spoiled that it has what must never get there.
	published, spoiled bool
}

func (d *newDirectory) spoil() {
	for ; d != nil; d = d.parent {
		d.spoiled = true
	}
}

// stageEntry has create make an operation's entry out of sight.
func (s *session) stageEntry(op *operation, create func(dir *dirfd.Dir, name string) error) (err error) {
	parent, name := wire.Split(op.path)
	if within := s.filling[parent]; within != nil {
		op.staged = staged{dir: within.Dir, name: name, within: within}
		if err := create(within.Dir, name); !errors.Is(err, unix.EEXIST) {
			return err
		}
		op.staged = staged{} // the name is an earlier operation's
	}
	// This entry will replace whatever is at its path, so nothing that comes after it may be published before it.
	maps.DeleteFunc(s.filling, func(path string, _ *newDirectory) bool { return wire.Within(path, op.path) })
	if op.staged, err = s.stage(); err != nil {
		return err
	}
	return create(op.staged.dir, op.staged.name)
}

// stageDirectory only saves work: the commit makes any directory that it passes over, or says why it cannot.
func (s *session) stageDirectory(op *operation) {
	parent, name := wire.Split(op.path)
	if op.path == "" || s.newDirectories == newDirectoriesMax || volume.HoldsViews(name, true) {
		return
	}
	if s.filling[parent] == nil {
		if row, err := s.index.Get(op.path); err != nil || row.Exists() {
			return
		}
	}
	var dir *dirfd.Dir
	err := s.stageEntry(op, func(in *dirfd.Dir, name string) (err error) {
		if err = unix.Mkdirat(in.Fd(), name, 0o700); err == nil {
			dir, err = in.OpenBelow(name)
		}
		return err
	})
	if op.staged.isDir = true; err != nil {
		op.staged.release(false)
		return
	}
	op.made = &newDirectory{Dir: dir, parent: op.staged.within}
	s.filling[op.path], s.newDirectories = op.made, s.newDirectories+1
	s.unsynced.addCopyOf(dir.File)
}

// publish moves a new directory into the target, unless something is in its place.
func (c *commit) publish(op *operation) error {
	if op.staged.isPublished() {
		op.made.published = true
		return nil
	}
	dir, name, err := c.prepare(op.path)
	if err != nil || op.made.spoiled || unix.Renameat2(op.staged.dir.Fd(), op.staged.name, dir.Fd(), name, unix.RENAME_NOREPLACE) != nil {
		return nil //nolint:nilerr // making it in place says what is wrong
	}
	op.made.published, op.staged = true, staged{}
	return c.index.Put(op.path, index.Row{}) // any rows that it has are of a directory that has gone
}
