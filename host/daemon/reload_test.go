package daemon_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestReloadIsWholeOrRefusedAndOutlastsTheHost(t *testing.T) {
	s := newSite(t).serve()
	s.configure("1 2 29 2 *", "")
	s.Supervisor.Signal(syscall.SIGHUP)
	s.AwaitLog("is reloaded", 1)
	s.configure("3 4 29 2 *", "") // and not reloaded
	s.CrashHost()
	s.want(0, "schedules", "1 2 29 2 *")

	s.configure("5 6 29 2 *", "unknown: 1\n")
	s.Supervisor.Signal(syscall.SIGHUP)
	s.AwaitLog("is refused", 1)
	s.CrashHost()
	s.want(1, "status", "refused its file", "unknown")
	s.want(0, "schedules", "1 2 29 2 *")
	s.want(0, "backup data", s.store)

	s.configure("7 8 29 2 *", "")
	s.SignalHost(syscall.SIGKILL)
	s.Supervisor.Signal(syscall.SIGHUP)
	s.AwaitLog("is reloaded", 2)
	s.want(0, "schedules", "7 8 29 2 *")
	s.want(0, "status")
}

func TestHalfWrittenFileIsRefused(t *testing.T) {
	s := newSite(t)
	s.configure("never", "verify:\n  parts: 24\n")
	s.serve()
	whole, err := os.ReadFile(s.ConfigFile)
	must(t, err)

	file, err := os.OpenFile(s.ConfigFile, os.O_WRONLY|os.O_TRUNC, 0)
	must(t, err)
	_, err = file.Write(whole[:len(whole)-2])
	must(t, err)
	s.want(2, "config reload", "still being written")
	must(t, file.Close())
	// A process that a parallel test has forked holds the file open until it execs.
	testbed.WaitFor(t, "the file to be closed", func() bool { return !s.Run(t, "config", "reload").Want(t, 2).Says("still being written") })
	s.want(2, "config reload", "cut off")
	must(t, os.Truncate(s.ConfigFile, 0))
	s.want(2, "config reload", "is empty")
	s.want(0, "config show --json", `"value":24,`)

	testbed.WriteFile(t, s.ConfigFile, string(whole), 0o600)
	s.want(0, "config reload")
}

func TestCommandWithABrokenFileNeverBecomesTheHost(t *testing.T) {
	s := newSite(t).serve()
	s.configure("sometimes", "")
	backup := s.startSlowBackup()
	s.Stop()
	backup.Wait().Want(t, 2, "sometimes")
	s.want(2, "backup "+s.source, "sometimes")
	if _, err := os.Stat(filepath.Join(s.State, "store")); err == nil {
		t.Error("a store was made in the default place")
	}
}
