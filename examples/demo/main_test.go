package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestWhatTheDemoPrintsLetsOneInAndItLeavesNothingBehind(t *testing.T) {
	program, temporary := filepath.Join(t.TempDir(), "demo"), t.TempDir()
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", program, ".")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), t.Output()
	testbed.Check(t, build.Run())
	demo := testbed.Holdfast{Program: program, Env: []string{"TMPDIR=" + temporary}}.Start(t, "-holdfast", testbed.Binary(t))
	testbed.WaitFor(t, "the demo to be ready", func() bool { return demo.Ended() || strings.Contains(demo.Stdout(), "Ctrl-C") })
	printed := regexp.MustCompile(`(?s)console +(\S+).*password +(\S+).*HOLDFAST_CONFIG=(\S+)`).FindStringSubmatch(demo.Stdout())
	if printed == nil {
		t.Fatal(demo.Kill())
	}
	url, password, file := printed[1], filepath.Join(t.TempDir(), "password"), printed[3]
	testbed.Check(t, os.WriteFile(password, []byte(printed[2]), 0o600))

	var h testbed.Holdfast
	h.Must(t, "--server", url, "--ca-file", filepath.Join(filepath.Dir(file), "state/secrets/tls.crt"), "access", "login", "admin", "--password-file", password)
	h.Run(t, "--config", file, "diff", "projects@1", "projects@5").Want(t, 0, "added", "modified", "removed", "renamed")
	h.Run(t, "--config", file, "status").Want(t, 0, "primary")
	if _, err := os.Stat(filepath.Join(filepath.Dir(file), "../standby/srv/projects", filepath.Base(notesPath))); err != nil {
		t.Error("the standby has no copy:", err)
	}

	demo.Signal(os.Interrupt)
	demo.Wait().Want(t, 0, "has stopped")
	if left, err := os.ReadDir(temporary); len(left) > 0 || err != nil {
		t.Errorf("%v is left behind: %v", left, err)
	}
}
