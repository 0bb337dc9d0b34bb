package storage_test

import (
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/archive"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

func run(t *testing.T, program string, arguments ...string) {
	t.Helper()
	if output, err := exec.Command(program, arguments...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", program, err, output)
	}
}

func (f *fixture) export(from *snapshot.Snapshot, out io.Writer) (err error) {
	f.read(func(objects *store.Reader) {
		err = archive.Write(f.t.Context(), out, objects, "", &from.Top, archive.Options{})
	})
	return err
}

// asTarHoldsIt drops what a tar stream does not carry: the top, sockets and holes.
func asTarHoldsIt(described trees.Tree) trees.Tree {
	maps.DeleteFunc(described, func(path string, node trees.Node) bool { return path == "." || node.Type == unix.S_IFSOCK })
	for path, node := range described {
		node.Holes = ""
		described[path] = node
	}
	return described
}

func TestGNUTarExtractsAnExportExactly(t *testing.T) {
	testbed.NeedProgram(t, "tar")
	f := newFixture(t, nil)
	trees.NewRandom(t, f.dir, 3).Grow(150)
	// Tar lets what it extracts inherit from a default ACL.
	for path := range trees.Describe(t, f.dir) {
		_ = unix.Lremovexattr(f.path(path), trees.DefaultACL)
	}
	file, err := os.Create(filepath.Join(f.home, "export.tar"))
	must(t, err)
	must(t, errors.Join(f.export(f.backup(), file), file.Close()))
	target := t.TempDir()
	run(t, "tar", "-xpf", file.Name(), "-C", target, "--numeric-owner", "--xattrs", "--xattrs-include=*")
	if diff := trees.Diff(asTarHoldsIt(trees.Describe(t, f.dir)), asTarHoldsIt(trees.Describe(t, target))); diff != "" {
		t.Error(diff)
	}
}
