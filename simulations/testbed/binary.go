package testbed

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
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

// Binary returns the path of the holdfast binary, which is built once for each test process.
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
	// The flags are the Makefile's, so that the two share compiled packages.
	command := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-tags", "grpcnotrace", "-o", path, "./cmd/holdfast")
	command.Dir, command.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build holdfast: %w\n%s", err, output)
	}
	return path, noteSources(root)
})

// noteSources makes go test's cached results depend on the binary's sources: it watches only what a test itself opens.
func noteSources(root string) error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "bin") {
			return fs.SkipDir
		}
		return err
	})
}
