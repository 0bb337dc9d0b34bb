package pages

import (
	"github.com/holdfast/holdfast/storage/pages/index"
	"github.com/holdfast/holdfast/storage/pages/source"
	"github.com/holdfast/holdfast/storage/pages/wire"
	"github.com/holdfast/holdfast/storage/tree"
)

// A program that saves a file writes it under a temporary name and then renames it. The standby may have it half written,
// and must not put that in place of the good one. So a file that has changed is copied to its new name if it is small, and
// otherwise updated under its old name first.

// rename leaves it to the next comparison to find what else has changed, at both paths.
func (b *batch) rename(outcome *Outcome) error {
	change, isBehind := &outcome.Change, false
	if change.Type == tree.File {
		entry, isCurrent, err := b.isCurrentUnder(change.From, change.Path)
		if isBehind = !isCurrent; isBehind && err == nil && isCopiedRatherThanUpdated(&entry) {
			b.copied, outcome.Copied = append(b.copied, outcome), true
			return b.file(outcome)
		}
		if isBehind && err == nil && entry.Size >= resumableMin {
			err = b.commit()
		}
		if err != nil {
			return err
		}
	}
	if holds, err := b.claimRename(change); !holds || err != nil {
		outcome.Status = Deferred
		b.compareBoth(change)
		return err
	}
	if isBehind {
		return b.updateAndRename(outcome)
	}
	return b.startRename(outcome, &wire.Rename{}, nil)
}

func isCopiedRatherThanUpdated(entry *tree.Entry) bool {
	return entry.Size <= wholeMax || isLinked(entry)
}

// compareBoth always looks below the former name. A directory may stand there now, which the comparison has left for later.
func (b *batch) compareBoth(change *Change) {
	b.again(Scope{Path: change.From, Deep: true})
	b.again(Scope{Path: change.Path, Deep: change.Type == tree.Directory || change.OverDirectory})
}

// isCurrentUnder says whether the standby has, under a former name, the file that is at a path. The rename has moved its
// ctime, so a large one is judged by the rest of its stamps.
func (b *batch) isCurrentUnder(from, path string) (entry tree.Entry, isCurrent bool, err error) {
	row, err := b.index.Get(from)
	dir, entry, readErr := b.stat(path)
	if err != nil || readErr != nil || entry.Type != tree.File {
		return entry, false, err
	}
	file, readErr := dir.Open(&entry)
	if readErr != nil {
		return entry, false, nil // sending it says what is wrong
	}
	defer file.Close()
	if wire.VersionOf(&entry, row.Digest, row.Group) != row.Version {
		return entry, false, nil
	}
	if !isCopiedRatherThanUpdated(&entry) {
		return entry, row.Stamp != 0 && row.Flags&index.Doubtful == 0, nil
	}
	digest, readErr := source.Pages{Data: file, Size: entry.Size}.Digest(b.ctx, b.options.Workers, nil)
	return entry, readErr == nil && digest == row.Digest && file.Verify() == nil, nil
}

func (b *batch) updateAndRename(outcome *Outcome) error {
	change := &outcome.Change
	own := &Outcome{Change: Change{Kind: Touched, Path: change.Path}}
	update, err := b.sendEntry(&operation{outcome: own, path: change.From, renamedTo: change.Path}, 0, nil)
	if outcome.Bytes = own.Bytes; err != nil {
		return err
	}
	if update.version.Type != 0 {
		return b.startRename(outcome, &wire.Rename{Only: update.version}, own)
	}
	// A file that never settles must not lose its only copy to the removal of its old name.
	if overwritten, err := b.index.Get(change.Path); err != nil {
		return err
	} else if own.Status == Unsettled && !overwritten.Exists() {
		return b.startRename(outcome, &wire.Rename{}, nil)
	}
	b.followers = append(b.followers, [2]*Outcome{outcome, own})
	return nil
}

// startRename completes and sends the message. Unless nil, update is the outcome of the operation that it depends on.
func (b *batch) startRename(outcome *Outcome, message *wire.Rename, update *Outcome) error {
	change := &outcome.Change
	message.Path, message.From = change.Path, change.From
	return b.start(&operation{outcome: outcome, path: change.Path, record: func(result wire.Result) error {
		switch {
		case !succeeded(result) && update != nil && (update.Status == Failed || update.Status == Deferred):
			if outcome.Status, outcome.Err = update.Status, update.Err; result.Code == wire.Stale {
				b.forgetAgain(change.Path)
			}
			return nil
		case result.Code == wire.Full:
			return nil // a copy would not fit either, and the old name is all that the standby has
		}
		b.compareBoth(change)
		return b.recordRename(change.From, change.Path, result)
	}}, message, len(change.Path)+len(change.From))
}

// claimRename says whether a rename can be sent now, and is still what the source shows.
func (b *batch) claimRename(change *Change) (holds bool, err error) {
	if wire.CheckPath(change.From) != nil || !wire.Unrelated(change.Path, change.From) {
		return false, nil //nolint:nilerr // the next comparison says what is wrong
	}
	fromParent, _ := wire.Split(change.From)
	if _, err := b.directory(fromParent); err != nil {
		return false, err
	}
	if taken, err := b.claim(allBelow, change.Path, change.From); !taken || err != nil {
		return false, err
	}
	_, entry, readErr := b.stat(change.Path)
	former, err := b.formerName(change.Path, &entry)
	if err != nil {
		return false, err
	}
	old, err := b.index.Get(change.Path)
	return readErr == nil && entry.Type == change.Type && former == change.From && mayReplace(change, &old), err
}

// recordRename sees to it that a rename which failed is a copy the next time.
func (b *batch) recordRename(from, to string, result wire.Result) error {
	if succeeded(result) {
		return b.index.Move(from, to)
	}
	row, err := b.index.Get(from)
	if err != nil {
		return err
	}
	if row.Key = 0; result.Code == wire.Stale {
		row = index.Row{}
	}
	return b.index.Put(from, row)
}
