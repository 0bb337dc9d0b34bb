package testbed

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// binaryDir is where Main lets the binary be built.
var binaryDir string

// Main is the TestMain of a package that uses the binary, which it removes afterwards. The cleanups end whatever else
// its tests share.
func Main(m *testing.M, cleanups ...func()) {
	dir, err := os.MkdirTemp("", "holdfast-binary-")
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	binaryDir = dir
	status := m.Run()
	for _, cleanup := range cleanups {
		cleanup()
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

// Binary returns the path of the holdfast binary, which is brought up to date once for each test process.
func Binary(t testing.TB) string {
	t.Helper()
	if binaryDir == "" {
		t.Fatal("this package needs: func TestMain(m *testing.M) { testbed.Main(m) }")
	}
	path, err := build()
	must(t, err)
	return path
}

var build = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	root, path := filepath.Dir(strings.TrimSpace(string(module))), filepath.Join(binaryDir, "holdfast")
	return path, errors.Join(buildTo(path, root), noteSources(root))
})

// buildTo makes a copy of the program where other users can run it. All packages build it in one place, where go build
// leaves it alone if it is up to date, since linking takes seconds.
func buildTo(path, root string) error {
	dir := filepath.Join(root, "bin", "test")
	if os.MkdirAll(dir, 0o755) != nil || unix.Access(dir, unix.W_OK) != nil {
		return compile(path, root) // the checkout is another user's
	}
	lock, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	shared := filepath.Join(dir, "holdfast")
	if err := compile(shared, root); err != nil {
		return err
	}
	// If this process wrote the copy, a child that it was starting could hold that open, and it could not be run.
	if output, err := exec.Command("install", "-m", "0755", shared, path).CombinedOutput(); err != nil {
		return fmt.Errorf("copy holdfast: %w\n%s", err, output)
	}
	return nil
}

func compile(path, root string) error {
	// The compiler's flags are the Makefile's, so that the two share compiled packages.
	command := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-tags", "grpcnotrace", "-ldflags=-w", "-o", path, "./cmd/holdfast")
	command.Dir, command.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("build holdfast: %w\n%s", err, output)
	}
	return nil
}

// noteSources makes go test's cached results depend on the binary's sources: it watches only what a test itself opens.
func noteSources(root string) error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "bin") {
			return fs.SkipDir
		}
		return err
	})
}
