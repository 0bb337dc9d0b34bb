package storage_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/names"
	"github.com/holdfast/holdfast/storage/restore"
	"github.com/holdfast/holdfast/storage/search"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// find returns sorted lines of "SNAPSHOT PATH", for what the last snapshot has and for what it has lost.
func (f *fixture) find(objects *store.Reader, snapshots []*snapshot.Snapshot, q question) (present, deleted []string, err error) {
	query := q.filters
	if query.Pattern, err = search.Compile(q.text, q.syntax, q.letters); err != nil {
		return nil, nil, err
	}
	into := func(found *[]string) search.Visitor {
		return func(in *snapshot.Snapshot, path string, _ *tree.Entry) error {
			*found = append(*found, in.Name()+" "+path)
			return nil
		}
	}
	err = errors.Join(
		search.Find(f.t.Context(), objects, snapshots[len(snapshots)-1], query, into(&present)),
		search.FindDeleted(f.t.Context(), objects, snapshots, query, f.options.Scratch, into(&deleted)),
	)
	slices.Sort(present)
	slices.Sort(deleted)
	return present, deleted, err
}

func (f *fixture) namesFile() string { return f.open().CachePath("data", ".names") }

func TestFindAgreesWithBruteForceWhateverStateTheCacheIsIn(t *testing.T) {
	for seed := range max(*seeds/3, 1) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, random := newFixture(t, nil), rand.New(rand.NewPCG(seed, 1))
			f.source.MetadataOnly = true
			grower := trees.NewRandom(t, f.dir, seed)
			grower.Grow(50)
			var (
				snapshots []*snapshot.Snapshot
				states    []trees.Tree
				paths     []string
				caches    [][]byte
			)
			for round := range 4 {
				must(t, os.RemoveAll(f.path("odd")))
				for range 25 {
					syllable := func() string {
						return oneOf(random, "Café", "ÇA", "\u212a", "k", "ſ", "S", "ß", "Σ", "ς", "İ", "\xc3", "\xa9", "\ufffd", ".txt")
					}
					name := fmt.Sprintf("odd/%s/%s%s", syllable(), syllable(), syllable())
					trees.Write(t, f.dir, files{name: noise(oneOf(random, 0, 1, 200))})
				}
				for i := range 40 * (3 - round%3) { // enough for a listing of several parts
					trees.Write(t, f.dir, files{fmt.Sprint("odd/wide/w", i*7): ""})
				}
				snapshots, states = append(snapshots, f.backup()), append(states, trees.Describe(t, f.dir))
				paths = append(paths, slices.DeleteFunc(states[round].Paths(), func(p string) bool {
					return p == "." || len(p) > 100 || strings.Contains(p, "wide/") && random.IntN(8) > 0
				})...)
				f.read(func(objects *store.Reader) {
					must(t, names.Add(t.Context(), objects, "data", snapshots[round].Top.Content.ID))
				})
				cache, err := os.ReadFile(f.namesFile())
				must(t, err)
				caches = append(caches, cache)
				grower.Edit(12)
			}
			file, whole := f.namesFile(), caches[3]
			write := func(data []byte) { must(t, os.WriteFile(file, data, 0o600)) }
			conditions := []struct {
				name  string
				bring func()
			}{
				{"whole", func() { write(whole) }},
				{"missing", func() {}},
				{"unusable", func() { must(t, os.Mkdir(file, 0o700)) }},
				{"cut short", func() { write(whole[:random.IntN(len(whole))]) }},
				{"of older snapshots", func() { write(caches[random.IntN(3)]) }},
				{"short of a chunk", func() { write(slices.Concat(caches[0], whole[len(caches[1]):])) }},
				{"flipped", func() {
					write(whole)
					flip(t, file, oneOf(random, random.IntN(48), random.IntN(len(whole)), len(oneOf(random, caches...))-1-random.IntN(300)))
				}},
			}
			answered := 0
			f.read(func(objects *store.Reader) {
				for i := range 150 {
					q := askAbout(random, f.dir, oneOf(random, paths...))
					wantPresent, wantDeleted := q.answer(f.dir, states)
					answered += min(len(wantPresent)+len(wantDeleted), 1)
					for _, cache := range append(conditions[:1:1], conditions[1+i%(len(conditions)-1)]) {
						must(t, os.RemoveAll(file))
						cache.bring()
						present, deleted, err := f.find(objects, snapshots, q)
						if err != nil || !slices.Equal(present, wantPresent) || !slices.Equal(deleted, wantDeleted) {
							t.Fatalf("%q as %q, case %q, %+v, the cache %s: %v\nfound %q\nwant  %q\ndeleted %q\nwant    %q",
								q.text, q.syntax, q.letters, q.filters, cache.name, err, present, wantPresent, deleted, wantDeleted)
						}
					}
				}
			})
			if answered < 50 {
				t.Errorf("only %d questions had an answer", answered)
			}
		})
	}
}

func TestPatterns(t *testing.T) {
	f := newFixture(t, files{"café": "", "Read": "", "a[1]": "", "a1": "", "x/y/z.c": "", "x/w.c": "", "l\nm": ""})
	must(t, os.WriteFile(f.path("end "), nil, 0o644))
	snapshots := []*snapshot.Snapshot{f.backup()}
	for _, c := range []struct {
		syntax     search.Syntax
		text, want string
	}{
		{search.Auto, "caf?", "café"}, {search.Auto, "a[1]", "a1,a[1]"}, {search.Auto, "a[", "a[1]"}, {search.Auto, "./x/w", "x/w.c"},
		{search.Auto, "y/", "x/y,x/y/z.c"}, {search.Auto, "\xa9", ""}, {search.Auto, "/*/*/w.c", ""},
		{search.Glob, "[[:upper:]]*", "Read"}, {search.Glob, "[[:lower:]]1", "a1"}, {search.Glob, "*[]]", "a[1]"}, {search.Glob, "* ", "end "},
		{search.Glob, "l\n*", "l\nm"}, {search.Glob, "x/**/*.c", "x/w.c,x/y/z.c"}, {search.Glob, "/x/**", "x/w.c,x/y,x/y/z.c"},
		{search.Glob, "y/*", "x/y/z.c"}, {search.Glob, "/y/*", ""}, {search.Glob, "?/", "x,x/y"},
		{search.Regex, "^(R|C)", "Read"}, {search.Regex, `^r\S+`, "Read"}, {search.Regex, "^[^/]$", "x,x/y"}, {search.Regex, "y(_|/)z", "x/y/z.c"},
	} {
		f.read(func(objects *store.Reader) {
			found, _, err := f.find(objects, snapshots, question{text: c.text, syntax: c.syntax})
			if got := strings.ReplaceAll(strings.Join(found, ","), "data@1 ", ""); err != nil || got != c.want {
				t.Errorf("%q as %q finds %q, want %q: %v", c.text, c.syntax, got, c.want, err)
			}
		})
	}
}

func TestSearchesAtOnceShareACacheThatKeepsVanishing(t *testing.T) {
	f := newFixture(t, files{"a/kept-needle": "", "b/lost-needle": "", "c/hay": ""})
	snapshots := []*snapshot.Snapshot{f.backup()}
	must(t, os.RemoveAll(f.path("b")))
	snapshots = append(snapshots, f.backup())
	file := f.namesFile()
	f.read(func(objects *store.Reader) {
		var searchers sync.WaitGroup
		for range 4 {
			searchers.Go(func() {
				for i := range 40 {
					present, deleted, err := f.find(objects, snapshots, question{text: "needle"})
					if got := fmt.Sprint(present, deleted, err); got != "[data@2 a/kept-needle] [data@1 b/lost-needle] <nil>" {
						t.Error(got)
					}
					if i%5 == 0 {
						_ = os.Remove(file) // another may have been first
					}
				}
			})
		}
		searchers.Wait()
	})
}

func (f *fixture) usage(objects tree.Getter, of *snapshot.Snapshot, by search.Grouping, top int) (string, error) {
	shares, err := search.Usage(f.t.Context(), objects, new(search.Tallies), search.UsageQuery{Directory: &of.Top, By: by, Top: top, Now: time.Now(), Workers: 2})
	var text []string
	for _, share := range shares {
		text = append(text, fmt.Sprintf("%s: %d in %d", share.Key, share.Bytes, share.Files))
	}
	return strings.Join(text, ", "), err
}

func TestUsageAddsUp(t *testing.T) {
	f := newFixture(t, files{"a/one.ISO": noise(100), "a/deep/two.iso": noise(200), "b/.profile": noise(400), "c/x.tar.gz": noise(10), "top.gz": noise(1)})
	for name, days := range map[string]int{"a/one.ISO": 8, "b/.profile": 2000, "top.gz": -5} {
		must(t, os.Chtimes(f.path(name), time.Time{}, time.Now().AddDate(0, 0, -days)))
	}
	want := map[search.Grouping]string{
		search.ByDirectory: "b: 400 in 1, a: 300 in 2, c: 10 in 1",
		search.ByExtension: ": 400 in 1, iso: 300 in 2, gz: 11 in 2",
		search.ByAge:       "under 1 day: 211 in 3, 7 to 30 days: 100 in 1, over 3 years: 400 in 1",
	}
	if os.Geteuid() == 0 {
		must(t, os.Chown(f.path("b/.profile"), 3_000_000_123, 0))
		want[search.ByOwner] = "3000000123: 400 in 1, root: 311 in 4"
	}
	taken := f.backup()
	f.read(func(objects *store.Reader) {
		for by, want := range want {
			if got, err := f.usage(objects, taken, by, 10); got != want || err != nil {
				t.Errorf("by %s: %s, want %s: %v", by, got, want, err)
			}
			if got, err := f.usage(objects, taken, by, 1); !strings.HasSuffix(got, ": 400 in 1") || strings.Contains(got, ",") || err != nil {
				t.Errorf("the largest by %s: %s: %v", by, got, err)
			}
		}
	})
}

func (f *fixture) history(snapshots []*snapshot.Snapshot, path string) (versions []search.Version, text string, err error) {
	f.read(func(objects *store.Reader) {
		err = search.History(f.t.Context(), objects, snapshots, path, func(v search.Version) error {
			versions, text = append(versions, v), text+fmt.Sprintf("%d %s; ", v.Snapshot.Number, v.Change)
			return nil
		})
	})
	return versions, text, err
}

func TestHistoryHasEachVersionOnceAndEachRestores(t *testing.T) {
	f := newFixture(t, files{"other": ""})
	var (
		snapshots []*snapshot.Snapshot
		contents  = []string{"", "one", "one", "two", "", "", "three"}
	)
	for i, content := range contents {
		if content == "" {
			must(t, os.RemoveAll(f.path("dir/note")))
		} else if content != contents[i-1] {
			trees.Write(t, f.dir, files{"dir/note": content})
		}
		snapshots = append(snapshots, f.backup())
	}
	const ofNote = "2 added; 4 modified; 5 removed; 7 added; "
	for path, want := range map[string]string{
		"dir/note": ofNote, f.path("dir/note"): ofNote, "dir/": "2 added; 4 modified; 5 modified; 7 modified; ", "other": "1 added; ", "other/below": "",
	} {
		if _, got, err := f.history(snapshots, path); got != want || err != nil {
			t.Errorf("%s: %s, want %s: %v", path, got, want, err)
		}
	}
	versions, _, _ := f.history(snapshots, "dir/note")
	for _, v := range versions {
		if want, target := contents[v.Snapshot.Number-1], f.target(); want != "" {
			f.restore(v.Snapshot, restore.Request{Target: target, Paths: []string{v.Path}})
			if got, err := os.ReadFile(filepath.Join(target, v.Path)); string(got) != want {
				t.Errorf("%s restores %q, want %q: %v", v.Snapshot.Name(), got, want, err)
			}
		}
	}
}

func TestHistoryNamesTheFirstSnapshotThatHasTheContents(t *testing.T) {
	f := newFixture(t, files{"note": "text"})
	f.source.MetadataOnly = true
	snapshots := []*snapshot.Snapshot{f.backup()}
	f.source.MetadataOnly = false
	if _, got, err := f.history(append(snapshots, f.backup()), "note"); got != "1 added; 2 modified; " {
		t.Error(got, err)
	}
}

func TestADamagedListingCostsASearchOnlyItsPart(t *testing.T) {
	f := newFixture(t, files{"b/hit.x": "1"})
	age(t)
	snapshots := []*snapshot.Snapshot{f.backup()}
	pack := f.packOf(f.listing(snapshots[0])["b"].Content.ID)
	trees.Write(t, f.dir, files{"a/hit.x": "22", "c/hit.x": "333", "c/gone-hit.x": "4"})
	snapshots = append(snapshots, f.backup())
	must(t, os.Remove(f.path("c/gone-hit.x")))
	snapshots = append(snapshots, f.backup())
	must(t, os.Remove(pack)) // with the first snapshot's top, and the listing of b that all share

	wantDamage := func(got, want string, err error) {
		t.Helper()
		if got != want || !errors.Is(err, store.ErrDamaged) {
			t.Errorf("%s, want %s: %v", got, want, err)
		}
	}
	f.read(func(objects *store.Reader) {
		present, deleted, err := f.find(objects, snapshots, question{text: "hit"})
		wantDamage(fmt.Sprint(present, deleted), "[data@3 a/hit.x data@3 c/hit.x] [data@2 c/gone-hit.x]", err)
		shares, err := f.usage(objects, snapshots[2], search.ByExtension, 10)
		wantDamage(shares, "x: 5 in 2", err)
	})
	_, versions, err := f.history(snapshots, "c/gone-hit.x")
	wantDamage(versions, "2 added; 3 removed; ", err)
}
