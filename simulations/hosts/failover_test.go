package hosts

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

// serviceScript notes each hook beside the dataset's directory, and fails while there is a file named "broken-start" or "broken-stop".
const serviceScript = `#!/bin/sh
dir=$(dirname "$HOLDFAST_PATH")
test -e "$dir/broken-$1" && { echo "the service is broken"; exit 1; }
echo "$1 $HOLDFAST_EPOCH" >> "$dir/service"
`

func newService(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "service")
	testbed.WriteFile(t, path, serviceScript, 0o700)
	return path
}

func sends(dataset, service string) string {
	return fmt.Sprintf(`
profiles: [{name: finance, keep: {last: 7}}]
datasets:
  - name: %s
    paths: [$D/%[1]s]
    profile: finance
    schedule: "0 0 1 1 *"
    exclude: ["*.tmp"]
    replicate: true
    hooks:
      - {when: after-promote, command: [%s, start]}
      - {when: before-demote, command: [%[2]s, stop]}
`, dataset, service)
}

func receives(dataset, service string) string {
	return fmt.Sprintf("agent: {allowed_commands: [%s]}\nreplicas: [{dataset: %s, path: $D/copy}]\n", service, dataset)
}

// twoSystems has each dataset on the server of one system and the satellite of the other.
func twoSystems(t *testing.T) (a, a1, b, b1 *site) {
	t.Helper()
	t.Parallel()
	service := newService(t)
	a, a1 = newSite(t, "a", sends("mail", service)), newSite(t, "a1", sends("projects", service))
	b, b1 = newSite(t, "b", receives("projects", service)), newSite(t, "b1", receives("mail", service))
	trees.Write(t, a.dir, map[string]string{"mail/inbox": "first"})
	trees.Write(t, a1.dir, map[string]string{"projects/plan": "first", "projects/old/notes": "notes"})
	serve(a, b)
	a.Pair(a1.Daemon, "satellite")
	b.Pair(b1.Daemon, "satellite")
	a.Pair(b.Daemon, "standby")
	serve(a1, b1)
	for _, s := range []*site{a, a1, b, b1} {
		s.awaitView("a primary server", "a1 primary satellite", "b standby server", "b1 standby satellite")
	}
	a.want(0, "wait")
	return a, a1, b, b1
}

func TestTheStandbyCarriesOnAndTheOldPrimaryRejoins(t *testing.T) {
	a, a1, b, b1 := twoSystems(t)
	b1.want(1, "promote", "on its server, b")
	a.want(1, "rejoin", "is the primary")
	b.want(1, "demote", "standby already")
	before := time.Now()
	trees.Write(t, a1.dir, map[string]string{"projects/plan": "second"})
	a.want(0, "wait")
	a.Kill()
	a1.Kill()
	trees.Write(t, a1.dir, map[string]string{"projects/plan": "never sent", "projects/new": "never sent either"})

	turned := testbed.DecodeLines[api.Turned](t, b.want(0, "promote --json"))
	for i, want := range []string{"projects b", "mail b1"} {
		if got := turned[i]; got.Dataset+" "+got.Host != want || got.Epoch != 2 || !got.Whole || got.CurrentAsOf.Before(before) {
			t.Errorf("want %s, current as of %v: %+v", want, before, got)
		}
	}
	b.want(0, "promote", "under epoch 2") // again, which starts nothing again
	if got := b.read("service") + b1.read("service") + b.read("copy/plan"); got != "start 2\nstart 2\nsecond" {
		t.Fatalf("the services and the file: %q", got)
	}
	trees.Write(t, b.dir, map[string]string{"copy/plan": "third", "copy/scratch.tmp": ""})
	b.want(0, "backup projects")
	b.want(0, "backup mail", "on satellite b1")
	if names := b.want(0, "ls projects@1"); strings.Contains(names, ".tmp") || !strings.Contains(names, "plan") {
		t.Errorf("the promoted dataset's snapshot has:\n%s", names)
	}
	b.want(0, "config show projects", `"last":7`, "finance", "0 0 1 1 *")

	// The satellite comes back first. It learns of the epoch from the host that refuses it.
	serve(a1)
	a1.await(1, "status", "no longer the primary", "epoch 2", `"holdfast rejoin" on a`)
	serve(a)
	b.await(1, "status", "has not rejoined")
	a.want(1, "promote", "lacks its changes")
	if got := b.read("copy/plan") + a1.read("projects/plan"); got != "thirdnever sent" {
		t.Fatalf("before the rejoin, the two sides have %q", got)
	}
	a.await(0, "hosts", "reachable  "+a1.gate.Address())
	a.want(0, "rejoin", "2 changes were never sent", "plan", "new", "mail on a")
	b.want(0, "wait")
	if got := a1.read("service") + a1.read("projects/plan") + a1.read("projects/new"); got != "stop 2\nthird" {
		t.Fatalf("after the rejoin, the old primary has %q", got)
	}
	for name, want := range map[string]string{"plan": "never sent", "new": "never sent either"} {
		if got := a1.read("projects/.holdfast-replica/set-aside/1/" + name); got != want {
			t.Errorf("%s is set aside as %q", name, got)
		}
	}
	if schedules := a1.want(0, "schedules") + a1.want(0, "datasets --json"); strings.Contains(schedules, "1 1 *") {
		t.Errorf("a standby runs the dataset's schedule:\n%s", schedules)
	}

	// And back, as planned.
	trees.Write(t, b1.dir, map[string]string{"copy/inbox": "last"})
	b.want(0, "demote", "every change had been sent")
	a.await(1, "status", "neither system is the primary")
	a.want(0, "promote", "under epoch 3")
	if got := a.read("mail/inbox") + a.read("service") + b1.read("service"); got != "laststop 2\nstart 3\nstart 2\nstop 2\n" {
		t.Fatalf("after the switch back: %q", got)
	}
	trees.Write(t, a1.dir, map[string]string{"projects/plan": "fourth"})
	b.awaitFile("copy/plan", "fourth")
	a1.want(0, "schedules", "projects")
	for _, s := range []*site{a, a1, b, b1} {
		s.await(0, "status", "epoch 3")
		s.want(0, "replay --check")
	}
	b1.want(0, "replay hosts", "epoch.entered", "system.listed", "host.reported")
}

func TestAHostThatIsAwayOrFailsFollowsThePromotionLater(t *testing.T) {
	_, a1, b, b1 := twoSystems(t)
	testbed.WaitFor(t, "the server to know that each copy is whole", func() bool {
		return !slices.ContainsFunc(b.hosts()[:2], func(h api.KnownHost) bool { return !h.Replicas[0].Whole })
	})
	b1.Kill()
	trees.Write(t, b.dir, map[string]string{"broken-start": ""})
	b.want(1, "promote", "a was still the primary", "the service is broken", "b1: ", "goes on with that")
	b.want(1, "status", "promote job is failed")
	a1.await(1, "status", "no longer the primary")

	must(t, os.Remove(b.path("broken-start")))
	serve(b1)
	b1.awaitFile("service", "start 2\n")
	b.await(0, "promote", "projects on b,", "mail on b1,")
	if got := b.read("service") + b1.read("service"); got != "start 2\nstart 2\n" {
		t.Errorf("the services were started so: %q", got)
	}
}

func TestReplicasGoDirectlyFollowTheirHostAndEndWithARevocation(t *testing.T) {
	a, a1, b, b1 := twoSystems(t)
	peerOf := func(s *site, host, module string) string {
		hosts := s.hosts()
		modules := hosts[slices.IndexFunc(hosts, func(h api.KnownHost) bool { return h.Host == host })].Modules
		return modules[slices.IndexFunc(modules, func(m api.ModulePeer) bool { return m.Module == module })].Peer
	}
	if got := peerOf(b1, "a1", "replica-sender"); got != "b" {
		t.Errorf("the peer of a1's module is on %q", got)
	}
	// The replica moves, although its old host still claims it.
	b1.configure("replicas: [{dataset: mail, path: $D/copy}, {dataset: projects, path: $D/moved}]")
	b1.want(0, "config reload")
	b1.awaitFile("moved/plan", "first")
	a1.want(0, "wait") // until b1 knows that its copy is whole
	b1.want(1, "status", `a promotion of "projects" would leave out the after-promote hook`, "agent.allowed_commands")
	b.await(1, "status", `"projects" has moved to b1`)

	a.Stop()
	b.Stop()
	trees.Write(t, a1.dir, map[string]string{"projects/plan": "without the servers"})
	b1.awaitFile("moved/plan", "without the servers")
	serve(a, b)

	a1.want(1, "hosts revoke b1", "on its own server")
	a.want(0, "hosts revoke a1")
	b1.awaitView("a primary server", "b standby server", "b1 standby satellite")
	a1.await(1, "status", "host a has revoked this one")
	// The revoked host still believes in its view, and calls. It is told no.
	a1.await(0, "replica --json", "has been revoked")
	trees.Write(t, a1.dir, map[string]string{"projects/plan": "from a revoked host"})
	a1.want(1, "wait --timeout 1s")
	if got := b1.read("moved/plan"); got != "without the servers" {
		t.Errorf("the replica has %q", got)
	}

	// The settings are still there when their source has gone, and what this host does not allow is left out.
	a.Kill()
	b.want(0, "hosts revoke a")
	b.await(3, "promote", "projects on b1", "left out the after-promote hook")
	if got := b1.read("service") + b.read("service"); got != "" {
		t.Errorf("a hook has run that is not allowed, or is for a stale copy: %q", got)
	}
	b.await(0, "backup projects", "on satellite b1")
}

func TestASwitchThatCouldNotFinishIsRefusedOrCalledOff(t *testing.T) {
	t.Parallel()
	service := newService(t)
	a, b := newSite(t, "a", sends("mail", service)), newSite(t, "b", "")
	trees.Write(t, a.dir, map[string]string{"mail/inbox": "first"})
	serve(a, b)
	a.want(1, "demote", "has no standby")
	a.Pair(b.Daemon, "standby")
	a.want(1, "invite standby", "hosts revoke b")
	a.want(1, "demote", `no host of the standby has "mail"`)

	a.want(0, "replica pause mail")
	b.configure(receives("mail", service))
	b.want(0, "config reload")
	b.want(1, "promote", `the copy of "mail" on b is not whole`, "--force")
	part(true, b)
	a.want(1, "demote", "stays the primary", "cannot be reached")
	part(false, b)

	a.want(1, "demote", "is paused")
	a.want(0, "replica resume mail")
	trees.Write(t, a.dir, map[string]string{"broken-stop": ""})
	a.want(1, "demote", "the service is broken")
	if got := a.read("service"); got != "start 1\n" {
		t.Errorf("a demotion that failed has left the service so: %q", got)
	}
	a.want(1, "status", "being demoted", "demote job is failed")
	a.want(0, "promote", "under epoch 3")
	b.awaitFile("copy/inbox", "first")
	a.await(0, "status")
}

func TestADatabaseComesAlongWithoutItsPassword(t *testing.T) {
	t.Parallel()
	testbed.NeedProgram(t, "sqlite3")
	a := newSite(t, "a", `
vaults: [{name: usb, path: $D/usb, removable: true}]
datasets:
  - {name: tracker, paths: [$D/tracker], replicate: true, vaults: [usb], plugins: [{type: sqlite, path: $D/tracker/issues.db}]}
  - {name: wiki, paths: [$D/wiki], replicate: true, plugins: [{type: postgres, dsn: "host=$D/socket password=swordfish"}]}
`)
	b := newSite(t, "b", "replicas: [{dataset: tracker, path: $D/copy}, {dataset: wiki, path: $D/wiki}]")
	trees.Write(t, a.dir, map[string]string{"tracker/": "", "wiki/": ""})
	must(t, exec.Command("sqlite3", a.path("tracker/issues.db"), "create table issues (title)").Run())
	serve(a, b)
	a.Pair(b.Daemon, "standby")
	a.want(0, "backup tracker")
	b.await(0, "replica --json", `"whole":true`)
	b.await(1, "status", "would leave out the postgres plug-in")
	a.Kill()

	b.want(3, "promote --force", `vault "usb" is left out`, "left out the postgres plug-in", "its first copy never finished")
	b.want(0, "config show tracker", b.path("copy/issues.db"))
	b.want(0, "backup tracker --json", `"consistency":"application"`)
	for _, s := range []*site{a, b} {
		if strings.Contains(s.want(0, "events --json"), "swordfish") {
			t.Errorf("the password is in the journal of %s", s.name)
		}
	}
	for _, known := range testbed.DecodeLines[struct {
		Data struct{ Replicas []struct{ Settings []byte } }
	}](t, b.want(0, "events --json")) {
		for _, end := range known.Data.Replicas {
			if strings.Contains(string(end.Settings), "swordfish") {
				t.Errorf("the standby was told %s", end.Settings)
			}
		}
	}
}

func TestAHostThatHasLostItsPromotionWithItsJournalStillSetsItsChangesAside(t *testing.T) {
	t.Parallel()
	service := newService(t)
	a, b := newSite(t, "a", sends("mail", service)), newSite(t, "b", receives("mail", service))
	trees.Write(t, a.dir, map[string]string{"mail/inbox": "first"})
	serve(a, b)
	a.Pair(b.Daemon, "standby")
	a.want(0, "wait")
	a.want(0, "demote")
	trees.Write(t, b.dir, map[string]string{"journal-copy": b.want(0, "events --json") + "\n"})
	b.want(0, "promote")
	b.want(0, "wait")
	b.Kill()
	trees.Write(t, b.dir, map[string]string{"copy/inbox": "never sent"})
	a.want(0, "promote", "under epoch 3")

	must(t, os.RemoveAll(filepath.Join(b.State, "journal")))
	b.want(0, "events recover --from $D/journal-copy")
	b.want(1, "rejoin", "no daemon is running", "role is standby")
	serve(b)
	b.want(0, "rejoin", "1 change was never sent", "inbox")
	a.want(0, "wait")
	if got := b.read("service") + b.read("copy/inbox") + ", " + b.read("copy/.holdfast-replica/set-aside/1/inbox"); got != "start 2\nstop 3\nfirst, never sent" {
		t.Errorf("the service, the file and what is set aside: %q", got)
	}
}

func TestADemotionSendsWhatIsNewerThanTheLastSnapshot(t *testing.T) {
	t.Parallel()
	// The plug-in needs the service, as one for a database does.
	a := newSite(t, "a", `
datasets:
  - name: mail
    paths: [$D/mail]
    replicate: true
    plugins: [{type: exec, quiesce: [/bin/cat, $D/running], unquiesce: [/bin/true]}]
    hooks: [{when: before-demote, command: [/bin/rm, -f, $D/running]}]
`)
	b := newSite(t, "b", "replicas: [{dataset: mail, path: $D/copy}]")
	trees.Write(t, a.dir, map[string]string{"mail/inbox": "first", "running": ""})
	serve(a, b)
	a.Pair(b.Daemon, "standby")
	a.want(0, "backup mail")
	a.want(0, "wait")
	trees.Write(t, a.dir, map[string]string{"mail/inbox": "since the snapshot"})
	a.want(0, "demote", "every change had been sent")
	if got := b.read("copy/inbox"); got != "since the snapshot" {
		t.Errorf("the standby has %q", got)
	}
}
