package standby

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/pages/index"
	"github.com/holdfast/holdfast/storage/pages/source"
	"github.com/holdfast/holdfast/storage/pages/wire"
	"github.com/holdfast/holdfast/storage/tree"
)

// commit carries out a session's operations. It holds the target's lock.
type commit struct {
	*session
	// here leads to where an operation puts something, and makes the directories that are missing. there only looks.
	here, there *source.Trail[*directory]
}

// commit makes what is staged durable, gives it its names, and makes those durable.
func (s *session) commit() error {
	if err := s.checkInPlace(s.home); err != nil {
		return err
	}
	results := make([]wire.Result, len(s.operations))
	c := &commit{session: s}
	c.here, c.there = c.newTrail(true), c.newTrail(false)
	syncErr := s.unsynced.run(s.home)

	s.mu.Lock()
	obstacle := errors.Join(syncErr, s.finishOwed(s.home))
	for i, op := range s.operations {
		// Removing is what makes room again.
		if _, isRemove := op.message.(*wire.Remove); op.err == nil && !isRemove {
			op.err = obstacle
		}
		if op.err == nil {
			op.err = c.apply(op)
		}
		results[i] = op.result()
	}
	c.leave()
	s.mu.Unlock()

	if err := s.unsynced.run(s.home); err != nil {
		s.scanned.Store(0)
		return fmt.Errorf("replica %s: %w", s.options.Path, err)
	}
	s.forget(false)
	return s.reply(&wire.Results{Results: results})
}

func (op *operation) result() wire.Result {
	if op.err != nil {
		return resultOf(op.err)
	}
	result := wire.Result{Code: wire.Done, Digest: op.version.Digest}
	if op.same {
		result.Code = wire.Same
	}
	if op.inexact != nil {
		result.Reason = op.inexact.Error()
	}
	return result
}

// leave closes the directories, and so gives them back their times.
func (c *commit) leave() {
	c.there.Close()
	c.here.Close()
}

func (c *commit) apply(op *operation) error {
	defer c.there.Close() // the next operation may move what it has open
	switch m := op.message.(type) {
	case *wire.Remove:
		return c.remove(op)
	case *wire.Rename:
		return c.rename(m)
	case *wire.Link:
		return c.link(op, m.From)
	}
	switch {
	case op.entry.IsDir():
		return c.makeDirectory(op)
	case op.base.Exists():
		return c.changeInPlace(op)
	}
	return c.place(op)
}

// find returns the entry at a path, or wire.ErrStale.
func (c *commit) find(path string) (dir *directory, name string, entry tree.Entry, err error) {
	parent, name := wire.Split(path)
	if dir, err = c.there.To(parent); err == nil {
		entry, err = dir.stat(name)
	}
	if source.IsGone(err) {
		err = wire.ErrStale
	}
	return dir, name, entry, err
}

// prepare returns the directory in which a path is about to change.
func (c *commit) prepare(path string) (dir *directory, name string, err error) {
	parent, name := wire.Split(path)
	if dir, err = c.here.To(parent); err == nil {
		err = dir.touch()
	}
	return dir, name, err
}

// replace has move put something at a name. A directory that is in the way goes first, as does a file in the way of one.
func (c *commit) replace(dir *directory, name string, version *wire.Version, move func() error) error {
	path := tree.Join(dir.path, name)
	if err := c.keepIfLocal(dir.Dir, name, path, version); err != nil {
		return err
	}
	err := move()
	if errors.Is(err, unix.EISDIR) || errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EEXIST) || errors.Is(err, unix.ENOTDIR) {
		if err = c.removeTree(dir.Dir, name, path); err == nil {
			err = errors.Join(c.index.Put(path, index.Row{}), move())
		}
	}
	return err
}

// record stores a row with the stamp that the entry has now.
func (c *commit) record(dir *directory, name string, row index.Row) error {
	entry, err := dir.stat(name)
	if err != nil {
		return err
	}
	row.Stamp, row.Inode = source.StampOfEntry(&entry), entry.Inode
	return c.index.Put(tree.Join(dir.path, name), row)
}

// place gives a staged entry its name.
func (c *commit) place(op *operation) (err error) {
	row := index.Row{Version: op.version, Stamp: op.stamp, Inode: op.inode}
	if op.hashes != nil && op.version.Size >= largeMin && op.hashes.Flush() == nil {
		row.List = op.hashes.ID
	}
	if op.staged.isPublished() {
		err = c.index.Put(op.path, row)
	} else {
		err = c.move(op, row)
	}
	if err == nil && row.List != 0 {
		op.hashes = nil
	}
	return err
}

func (c *commit) move(op *operation, row index.Row) error {
	dir, name, err := c.prepare(op.path)
	if err == nil {
		err = c.replace(dir, name, &op.version, func() error { return op.staged.moveTo(dir.Dir, name) })
	}
	if err != nil {
		return err
	}
	return c.record(dir, name, row)
}

func (c *commit) makeDirectory(op *operation) error {
	if op.made != nil {
		if err := c.publish(op); err != nil {
			return err
		}
	}
	dir, err := c.here.To(op.path)
	if errors.Is(err, errNotDirectory) {
		// Only the last element may be replaced. If another is in the way, this fails again.
		var name string
		if dir, name, err = c.prepare(op.path); err == nil {
			err = c.removeTree(dir.Dir, name, op.path)
		}
		if err == nil {
			dir, err = c.here.To(op.path)
		}
	}
	if err != nil {
		return err
	}
	dir.settle()
	row, err := c.index.Get(op.path)
	if err != nil {
		return err
	}
	stamp, err := source.StampOf(dir.Fd())
	if op.same = row.Version == op.version && row.Stamp == stamp; op.same || err != nil {
		return err
	}
	// The directory that gathers a dataset's roots is the standby's own.
	if !op.entry.Has(tree.Gathering) {
		if err := op.writeMetadata(dir.File, true); err != nil {
			return err
		}
	}
	dir.needsSync()
	if stamp, err = source.StampOf(dir.Fd()); err != nil {
		return err
	}
	return c.index.Put(op.path, index.Row{Version: op.version, Stamp: stamp})
}

func (c *commit) remove(op *operation) error {
	_, _, _, err := c.find(op.path)
	if c.there.Close(); err == nil {
		var (
			dir  *directory
			name string
		)
		if dir, name, err = c.prepare(op.path); err == nil {
			err = c.removeTree(dir.Dir, name, op.path)
		}
	}
	if err != nil && !errors.Is(err, wire.ErrStale) {
		return err
	}
	return c.index.Put(op.path, index.Row{})
}

func (c *commit) rename(m *wire.Rename) error {
	c.leave()
	defer c.leave()
	if _, _, _, err := c.find(m.From); err != nil {
		return err
	}
	c.there.Close()
	to, name, err := c.prepare(m.Path)
	if err != nil {
		return err
	}
	from, oldName, entry, err := c.find(m.From)
	if err == nil {
		err = errors.Join(c.checkNotOwn(from.Dir, oldName), from.touch())
	}
	if err != nil {
		return err
	}
	row, err := c.index.Get(m.From)
	if err != nil {
		return err
	} else if m.Only != (wire.Version{}) && m.Only != row.Version {
		return wire.ErrStale
	}
	err = c.replace(to, name, nil, func() error {
		if there, err := to.stat(name); err == nil && there.Inode == entry.Inode && !entry.IsDir() {
			return unix.Unlinkat(from.Fd(), oldName, 0) // renaming one name of a file to another does nothing
		}
		return unix.Renameat(from.Fd(), oldName, to.Fd(), name)
	})
	if err == nil {
		err = c.index.Move(m.From, m.Path)
	}
	if err != nil || row.Stamp != source.StampOfEntry(&entry) {
		return err
	}
	return c.record(to, name, row) // its ctime has moved
}

func (c *commit) link(op *operation, fromPath string) error {
	from, oldName, entry, err := c.find(fromPath)
	if err != nil {
		return err
	}
	row, err := c.index.Get(fromPath)
	if err != nil {
		return err
	}
	// Its ctime moves whenever one of its names comes or goes.
	if row.Version != op.version || row.Inode != entry.Inode || entry.Type != row.Type || entry.Type == tree.File && entry.Size != row.Size {
		return errors.Join(wire.ErrStale, c.index.Doubt(fromPath))
	}
	dir, name, err := c.prepare(op.path)
	if err != nil {
		return err
	}
	there, err := dir.stat(name)
	if op.same = err == nil && there.Inode == entry.Inode; !op.same {
		if op.staged, err = c.stage(); err == nil {
			err = unix.Linkat(from.Fd(), oldName, op.staged.dir.Fd(), op.staged.name, 0)
		}
		if err == nil {
			err = c.replace(dir, name, &op.version, func() error { return op.staged.moveTo(dir.Dir, name) })
		}
		if err != nil {
			return err
		}
	}
	own := index.Row{Version: op.version, Inode: entry.Inode, Flags: row.Flags}
	if row.Stamp != source.StampOfEntry(&entry) {
		return c.index.Put(op.path, own) // without a stamp, so that the next scan reads it
	}
	return errors.Join(c.record(from, oldName, row), c.record(dir, name, own))
}
