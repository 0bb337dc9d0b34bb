package console_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/holdfast/holdfast/simulations/browser"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestSnapshots(t *testing.T) {
	t.Parallel()
	daemon, root := serveProjects(t)
	dir := root + "/projects"
	tab := signIn(t, daemon, "admin")
	tab.Click("Snapshots")
	tab.See("projects has no snapshots yet")
	tab.Look("snapshots-none")
	tab.Click("Back up now")
	tab.See("A backup of projects is queued.")
	dismissToasts(tab)
	daemon.Must(t, "wait")
	trees.Write(t, dir, map[string]string{"notes/plan.txt": "second", "reports/march.pdf": "pdf", "reports/april.pdf": "pdf"})
	testbed.Check(t, os.Remove(dir+"/notes/old.txt"))
	testbed.Check(t, os.Rename(dir+"/notes/draft.txt", dir+"/notes/final.txt"))
	daemon.Must(t, "backup", "projects")
	trees.Write(t, dir, map[string]string{"notes/plan.txt": "the third"})
	daemon.Must(t, "backup", "projects")

	holdsAndReleases(t, tab, daemon)
	compares(tab)
	pagesThroughADirectory(tab)
	keepsNamesExact(t, tab, daemon, root)
	restoresAVersionInPlace(t, tab, daemon, dir)

	viewer := signIn(t, daemon, "viewer")
	viewer.Go("/console/snapshots/projects@latest?path=notes")
	viewer.See("plan.txt")
	for _, label := range []string{"Download", "Download as tar", "Restore", "Hold"} {
		if viewer.Offers(label) {
			t.Errorf("a viewer is offered %q", label)
		}
	}
}

func holdsAndReleases(t *testing.T, tab *browser.Tab, daemon *testbed.Daemon) {
	tab.Go("/console/snapshots")
	tab.ClickIn("projects@1", "Hold")
	tab.Fill("Reason", "Audit "+markup)
	tab.Click("Hold")
	tab.See("Held Audit " + markup)
	dismissToasts(tab)
	daemon.Run(t, "forget", "projects@1").Want(t, 1, "is held")
	tab.Look("snapshots")
	tab.Click("Held only")
	tab.SeeNo("projects@3")
	tab.ClickIn("projects@1", "Release")
	tab.See("Release projects@1?")
	tab.Click("Release")
	tab.See("No snapshot is held")
	dismissToasts(tab)
	tab.Click("Show all snapshots")
}

func compares(tab *browser.Tab) {
	tab.Click("Choose projects@3")
	tab.Click("Choose projects@1")
	tab.Click("Compare")
	tab.See("final.txt notes/ · was notes/draft.txt Renamed", "old.txt notes/ Removed", "plan.txt notes/ Modified 9 B +4 B", "reports with 2 files Added", "In all: +1 file")
	tab.Look("changes")
	tab.Click("Removed")
	tab.SeeNo("plan.txt")
	tab.Click("old.txt")
	tab.See("projects@2 Removed", "projects@1 Added This version")
	tab.Click("Later snapshot")
	tab.See("projects@2 does not have this")
	tab.Go("/console/snapshots/projects@1/changes")
	tab.See("This is the oldest snapshot")
}

func pagesThroughADirectory(tab *browser.Tab) {
	tab.Go("/console/snapshots/projects@3")
	tab.See("README.md")
	tab.Look("browse")
	tab.Click("mail")
	tab.See("0099.eml", "1–100")
	tab.Click("Next")
	tab.See("0100.eml", "101–200")
	tab.Fill("Names that begin with", "022")
	tab.See("0229.eml")
	tab.SeeNo("0219.eml")
}

func keepsNamesExact(t *testing.T, tab *browser.Tab, daemon *testbed.Daemon, root string) {
	tab.Click("projects")
	tab.Click(awkwardDirectoryShown)
	for _, each := range awkwardNames {
		tab.Click(each.shown)
		tab.See("projects@1 Added")
		if name, content := tab.Download(func() { tab.Click("Download") }); string(content) != "inside "+each.name || each.saved != "" && name != each.saved {
			t.Errorf("%q is saved as %q, with %q", each.name, name, content)
		}
		tab.Click(awkwardDirectoryShown)
	}
	tab.Load(tab.Address())
	name, content := tab.Download(func() { tab.Click("Download as tar") })
	archived := map[string]bool{}
	for archive := tar.NewReader(bytes.NewReader(content)); ; {
		header, err := archive.Next()
		if err != nil {
			break
		}
		archived[header.Name] = true
	}
	for _, each := range awkwardNames {
		tab.Click("Choose " + each.shown)
	}
	tab.Look("names")
	tab.Click("Restore 5 entries")
	tab.Fill("Directory on the host", "/not/allowed")
	tab.Click("Preview")
	tab.See("is not below any of agent.allowed_paths")
	tab.Fill("Directory on the host", root+"/recovered")
	tab.Click("Preview")
	tab.See("Create "+awkwardDirectoryShown+`/two\nlines.txt`, "0 overwritten", "Nothing has been written yet")
	if _, err := os.Stat(root + "/recovered"); err == nil {
		t.Error("the preview has made the target")
	}
	startRestore(t, tab, daemon)
	for _, each := range awkwardNames {
		wantFile(t, root+"/recovered/"+awkwardDirectory+"/"+each.name, "inside "+each.name)
		if name != "odd_.tar" || !archived[awkwardDirectory+"/"+each.name] {
			t.Errorf("%q lacks %q: %v", name, each.name, archived)
		}
	}
}

func startRestore(t *testing.T, tab *browser.Tab, daemon *testbed.Daemon) {
	t.Helper()
	tab.Click("Restore")
	tab.WaitUntil("location.pathname.startsWith('/console/jobs/')")
	daemon.Must(t, "wait")
}

func restoresAVersionInPlace(t *testing.T, tab *browser.Tab, daemon *testbed.Daemon, dir string) {
	tab.Go("/console/snapshots/projects@3?path=notes/plan.txt")
	tab.See("projects@3 Modified This version", "projects@2 Modified", "projects@1 Added")
	tab.Look("file")
	tab.ClickIn("projects@2", "Restore")
	tab.Look("restore")
	tab.Click("Back where it was")
	tab.See("It will be at " + dir + "/notes/plan.txt")
	tab.Click("Preview")
	tab.See("1 overwritten", "Overwrite notes/plan.txt")
	tab.Look("restore-preview")
	tab.Click("Cancel")
	tab.SeeNo("1 overwritten")
	wantFile(t, dir+"/notes/plan.txt", "the third")
	tab.Click("Preview")
	tab.See("1 overwritten")
	startRestore(t, tab, daemon)
	wantFile(t, dir+"/notes/plan.txt", "second")
	wantFile(t, dir+"/notes/final.txt", "draft")
}

func TestSnapshotsInASatellitesVault(t *testing.T) {
	t.Parallel()
	root := testbed.OpenDir(t)
	trees.Write(t, root+"/mail", map[string]string{"inbox/" + awkwardDirectory: "forgotten here"})
	server := testbed.Holdfast{}.Serve(t, testbed.HostSection(t, "fs1"))
	satellite := testbed.Holdfast{}.Serve(t, testbed.HostSection(t, "mx1")+fmt.Sprintf(`agent: {allowed_paths: [%[1]s/recovered]}
vaults: [{name: usb, path: %[1]s/usb}]
datasets: [{name: mail, paths: [%[1]s/mail], vaults: [usb]}]
`, root))
	tab := signIn(t, server, "admin")
	tab.Click("Snapshots")
	tab.See("Nothing is backed up yet")
	server.Pair(satellite, "satellite")
	satellite.Must(t, "vault", "init", "usb")
	for _, content := range []string{"forgotten here", "kept"} {
		trees.Write(t, root+"/mail", map[string]string{"inbox/" + awkwardDirectory: content})
		satellite.Must(t, "backup", "mail")
		satellite.Must(t, "wait")
	}
	satellite.Must(t, "forget", "mail@1")
	testbed.WaitFor(t, "the server to reach its satellite", func() bool { return server.Run(t, "--on", "mx1", "snapshots").Says("mail@2") })

	tab.Go("/console/search?pattern=odd")
	tab.See("mail@2 on mx1 / inbox")
	tab.Click("Snapshots")
	tab.See("mail@2")
	tab.SeeNo("mail@1")
	tab.Fill("Store or vault", "In vault usb")
	tab.Click("mail@1")
	tab.Click("inbox")
	tab.Click(awkwardDirectoryShown)
	tab.See("mail@1 mx1 Vault usb", "mail@2 Modified", "mail@1 Added")
	if _, content := tab.Download(func() { tab.Click("Download") }); string(content) != "forgotten here" {
		t.Errorf("the download holds %q", content)
	}
	tab.Click("Restore")
	tab.Fill("Directory on mx1", root+"/recovered")
	tab.Click("Preview")
	tab.See("Nothing has been written yet")
	startRestore(t, tab, satellite)
	wantFile(t, root+"/recovered/inbox/"+awkwardDirectory, "forgotten here")

	satellite.Stop()
	tab.Go("/console/snapshots")
	tab.See("The satellite mx1 does not answer")
}
