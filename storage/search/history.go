package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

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

// trail is the entries along a path in one snapshot, from the top, with nil where the path ends early. It spares the
// lookups below a directory that the next snapshot shares.
type trail struct {
	path    string
	entries []*tree.Entry
}

func (t *trail) lookUp(objects tree.Getter, in *snapshot.Snapshot, typed string) (*tree.Entry, error) {
	path, err := in.Relative(typed)
	if errors.Is(err, snapshot.ErrNotFound) {
		return nil, nil
	}
	if path == "" || err != nil {
		return &in.Top, err
	}
	earlier, entries := t.entries, []*tree.Entry{&in.Top}
	if path != t.path {
		earlier = nil
	}
	for name := range strings.SplitSeq(path, "/") {
		depth := len(entries) - 1
		if entries[depth] == nil {
			break
		}
		if depth < len(earlier) && earlier[depth] != nil && earlier[depth].Type == entries[depth].Type && earlier[depth].Content == entries[depth].Content {
			entries = append(entries, earlier[depth+1:]...)
			break
		}
		entry, err := tree.Find(objects, entries[depth], name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", in.Name(), err)
		}
		entries = append(entries, detached(entry))
	}
	t.path, t.entries = path, entries
	return entries[len(entries)-1], nil
}

// detached returns a copy of an entry that does not keep the other entries of its listing in memory.
func detached(entry *tree.Entry) *tree.Entry {
	if entry == nil {
		return nil
	}
	own, _ := tree.DecodeEntry(entry.Encode()) // it has been decoded once
	return &own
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
func History(ctx context.Context, objects tree.Getter, snapshots []*snapshot.Snapshot, typed string, visit func(Version) error) error {
	var (
		last     Version // its Entry is nil while the path does not exist
		damaged  damage
		followed trail
	)
	for _, each := range snapshots {
		var change changelist.Kind
		entry, err := followed.lookUp(objects, each, typed)
		if err == nil {
			change, err = changeBetween(ctx, objects, last.Entry, entry)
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
func changeBetween(ctx context.Context, objects tree.Getter, before, after *tree.Entry) (changelist.Kind, error) {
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
	if differs, err := changelist.Differs(ctx, objects, before, after); !differs {
		return "", err
	}
	return changelist.Modified, nil
}
