package pages

import (
	"cmp"
	"errors"

	"github.com/holdfast/holdfast/storage/pages/index"
	"github.com/holdfast/holdfast/storage/pages/source"
	"github.com/holdfast/holdfast/storage/pages/wire"
	"github.com/holdfast/holdfast/storage/tree"
)

// add sends what one change needs.
func (b *batch) add(outcome *Outcome) error {
	change := &outcome.Change
	if err := b.commitIfFull(); err != nil {
		return err
	}
	switch err := wire.CheckPath(change.Path); {
	case change.Kind == Unreadable || err != nil:
		outcome.Status, outcome.Err = Skipped, cmp.Or(err, change.Err)
		return nil
	case change.Kind == Postponed:
		b.deferTo(outcome, Scope{Path: change.Path, Deep: true})
		return nil
	case change.Path == "" || change.Type == tree.Directory && change.Kind != Removed && change.Kind != Renamed:
		own, err := b.directory(change.Path)
		if b.followers = append(b.followers, [2]*Outcome{outcome, own}); err != nil || change.Path == "" {
			return err
		}
		parent, _ := wire.Split(change.Path)
		_, err = b.directory(parent)
		return err
	}
	if ready, err := b.prepareParent(outcome, change.Path); !ready || err != nil {
		return err
	}
	switch change.Kind {
	case Removed:
		return b.remove(outcome)
	case Renamed:
		return b.rename(outcome)
	default:
		return b.file(outcome)
	}
}

// prepareParent sends the directory of a path if that has changed, and says whether the standby can put anything in it.
func (b *batch) prepareParent(outcome *Outcome, path string) (ready bool, err error) {
	parent, _ := wire.Split(path)
	own, err := b.directory(parent)
	if err != nil || own.Status != Deferred {
		return err == nil, err
	}
	// Another lane has it. The standby makes a directory that it lacks, but replaces nothing to do so.
	for ; parent != ""; parent, _ = wire.Split(parent) {
		if row, err := b.index.Get(parent); err != nil || row.IsDir() {
			return err == nil, err
		} else if row.Exists() {
			b.deferTo(outcome, Scope{Path: path})
			return false, nil
		}
	}
	return true, nil
}

// giveUp ends a change whose entry could not be read as the change described it.
func (b *batch) giveUp(outcome *Outcome, path string, err error) {
	switch {
	case errors.Is(err, source.ErrChanged):
		outcome.Status, outcome.Err = Unsettled, err
	case err == nil || source.IsGone(err):
		b.deferTo(outcome, Scope{Path: path})
	default:
		outcome.Status, outcome.Err = Skipped, err
	}
}

// directory sends a directory's own entry, once in a batch, after those above it that the standby lacks.
func (b *batch) directory(path string) (*Outcome, error) {
	if outcome := b.directories[path]; outcome != nil {
		return outcome, nil
	}
	outcome := &Outcome{}
	b.directories[path] = outcome
	row, entry, differs, err := b.readDirectory(outcome, path)
	if !differs || err != nil {
		return outcome, err
	}
	if !row.IsDir() && path != "" {
		if ready, err := b.prepareParent(outcome, path); !ready || err != nil {
			return outcome, err
		}
	}
	if err := b.commitIfFull(); err != nil {
		return outcome, err
	}
	if taken, err := b.claim(ownEntry, path); !taken || err != nil {
		b.deferTo(outcome, Scope{Path: path})
		return outcome, err
	}
	// What was read before the claim may be older than what another lane has sent since.
	if row, entry, differs, err = b.readDirectory(outcome, path); !differs || err != nil {
		return outcome, err
	}
	return outcome, b.make(&operation{outcome: outcome, path: path}, row, &entry)
}

func (b *batch) readDirectory(outcome *Outcome, path string) (row index.Row, entry tree.Entry, differs bool, err error) {
	if row, err = b.index.Get(path); err != nil {
		return row, entry, false, err
	}
	dir, readErr := b.trail.To(path)
	if readErr == nil {
		entry, readErr = dir.Entry()
	}
	switch {
	case readErr != nil:
		b.giveUp(outcome, path, readErr)
	case row.Proves(&entry):
		outcome.Status = Unchanged
	default:
		differs = true
	}
	return row, entry, differs, nil
}

// rowOf returns the row for an entry that has been read.
func rowOf(entry *tree.Entry, digest wire.Hash) index.Row {
	row := index.Row{Stamp: source.StampOfEntry(entry), Key: source.Key(entry)}
	if row.Version = wire.VersionOf(entry, digest, groupOf(entry)); entry.Has(tree.ReadAgain) {
		row.Flags = index.Doubtful
	}
	return row
}

// make sends anything but a regular file.
func (b *batch) make(op *operation, old index.Row, entry *tree.Entry) error {
	row := rowOf(entry, wire.Hash{})
	if op.version = row.Version; old.Version == row.Version && old.Stamp != 0 {
		op.outcome.Status = Unchanged
		return b.index.Put(op.path, row)
	}
	op.record = func(result wire.Result) error { return b.recordEntry(op.path, row, result) }
	return b.start(op, &wire.Make{Path: op.path, Entry: *entry, Group: row.Group}, wire.Weight(op.path, "", entry))
}

// recordEntry notes what the standby has now.
func (b *batch) recordEntry(path string, row index.Row, result wire.Result) error {
	if result.Code == wire.Stale {
		return b.distrust(path)
	} else if !succeeded(result) {
		return nil
	}
	if err := b.index.Put(path, row); err != nil || row.Group == 0 || result.Code == wire.Same {
		return err
	}
	return b.relinkOthers(path, row.Key)
}

// distrust forgets which version the standby has at a path.
func (b *batch) distrust(path string) error {
	row, err := b.index.Get(path)
	if err != nil || !row.Exists() {
		return err
	}
	row.Stamp, row.Digest = 0, wire.Unknown
	return b.index.Put(path, row)
}

func (b *batch) remove(outcome *Outcome) error {
	path := outcome.Change.Path
	isDir := outcome.Change.Type == tree.Directory
	if taken, err := b.claim(allBelow, path); !taken || err != nil {
		b.deferTo(outcome, Scope{Path: path})
		return err
	}
	row, err := b.index.Get(path)
	if err != nil {
		return err
	}
	_, entry, readErr := b.stat(path)
	switch readErr = b.checkMount(&row, &entry, readErr); {
	case !source.IsGone(readErr):
		b.giveUp(outcome, path, readErr)
		return nil
	case !row.Exists():
		outcome.Status = Unchanged
		return nil
	case row.IsDir() != isDir:
		b.deferTo(outcome, Scope{Path: path})
		return nil
	}
	return b.start(&operation{outcome: outcome, path: path, record: func(result wire.Result) error {
		if !succeeded(result) {
			return nil
		}
		return b.index.Put(path, index.Row{})
	}}, &wire.Remove{Path: path}, len(path))
}
