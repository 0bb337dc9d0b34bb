package console_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestTheOverviewSaysProtectedOnlyOfWhatIs(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	trees.Write(t, root, map[string]string{"real/plan": rand.Text(), "more/notes": "1"})
	testbed.Check(t, os.Symlink("real", filepath.Join(root, "link")))
	settings := func(dataset string) string {
		return strings.ReplaceAll("store: ROOT/store\nvaults: [{name: usb, path: ROOT/usb, removable: true}]\ndatasets: [{name: projects, "+dataset+"}]", "ROOT", root)
	}
	const sound = `paths: [ROOT/link/], schedule: "@every 24h"`
	daemon := testbed.Holdfast{}.Serve(t, settings(sound))
	change := func(dataset string) {
		daemon.Configure(settings(dataset))
		daemon.Must(t, "config", "reload")
	}
	daemon.Must(t, "backup", "projects")
	tab := signIn(t, daemon, "admin")
	see := func(texts ...string) {
		t.Helper()
		tab.Go("/console/") // which is quicker than its next refresh
		tab.See(texts...)
	}
	see("Everything is protected")
	tab.Go("/console/snapshots/projects@1")
	tab.Click("Restore")
	tab.See("This host lets the console use no directory yet.")
	tab.Click("Cancel")

	packs, err := filepath.Glob(filepath.Join(root, "store/packs/*"))
	testbed.Check(t, err)
	for _, pack := range packs {
		testbed.Check(t, os.Remove(pack))
	}
	daemon.Run(t, "verify").Want(t, 1)
	daemon.Must(t, "wait")
	see("1 thing needs attention", "damage in 1 of the snapshots: projects@1")
	daemon.Must(t, "access", "roles", "set", "clerk", "--permission", "view", "--profile", "default")
	clerk := signIn(t, daemon, "clerk")
	clerk.See("some snapshots may not restore")
	daemon.Must(t, "backup", "projects")
	daemon.Must(t, "forget", "projects@1")
	daemon.Must(t, "verify")
	daemon.Must(t, "wait")
	clerk.Go("/console/")
	clerk.See("Your datasets are protected")

	change(`paths: [ROOT/link/]`)
	see("1 dataset is not fully protected", "No schedule: projects.")
	change(`paths: [ROOT/link/, ROOT/more], schedule: "@every 24h"`)
	see("A directory is in no backup yet: projects.", "without "+filepath.Join(root, "more"))
	change(sound + ", replicate: true")
	see("Replica not in step: projects.")
	change(sound + ", vaults: [usb]")
	see("Never sent to its vault: projects.")
	change(sound + ", exclude: [plan]")
	daemon.Must(t, "backup", "projects")
	see("Backed up with no files: projects.")
	change(sound + ", content: none")
	daemon.Must(t, "backup", "projects")
	see("Names only, without contents: projects.")
	if figures := tab.Text(".figures"); strings.Contains(figures, "Protected") {
		t.Errorf("the figures are %q", figures)
	}
	tab.Look("overview-short")
}
