package trees_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/trees"
)

func TestDiffNamesEachKindOfDifference(t *testing.T) {
	for want, change := range map[string]func() error{
		`"a": Digest`:             func() error { return os.WriteFile("a", []byte("two"), 0o644) },
		`"a": Mode is 04644`:      func() error { return unix.Chmod("a", 0o4644) },
		`"a": Mtime`:              func() error { return os.Chtimes("a", time.Time{}, time.Unix(1, 1)) },
		`"a": Holes`:              func() error { return os.Truncate("a", 1<<20) },
		`"a": Xattrs`:             func() error { return unix.Setxattr("a", trees.AccessACL, trees.ACL(7), 0) },
		`"b": SameAs is "a"`:      func() error { _ = os.Remove("b"); return os.Link("a", "b") },
		`"b" is missing`:          func() error { return os.Remove("b") },
		`"c" should not be there`: func() error { return os.Symlink("a", "c") },
	} {
		t.Chdir(t.TempDir())
		trees.Write(t, ".", map[string]string{"a": "one", "b": "one"})
		before := trees.Describe(t, ".")
		trees.Require(t, before, ".")
		if err := change(); err != nil {
			t.Fatal(err)
		}
		if diff := trees.Diff(before, trees.Describe(t, ".")); !strings.Contains(diff, want) {
			t.Errorf("want %s in:\n%s", want, diff)
		}
	}
}

func TestASeedGivesTheSameTree(t *testing.T) {
	build := func() trees.Tree {
		root := t.TempDir()
		random := trees.NewRandom(t, root, 1)
		random.Grow(60)
		random.Edit(60)
		tree := trees.Describe(t, root)
		for path, node := range tree {
			node.Mtime = unix.Timespec{}
			tree[path] = node
		}
		return tree
	}
	if diff := trees.Diff(build(), build()); diff != "" {
		t.Error(diff)
	}
}
