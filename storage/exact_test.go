package storage_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/restore"
)

func TestAnExactSourceLeadsThroughNoLink(t *testing.T) {
	f := newFixture(t, files{"dir/a": "a"})
	link := filepath.Join(f.home, "link")
	must(t, os.Symlink(f.dir, link))
	for _, path := range []string{link, filepath.Join(link, "dir")} {
		f.source.Paths, f.source.Exact = []string{path}, true
		if _, err := f.tryBackup(); !errors.Is(err, dirfd.ErrLinked) {
			t.Errorf("%s: %v", path, err)
		}
		f.source.Exact = false
		f.backup()
	}
	f.source.Paths, f.source.Exact = []string{f.dir}, true
	f.roundTrip()
}

func TestAnExactTargetLeadsThroughNoLink(t *testing.T) {
	f := newFixture(t, files{"a": "a"})
	taken, elsewhere, link := f.backup(), testbed.OpenDir(t), filepath.Join(f.home, "link")
	must(t, os.Symlink(elsewhere, link))
	for _, target := range []string{link, filepath.Join(link, "new", "dir")} {
		if _, err := f.tryRestore(taken, restore.Request{Target: target, Exact: true}); !errors.Is(err, dirfd.ErrLinked) {
			t.Errorf("%s: %v", target, err)
		}
		wantTree(t, elsewhere)
	}
	target := filepath.Join(elsewhere, "new", "dir")
	f.restore(taken, restore.Request{Target: target, Exact: true})
	trees.Require(t, trees.Describe(t, f.dir), target)
}

func TestTheSecondNameThatXFSGivesAnACLIsNotStored(t *testing.T) {
	f := newFixtureAt(t, filepath.Join(testbed.Mount(t, testbed.XFS, 300<<20).Dir, "data"), files{"a": "a"})
	// The version, and then the owner, user 7, the group, the mask and others.
	const acl = "\x02\x00\x00\x00" + "\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\x07\x00\x00\x00" +
		"\x04\x00\x04\x00\xff\xff\xff\xff" + "\x10\x00\x04\x00\xff\xff\xff\xff" + "\x20\x00\x04\x00\xff\xff\xff\xff"
	must(t, unix.Setxattr(f.path("a"), "system.posix_acl_access", []byte(acl), 0))
	names := make([]byte, 1024)
	_, err := unix.Listxattr(f.path("a"), names)
	if must(t, err); !strings.Contains(string(names), "trusted.SGI_ACL_FILE") {
		t.Skip("this kernel does not list the second name")
	}
	if stored := f.listing(f.backup())["a"].Xattrs; len(stored) != 1 || stored[0].Name != "system.posix_acl_access" {
		t.Errorf("stored %q", stored)
	}
}
