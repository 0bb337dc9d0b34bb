package changelist

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// What one page may cost, however much has changed.
const (
	// pageNamesMax names are compared. A page that has found too little by then is short, and has a next.
	pageNamesMax = 50_000
	// The search for renames gives up beyond so many bytes of listings, or so many entries that came or went.
	renameBytesMax   = 16 << 20
	renameEntriesMax = 10_000
)

// Position is a place in a changelist. The zero Position is its start.
type Position struct {
	// Path leads from the compared directories to a name, as the second snapshot would have it.
	Path string
	// PastRemoval says that the name's removal has been listed, and what took its place has not.
	PastRemoval bool
}

// PageQuery asks for a part of the changelist of two directories, whose path is At.
type PageQuery struct {
	At string
	// Before or After is nil if that snapshot has no such directory.
	Before, After *tree.Entry
	From          Position
	// Only, unless empty, is the one kind of change that is wanted.
	Only  Kind
	Limit int
}

// Page is a part of a changelist, for a person to read: a directory that was added or removed stands for all in it.
type Page struct {
	Changes []Change
	// Next is nil at the end.
	Next *Position
	// RenamesUnknown says that too much has changed to look for renames, so each shows as a removal and an addition.
	RenamesUnknown bool
}

var (
	errPageFull = errors.New("the page is full")
	errTooMany  = errors.New("too much has changed")
)

// ReadPage returns the changes in the order of Each. Its cost has a bound that does not depend on their number.
func ReadPage(ctx context.Context, objects tree.Getter, query PageQuery, scratch string) (Page, error) {
	top := func(entry *tree.Entry) located {
		if entry == nil {
			entry = &tree.Entry{Type: tree.Directory}
		}
		return located{tree.NewPath(query.At), entry}
	}
	before, after := top(query.Before), top(query.After)
	p := &pager{ctx: ctx, objects: objects, query: query, moves: newMoves(ctx, &rationed{objects, renameBytesMax}, before, after, scratch)}
	p.moves.entriesMax = renameEntriesMax
	defer p.moves.close()
	var err error
	if query.From == (Position{}) && query.Before != nil && query.After != nil && isTopModified(before.entry, after.entry) {
		err = p.add(nil, false, Change{Kind: Modified, Path: cmp.Or(query.At, "."), Before: before.entry, After: after.entry})
	}
	if err == nil {
		err = p.below(nil, before, after, query.From.Path)
	}
	if errors.Is(err, errPageFull) {
		err = nil
	}
	return p.Page, err
}

// rationed gives only so many bytes of objects.
type rationed struct {
	objects   tree.Getter
	bytesLeft int
}

func (r *rationed) Get(id store.ID) ([]byte, error) {
	if r.bytesLeft < 0 {
		return nil, errTooMany
	}
	object, err := r.objects.Get(id)
	r.bytesLeft -= len(object)
	return object, err
}

type pager struct {
	Page
	ctx      context.Context
	objects  tree.Getter
	query    PageQuery
	moves    *moves
	compared int
}

func (p *pager) stop(at *tree.Path, pastRemoval bool) error {
	p.Next = &Position{at.String(), pastRemoval}
	return errPageFull
}

func (p *pager) add(at *tree.Path, pastRemoval bool, change Change) error {
	if p.query.Only != "" && change.Kind != p.query.Only {
		return nil
	}
	if len(p.Changes) == p.query.Limit {
		return p.stop(at, pastRemoval)
	}
	p.Changes = append(p.Changes, change)
	return nil
}

func (p *pager) partner(of side, end located) (other located, moved bool, err error) {
	if other, moved, err = p.moves.partner(of, end); errors.Is(err, errTooMany) {
		p.RenamesUnknown, err = true, nil
	}
	return other, moved, err
}

// below lists what differs in two directories, from a path on. With no directory before, it lists only what was moved there.
func (p *pager) below(at *tree.Path, before, after located, from string) error {
	if !after.entry.IsDir() || before.entry != nil && before.entry.Content == after.entry.Content || p.ctx.Err() != nil {
		return context.Cause(p.ctx)
	}
	first, rest, _ := strings.Cut(from, "/")
	return tree.PairFrom(p.objects, before.entry, after.entry, first, func(was, is *tree.Entry) error {
		name := cmp.Or(is, was).Name
		if name == first {
			return p.name(at.Child(name), before, after, was, is, rest, rest != "" || p.query.From.PastRemoval)
		}
		if p.compared++; p.compared > pageNamesMax {
			return p.stop(at.Child(name), false)
		}
		if was != nil && is != nil && was.Content == is.Content && !isModified(was, is) {
			return nil
		}
		return p.name(at.Child(name), before, after, was, is, "", false)
	})
}

// name lists what has become of one name in two directories. With a path to go on from, its own lines have been listed.
func (p *pager) name(at *tree.Path, before, after located, was, is *tree.Entry, from string, pastRemoval bool) error {
	stayed := was != nil && is != nil && was.IsDir() == is.IsDir()
	if was != nil && !stayed && !pastRemoval {
		_, moved, err := p.partner(leavers, before.child(was))
		if err == nil && !moved {
			err = p.add(at, false, Change{Kind: Removed, Path: before.child(was).path.String(), Before: was})
		}
		if err != nil {
			return err
		}
	}
	if is == nil {
		return nil
	}
	now, change := after.child(is), Change{After: is}
	var (
		origin located
		moved  bool
		err    error
	)
	if stayed {
		origin = before.child(was)
	} else if origin, moved, err = p.partner(arrivers, now); !moved {
		origin = located{}
	}
	switch change.Before = origin.entry; {
	case moved:
		change.Kind, change.From, change.AlsoModified = Renamed, origin.path.String(), isModified(origin.entry, is)
	case stayed && isModified(was, is):
		change.Kind = Modified
	case !stayed && before.entry != nil:
		change.Kind = Added
	}
	if err == nil && change.Kind != "" && from == "" {
		change.Path = now.path.String()
		err = p.add(at, true, change)
	}
	if err != nil || origin.entry == nil && (p.RenamesUnknown || !p.moves.matched) {
		return err
	}
	return p.below(at, origin, now, from)
}
