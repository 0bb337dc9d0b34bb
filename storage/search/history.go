package search

import (
	"context"
	"errors"

	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/tree"
)

// lookUp returns nil for a path that the snapshot does not have.
func lookUp(objects tree.Getter, in *snapshot.Snapshot, path string) (*tree.Entry, error) {
	_, entry, err := in.Find(objects, path)
	if errors.Is(err, snapshot.ErrNotFound) {
		return nil, nil
	}
	return entry, err
}

// Version is a state of a path, and the first snapshot that has it.
type Version struct {
	Snapshot *snapshot.Snapshot
	Change   changelist.Kind
	Path     string
	// Entry is the last that there was, if the path has been removed.
	Entry *tree.Entry
}

// History visits each version of a path as users type it. The snapshots are of one dataset, oldest first.
func History(ctx context.Context, objects tree.Getter, snapshots []*snapshot.Snapshot, typed, scratch string, visit func(Version) error) error {
	var last Version
	for _, each := range snapshots {
		entry, err := lookUp(objects, each, typed)
		if err != nil {
			return err
		}
		now := Version{Snapshot: each, Entry: entry}
		now.Path, _ = each.Relative(typed)
		switch existed := last.Entry != nil && last.Change != changelist.Removed; {
		case entry == nil && existed:
			now.Change, now.Path, now.Entry = changelist.Removed, last.Path, last.Entry
		case entry != nil && !existed:
			now.Change = changelist.Added
		case entry != nil:
			if differs, err := changelist.Differs(ctx, objects, last.Entry, entry, scratch); err != nil {
				return err
			} else if differs {
				now.Change = changelist.Modified
			}
			last.Entry = entry
		}
		if now.Change == "" {
			continue
		}
		if last = now; err == nil {
			err = visit(now)
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}
