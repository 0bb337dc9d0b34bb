package storage_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

func TestOneChangeForEachPathTurnsOneListingIntoTheOther(t *testing.T) {
	eachSeed(t, func(f *fixture, random *trees.Random) {
		history := []*snapshot.Snapshot{f.backup()}
		for range 4 {
			random.Edit(15)
			history = append(history, f.backup())
		}
		for _, after := range history {
			f.wantPathsApply(nil, map[string]*tree.Entry{}, after)
			for _, before := range history {
				f.wantPathsApply(&before.Top, f.listing(before), after)
			}
		}
	})
}

func (f *fixture) pathChanges(before, after *tree.Entry) (changes []changelist.Change) {
	f.t.Helper()
	f.read(func(objects *store.Reader) {
		must(f.t, changelist.EachPath(f.t.Context(), objects, before, after, f.options.Scratch, func(change changelist.Change) error {
			changes = append(changes, change)
			return nil
		}))
	})
	return changes
}

func (f *fixture) wantPathsApply(before *tree.Entry, rows map[string]*tree.Entry, after *snapshot.Snapshot) {
	f.t.Helper()
	changes, want := f.pathChanges(before, &after.Top), f.listing(after)
	if again := f.pathChanges(before, &after.Top); !slices.Equal(lines(changes), lines(again)) {
		f.t.Fatalf("%q the first time, and then %q", lines(changes), lines(again))
	}
	for _, change := range changes {
		if change.Kind == changelist.Renamed && rows[change.From] == nil {
			f.t.Fatalf("%q comes from %q, which was not there", change.Path, change.From)
		}
	}
	seen := map[string]bool{}
	for _, change := range changes {
		isNew := change.Kind == changelist.Added || change.Kind == changelist.Renamed
		if seen[change.Path] || isNew == (rows[change.Path] != nil) || reflect.DeepEqual(rows[change.Path], change.After) {
			f.t.Fatalf("%q cannot be %s; changes: %q", change.Path, change.Kind, lines(changes))
		}
		if seen[change.Path], rows[change.Path] = true, change.After; change.After == nil {
			delete(rows, change.Path)
		}
	}
	delete(rows, ".")
	delete(want, ".")
	if uint64(len(rows)) != after.Top.Totals.Entries() {
		f.t.Fatalf("%d rows for the %d entries of %s", len(rows), after.Top.Totals.Entries(), after.Name())
	}
	for path, entry := range want {
		if got := rows[path]; got == nil || !reflect.DeepEqual(rowOf(*got), rowOf(*entry)) {
			f.t.Fatalf("%q of %s is\n%+v, and not\n%+v", path, after.Name(), got, entry)
		}
	}
}

// rowOf leaves out what is below a directory, and the scan's own notes.
func rowOf(entry tree.Entry) tree.Entry {
	if entry.Flags = 0; entry.IsDir() {
		entry.Content, entry.Totals = tree.Content{}, tree.Totals{}
	}
	return entry
}
