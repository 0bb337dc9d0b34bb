package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/browser"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

// fleet is a server with a satellite, and a standby.
type fleet struct {
	t                          *testing.T
	root                       string
	server, satellite, standby *testbed.Daemon
}

const serverSettings = `vaults: [{name: usb, path: ROOT/usb}]
profiles: [{name: finance, schedule: "@every 24h"}]
datasets:
  - {name: projects, paths: [ROOT/projects], replicate: true, vaults: [usb], schedule: "@every 12h"}
  - {name: ledger, profile: finance, paths: ["ROOT/` + markup + `"]}
`

func newFleet(t *testing.T) fleet {
	f := fleet{t: t, root: t.TempDir()}
	trees.Write(t, f.root, map[string]string{"projects/plan": strings.Repeat("x", 2048), markup + "/books": "1", "mail/inbox/1": "2", "mail/inbox/2": "3", "mail/inbox/3": "4", "copy/": ""})
	launch := func(name, settings string) *testbed.Daemon {
		daemon := testbed.Holdfast{}.PrepareDaemon(t, testbed.HostSection(t, name)+strings.ReplaceAll(settings, "ROOT", f.root))
		daemon.Launch()
		return daemon
	}
	f.server = launch("fs1", serverSettings)
	f.satellite = launch("mail1", `datasets: [{name: mail, paths: [ROOT/mail], schedule: "@every 24h"}]`)
	f.standby = launch("fs2", "replicas: [{dataset: projects, path: ROOT/copy/projects}]")
	for _, daemon := range []*testbed.Daemon{f.server, f.satellite, f.standby} {
		daemon.Await()
	}
	f.server.Pair(f.satellite, "satellite")
	f.server.Pair(f.standby, "standby")
	f.server.Must(t, "vault", "init", "usb")
	f.server.Must(t, "backup", "projects")
	trees.Write(t, f.root, map[string]string{"projects/more": strings.Repeat("y", 1024)})
	f.server.Must(t, "backup", "projects")
	return f
}

func TestOverviewAndHosts(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	tab := signIn(t, f.server, "admin")
	f.showsWhatIsProtected(tab)
	f.offersTheRemedyForAFailure(tab)
	f.showsASatellitesTroubles(tab)
	f.drawsTheSystems(tab)
	f.offersARoleOnlyWhatItMay(tab)
	f.showsAStandby(tab)
}

func (f fleet) showsWhatIsProtected(tab *browser.Tab) {
	tab.See("2 datasets are not protected yet")
	tab.Click("Back up ledger now")
	tab.Click("Back up mail now") // which is the satellite's
	tab.See("Everything is protected", "projects 2 snapshots", "in 12 h Every 12 h", "Up to date usb", "In step on fs2", "3.0 KiB 2 files")
	testbed.WantIn(f.t, f.satellite.Must(f.t, "snapshots").Stdout, "mail@1")
	testbed.WantIn(f.t, browser.Eval[string](tab, "document.querySelector('.sparkline title').textContent"), "+1.0 KiB in")
	tab.Look("overview")
}

func (f fleet) offersTheRemedyForAFailure(tab *browser.Tab) {
	source := filepath.Join(f.root, markup)
	testbed.Check(f.t, os.Rename(source, source+".away"))
	f.server.Run(f.t, "backup", "ledger").Want(f.t, 1)
	tab.Click("Overview")
	tab.See("1 thing needs attention", markup, "the last try failed")
	tab.Look("overview-attention")
	testbed.Check(f.t, os.Rename(source+".away", source))
	tab.Click("Back up again")
	tab.See("Everything is protected")
}

func (f fleet) showsASatellitesTroubles(tab *browser.Tab) {
	index := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) { reply.WriteHeader(http.StatusServiceUnavailable) }))
	f.t.Cleanup(index.Close)
	settings, err := os.ReadFile(f.satellite.ConfigFile)
	testbed.Check(f.t, err)
	f.satellite.Configure(strings.Replace(string(settings), "/mail]", "/mail], index: search, guard: {min_files: 1}", 1) +
		fmt.Sprintf("\nindexes: [{name: search, url: %q}]", index.URL))
	tab.Go("/console/settings/datasets?host=mail1")
	tab.Click("Reload the file")
	tab.See("The configuration file has been read again.")
	testbed.Check(f.t, os.RemoveAll(filepath.Join(f.root, "mail/inbox")))
	trees.Write(f.t, f.root, map[string]string{"mail/note": "all gone"})
	f.satellite.Must(f.t, "backup", "mail")

	tab.Click("Overview")
	tab.See("2 things need attention", "The search index mail mail1", "A large change mail mail1", "Every 24 h Waiting")
	tab.Look("overview-satellite")
	tab.Click("Release")
	tab.See("Release mail@1?")
	tab.Click("Release")
	tab.See("1 thing needs attention")
}

func (f fleet) drawsTheSystems(tab *browser.Tab) {
	tab.Click("Hosts")
	tab.See("Primary", "Standby", "mail1 Satellite", "Reachable", "usb")
	// The replica's line runs from the edge of its row in one system to that of its row in the other.
	tab.WaitUntil(`(() => {
		const [line, from, to] = ['.link-replica.good path', '[data-port="fs1/dataset/projects"]', '[data-port="fs2/dataset/projects"]']
			.map((selector) => document.querySelector(selector)?.getBoundingClientRect());
		return line && Math.abs(line.left - from.right) < 2 && Math.abs(line.right - to.left) < 2;
	})() && document.querySelector('.link-pairing') && document.querySelector('.link-modules')`)
	tab.Look("hosts")
	tab.Click("Pause")
	tab.See("Paused")
	testbed.WantIn(f.t, f.server.Get("/v1/replicas"), `"state":"paused"`)
	tab.Click("Resume")
	tab.See("Replication of projects is resumed.")

	tab.ClickIn("mail1", "Jobs")
	tab.Click("Backup of mail")
	tab.See("Host mail1", "mail@2")

	tab.Click("Hosts")
	tab.Click("Revoke mail1")
	tab.Click("Revoke")
	tab.SeeNo("Satellite")
	tab.Click("Invite a host")
	tab.Fill("It joins as", "satellite")
	tab.Click("Make an invitation")
	tab.See("It is shown only once.")
	f.satellite.Must(f.t, "join", browser.Eval[string](tab, "document.querySelector('dialog textarea').value"))
	tab.Click("Close")
	tab.See("mail1 Satellite")
}

func (f fleet) offersARoleOnlyWhatItMay(tab *browser.Tab) {
	tab.Click("Sign out")
	tab.See("Sign in to Holdfast")
	f.server.Must(f.t, "access", "roles", "set", "clerk", "--permission", "view", "--profile", "finance")
	token := tokenFor(f.t, f.server, "clerk")
	tab.SignIn(token).See("ledger", "of 1 dataset")
	wantNotOffered(f.t, tab, "Back up ledger now", "Hosts", "projects", "Update now")
	tab.Click("Jobs")
	tab.See("Backup of ledger")
	// Not even the counts or the filters tell of another profile.
	board := browser.Eval[api.Board](tab, fmt.Sprintf("fetch('/v1/board', {headers: {Authorization: 'Bearer %s'}}).then((reply) => reply.json())", token))
	if got := fmt.Sprint(len(board.Items), board.Counts["done"], board.Counts["failed"], board.Kinds, board.Datasets); got != "3 2 1 [backup] [ledger]" {
		f.t.Errorf("the clerk's board has %s", got)
	}
}

func (f fleet) showsAStandby(tab *browser.Tab) {
	tab.URL = f.standby.URL
	tab.SignIn(tokenFor(f.t, f.standby, "viewer")).See("Standing by", "from fs1")
	tab.Look("overview-standby")
	f.server.Kill()
	tab.Click("Hosts")
	tab.See("Unreachable", "no contact", "projects Not known")
	wantNotOffered(f.t, tab, "Invite a host", "Revoke fs1")
	tab.Look("hosts-unreachable")
}
