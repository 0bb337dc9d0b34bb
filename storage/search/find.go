// Package search answers questions about snapshots without any server: where a file is or was, what takes the space,
// and what versions a path has had.
package search

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	// The search goes on after the result Past, and Find looks only in the directory Below. Both are paths from the top.
	Below, Past string
}

// passes applies all but the pattern.
func (q *Query) passes(e *tree.Entry) bool {
	switch {
	case len(q.Types) > 0 && !slices.Contains(q.Types, e.Type), q.UID != nil && e.UID != *q.UID:
	case q.LargerThan != nil && (e.IsDir() || e.Size <= *q.LargerThan), q.SmallerThan != nil && (e.IsDir() || e.Size >= *q.SmallerThan):
	case !q.Before.IsZero() && e.Mtime.Seconds >= q.Before.Unix(), !q.After.IsZero() && e.Mtime.Seconds < q.After.Unix():
	default:
		return true
	}
	return false
}

// Visitor is given an entry, its path, and a snapshot that has it.
type Visitor func(in *snapshot.Snapshot, path string, entry *tree.Entry) error

// ErrEnough is what a Visitor returns to end a search early. The search does not return it.
var ErrEnough = errors.New("enough has been found")

// finder offers consider every entry that a query may want, and as few others as it can.
type finder struct {
	damage
	ctx     context.Context
	objects tree.Getter
	pattern *Pattern
	needle  []byte
	// largerThan rules out whatever is no larger with all that is in it.
	largerThan *uint64
	consider   func(parent *tree.Path, entry *tree.Entry) error
}

// Find visits the entries of a snapshot that a query wants, each directory before what is in it. It goes on past damage,
// and returns that at the end.
func Find(ctx context.Context, objects *store.Reader, in *snapshot.Snapshot, query Query, visit Visitor) error {
	f := &finder{ctx: ctx, objects: objects, pattern: query.Pattern, needle: query.Pattern.needle(in), largerThan: query.LargerThan}
	f.consider = func(parent *tree.Path, entry *tree.Entry) error {
		if !query.passes(entry) || !f.pattern.matches(in, parent, entry.Name, entry.IsDir()) {
			return nil
		}
		return visit(in, parent.Child(entry.Name).String(), entry)
	}
	directory, sieve := &in.Top, names.Search(ctx, objects, in.Dataset, []store.ID{in.Top.Content.ID}, f.needle)
	for name := range strings.FieldsFuncSeq(query.Below, func(r rune) bool { return r == '/' }) {
		var err error
		if directory, err = tree.Find(objects, directory, name); directory == nil || !directory.IsDir() {
			return err
		}
		sieve = f.sieveBelow(directory, sieve)
	}
	return f.or(f.past(tree.NewPath(query.Below), directory, sieve, strings.TrimPrefix(query.Past, query.Below+"/")))
}

// past is below, for what comes after a path within the directory.
func (f *finder) past(path *tree.Path, directory *tree.Entry, sieve *names.Sieve, last string) error {
	first, rest, _ := strings.Cut(last, "/")
	return f.each(path, directory, sieve, first, func(entry *tree.Entry) error {
		switch {
		case entry.Name > first:
			return f.entry(path, entry, sieve)
		case entry.Name == first && entry.IsDir():
			return f.past(path.Child(first), entry, f.sieveBelow(entry, sieve), rest)
		default:
			return nil
		}
	})
}

func (f *finder) mayMatch(id store.ID, totals tree.Totals, sieve *names.Sieve) bool {
	return sieve.MayMatch(id) && (f.largerThan == nil || totals.Bytes > *f.largerThan)
}

// each opens no part of a listing that ends before the name from.
func (f *finder) each(path *tree.Path, directory *tree.Entry, sieve *names.Sieve, from string, visit func(*tree.Entry) error) error {
	if !f.mayMatch(directory.Content.ID, directory.Totals, sieve) || f.ctx.Err() != nil {
		return context.Cause(f.ctx)
	}
	want := func(part tree.Part) bool { return part.Last >= from && f.mayMatch(part.ID, part.Totals, sieve) }
	return tree.EachWanted(f.objects, directory.Content.ID, want, visit, func(err error) error { return f.pass(path.String(), err) })
}

func (f *finder) below(path *tree.Path, directory *tree.Entry, sieve *names.Sieve) error {
	return f.each(path, directory, sieve, "", func(entry *tree.Entry) error { return f.entry(path, entry, sieve) })
}

func (f *finder) entry(parent *tree.Path, entry *tree.Entry, sieve *names.Sieve) error {
	if err := f.consider(parent, entry); err != nil || !entry.IsDir() {
		return err
	}
	return f.below(parent.Child(entry.Name), entry, f.sieveBelow(entry, sieve))
}

// sieveBelow rules nothing out below a directory whose own name has the needle: any path there may match.
func (f *finder) sieveBelow(directory *tree.Entry, sieve *names.Sieve) *names.Sieve {
	if sieve != nil && f.pattern.onPath && bytes.Contains(names.Fold(nil, directory.Name), f.needle) {
		return nil
	}
	return sieve
}

// FindDeleted visits what a query wants among the paths that some snapshot has and the newest does not, each as it is in
// the last snapshot that has it. The snapshots are of one dataset, oldest first. It costs what changed between them.
func FindDeleted(ctx context.Context, objects *store.Reader, snapshots []*snapshot.Snapshot, query Query, scratch string, visit Visitor) error {
	if len(snapshots) < 2 {
		return nil
	}
	var tops []store.ID
	for _, each := range snapshots {
		tops = append(tops, each.Top.Content.ID)
	}
	newest := snapshots[len(snapshots)-1]
	f := &finder{ctx: ctx, objects: objects, pattern: query.Pattern, needle: query.Pattern.needle(snapshots...)}
	sieve, seen := names.Search(ctx, objects, newest.Dataset, tops, f.needle), spill.New(scratch)
	defer seen.Close()
	for i, older := range slices.Backward(snapshots[:len(snapshots)-1]) {
		f.consider = func(parent *tree.Path, entry *tree.Entry) error {
			// A path is noted whatever its type or size, so that an earlier version cannot pass for its last.
			if !f.pattern.matches(older, parent, entry.Name, true) {
				return nil
			}
			path := parent.Child(entry.Name).String()
			if _, told, err := seen.Get(path); told || err != nil {
				return err
			}
			if err := seen.Set(path, ""); err != nil || !query.passes(entry) || !f.pattern.matches(older, parent, entry.Name, entry.IsDir()) {
				return err
			}
			// What the very next snapshot lacks may have come back since.
			if i+2 < len(snapshots) {
				if now, err := lookUp(objects, newest, path); now != nil || err != nil {
					return f.pass(path, err)
				}
			}
			if query.Past != "" {
				if path == query.Past {
					query.Past = ""
				}
				return nil
			}
			return visit(older, path, entry)
		}
		if err := f.gone(nil, &older.Top, &snapshots[i+1].Top, sieve); err != nil {
			return f.or(err)
		}
	}
	if query.Past != "" {
		return fmt.Errorf("%q, where the search was to go on, is %w among the deleted any more; search again", query.Past, snapshot.ErrNotFound)
	}
	return f.or(nil)
}

// gone looks at what is below one directory and not below its successor.
func (f *finder) gone(path *tree.Path, before, after *tree.Entry, sieve *names.Sieve) error {
	if before.Content == after.Content || !f.mayMatch(before.Content.ID, before.Totals, sieve) || f.ctx.Err() != nil {
		return context.Cause(f.ctx)
	}
	compare := func(was, is *tree.Entry) error {
		switch {
		case was != nil && is == nil:
			return f.entry(path, was, sieve)
		case was != nil && was.IsDir():
			return f.gone(path.Child(was.Name), was, is, f.sieveBelow(was, sieve))
		default:
			return nil
		}
	}
	if err := tree.Pair(f.objects, before, after, compare); !errors.Is(err, store.ErrDamaged) {
		return err
	}
	// Pairing ends at damage. Looking up each name is slower, but loses only the parts that are damaged.
	return f.each(path, before, sieve, "", func(was *tree.Entry) error {
		is, err := tree.Find(f.objects, after, was.Name)
		if err != nil {
			return f.pass(path.String(), err)
		}
		return compare(was, is)
	})
}
