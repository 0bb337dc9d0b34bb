package vaults

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

// sender returns a site that has a vault on a host.
func sender(t *testing.T, to *testbed.Daemon, name, vault string) *site {
	s := newSite(t, name, "host: keeper"+vault, "")
	to.Pair(s.Daemon, "vault")
	s.must("vault", "init", "v")
	return s
}

func holding(t *testing.T, keeper *testbed.Daemon, name string) api.Sender {
	t.Helper()
	all := testbed.DecodeLines[api.Sender](t, keeper.Must(t, "vault", "senders", "--json").Stdout)
	for _, each := range all {
		if each.Sender == name {
			return each
		}
	}
	t.Fatalf("no sender %s in %+v", name, all)
	return api.Sender{}
}

func TestLostHostIsReplacedInItsVault(t *testing.T) {
	t.Parallel()
	keeper := testbed.Holdfast{}.Serve(t, testbed.HostSection(t, "keeper"))
	s, neighbour := sender(t, keeper, "fs1", ""), sender(t, keeper, "fs2", "")
	trees.NewRandom(t, s.source, 3).Grow(60)
	s.backUp(1000)
	neighbour.requireListed("", "--vault", "v")
	if theirs := holding(t, keeper, "fs2"); theirs.Snapshots != 0 {
		t.Errorf("the neighbour has %+v", theirs)
	}

	// An outage pins what is owed.
	keeper.Stop()
	s.must("backup", "data")
	s.must("backup", "data")
	s.requireListed("2 3")
	s.fails("cannot be reached", "status")
	keeper.Up()
	s.sync()
	s.requireCurrent("1 2 3")

	// With its own commands, the sender removes nothing there.
	s.fails("refused", "--store", "host://keeper", "forget", "data@1")
	store := string(holding(t, keeper, "fs1").Path)
	flipBit(t, packsOf(t, store)[0])
	s.fails("damaged", "verify", "--vault", "v")
	records, err := filepath.Glob(store + "/snapshots/*/3")
	must(t, err)
	flipBit(t, records[0])
	s.must("verify", "--vault", "v", "--repair")

	held := s.burn()
	token := strings.TrimSpace(keeper.Must(t, "invite", "vault", "--replace", "fs1").Stdout)
	s.must("recover", "--from", token, "--key-file", s.key)
	s.must("restore", "data@latest", "--to", s.source)
	trees.Require(t, held, s.source)
	s.must("backup", "data")
	s.requireCurrent("1 2 3 4")
	if kept := holding(t, keeper, "fs1"); kept.Snapshots != 4 {
		t.Errorf("under the lost host's name it has %+v", kept)
	}
	s.must("status")
}

func TestVaultHostAppliesItsOwnRetention(t *testing.T) {
	t.Parallel()
	section := testbed.HostSection(t, "keeper")
	keeper := testbed.Holdfast{}.Serve(t, section+"receive: {quota: 2MiB}")
	s := sender(t, keeper, "fs1", ", keep: {last: 1}")
	must(t, os.Remove(filepath.Join(s.source, "a-known-name"))) // or it would keep the first pack
	for range 3 {
		s.backUp(400 << 10)
	}
	s.backUp(800 << 10)
	s.fails("receive.quota", "status")
	s.requireListed("1 2 3", "--vault", "v")

	keeper.Configure(section + "receive: {quota: 2MiB, min_age: 1s}")
	keeper.Must(t, "config", "reload")
	testbed.WaitFor(t, "the space to be freed", func() bool { return holding(t, keeper, "fs1").Bytes < 1<<20 })
	s.sync()
	testbed.WaitFor(t, "the older snapshot to go", func() bool { return holding(t, keeper, "fs1").Snapshots == 1 })
	keeper.Must(t, "wait")
	s.requireCurrent("4")
	if result := s.sync(); result.Sent != 0 {
		t.Errorf("it was sent %d snapshots again", result.Sent)
	}
}

func TestVaultHostThatHangsHoldsUpNothing(t *testing.T) {
	t.Parallel()
	keeper := testbed.Holdfast{}.Serve(t, testbed.HostSection(t, "keeper"))
	s := sender(t, keeper, "fs1", "")
	s.Up()
	s.backUp(1000)
	s.must("wait")
	keeper.Freeze()
	s.backUp(1000)
	s.backUp(1000)
	s.must("jobs", "abort", s.vault().Job)
	s.requireListed("2 3")
	s.Stop()
}

func TestVaultHostKilledDuringATransfer(t *testing.T) {
	t.Parallel()
	keeper := testbed.Holdfast{}.Serve(t, testbed.HostSection(t, "keeper"))
	s := sender(t, keeper, "fs1", ", bandwidth_limit: 1KiB/s")
	lock := filepath.Join(string(holding(t, keeper, "fs1").Path), "lock")
	s.Up()
	s.backUp(4 << 20)
	testbed.WaitFor(t, "the transfer to hold its lock", func() bool { return holdsOpen(keeper.HostPID, lock) })
	s.configure("host: keeper", "")
	s.must("config", "reload")
	s.requireListed("", "--vault", "v")
	keeper.CrashHost()
	s.must("wait")
	s.requireCurrent("1")
}
