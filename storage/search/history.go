package search

import (
	"cmp"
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

// History visits each version of a path as users type it. The snapshots are of one dataset, oldest first. It goes on past
// one that is damaged, and returns that at the end.
func History(ctx context.Context, objects tree.Getter, snapshots []*snapshot.Snapshot, typed, scratch string, visit func(Version) error) error {
	var (
		last    Version // its Entry is nil while the path does not exist
		damaged damage
	)
	for _, each := range snapshots {
		var change changelist.Kind
		entry, err := lookUp(objects, each, typed)
		if err == nil {
			change, err = changeBetween(ctx, objects, last.Entry, entry, scratch)
		}
		if err != nil {
			if err := damaged.pass(typed, err); err != nil {
				return err
			}
			// Two directories that cannot be compared differ: comparing opens nothing that they share.
			if change = changelist.Modified; entry == nil {
				continue
			}
		}
		now := Version{Snapshot: each, Change: change, Path: last.Path, Entry: cmp.Or(entry, last.Entry)}
		if entry != nil {
			now.Path, _ = each.Relative(typed) // lookUp has done the same
		}
		if last.Path, last.Entry = now.Path, entry; change != "" {
			if err := visit(now); err != nil {
				return err
			}
		}
	}
	return damaged.or(context.Cause(ctx))
}

// changeBetween returns "" for one version, or for none.
func changeBetween(ctx context.Context, objects tree.Getter, before, after *tree.Entry, scratch string) (changelist.Kind, error) {
	switch {
	case before == nil && after == nil:
		return "", nil
	case before == nil:
		return changelist.Added, nil
	case after == nil:
		return changelist.Removed, nil
	case before.Has(tree.ContentAbsent) && !after.Has(tree.ContentAbsent):
		return changelist.Modified, nil // this is the first that can be restored
	}
	if differs, err := changelist.Differs(ctx, objects, before, after, scratch); !differs {
		return "", err
	}
	return changelist.Modified, nil
}
