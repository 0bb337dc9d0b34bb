package storage_test

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/search"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// paged reads a changelist to its end.
func paged(t *testing.T, objects tree.Getter, query changelist.PageQuery) (changes []changelist.Change) {
	t.Helper()
	for {
		page, err := changelist.ReadPage(t.Context(), objects, query, t.TempDir())
		must(t, err)
		if len(page.Changes) > query.Limit || page.RenamesUnknown {
			t.Fatalf("a page of at most %d: %+v", query.Limit, page)
		}
		if changes = append(changes, page.Changes...); page.Next == nil {
			return changes
		}
		query.From = *page.Next
	}
}

// folded leaves out what was added or removed together with its directory.
func folded(changes []changelist.Change) (kept []changelist.Change) {
	whole := map[string]bool{}
	for _, change := range changes {
		if change.Kind == changelist.Added || change.Kind == changelist.Removed {
			whole[string(change.Kind)+change.Path] = true
		}
		if !whole[string(change.Kind)+path.Dir(change.Path)] {
			kept = append(kept, change)
		}
	}
	return kept
}

func TestPagesOfAnySizeMakeUpTheChangelist(t *testing.T) {
	for seed := range uint64(6) {
		f := newFixture(t, files{"swapped": "file"})
		random := trees.NewRandom(t, f.dir, seed)
		random.Grow(60)
		before := f.backup()
		must(t, os.Remove(f.path("swapped")))
		trees.Write(t, f.dir, files{"swapped/inner": "now a directory"})
		random.Edit(25)
		after := f.backup()
		want := folded(f.changes(before, after))
		f.read(func(objects *store.Reader) {
			for _, only := range []changelist.Kind{"", changelist.Removed, changelist.Renamed} {
				want := lines(slices.DeleteFunc(slices.Clone(want), func(c changelist.Change) bool { return only != "" && c.Kind != only }))
				for _, limit := range []int{1, 3, 1000} {
					got := lines(paged(t, objects, changelist.PageQuery{Before: &before.Top, After: &after.Top, Only: only, Limit: limit}))
					if !slices.Equal(got, want) {
						t.Fatalf("seed %d, %q in pages of %d:\n%q, want\n%q", seed, only, limit, got, want)
					}
				}
			}
		})
	}
}

// shelf holds listings that no file system had to make, and counts how many are read.
type shelf struct {
	objects map[store.ID][]byte
	reads   int
}

func (s *shelf) Put(_ store.Class, object []byte) (store.ID, error) {
	id := (*store.Reader)(nil).Sum(object)
	s.objects[id] = slices.Clone(object)
	return id, nil
}

func (s *shelf) Get(id store.ID) ([]byte, error) {
	if s.reads++; s.objects[id] == nil {
		return nil, store.ErrDamaged
	}
	return s.objects[id], nil
}

// directory has the entries that describe gives for 0 to count, whose names must ascend.
func (s *shelf) directory(t *testing.T, name string, count int, describe func(int) tree.Entry) *tree.Entry {
	t.Helper()
	var (
		builder tree.ListingBuilder
		writer  tree.LeafWriter
		leaf    []tree.Entry
	)
	for i := range count {
		if leaf = append(leaf, describe(i)); i == count-1 || tree.EndsLeaf(len(leaf), leaf[len(leaf)-1].Name) {
			parts, err := writer.Write(s, leaf)
			must(t, err)
			must(t, builder.Add(s, parts))
			leaf = leaf[:0]
		}
	}
	made := &tree.Entry{Name: name, Type: tree.Directory}
	must(t, builder.Finish(s, made))
	return made
}

func newShelf() *shelf { return &shelf{objects: map[store.ID][]byte{}} }

func fileEntry(prefix string, i int, size uint64) tree.Entry {
	return tree.Entry{Name: fmt.Sprintf("%s%06d", prefix, i), Type: tree.File, Inode: uint64(i), Size: size, Btime: tree.Time{Seconds: 1}}
}

func TestAPageCostsNoMoreWhenEverythingHasChanged(t *testing.T) {
	const count = 120_000
	s := newShelf()
	before := s.directory(t, "", count, func(i int) tree.Entry { return fileEntry("a", i, 1) })
	renamed := s.directory(t, "", count, func(i int) tree.Entry { return fileEntry("b", i, 1) })
	page, err := changelist.ReadPage(t.Context(), s, changelist.PageQuery{Before: before, After: renamed, From: changelist.Position{Path: "b100000"}, Limit: 2}, t.TempDir())
	if got := fmt.Sprint(lines(page.Changes), page.Next, page.RenamesUnknown, err); got != "[added b100000 added b100001] &{b100002 true} true <nil>" || s.reads > 100 {
		t.Errorf("%s, after %d reads", got, s.reads)
	}

	restamped := s.directory(t, "", count, func(i int) tree.Entry {
		entry := fileEntry("a", i, uint64(1+i/(count-1)))
		entry.Ctime.Seconds++
		return entry
	})
	query := changelist.PageQuery{Before: before, After: restamped, Limit: 10}
	if page, err = changelist.ReadPage(t.Context(), s, query, t.TempDir()); len(page.Changes) > 0 || page.Next == nil || err != nil {
		t.Errorf("the first page went through everything: %+v: %v", page, err)
	}
	if got := lines(paged(t, s, query)); !slices.Equal(got, []string{"modified a119999"}) {
		t.Errorf("all pages: %q", got)
	}
}

func TestASearchGoesOnAfterAnyResult(t *testing.T) {
	content := files{"a/x1": "", "a/xb/x2": "", "a/xb/y": "", "a.x": "", "ax/c/d": "", "b/x3": ""}
	for i := range 400 {
		content[fmt.Sprintf("a/many/%03d-%c", i, "xyz"[min(i%100, 2)])] = ""
	}
	f := newFixture(t, content)
	snapshots := []*snapshot.Snapshot{f.backup()}
	must(t, os.RemoveAll(f.path("a")))
	snapshots = append(snapshots, f.backup())
	f.read(func(objects *store.Reader) {
		for _, text := range []string{"x", "xb/"} {
			pattern, err := search.Compile(text, search.Auto, search.Smart)
			must(t, err)
			found := func(deleted bool, below, past string) (paths []string) {
				query, note := search.Query{Pattern: pattern, Below: below, Past: past}, func(_ *snapshot.Snapshot, path string, _ *tree.Entry) error {
					paths = append(paths, path)
					return nil
				}
				if deleted {
					must(t, search.FindDeleted(t.Context(), objects, snapshots, query, f.options.Scratch, note))
				} else {
					must(t, search.Find(t.Context(), objects, snapshots[0], query, note))
				}
				return paths
			}
			for _, each := range []struct {
				deleted bool
				below   string
			}{{false, ""}, {false, "a"}, {false, "a/xb"}, {true, ""}} {
				want := slices.DeleteFunc(found(each.deleted, "", ""), func(path string) bool { return each.below != "" && !strings.HasPrefix(path, each.below+"/") })
				if len(want) == 0 {
					t.Fatalf("%q finds nothing in %+v", text, each)
				}
				for i, past := range append([]string{""}, want...) {
					if got := found(each.deleted, each.below, past); !slices.Equal(got, want[i:]) {
						t.Errorf("%q in %+v after %q: %q, want %q", text, each, past, got, want[i:])
					}
				}
			}
		}
	})
}

func TestARenameIsFoundBehindThousandsOfAdditions(t *testing.T) {
	s := newShelf()
	before := s.directory(t, "", 1, func(int) tree.Entry { return fileEntry("z", 7, 1) })
	for last, want := range map[string]changelist.Counts{"z": {Added: 5000}, "y": {Added: 5000, Renamed: 1}} {
		after := s.directory(t, "", 5001, func(i int) tree.Entry {
			if i < 5000 {
				return fileEntry("a", 100+i, 1)
			}
			return fileEntry(last, 7, 1)
		})
		if got, err := changelist.Count(t.Context(), s, before, after, t.TempDir()); got != want || err != nil {
			t.Errorf("with %q last: %+v, want %+v: %v", last, got, want, err)
		}
	}
}
