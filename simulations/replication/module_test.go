package replication

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/actors/replica"
	"github.com/holdfast/holdfast/host/daemon"
	"github.com/holdfast/holdfast/simulations/testbed"
)

// asDaemon makes the test's program a daemon with a farewell.
const asDaemon = "HOLDFAST_TEST_AS_DAEMON"

func TestMain(m *testing.M) {
	if os.Getenv(asDaemon) == "" {
		testbed.Main(m)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var modules module.Registry
	err := modules.Add(&farewell{})
	if err == nil {
		err = daemon.Run(ctx, daemon.Options{Log: slog.Default(), Modules: &modules})
	}
	if err != nil {
		panic(err)
	}
}

// farewell writes a replicated file as the daemon stops.
type farewell struct {
	module.Base
	replicas *replica.Service
}

func (*farewell) Name() string { return "farewell" }

func (f *farewell) UseReplicas(replicas *replica.Service) { f.replicas = replicas }

func (f *farewell) ShutDown(ctx context.Context) error {
	file, err := f.replicas.Open("d", "farewell", 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteAt([]byte("goodbye"), 0); err != nil {
		return err
	}
	return file.Sync(ctx, replica.OnStandby)
}

func TestAModuleWritesStraightToTheStandby(t *testing.T) {
	s := newSite(t).startWatched()
	s.primary.Stop()
	custom := s.primary.Holdfast
	custom.Program, custom.Env = os.Args[0], append(custom.Env, asDaemon+"=1", "HOLDFAST_STATE="+custom.State)
	s.primary.Supervisor = custom.Start(t)
	s.primary.Await()
	s.wait()
	if s.primary.Stop(); !s.has("farewell", "goodbye") {
		t.Errorf("the standby lacks the file:\n%s", s.primary.Log())
	}
}

func TestLagIsInTheMetrics(t *testing.T) {
	s := newSite(t).startWatched()
	metricsHave := func(lines ...string) bool {
		text := s.primary.Get("/metrics")
		for _, line := range lines {
			if !strings.Contains(text, "\nholdfast_replica_"+line) {
				return false
			}
		}
		return true
	}
	const noLag = `lag_seconds{dataset="d"} 0` + "\n"
	testbed.WaitFor(t, "no lag", func() bool { return metricsHave(noLag, `state{dataset="d",role="primary",state="current"} 1`) })
	s.link.Cut()
	s.write("owed", "1")
	testbed.WaitFor(t, "lag", func() bool {
		return metricsHave("lag_seconds", `state{dataset="d",role="primary",state="disconnected"} 1`) && !metricsHave(noLag)
	})
}
