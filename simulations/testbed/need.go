// Package testbed gives tests real parts: file systems of their own, power cuts, and the holdfast binary.
//
// A test that needs what the machine lacks is skipped with the reason. With HOLDFAST_TEST_REQUIRE_ALL=1 it fails
// instead, so that CI cannot pass by running nothing.
package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// Unavailable ends a test that cannot run on this machine.
func Unavailable(t testing.TB, format string, arguments ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, arguments...)
	if os.Getenv("HOLDFAST_TEST_REQUIRE_ALL") == "1" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// NeedRoot ends the test unless it runs as root. The purpose reads on from "needs root, to".
func NeedRoot(t testing.TB, purpose string) {
	t.Helper()
	if os.Geteuid() != 0 {
		Unavailable(t, "needs root, to %s", purpose)
	}
}

// NeedProgram ends the test unless the programs are installed.
func NeedProgram(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			Unavailable(t, "needs %s, which is not installed", name)
		}
	}
}

// patience is how long a test waits for anything. Only a failing test waits that long.
const patience = time.Minute

// WaitFor returns once a condition holds, and fails the test if it never does. One that is costly, as it is to run a
// command, is looked at less and less often, which leaves the processors to what is waited for.
func WaitFor(t testing.TB, what string, holds func() bool) {
	t.Helper()
	const pauseMin, pauseMax = 5 * time.Millisecond, 200 * time.Millisecond
	for began := time.Now(); ; {
		looked := time.Now()
		if holds() {
			return
		}
		if time.Since(began) > patience {
			t.Fatalf("waited %s for %s", patience, what)
		}
		time.Sleep(max(pauseMin, min(4*time.Since(looked), time.Since(began)/2, pauseMax)))
	}
}

// OpenDir is t.TempDir for a directory that other users can reach and read.
func OpenDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "holdfast-test-") //nolint:usetesting // the parent of t.TempDir is private
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}

// WriteFile writes a program or a configuration file. A child that another test forked meanwhile would hold it open for
// writing until it execs, and it could be neither run nor reloaded, so none is forked.
func WriteFile(t testing.TB, path, text string, mode os.FileMode) {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(t, os.WriteFile(path, []byte(text), mode))
}

var must = Check
