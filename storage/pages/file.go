package pages

import (
	"errors"
	"time"

	"github.com/holdfast/holdfast/storage/pages/index"
	"github.com/holdfast/holdfast/storage/pages/source"
	"github.com/holdfast/holdfast/storage/pages/wire"
	"github.com/holdfast/holdfast/storage/tree"
)

const (
	// wholeMax is the size up to which a changed file is sent whole, which costs less than asking what has changed.
	wholeMax = 2 * wire.PageSize
	// resumableMin is the size from which a file has a commit of its own, and a new copy can be resumed.
	resumableMin = 8 << 20
	// attemptsMax is how often a file is read before it counts as unsettled.
	attemptsMax = 3
	// settleTime is how long a local file system's stamps take to become trustworthy. For a large file, waiting that long
	// costs less than reading it twice.
	settleTime = 15 * time.Millisecond
)

// file sends an entry that was not a directory when it was compared.
func (b *batch) file(outcome *Outcome) error {
	path := outcome.Change.Path
	_, entry, err := b.stat(path)
	if err != nil {
		b.giveUp(outcome, path, err)
		return nil
	}
	seen := &entry
	if entry.Size >= resumableMin {
		// Whatever the batch has claimed is not to wait for this file.
		if err := b.commit(); err != nil {
			return err
		}
		seen = nil
	}
	key := source.Key(&entry)
	if isLinked(&entry) {
		return b.linkedFile(outcome, key)
	}
	if taken, err := b.claim(allBelow, path); !taken || err != nil {
		b.deferTo(outcome, Scope{Path: path})
		return err
	}
	_, err = b.sendEntry(&operation{outcome: outcome, path: path}, 0, seen)
	return err
}

// mayReplace says that the change was made knowing what the row is, if that is a directory.
func mayReplace(change *Change, row *index.Row) bool { return !row.IsDir() || change.OverDirectory }

// sendEntry sends what is at a claimed path, provided that it is of a group of hard links, or of none with 0. It returns
// the last attempt, which has a version unless it was given up. Unless nil, seen spares the first attempt a look at the
// entry; if that is out of date, it fails as any does whose file changes.
func (b *batch) sendEntry(first *operation, group uint64, seen *tree.Entry) (*operation, error) {
	outcome, path := first.outcome, first.sourcePath()
	row, err := b.index.Get(first.path)
	if err != nil {
		return first, err
	}
	for attempt, lastSize := 1, uint64(0); ; attempt++ {
		op := &operation{outcome: outcome, path: first.path, renamedTo: first.renamedTo}
		dir, entry, err := b.statUnlessSeen(path, seen)
		seen = nil
		if err = b.checkMount(&row, &entry, err); err != nil || entry.IsDir() || groupOf(&entry) != group || !mayReplace(&outcome.Change, &row) {
			b.giveUp(outcome, path, err)
			return op, nil
		}
		if row.Proves(&entry) && row.Group == group && !outcome.Change.Force {
			op.version, outcome.Status = row.Version, Unchanged
			return op, nil
		}
		var failure sourceError
		isGrowing := attempt > 1 && entry.Type == tree.File && entry.Size > lastSize
		lastSize = entry.Size
		if err := b.attempt(op, row, dir, &entry, isGrowing); !errors.As(err, &failure) {
			return op, err
		}
		if op.version = (wire.Version{}); !errors.Is(failure.error, source.ErrChanged) || attempt == attemptsMax || b.weight > wire.OperationBytesMax/2 {
			b.giveUp(outcome, path, failure.error)
			return op, nil
		}
	}
}

func (b *batch) statUnlessSeen(path string, seen *tree.Entry) (source.Directory, tree.Entry, error) {
	if seen == nil {
		return b.stat(path)
	}
	parent, _ := wire.Split(path)
	dir, err := b.trail.To(parent)
	return dir, *seen, err
}

func groupOf(entry *tree.Entry) uint64 {
	if isLinked(entry) {
		return source.Key(entry)
	}
	return 0
}

// sourceError is a failure to read the source. It costs one entry, where any other error breaks the lane.
type sourceError struct{ error }

// openSettled gives the stamps of a file that has just been written the time to become trustworthy.
func (b *batch) openSettled(dir source.Directory, entry *tree.Entry) (source.File, error) {
	file, err := dir.Open(entry)
	if err != nil || !entry.Has(tree.ReadAgain) {
		return file, err
	}
	file.Close()
	if err := b.options.Sleep(b.ctx, settleTime); err != nil {
		return nil, err
	}
	entry.Flags &^= tree.ReadAgain
	return dir.Open(entry)
}

// attempt reads an entry once.
func (b *batch) attempt(op *operation, row index.Row, dir source.Directory, entry *tree.Entry, isGrowing bool) error {
	written := op.outcome.Change.Written
	if written != nil && (isGrowing || row.Type != tree.File || row.Stamp != written.Before || source.StampOfEntry(entry) != written.After ||
		row.Group != 0 || isLinked(entry) || entry.Type != tree.File) {
		written = nil
	}
	var (
		file source.File
		err  error
	)
	switch {
	case isGrowing:
		file, err = b.pin(dir, entry)
	case written == nil && entry.Size >= resumableMin:
		file, err = b.openSettled(dir, entry)
	default:
		file, err = dir.Open(entry)
	}
	if err != nil && b.ctx.Err() == nil {
		err = sourceError{err}
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if entry.Type != tree.File {
		if err := file.Verify(); err != nil {
			return sourceError{err}
		}
		return b.make(op, row, entry)
	}
	t := &transfer{batch: b, op: op, old: row, entry: entry, file: file, pages: source.Pages{Data: file, Size: entry.Size}}
	switch {
	case entry.Size > wire.FileSizeMax:
		return sourceError{errors.New("it is too large to replicate")}
	case written != nil:
		err = t.sendWritten(written)
	case entry.Size <= wholeMax && row.Type == tree.File && row.Size == entry.Size:
		err = t.sendIfDifferent()
	case entry.Size <= wholeMax || row.Type != tree.File && entry.Size < resumableMin:
		err = t.sendWhole()
	default:
		err = t.negotiate()
	}
	return t.conclude(err)
}
