// Package changelist works out the difference between two snapshots.
//
// It streams, and never looks inside what the snapshots share, so it costs what changed. A renamed directory is one
// change, however much is in it.
package changelist

import (
	"context"

	"github.com/holdfast/holdfast/storage/tree"
)

// Kind is what happened to an entry.
type Kind string

// The kinds of change.
const (
	Added    Kind = "added"
	Removed  Kind = "removed"
	Modified Kind = "modified"
	Renamed  Kind = "renamed"
)

// Change is one line of a changelist. From, and the Path of a removal, are paths in the first snapshot; other paths are
// in the second. The top directory is ".".
type Change struct {
	Kind       Kind
	Path, From string
	// Before and After are nil where there is no such entry.
	Before, After *tree.Entry
	// AlsoModified says that a renamed entry has changed as well.
	AlsoModified bool
}

// Each visits the changes from one top directory to another, a directory before what is in it.
func Each(ctx context.Context, objects tree.Getter, before, after *tree.Entry, scratch string, visit func(Change) error) error {
	l := &lister{ctx: ctx, objects: objects, visit: visit, moves: newMoves(ctx, objects, located{entry: before}, located{entry: after}, scratch)}
	defer l.moves.close()
	if isTopModified(before, after) {
		if err := visit(Change{Kind: Modified, Path: ".", Before: before, After: after}); err != nil {
			return err
		}
	}
	return l.compare(located{entry: before}, located{entry: after})
}

// Counts are the lines of a changelist, by kind.
type Counts struct {
	Added, Removed, Modified, Renamed uint64
	// Displaced counts the files that were removed or rewritten, and so are now only in the first snapshot.
	Displaced uint64
}

// Count counts the changes.
func Count(ctx context.Context, objects tree.Getter, before, after *tree.Entry, scratch string) (counts Counts, err error) {
	counters := map[Kind]*uint64{Added: &counts.Added, Removed: &counts.Removed, Modified: &counts.Modified, Renamed: &counts.Renamed}
	err = Each(ctx, objects, before, after, scratch, func(change Change) error {
		*counters[change.Kind]++
		if was, is := change.Before, change.After; was != nil && !was.IsDir() && (is == nil || isRewritten(was, is)) {
			counts.Displaced++
		}
		return nil
	})
	return counts, err
}

// isModified compares what a restore would bring back. A directory's time moves with its entries, which have their own lines.
func isModified(before, after *tree.Entry) bool {
	switch {
	case before.Type != after.Type || !before.SameAccess(after):
		return true
	case before.IsDir():
		return false
	case before.Size != after.Size || before.Mtime != after.Mtime || before.Target != after.Target || before.Device != after.Device:
		return true
	case before.Has(tree.ContentAbsent) || after.Has(tree.ContentAbsent):
		// With no contents to compare, the ctime is the only sign of a write that put the mtime back. A rename moves it too.
		return before.Ctime != after.Ctime && before.Name == after.Name
	default:
		return before.Content != after.Content
	}
}

// isTopModified leaves out the directory that gathers a dataset's roots, which the source does not have.
func isTopModified(before, after *tree.Entry) bool {
	return isModified(before, after) && !before.Has(tree.Gathering) && !after.Has(tree.Gathering)
}

func isRewritten(before, after *tree.Entry) bool {
	return !before.Has(tree.ContentAbsent) && (before.Content != after.Content || before.Target != after.Target)
}

// located is an entry and its path.
type located struct {
	path  *tree.Path
	entry *tree.Entry
}

func (l located) child(entry *tree.Entry) located { return located{l.path.Child(entry.Name), entry} }

// differences is told how two directories differ.
type differences interface {
	left(located) error
	arrived(located) error
	stayed(before, after located) error
}

// pair goes through two directories by name. A directory and a file of one name have nothing to do with each other.
func pair(ctx context.Context, objects tree.Getter, before, after located, to differences) error {
	if before.entry.Content == after.entry.Content || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return tree.Pair(objects, before.entry, after.entry, func(was, is *tree.Entry) error {
		if was != nil && is != nil && was.IsDir() == is.IsDir() {
			if was.Content == is.Content && !isModified(was, is) {
				return nil
			}
			return to.stayed(before.child(was), after.child(is))
		}
		if was != nil {
			if err := to.left(before.child(was)); err != nil || is == nil {
				return err
			}
		}
		return to.arrived(after.child(is))
	})
}

// eachChild visits the entries of a directory, and none of anything else.
func eachChild(ctx context.Context, objects tree.Getter, parent located, visit func(located) error) error {
	if !parent.entry.IsDir() {
		return nil
	}
	for entry, err := range tree.Entries(objects, parent.entry) {
		if err == nil {
			err = visit(parent.child(entry))
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// lister turns differences into changes.
type lister struct {
	ctx     context.Context
	objects tree.Getter
	moves   *moves
	visit   func(Change) error
}

func (l *lister) compare(before, after located) error {
	if !after.entry.IsDir() {
		return nil
	}
	return pair(l.ctx, l.objects, before, after, l)
}

func (l *lister) stayed(before, after located) error {
	if isModified(before.entry, after.entry) {
		if err := l.visit(Change{Kind: Modified, Path: after.path.String(), Before: before.entry, After: after.entry}); err != nil {
			return err
		}
	}
	return l.compare(before, after)
}

func (l *lister) left(before located) error {
	if _, moved, err := l.moves.partner(leavers, before); moved || err != nil {
		return err // a rename is listed where it arrives
	}
	if err := l.visit(Change{Kind: Removed, Path: before.path.String(), Before: before.entry}); err != nil {
		return err
	}
	return eachChild(l.ctx, l.objects, before, l.left)
}

func (l *lister) arrived(after located) error {
	before, moved, err := l.moves.partner(arrivers, after)
	if err != nil {
		return err
	}
	if !moved {
		if err := l.visit(Change{Kind: Added, Path: after.path.String(), After: after.entry}); err != nil {
			return err
		}
		return eachChild(l.ctx, l.objects, after, l.arrived)
	}
	if err := l.visit(Change{
		Kind: Renamed, Path: after.path.String(), From: before.path.String(),
		Before: before.entry, After: after.entry, AlsoModified: isModified(before.entry, after.entry),
	}); err != nil {
		return err
	}
	return l.compare(before, after)
}
