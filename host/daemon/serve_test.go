package daemon_test

import (
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestHostIsRestartedAfterAKill(t *testing.T) {
	d := testbed.Holdfast{}.Serve(t, "")
	d.CrashHost()
	d.AwaitLog("signal: killed", 1)
	d.Stop()
}
