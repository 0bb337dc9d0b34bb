package storage_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"path"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/restore"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/verify"
)

var seeds = flag.Uint64("seeds", 6, "how many random trees each property is tried on")

func eachSeed(t *testing.T, test func(*fixture, *trees.Random)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			f := newFixture(t, nil)
			random := trees.NewRandom(t, f.dir, seed)
			random.Grow(60)
			test(f, random)
		})
	}
}

func TestEverySnapshotOfARandomTreeRestoresExactly(t *testing.T) {
	eachSeed(t, func(f *fixture, random *trees.Random) {
		history, target := map[*snapshot.Snapshot]trees.Tree{}, f.dir+"-mirror"
		for range 3 {
			age(f.t)
			taken, want := f.backup(), trees.Describe(f.t, f.dir)
			history[taken] = want
			f.restore(taken, mirror(target))
			trees.Require(f.t, want, target)
			random.Edit(25)
		}
		for taken, want := range history {
			f.wantRestores(taken, want)
		}
		if result, findings := f.verify(verify.Options{Workers: 2}); !result.IsSound() || result.Snapshots != 3 {
			f.t.Fatal(result, findings)
		}
	})
}

func TestADryRunAgreesWithTheRestore(t *testing.T) {
	eachSeed(t, func(f *fixture, random *trees.Random) {
		taken := f.backup()
		random.Edit(30)
		before := trees.Describe(f.t, f.dir)
		actions := f.preview(taken, mirror(f.dir))
		trees.Require(f.t, before, f.dir)
		result := f.restore(taken, mirror(f.dir))

		for _, deleted := range actions[restore.Delete] {
			delete(before, deleted)
		}
		predicted := slices.Sorted(slices.Values(append(before.Paths(), actions[restore.Create]...)))
		if got := trees.Describe(f.t, f.dir).Paths(); !slices.Equal(got, predicted) {
			f.t.Errorf("restored %q, predicted %q", got, predicted)
		}
		if int(result.Deleted) != len(actions[restore.Delete]) {
			f.t.Errorf("deleted %d, predicted %q", result.Deleted, actions[restore.Delete])
		}
	})
}

func TestTheTreeDoesNotDependOnTheNumberOfWorkers(t *testing.T) {
	eachSeed(t, func(f *fixture, _ *trees.Random) {
		trees.Write(f.t, f.dir, numbered(500))
		age(f.t)
		other := newFixtureAt(f.t, f.dir, nil)
		other.backup() // writes the files back, which settles their allocated sizes
		f.options.Workers, other.options.Workers, other.options.Reread = 1, 8, true
		if !bytes.Equal(f.backup().Tree, other.backup().Tree) {
			f.t.Error("one worker and eight give different trees")
		}
	})
}

func numbered(count int) files {
	content := files{}
	for i := range count {
		content[fmt.Sprintf("many/%06d", i)] = ""
	}
	return content
}

func TestTheChangelistTurnsOneListingIntoTheOther(t *testing.T) {
	eachSeed(t, func(f *fixture, random *trees.Random) {
		history := []*snapshot.Snapshot{f.backup()}
		for range 5 {
			random.Edit(15)
			history = append(history, f.backup())
		}
		for _, before := range history {
			for _, after := range history {
				f.wantChangelistApplies(before, after)
			}
		}
	})
}

func (f *fixture) wantChangelistApplies(before, after *snapshot.Snapshot) {
	f.t.Helper()
	changes := f.changes(before, after)
	got, err := apply(f.listing(before), changes)
	if err == nil && !maps.EqualFunc(got, f.listing(after), restoresAlike) {
		err = fmt.Errorf("it gives %q", slices.Sorted(maps.Keys(got)))
	}
	if err != nil {
		f.t.Fatalf("%s to %s: %v; changes: %q", before.Name(), after.Name(), err, lines(changes))
	}
}

func restoresAlike(a, b *tree.Entry) bool {
	return a.Type == b.Type && a.SameAccess(b) &&
		(a.IsDir() || a.Content == b.Content && a.Mtime == b.Mtime && a.Target == b.Target && a.Device == b.Device)
}

// apply is what a follower of changelists does. It refuses any line that does not fit what it has.
func apply(listing map[string]*tree.Entry, changes []changelist.Change) (map[string]*tree.Entry, error) {
	fates := map[string]string{} // from an old path to the new one, or to "" if it is removed
	for _, change := range changes {
		from, to := change.From, change.Path
		if change.Kind == changelist.Removed {
			from, to = change.Path, ""
		}
		if _, twice := fates[from]; from != "" && (twice || listing[from] == nil) {
			return nil, fmt.Errorf("%q is not there to leave", from)
		} else if from != "" {
			fates[from] = to
		}
	}
	var destination func(string) string
	destination = func(old string) string {
		if to, decided := fates[old]; decided {
			return to
		}
		if old == "." {
			return old
		}
		return path.Join(destination(path.Dir(old)), path.Base(old))
	}
	result := map[string]*tree.Entry{}
	for old, entry := range listing {
		if to := destination(old); result[to] != nil {
			return nil, fmt.Errorf("two entries arrive at %q", to)
		} else if to != "" {
			result[to] = entry
		}
	}
	for _, change := range changes {
		if change.Kind == changelist.Removed || change.Path == "." {
			continue
		}
		if exists := result[change.Path] != nil; exists == (change.Kind == changelist.Added) {
			return nil, fmt.Errorf("%q cannot be %s", change.Path, change.Kind)
		}
		if change.Kind != changelist.Renamed || change.AlsoModified {
			result[change.Path] = change.After
		}
	}
	return result, nil
}
