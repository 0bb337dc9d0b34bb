package daemon_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestHostThatStopsAnsweringIsReplaced(t *testing.T) {
	s := newSite(t).serve()
	s.SignalHost(syscall.SIGSTOP)
	s.want(0, "backup data", "data@1")
	s.AwaitLog("it stopped answering", 1)
}

func TestCommandsCarryOnThroughAKillOfTheHost(t *testing.T) {
	s := newSite(t).serve()
	backup := s.startSlowBackup()
	wait := s.Start(t, "wait")
	s.want(1, "wait --timeout 1ms", "timed out with 1 running")
	s.CrashHost()
	s.hurry()
	wait.Wait().Want(t, 0)
	s.want(0, "snapshots", "data@1")
	backup.Wait().Want(t, 0, "data@1")
	s.AwaitLog("signal: killed", 1)
	s.AwaitLog("job ended", 1) // so the daemon ran it
	if jobs := s.jobs("--kind backup"); len(jobs) != 1 {
		t.Errorf("want one backup: %+v", jobs)
	}
}

func TestHostEndsWithItsSupervisorAndTheNextDaemonFinishesItsJob(t *testing.T) {
	s := newSite(t).serve()
	s.startSlowBackup().Kill()
	// This waits for the host too, which has the same stderr.
	s.Supervisor.Kill().Want(t, -1, "stopping")
	s.want(1, "wait", "nothing to run them")
	s.hurry()
	s.serve().want(0, "wait")
	s.want(0, "snapshots", "data@1")
	s.Stop()
}

func TestServeThatCannotStartSaysWhyAndLeavesTheFirstAlone(t *testing.T) {
	s := newSite(t).serve()
	s.want(1, "serve", "a daemon is already running")

	other := testbed.Holdfast{}.PrepareDaemon(t, fmt.Sprintf("host: {listen: %q}\n", strings.TrimPrefix(s.URL, "https://")))
	other.Run(t, "serve").Want(t, 1, "address already in use", "host.listen")
	other.Configure("datasets: 3\n")
	other.Run(t, "serve").Want(t, 2, "holdfast.yaml:2")
	s.want(0, "status", fmt.Sprint("pid ", s.HostPID))
}

func TestSystemdIsToldOfReadinessReloadsAndLife(t *testing.T) {
	s := newSite(t)
	address := filepath.Join(testbed.OpenDir(t), "notify")
	systemd, err := net.ListenPacket("unixgram", address)
	must(t, err)
	defer systemd.Close()
	hear := func(text string) {
		t.Helper()
		must(t, systemd.SetDeadline(time.Now().Add(time.Minute)))
		for buffer := make([]byte, 4096); ; {
			length, _, err := systemd.ReadFrom(buffer)
			if must(t, err); strings.Contains(string(buffer[:length]), text) {
				return
			}
		}
	}
	s.Env = append(s.Env, "NOTIFY_SOCKET="+address, "WATCHDOG_USEC=1500000")
	s.Launch()
	hear("READY=1\nSTATUS=running")
	s.want(0, "status", "api (running)")
	hear("WATCHDOG=1")

	s.configure("sometimes", "")
	s.Supervisor.Signal(syscall.SIGHUP)
	hear("RELOADING=1\nMONOTONIC_USEC=")
	hear("READY=1\nSTATUS=running with the settings from before")
	s.Supervisor.Signal(syscall.SIGTERM)
	hear("STOPPING=1")
	s.Supervisor.Wait().Want(t, 0)
}

func TestDaemonOutlastsAFullStateDisk(t *testing.T) {
	s := newSite(t)
	disk := testbed.Mount(t, testbed.Tmpfs, 64<<20)
	s.State = filepath.Join(disk.Dir, "state")
	exhaust := func() (filler string) {
		reserve, _ := filepath.Glob(filepath.Join(s.State, "journal", "reserve-*"))
		for _, piece := range reserve {
			must(t, os.Truncate(piece, 0))
		}
		return disk.Fill()
	}
	s.serve()
	filler := exhaust()
	s.want(1, "backup data", "the disk is full")
	s.want(1, "status", "the disk of the state")
	must(t, os.Remove(filler))
	s.want(0, "backup data", "data@1")

	s.Stop()
	filler = exhaust()
	s.Launch()
	s.AwaitLog("will be restarted", 2)
	s.want(1, "status", "cannot start its host")
	must(t, os.Remove(filler))
	s.Await()
	s.want(0, "backup data", "data@2")
	s.want(0, "status")
}

func TestStatusWithAndWithoutADaemon(t *testing.T) {
	s := newSite(t)
	s.want(0, "status", "not running")
	s.want(0, "wait --timeout 1ms")
	s.configure("0 0 29 2 *", "")
	s.want(1, "status", "no schedule runs")
	s.serve().want(0, "status", "scheduler (running)", "data", "-02-29")
	s.failBackup()
	s.want(1, "status", `the last backup of "data" failed`)
	s.want(1, "status --json", `"healthy":false`, `"kind":"failed"`)
	s.want(0, "backup data")
	s.want(0, "status --json", `"healthy":true`, `"last_snapshot":"data@1"`)
}

func TestStoreThatHasVanishedFailsVerifyAndNeedsAPerson(t *testing.T) {
	s := newSite(t).serve()
	s.want(0, "schedules run --verify", "no store yet")
	s.want(0, "backup data")
	must(t, os.Rename(s.store, s.store+".away"))
	s.want(1, "status", "has vanished")
	s.want(1, "schedules run --verify", "has vanished")
	must(t, os.Rename(s.store+".away", s.store))
	s.want(1, "status", "the last verify failed")
	s.want(0, "schedules run --verify", "checked 1 snapshots")
	s.want(0, "status")
}
