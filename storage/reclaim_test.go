package storage_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/reclaim"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/verify"
)

// watched lets a test act at a known point of a reclaim.
type watched struct {
	store.Backend
	// beforeDeleting runs while the reclaim holds no lock, and is about to take the exclusive one.
	beforeDeleting func()
	beforeGet      func(name string) error
}

func (w watched) Lock(ctx context.Context, exclusive bool) (io.Closer, error) {
	if exclusive && w.beforeDeleting != nil {
		w.beforeDeleting()
	}
	return w.Backend.Lock(ctx, exclusive)
}

func (w watched) Get(name string, offset int64, buffer []byte) error {
	if w.beforeGet != nil {
		if err := w.beforeGet(name); err != nil {
			return err
		}
	}
	return w.Backend.Get(name, offset, buffer)
}

// atDeletion has something happen before the n-th round of deleting, from 1.
func (f *fixture) atDeletion(n int, happen func()) watched {
	f.t.Cleanup(func() {
		if n > 0 {
			f.t.Error("the reclaim never got that far")
		}
	})
	return watched{Backend: f.backend, beforeDeleting: func() {
		if n--; n == 0 {
			happen()
		}
	}}
}

func (f *fixture) tryReclaim(through store.Backend) (reclaim.Result, error) {
	opened, err := store.Open(through, store.Options{})
	if err != nil {
		return reclaim.Result{}, err
	}
	return reclaim.Run(f.t.Context(), opened, reclaim.Options{})
}

func (f *fixture) reclaim() reclaim.Result {
	f.t.Helper()
	result, err := f.tryReclaim(f.backend)
	must(f.t, err)
	return result
}

func (f *fixture) forget(numbers ...uint64) {
	f.t.Helper()
	must(f.t, f.open().Forget("data", numbers))
}

// packs returns the names of the packs in the store, and the sum of their sizes.
func (f *fixture) packs() (names []string, total uint64) {
	f.t.Helper()
	found, err := f.backend.List("packs")
	must(f.t, err)
	for _, name := range slices.Sorted(slices.Values(found)) {
		size, err := f.backend.Size("packs/" + name)
		must(f.t, err)
		names, total = append(names, "packs/"+name), total+uint64(size)
	}
	return names, total
}

// backupToPacks returns the two packs that a small backup adds. Its contents must be larger than its listings.
func (f *fixture) backupToPacks() (taken *snapshot.Snapshot, listings, contents string) {
	f.t.Helper()
	before, _ := f.packs()
	taken = f.backup()
	after, _ := f.packs()
	added := slices.DeleteFunc(after, func(name string) bool { return slices.Contains(before, name) })
	if len(added) != 2 {
		f.t.Fatalf("the backup added %q", added)
	}
	if size, _ := f.backend.Size(added[0]); size > 5000 {
		slices.Reverse(added)
	}
	return taken, added[0], added[1]
}

func (f *fixture) wantSound() {
	f.t.Helper()
	if result, findings := f.verify(verify.Options{}); !result.IsSound() {
		f.t.Fatal(result, findings)
	}
}

func unique(seed uint64) string { return string(trees.Noise(seed, 20_000)) }

// withWaste makes a store whose only snapshot is data@2, with a pack that is dead and one that is partly so.
func withWaste(f *fixture) *snapshot.Snapshot {
	f.t.Helper()
	trees.Write(f.t, f.dir, files{"stays": unique(1), "goes": unique(2)})
	f.backup()
	must(f.t, os.Remove(f.path("goes")))
	taken := f.backup()
	f.forget(1)
	return taken
}

func TestRandomBackupsForgetsAndReclaimsLoseNothingAndFreeTheRest(t *testing.T) {
	eachSeed(t, func(f *fixture, edits *trees.Random) {
		history := map[uint64]trees.Tree{}
		var newest *snapshot.Snapshot
		for round := range 6 {
			newest = f.backup()
			history[newest.Number] = trees.Describe(f.t, f.dir)
			_, size := f.packs()
			random := rand.New(rand.NewPCG(uint64(len(history[newest.Number])), uint64(round)))
			for _, number := range slices.Sorted(maps.Keys(history)) {
				if random.IntN(3) == 0 && (round < 5 || number != newest.Number) {
					f.forget(number)
					delete(history, number)
				}
			}
			result := f.reclaim()
			if _, left := f.packs(); left != size+result.WrittenBytes-result.DeletedBytes {
				f.t.Fatalf("from %d bytes to %d, but %+v", size, left, result)
			}
			if round < 5 {
				edits.Edit(20)
			}
		}
		for number, want := range history {
			taken, err := snapshot.Load(f.open(), "data", number)
			must(f.t, err)
			f.wantRestores(taken, want)
			if number != newest.Number {
				f.forget(number)
			}
		}
		f.reclaim()
		f.wantSound()
		fresh := newFixtureAt(f.t, f.dir, nil)
		fresh.backup()
		if _, left := f.packs(); left > fresh.written*11/10+4096 {
			f.t.Errorf("%d bytes are left, where a new store takes %d", left, fresh.written)
		}
		f.forget(newest.Number)
		f.reclaim()
		if names, _ := f.packs(); len(names) > 0 {
			f.t.Errorf("%q are left without a snapshot", names)
		}
	})
}

type readsByObject struct {
	tree.Getter
	reads map[store.ID]int
}

func (c readsByObject) Get(id store.ID) ([]byte, error) {
	c.reads[id]++
	return c.Getter.Get(id)
}

func TestMarkingReadsEachDistinctTreeOnce(t *testing.T) {
	f := newFixture(t, files{"a/b/c": "c", "a/large": noise(600_000), "d/e": "e"})
	age(t)
	var taken []*snapshot.Snapshot
	for i := range 5 {
		trees.Write(t, f.dir, files{"changes": fmt.Sprint(i)})
		taken = append(taken, f.backup())
	}
	collector, err := f.open().NewCollector(t.Context())
	must(t, err)
	defer collector.Close()
	objects := readsByObject{collector, map[store.ID]int{}}
	for _, each := range taken {
		must(t, tree.EachObject(objects, &each.Top, collector.Mark))
	}
	const shared = 4 // three directories, and the extents of the large file
	if reads := slices.Collect(maps.Values(objects.reads)); len(reads) != shared+len(taken) || slices.Max(reads) != 1 {
		t.Errorf("reads by object: %v", reads)
	}
}

func TestAReclaimSparesWhatABackupCameToRelyOnMeanwhile(t *testing.T) {
	for _, round := range []int{1, 2} { // before the dead packs go, and after the live objects were copied
		f := newFixture(t, files{"only in a dead pack": unique(3)})
		f.backup()
		must(t, os.Remove(f.path("only in a dead pack")))
		withWaste(f)
		f.forget(2)
		var taken *snapshot.Snapshot
		_, err := f.tryReclaim(f.atDeletion(round, func() {
			trees.Write(t, f.dir, files{"back": unique(2), "also back": unique(3)})
			if taken = f.backup(); f.written > uint64(round-1)*20_000+5000 {
				t.Errorf("the backup stored %d bytes, so it relied on nothing", f.written)
			}
		}))
		must(t, err)
		f.wantRestores(taken, trees.Describe(t, f.dir))
		f.wantSound()
	}
}

func TestAReclaimDeletesNothingWhileAWriterIsAtWork(t *testing.T) {
	f := newFixture(t, nil)
	withWaste(f)
	writer, err := f.open().NewWriter(t.Context(), 1)
	must(t, err)
	if result, err := f.tryReclaim(f.backend); !errors.Is(err, reclaim.ErrBusy) || result.DeletedPacks > 0 {
		t.Errorf("%+v, %v", result, err)
	}
	writer.Close()
	if freed := f.reclaim().FreedBytes(); freed < 20_000 {
		t.Errorf("freed %d bytes", freed)
	}
}

func TestAReclaimGivesWayToAnotherThatDeletedFirst(t *testing.T) {
	for _, round := range []int{1, 2} {
		f := newFixture(t, nil)
		taken := withWaste(f)
		if _, err := f.tryReclaim(f.atDeletion(round, func() { f.reclaim() })); !errors.Is(err, reclaim.ErrBusy) {
			t.Fatalf("round %d: %v", round, err)
		}
		f.wantRestores(taken, trees.Describe(t, f.dir))
	}
}

func TestOfTwoCopiesTheGoodOneStays(t *testing.T) {
	for damaged := range 2 {
		for _, unreadable := range []bool{false, true} {
			f := newFixture(t, files{"a": unique(1)})
			taken, _, first := f.backupToPacks()
			// A backup stores again what it cannot see.
			must(t, os.Rename(filepath.Join(f.backend.Path, first), filepath.Join(f.home, "aside")))
			trees.Write(t, f.dir, files{"b": ""})
			_, _, second := f.backupToPacks()
			must(t, os.Rename(filepath.Join(f.home, "aside"), filepath.Join(f.backend.Path, first)))
			copies := []string{first, second}
			flip(t, filepath.Join(f.backend.Path, copies[damaged]), 10_000)

			result, err := f.tryReclaim(watched{Backend: f.backend, beforeGet: func(name string) error {
				if unreadable && name == copies[1-damaged] {
					return unix.EMFILE
				}
				return nil
			}})
			if err != nil || (result.DeletedPacks == 0) != unreadable {
				t.Errorf("%+v, %v", result, err)
			}
			f.wantContent(taken, "a", unique(1))
		}
	}
}

func TestAPackStaysIfALiveObjectInItCannotBeRead(t *testing.T) {
	for _, offset := range []int{60, 108, 10_000} { // the ids of its two objects, and the first's bytes
		f := newFixture(t, files{"a": unique(1), "b": unique(2), "c": unique(3)})
		f.options.Workers = 1
		_, _, contents := f.backupToPacks()
		must(t, os.Remove(f.path("c")))
		taken := f.backup()
		f.forget(1)
		flip(t, filepath.Join(f.backend.Path, contents), offset)
		f.reclaim()
		flip(t, filepath.Join(f.backend.Path, contents), offset)
		f.wantRestores(taken, trees.Describe(t, f.dir))
	}
}

func TestAnUnreadableRecordOrListingStopsTheReclaim(t *testing.T) {
	for _, victim := range []string{"record", "listing"} {
		f := newFixture(t, nil)
		withWaste(f)
		trees.Write(t, f.dir, files{"new": unique(4)})
		_, path, _ := f.backupToPacks()
		if path = filepath.Join(f.backend.Path, path); victim == "record" {
			records, err := filepath.Glob(filepath.Join(f.backend.Path, "snapshots/*/3"))
			must(t, err)
			path = records[0]
		}
		must(t, os.Truncate(path, 110))
		if result, err := f.tryReclaim(f.backend); !errors.Is(err, store.ErrDamaged) || !strings.Contains(err.Error(), "data@3") || result.DeletedPacks > 0 {
			t.Fatalf("%s: %+v, %v", victim, result, err)
		}
		f.forget(3)
		f.reclaim()
		f.wantSound()
	}
}

func TestAFileWithTheBytesOfAListingDoesNotHideWhatThatLists(t *testing.T) {
	f := newFixture(t, files{"z/inner": unique(1)})
	age(t)
	dir := f.listing(f.backup())["z"]
	f.read(func(objects *store.Reader) {
		listing, err := objects.Get(dir.Content.ID)
		must(t, err)
		trees.Write(t, f.dir, files{"a": string(listing)})
	})
	taken := f.backup()
	if entries := f.listing(taken); entries["a"].Content.ID != entries["z"].Content.ID {
		t.Fatal("the file and the listing differ")
	}
	f.forget(1)
	f.reclaim()
	f.wantRestores(taken, trees.Describe(t, f.dir))
}

func TestAReclaimCopesWithSnapshotsThatHoldNoContents(t *testing.T) {
	f := newFixture(t, files{"large": noise(600_000)})
	f.backup()
	f.source.MetadataOnly = true
	f.backup()
	f.forget(1)
	if freed := f.reclaim().FreedBytes(); freed < 600_000 {
		t.Errorf("freed %d bytes", freed)
	}
	f.wantSound()
	f.source.MetadataOnly = false
	f.roundTrip()
}
