package changelist

import (
	"context"

	"github.com/holdfast/holdfast/storage/tree"
)

// Restamped is the kind of a path whose entry differs only in what a restore would not bring back, such as its ctime or
// a directory's mtime. Only EachPath has it.
const Restamped Kind = "restamped"

// Differs says whether restoring two entries, with all below them, would give different results.
func Differs(ctx context.Context, objects tree.Getter, before, after *tree.Entry) (bool, error) {
	if !before.IsDir() || !after.IsDir() {
		return isModified(before, after), nil
	}
	if isTopModified(before, after) {
		return true, nil
	}
	look := lookout{ctx: ctx, objects: objects, forLeavers: true, forArrivers: true, forModified: true}
	return look.between(located{entry: before}, located{entry: after})
}

// EachPath is Each for one who keeps a row for each path. It visits every path whose entry has changed in any way,
// exactly once and always in the same order. So a renamed directory has a change for all that is in it, and a rename is
// also the removal of its old path. With no directory before, everything is added.
func EachPath(ctx context.Context, objects tree.Getter, before, after *tree.Entry, scratch string, visit func(Change) error) error {
	if before == nil {
		before = &tree.Entry{Type: tree.Directory}
	}
	p := &pather{ctx: ctx, objects: objects, visit: visit}
	if before.Totals.Entries() > 0 {
		p.moves = newMoves(ctx, objects, located{entry: before}, located{entry: after}, scratch)
		defer p.moves.close()
	}
	return p.below(nil, before, after, located{})
}

type pather struct {
	ctx     context.Context
	objects tree.Getter
	moves   *moves
	visit   func(Change) error
}

// below visits the paths under one that is, or was, a directory. Origin is the directory that it was renamed from.
func (p *pather) below(path *tree.Path, before, after *tree.Entry, origin located) error {
	isDir := func(e *tree.Entry) bool { return e != nil && e.IsDir() }
	if !isDir(before) && !isDir(after) || isDir(before) && isDir(after) && before.Content == after.Content || p.ctx.Err() != nil {
		return context.Cause(p.ctx)
	}
	moved := tree.NewCursor(p.objects, origin.entry, "")
	return tree.Pair(p.objects, before, after, func(was, is *tree.Entry) error {
		if was != nil && is != nil && sameStamps(was, is) && was.Content == is.Content && !isModified(was, is) {
			return nil
		}
		change, from, err := p.classify(path, was, is, origin, moved)
		if err == nil && change.Kind != "" {
			err = p.visit(change)
		}
		if err != nil {
			return err
		}
		if was == nil {
			return p.below(path.Child(is.Name), nil, is, from)
		}
		return p.below(path.Child(was.Name), was, is, located{})
	})
}

func sameStamps(a, b *tree.Entry) bool {
	return a.Mtime == b.Mtime && a.Ctime == b.Ctime && a.Btime == b.Btime && a.Atime == b.Atime &&
		a.Inode == b.Inode && a.Links == b.Links && a.Allocated == b.Allocated
}

// classify leaves the kind empty for a directory that only leads to changes.
func (p *pather) classify(parent *tree.Path, was, is *tree.Entry, origin located, moved *tree.Cursor) (change Change, from located, err error) {
	change = Change{Before: was, After: is}
	switch {
	case is == nil:
		change.Kind, change.Path = Removed, parent.Child(was.Name).String()
		return change, from, nil
	case was == nil:
		change.Kind = Added
		if from, err = p.source(located{parent.Child(is.Name), is}, origin, moved); from.entry != nil {
			change.Kind, change.From, change.Before, change.AlsoModified = Renamed, from.path.String(), from.entry, isModified(from.entry, is)
		}
	case isModified(was, is):
		change.Kind = Modified
	case !sameStamps(was, is):
		change.Kind = Restamped
	default:
		return change, from, nil
	}
	change.Path = parent.Child(is.Name).String()
	return change, from, err
}

// source returns where a new path's entry was before: under the same name in the renamed directory above it, or elsewhere.
func (p *pather) source(arrived, origin located, moved *tree.Cursor) (located, error) {
	for {
		entry, err := moved.NextUpTo(arrived.entry.Name)
		if err != nil {
			return located{}, err
		}
		if entry == nil {
			break
		}
		if entry.Name == arrived.entry.Name && entry.IsDir() == arrived.entry.IsDir() {
			return origin.child(entry), nil
		}
	}
	if p.moves == nil {
		return located{}, nil
	}
	from, renamed, err := p.moves.partner(arrivers, arrived)
	if !renamed {
		return located{}, err
	}
	return from, err
}
