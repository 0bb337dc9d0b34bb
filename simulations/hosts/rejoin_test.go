package hosts

import (
	"os"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

// inStep returns a primary with some files, and a standby that has them.
func inStep(t *testing.T, primary, standby string, files map[string]string) (a, b *site) {
	t.Helper()
	t.Parallel()
	a, b = newSite(t, "a", primary), newSite(t, "b", standby)
	trees.Write(t, a.dir, files)
	serve(a, b)
	a.Pair(b.Daemon, "standby")
	b.await(0, "replica --json", `"whole":true`)
	return a, b
}

func TestPromotingACopyThatHasGoneTakesForceAndLosesNothing(t *testing.T) {
	a, b := inStep(t, "datasets: [{name: mail, paths: [$D/mail], replicate: true, volume: btrfs}]", "replicas: [{dataset: mail, path: $D/copy}]",
		map[string]string{"mail/inbox": "sent", "mail/private": "sent too"})
	a.want(0, "wait")
	a.Kill()
	b.Kill()
	must(t, os.Chmod(a.path("mail/private"), 0o400))
	must(t, os.Mkdir(a.path("mail/drafts"), 0o700))
	must(t, os.RemoveAll(b.path("copy")))
	serve(b)
	b.want(1, "promote", "is not whole")
	b.Kill()
	must(t, os.Mkdir(b.path("copy"), 0o700))
	serve(b)
	b.want(1, "promote", "is not whole")
	b.want(0, "promote --force")
	b.want(0, "backup mail") // on whichever file system this is

	serve(a)
	a.want(0, "rejoin", "2 changes were never sent", "added     drafts", "touched   private", "set-aside")
	b.want(0, "wait")
	if got := a.read("mail/inbox") + ", " + a.read("mail/.holdfast-replica/set-aside/1/inbox"); got != ", sent" {
		t.Errorf("the file, and what is set aside: %q", got)
	}
	if list := a.read("mail/.holdfast-replica/set-aside.txt"); !strings.Contains(list, `"inbox"`) || !strings.Contains(list, `"private"`) {
		t.Errorf("the list of what is set aside:\n%s", list)
	}
}

func TestADatasetWithSeveralDirectoriesSwitchesWithoutHarm(t *testing.T) {
	const dataset = `
datasets:
  - {name: site, paths: [$D/srv/www, $D/srv/logs], replicate: true, hooks: [{when: before-demote, command: [/bin/rm, -f, $D/running]}]}
`
	a, b := inStep(t, dataset, "agent: {allowed_commands: [/bin/rm]}\nreplicas: [{dataset: site, path: $D/copy}]",
		map[string]string{"srv/www/index": "first", "srv/logs/": "", "srv/neighbour/file": "not the dataset's", "running": "yes"})
	reload := func(settings string) {
		a.configure(settings)
		a.want(0, "config reload")
	}
	a.want(1, "demote", "has several directories")
	reload(dataset + "replicas: [{dataset: site, path: $D/srv}]")
	a.want(1, "demote", `would remove "neighbour"`)
	if a.read("running") != "yes" {
		t.Error("a demotion that could not finish has stopped the service")
	}

	reload(dataset + "replicas: [{dataset: site, path: $D/apart}]")
	a.want(0, "demote")
	b.want(0, "promote")
	trees.Write(t, b.dir, map[string]string{"copy/www/index": "second"})
	b.want(0, "demote")
	a.want(1, "status", `a promotion of "site" would fail`)
	a.want(1, "promote", "in place of what it has received", a.path("apart/www"))
	reload(strings.ReplaceAll(dataset, "/srv/", "/apart/") + "replicas: [{dataset: site, path: $D/apart}]")
	a.want(0, "promote")
	a.want(0, "wait")
	if got := b.read("copy/www/index") + ", " + a.read("srv/neighbour/file"); got != "second, not the dataset's" {
		t.Errorf("after the switch back: %q", got)
	}
}

func TestADatasetThatTheStandbyNeverTookIsNamedAndHoldsUpNoSwitch(t *testing.T) {
	a, b := inStep(t, "datasets: [{name: mail, paths: [$D/mail], replicate: true}, {name: lone, paths: [$D/lone], replicate: true}]",
		"replicas: [{dataset: mail, path: $D/copy}]", map[string]string{"mail/inbox": "first", "lone/file": "the only copy"})
	b.want(0, "promote", `"lone" stays behind on a`)
	a.want(0, "rejoin")
	a.await(1, "status", `the other system does not have "lone"`)
	b.want(0, "demote")
	a.want(0, "promote", "as this host left it")
	if got := a.read("lone/file"); got != "the only copy" {
		t.Errorf("the file has %q", got)
	}
}

func TestASecondDatasetOfTheSameNameDoesNotTakeOverTheReplica(t *testing.T) {
	const dataset = "datasets: [{name: home, paths: [$D/home], replicate: true}]"
	a, b := inStep(t, dataset, "replicas: [{dataset: home, path: $D/copy}]", map[string]string{"home/file": "a's"})
	a1 := newSite(t, "a1", dataset)
	trees.Write(t, a1.dir, map[string]string{"home/file": "a1's"})
	a.Pair(a1.Daemon, "satellite")
	serve(a1)
	testbed.WaitFor(t, "the standby to judge the second sender", func() bool {
		return a1.run("replica --json").Says("on both a and a1") || b.read("copy/file") != "a's"
	})
	if got := b.read("copy/file"); got != "a's" {
		t.Fatalf("the replica has %q", got)
	}
	a.want(1, "demote", "on both a and a1")

	a1.configure("")
	a1.want(0, "config reload")
	trees.Write(t, a.dir, map[string]string{"home/file": "a's again"})
	b.awaitFile("copy/file", "a's again")
}
