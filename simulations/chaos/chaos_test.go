package chaos

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast/holdfast/simulations/testbed"
)

var (
	jobs   = flag.Int("jobs", 80, "how many backups to queue")
	rounds = flag.Int("rounds", 1, "how often each fault comes")
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestNothingAcknowledgedIsLost(t *testing.T) {
	s := newSite(t)
	s.queue(*jobs)
	// A full disk fails every backup that comes up, so it is last in each round.
	faults := []struct {
		name   string
		strike func()
	}{{"power cut", s.cutPower}, {"kill -9", s.CrashHost}, {"SIGSTOP", s.freeze}, {"power cut", s.cutPower}, {"full disk", s.fillDisk}}
	// The faults are spread over the first half of the work, which leaves room for what runs on between them.
	strikes := *rounds * len(faults)
	for i := range strikes {
		s.awaitSnapshots(1 + i**jobs/2/strikes)
		fault := faults[i%len(faults)]
		t.Logf("%s, with %d backups unfinished", fault.name, *jobs-len(s.snapshots))
		fault.strike()
		s.requireRemembered()
	}
	s.awaitSnapshots(*jobs)
	s.cutPower()
	s.requireRemembered()
	s.restoreAll()
	s.Must(t, "verify")
}

// cutPower stops the disk under the running daemon.
func (s *site) cutPower() {
	s.disk.Shutdown()
	s.killAll()
	s.disk.Unmount()
	s.disk.MountAgain()
	s.startAgain()
}

func (s *site) killAll() {
	s.Supervisor.Signal(syscall.SIGSTOP)         // or it would replace the host
	_ = syscall.Kill(s.HostPID, syscall.SIGKILL) // it may have ended of the disk
	s.Supervisor.Kill()
}

func (s *site) startAgain() {
	s.editSources()
	s.Up()
}

// freeze stops the host at any moment, and lets it go on.
func (s *site) freeze() {
	s.SignalHost(syscall.SIGSTOP)
	time.Sleep(rand.N(time.Second)) // the length of the fault: nothing is waited for
	s.SignalHost(syscall.SIGCONT)
}

// fillDisk fills the disk under the running daemon, and then has another start there with new files to store.
func (s *site) fillDisk() {
	filler := s.disk.Fill()
	s.killAll()
	s.disk.Fill()
	s.startAgain()
	testbed.WaitFor(s.t, "a backup to meet the full disk", func() bool { return len(s.backups("failed")) > 0 || s.unfinished() == 0 })
	s.killAll()
	must(s.t, os.Remove(filler))
	s.startAgain()
}

// holdStore keeps any backup from getting past its first lookup.
func (s *site) holdStore() (release func()) {
	lock, err := os.Open(filepath.Join(s.State, "store", "lock"))
	must(s.t, err)
	must(s.t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	return func() { must(s.t, lock.Close()) }
}
