// Package search answers questions about snapshots without any server: where a file is or was, what takes the space,
// and what versions a path has had.
package search

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast/holdfast/storage/names"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/spill"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// Query says which entries are wanted. A zero field wants all.
type Query struct {
	Pattern *Pattern
	Types   []tree.Type
	UID     *uint32
	// Sizes are those of files, so either bound leaves out directories.
	LargerThan, SmallerThan *uint64
	// These bound the time of the last modification.
	Before, After time.Time
}

func (q *Query) wants(parent *tree.Path, e *tree.Entry) bool {
	switch {
	case len(q.Types) > 0 && !slices.Contains(q.Types, e.Type), q.UID != nil && e.UID != *q.UID:
	case q.LargerThan != nil && (e.IsDir() || e.Size <= *q.LargerThan), q.SmallerThan != nil && (e.IsDir() || e.Size >= *q.SmallerThan):
	case !q.Before.IsZero() && e.Mtime.Seconds >= q.Before.Unix(), !q.After.IsZero() && e.Mtime.Seconds < q.After.Unix():
	case q.Pattern.onPath:
		return q.Pattern.match(parent.Child(e.Name).String(), e.IsDir())
	default:
		return q.Pattern.match(e.Name, e.IsDir())
	}
	return false
}

// Visitor is given an entry, its path, and a snapshot that has it.
type Visitor func(in *snapshot.Snapshot, path string, entry *tree.Entry) error

type finder struct {
	Query
	ctx     context.Context
	objects tree.Getter
	found   func(path *tree.Path, entry *tree.Entry) error
}

// Find visits the entries of a snapshot that a query wants, in the order of their paths.
func Find(ctx context.Context, objects *store.Reader, in *snapshot.Snapshot, query Query, visit Visitor) error {
	f := &finder{query, ctx, objects, func(path *tree.Path, entry *tree.Entry) error { return visit(in, path.String(), entry) }}
	return f.below(nil, &in.Top, names.Search(ctx, objects, in.Dataset, []store.ID{in.Top.Content.ID}, query.Pattern.needle))
}

// mayMatch rules out a part by its names, or because all of it together is too small.
func (f *finder) mayMatch(id store.ID, totals tree.Totals, sieve *names.Sieve) bool {
	return sieve.MayMatch(id) && (f.LargerThan == nil || totals.Bytes > *f.LargerThan)
}

func (f *finder) below(path *tree.Path, directory *tree.Entry, sieve *names.Sieve) error {
	if !f.mayMatch(directory.Content.ID, directory.Totals, sieve) || f.ctx.Err() != nil {
		return context.Cause(f.ctx)
	}
	want := func(part tree.Part) bool { return f.mayMatch(part.ID, part.Totals, sieve) }
	return tree.EachWanted(f.objects, directory.Content.ID, want, func(entry *tree.Entry) error { return f.entry(path, entry, sieve) })
}

func (f *finder) entry(parent *tree.Path, entry *tree.Entry, sieve *names.Sieve) error {
	if f.wants(parent, entry) {
		if err := f.found(parent.Child(entry.Name), entry); err != nil {
			return err
		}
	}
	if !entry.IsDir() {
		return nil
	}
	return f.below(parent.Child(entry.Name), entry, f.sieveBelow(entry, sieve))
}

func (f *finder) sieveBelow(directory *tree.Entry, sieve *names.Sieve) *names.Sieve {
	if sieve != nil && f.Pattern.opensAllBelow(directory.Name) {
		return nil
	}
	return sieve
}

// FindDeleted visits what a query wants among the paths that some snapshot has and the newest does not, each in the last
// snapshot that has it. The snapshots are of one dataset, oldest first. It costs what changed between them.
func FindDeleted(ctx context.Context, objects *store.Reader, snapshots []*snapshot.Snapshot, query Query, scratch string, visit Visitor) error {
	if len(snapshots) < 2 {
		return nil
	}
	var tops []store.ID
	for _, each := range snapshots {
		tops = append(tops, each.Top.Content.ID)
	}
	newest := snapshots[len(snapshots)-1]
	sieve, seen := names.Search(ctx, objects, newest.Dataset, tops, query.Pattern.needle), spill.New(scratch)
	defer seen.Close()
	for i, older := range slices.Backward(snapshots[:len(snapshots)-1]) {
		f := &finder{query, ctx, objects, func(at *tree.Path, entry *tree.Entry) error {
			path := at.String()
			if _, told, err := seen.Get(path); told || err != nil {
				return err
			}
			// What the very next snapshot lacks may have come back since.
			if i+2 < len(snapshots) {
				if now, err := lookUp(objects, newest, path); now != nil || err != nil {
					return err
				}
			}
			if err := seen.Set(path, ""); err != nil {
				return err
			}
			return visit(older, path, entry)
		}}
		if err := f.gone(nil, &older.Top, &snapshots[i+1].Top, sieve); err != nil {
			return err
		}
	}
	return nil
}

// gone looks at what is below one directory and not below its successor.
func (f *finder) gone(path *tree.Path, before, after *tree.Entry, sieve *names.Sieve) error {
	if before.Content == after.Content || !f.mayMatch(before.Content.ID, before.Totals, sieve) || f.ctx.Err() != nil {
		return context.Cause(f.ctx)
	}
	return tree.Pair(f.objects, before, after, func(was, is *tree.Entry) error {
		switch {
		case was != nil && is == nil:
			return f.entry(path, was, sieve)
		case was != nil && was.IsDir():
			return f.gone(path.Child(was.Name), was, is, f.sieveBelow(was, sieve))
		default:
			return nil
		}
	})
}
