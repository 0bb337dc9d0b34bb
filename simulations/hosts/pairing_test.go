package hosts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestATokenAdmitsOneHostOnceUntilItExpires(t *testing.T) {
	t.Parallel()
	server, first, second := newSite(t, "fs1", ""), newSite(t, "fs2", ""), newSite(t, "fs3", "")
	// Neither command needs its own daemon.
	token := server.want(0, "invite satellite", "no daemon is running", "no other machine can reach")
	first.want(1, "join "+token, "cannot be reached", "is its daemon running", "only a loopback address")
	serve(server)
	brief := testbed.DecodeLines[api.Invitation](t, server.want(0, "invite satellite --expires 1s --json"))[0]

	first.want(2, "join "+token[:len(token)-3], "cut short")
	first.want(2, "join hello", "holdfast invite")
	server.want(1, "join "+token, "this host issued the token")
	forged, err := topology.ParseToken(token)
	must(t, err)
	forged.Secret = strings.Repeat("0", len(forged.Secret))
	second.want(1, "join "+forged.Text(), "has been used or withdrawn")
	forged, _ = topology.ParseToken(token)
	forged.Key = strings.Repeat("0", len(forged.Key))
	second.want(1, "join "+forged.Text(), "another host answers there")

	first.want(0, "join "+token, "joined fs1 as its satellite")
	first.want(1, "join "+token, "has been used")
	second.want(1, "join "+token, "has been used")
	first.want(1, "invite standby", "invite from its server, fs1")
	newSite(t, "fs2", "").want(1, "join "+server.want(0, "invite satellite"), `has a host named "fs2"`)
	testbed.WaitFor(t, "the token to expire", func() bool { return time.Now().After(brief.Expires) })
	second.want(1, "join "+brief.Token, "expired")

	serve(first)
	server.awaitView("fs1 primary server", "fs2 primary satellite")
	server.await(0, "status", "primary, 2 hosts")
	issued, _ := topology.ParseToken(token)
	if journal := server.want(0, "events --json") + first.want(0, "events --json") + server.Log(); strings.Contains(journal, issued.Secret) {
		t.Error("the token's secret is in a journal or the log")
	}
	secrets, _ := filepath.Glob(filepath.Join(first.State, "secrets", "*"))
	for _, path := range append(secrets, filepath.Join(first.State, "secrets", "host.pem")) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
}

func TestAHostWithoutAnAddressSaysSo(t *testing.T) {
	t.Parallel()
	s := newSite(t, "fs1", "")
	for section, want := range map[string]string{
		`host: {listen: "off"}`: `host.listen is "off"`, `host: {listen: "127.0.0.1:0"}`: "no port until the daemon runs",
	} {
		s.Configure(section)
		s.want(1, "invite standby", want)
	}
	s.Configure(`host: {advertise: "https://fs1"}`)
	s.want(2, "invite standby", "host.advertise", "write a name or an address")
	s.configure("")
	s.want(2, "invite satellite --replace fs2", "invite vault")
	s.want(2, "invite friend", "satellite, standby or vault")
	s.want(1, "invite vault --replace fs2", "as a sender")
	s.want(0, "hosts", "primary server")
}

func TestAReplacedSenderKeepsItsIdentity(t *testing.T) {
	t.Parallel()
	vault, lost, heir := newSite(t, "vault1", ""), newSite(t, "fs1", ""), newSite(t, "fs1", "")
	serve(vault)
	sender := func() api.KnownHost { return vault.hosts()[1] }
	vault.Pair(lost.Daemon, "vault")
	id := sender().ID
	heir.want(1, "join "+vault.want(0, "invite vault"), "--replace fs1")
	vault.want(0, "hosts revoke fs1")
	if got := sender(); got.State != "revoked" || got.ID != id {
		t.Errorf("a revoked sender is %+v", got)
	}
	vault.Pair(heir.Daemon, "vault", "--replace", "fs1")
	if got := vault.hosts(); len(got) != 2 || got[1].ID != id || got[1].State != "" {
		t.Errorf("the sender was %s, and the hosts are now %+v", id, got)
	}
}

func TestARecoveredJournalKeepsARevocationAndRelearnsItsEpoch(t *testing.T) {
	t.Parallel()
	old, satellite, standby := newSite(t, "a", ""), newSite(t, "a1", ""), newSite(t, "b", "")
	serve(old, satellite, standby)
	old.Pair(satellite.Daemon, "satellite")
	old.Pair(standby.Daemon, "standby")
	open := old.want(0, "invite satellite")
	must(t, os.WriteFile(old.path("copy"), []byte(old.want(0, "events --json")+"\n"), 0o600))
	old.want(0, "hosts revoke a1")
	old.Kill()
	standby.want(0, "promote", "under epoch 2")

	must(t, os.RemoveAll(filepath.Join(old.State, "journal")))
	old.want(0, "events recover --from $D/copy")
	part(true, old, standby)
	serve(old)
	old.want(1, "status", "the journal was recovered", "epoch 1")
	old.want(1, "promote", "--force")
	part(false, old, standby)
	old.await(1, "status", "no longer the primary", "epoch 2")
	old.awaitView("a deposed server", "b primary server")
	satellite.want(1, "join "+open, "withdrawn")
	old.want(0, "rejoin", "the standby, under epoch 2")
	standby.await(0, "status")
	old.want(0, "replay --check")
}
