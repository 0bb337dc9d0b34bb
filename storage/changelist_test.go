package storage_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/store"
)

func (f *fixture) move(from, to string) {
	f.t.Helper()
	must(f.t, os.MkdirAll(filepath.Dir(f.path(to)), 0o755))
	must(f.t, os.Rename(f.path(from), f.path(to)))
}

func TestChangelists(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*fixture)
		want []string
	}{
		"a renamed directory is one line": {func(f *fixture) { f.move("dir", "new") }, []string{"renamed new from dir"}},
		"into a new directory": {
			func(f *fixture) { f.move("dir", "x/y/z") }, []string{"added x", "added x/y", "renamed x/y/z from dir"},
		},
		"out of a removed directory": {
			func(f *fixture) { f.move("dir/sub/b", "b"); must(f.t, os.RemoveAll(f.path("dir"))) },
			[]string{"renamed b from dir/sub/b", "removed dir", "removed dir/a", "removed dir/sub"},
		},
		"a change inside a renamed directory": {
			func(f *fixture) { f.move("dir", "new"); trees.Write(f.t, f.dir, files{"new/a": "other"}) },
			[]string{"renamed new from dir", "modified new/a"},
		},
		"a reused inode is no rename": {
			func(f *fixture) {
				must(f.t, os.Remove(f.path("top")))
				age(f.t)
				trees.Write(f.t, f.dir, files{"z": "t"})
			},
			[]string{"removed top", "added z"},
		},
		"a file with two names, into a new directory": {
			func(f *fixture) { f.move("one", "x/one") }, []string{"added x", "renamed x/one from one"},
		},
		"a new link is no rename": {func(f *fixture) { must(f.t, os.Link(f.path("top"), f.path("z"))) }, []string{"added z"}},
		"a file becomes a directory": {
			func(f *fixture) { must(f.t, os.Remove(f.path("top"))); trees.Write(f.t, f.dir, files{"top/": ""}) },
			[]string{"removed top", "added top"},
		},
		"a name that stays is no source of a rename, however its directory moves": {
			func(f *fixture) {
				f.move("dir/a", "a")
				trees.Write(f.t, f.dir, files{"dir/a": "its successor"})
				f.move("dir", "x/y/z")
			},
			[]string{"added a", "added x", "added x/y", "renamed x/y/z from dir", "modified x/y/z/a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, files{"dir/a": "a", "dir/sub/b": "b", "top": "t", "one": "1"})
			must(t, os.Link(f.path("one"), f.path("two")))
			before := f.backup()
			test.edit(f)
			after := f.backup()
			f.wantChanges(before, after, test.want...)
			f.wantChangelistApplies(before, after)
			f.wantChangelistApplies(after, before)
		})
	}
}

type countingGetter struct {
	*store.Reader
	gets int
}

func (c *countingGetter) Get(id store.ID) ([]byte, error) { c.gets++; return c.Reader.Get(id) }

func TestAChangelistCostsWhatChanged(t *testing.T) {
	f := newFixture(t, numbered(5000))
	age(t)
	before := f.backup()
	f.move("many/002500", "many/002500x")
	after := f.backup()
	f.read(func(reader *store.Reader) {
		objects := &countingGetter{Reader: reader}
		counts, err := changelist.Count(t.Context(), objects, &before.Top, &after.Top, "")
		if err != nil || counts != (changelist.Counts{Renamed: 1}) || objects.gets > 16 {
			t.Errorf("%+v after %d reads: %v", counts, objects.gets, err)
		}
	})
}

func TestTwoViewsOfAnUntouchedTreeDoNotDiffer(t *testing.T) {
	disk := testbed.Mount(t, testbed.Btrfs, 256<<20)
	testbed.NeedProgram(t, "btrfs")
	live := filepath.Join(disk.Dir, "live")
	run(t, "btrfs", "subvolume", "create", live)
	trees.NewRandom(t, live, 1).Grow(40)
	age(t)
	f := newFixture(t, nil)
	for _, view := range []string{"-1", "-2"} {
		run(t, "btrfs", "subvolume", "snapshot", "-r", live, live+view)
	}
	f.source.Paths = []string{live + "-1"}
	before := f.backup()
	f.source.Paths = []string{live + "-2"}
	f.wantChanges(before, f.backup())
	if f.written != 0 {
		t.Errorf("the second view took %d bytes", f.written)
	}
}
