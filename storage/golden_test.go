package storage_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/verify"
)

// goldenSource builds the tree that testdata/format-1 holds. That store is never written again: every later release
// must read it.
func goldenSource(t *testing.T) *fixture {
	f := newFixture(t, numbered(300))
	trees.Write(t, f.dir, files{"text": "hello\n", "\xff": "odd"})
	writeAt(t, f.path("sparse"), []byte("end"), 1<<20)
	must(t, os.Link(f.path("text"), f.path("link")))
	must(t, os.Symlink("text", f.path("symlink")))
	must(t, unix.Mknod(f.path("device"), unix.S_IFCHR, int(unix.Mkdev(240, 1))))
	for path, node := range trees.Describe(t, f.dir) {
		must(t, os.Lchown(f.path(path), 1000, 2000))
		if node.Target == "" {
			must(t, unix.Chmod(f.path(path), 0o750))
		}
		setMtime(t, f.path(path), unix.Timespec{Sec: 1_800_000_000, Nsec: 123})
	}
	must(t, unix.Setxattr(f.path("text"), trees.AccessACL, trees.ACL(7), 0))
	return f
}

func TestAStoreOfTheFirstFormatVerifiesAndRestores(t *testing.T) {
	testbed.NeedRoot(t, "set owners and make devices")
	f := goldenSource(t)
	must(t, os.CopyFS(f.backend.Path, os.DirFS("testdata/format-1")))
	if result, findings := f.verify(verify.Options{}); !result.IsSound() || result.Snapshots != 1 {
		t.Fatal(result, findings)
	}
	taken, err := snapshot.Load(f.open(), "data", 1)
	must(t, err)
	f.wantRestores(taken, trees.Describe(t, f.dir))
}
