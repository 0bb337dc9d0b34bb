package console_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/browser"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestSettings(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	trees.Write(t, root, map[string]string{"fixed/": "", "open/" + markup + "/": ""})
	daemon := testbed.Holdfast{}.Serve(t, strings.ReplaceAll(`agent: {allowed_paths: [ROOT/open]}
vaults: [{name: usb, path: ROOT/usb, removable: true}]
datasets: [{name: fixed, paths: [ROOT/fixed], schedule: "30 2 * * 1-5"}]`, "ROOT", root))
	tab := signIn(t, daemon, "admin")
	definesAProfile(t, tab, daemon)
	definesADataset(t, tab, daemon, root)
	drivesSchedules(t, tab, daemon)
	token := grantsAccess(t, tab, daemon)

	tab.Click("Sign out")
	tab.See("Sign in to Holdfast")
	tab.SignIn(token).Go("/console/settings/datasets")
	tab.See("ledger")
	tab.SeeNo("fixed")
	wantNotOffered(t, tab, "Add a dataset", "Edit ledger", "Delete ledger", "Reload the file", "Users", "Roles", "Tokens")
	tab.Click("Schedules")
	tab.See("Backup of ledger", "Run now")
	wantNotOffered(t, tab, "Resume", "Edit the schedule of ledger")
	tab.Go("/console/settings/users")
	tab.See("Your role does not allow this")
}

func definesAProfile(t *testing.T, tab *browser.Tab, daemon *testbed.Daemon) {
	tab.Go("/console/settings/profiles")
	tab.Click("Add a profile")
	tab.Fill("Name", "finance")
	tab.Fill("Daily", "14")
	tab.Fill("Schedule", "Every week")
	tab.Click("Save")
	tab.See("finance Every week 14 daily")
	testbed.WantIn(t, daemon.Get("/v1/profiles"), `"definition":{"name":"finance","schedule":"@weekly","keep":{"daily":14}}`)
	tab.Look("settings-profiles")
}

func definesADataset(t *testing.T, tab *browser.Tab, daemon *testbed.Daemon, root string) {
	tab.Go("/console/settings/datasets?add=1")
	tab.Fill("Name", "fixed")
	tab.Fill("Profile", "finance")
	tab.Fill("Directories", filepath.Join(root, "closed"))
	tab.Fill("Schedule", "Inherit")
	tab.Click("usb")
	tab.Click("Plug-ins, hooks and other settings")
	tab.Fill("As JSON", `{"atime": true}`)
	tab.Click("Save")
	tab.See("The name “fixed” is taken.")
	tab.Fill("Name", "ledger")
	tab.Click("Save")
	tab.WaitUntil("document.querySelector('.dialog-problem').innerText.includes('allowed_paths')")
	tab.Look("settings-dataset")
	tab.Fill("Directories", filepath.Join(root, "open", markup))
	tab.Click("Save")
	tab.See("Saved dataset ledger.", markup, "Weekdays at 02:30")
	wantNotOffered(t, tab, "Edit fixed", "Delete fixed")
	tab.Look("settings-datasets")

	// What is not touched stays as it is.
	tab.Click("Edit ledger")
	tab.Fill("Exclude", "*.tmp\n")
	tab.Click("Save")
	tab.Click("Show the settings of ledger")
	tab.See(`exclude ["*.tmp"] dataset`, `schedule "@weekly" profile`)
	tab.Look("settings-explained")
	tab.Click("Close")
	testbed.WantIn(t, daemon.Get("/v1/datasets/ledger"), `"profile":"finance","exclude":["*.tmp"],"atime":true,"vaults":["usb"]}`)
}

func drivesSchedules(t *testing.T, tab *browser.Tab, daemon *testbed.Daemon) {
	tab.Click("Schedules")
	tab.Click("Edit the schedule of ledger")
	tab.Fill("Schedule", "other")
	tab.Fill("Cron line or interval", "15 3 * * 6")
	tab.Fill("Time zone", "Europe/Berlin")
	tab.Click("Save")
	tab.See("Saturdays at 03:15 Europe/Berlin")
	tab.ClickIn("ledger", "Pause")
	tab.See("Europe/Berlin Paused")
	tab.ClickIn("ledger", "Run now")
	tab.See("Backup of ledger is queued.")
	testbed.WaitFor(t, "the backup", func() bool { return strings.Contains(daemon.Get("/v1/snapshots"), "ledger@1") })
	tab.Look("settings-schedules")
}

// grantsAccess returns the token of a user who may view and back up the profile "finance".
func grantsAccess(t *testing.T, tab *browser.Tab, daemon *testbed.Daemon) string {
	tab.Click("Roles")
	tab.Click("Add a role")
	tab.Fill("Name", "clerk")
	for _, label := range []string{"view", "backup", "finance"} {
		tab.Click(label)
	}
	tab.Look("settings-role")
	tab.Click("Save")
	tab.See("clerk view backup finance")
	tab.Look("settings-roles")

	tab.Click("Users")
	for _, name := range []string{"helpdesk", "spare"} {
		tab.Click("Add a user")
		tab.Fill("Name", name)
		tab.Click("clerk")
		tab.Click("Save")
		tab.See(name + " clerk Token only")
	}
	tab.Look("settings-users")
	tab.Click("Delete spare")
	tab.Click("Delete")
	tab.See("Deleted user spare.")
	if users := daemon.Get("/v1/users"); strings.Contains(users, "spare") {
		t.Errorf("the users are %s", users)
	}

	tab.Click("Tokens")
	tab.Click("Make a token")
	tab.Fill("Label", markup)
	tab.Fill("User", "helpdesk")
	tab.Click("Make the token")
	tab.See("A token for helpdesk")
	token := browser.Eval[string](tab, "document.querySelector('dialog textarea').value")
	tab.Look("settings-token")
	tab.Click("Close")
	tab.See(markup, "in 90 days")
	tab.Look("settings-tokens")
	return token
}

func TestTheSecondOfTwoEditsIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	daemon := testbed.Holdfast{}.Serve(t, "agent: {allowed_paths: ["+dir+"]}")
	run := func(command string) { daemon.Must(t, strings.Fields(command)...) }
	run("datasets set ledger paths=" + dir)
	run("profiles set finance")
	run("access roles set clerk --permission view,read --profile finance")
	run("access users set helpdesk --role clerk,operator")
	tab := signIn(t, daemon, "admin")
	for _, each := range []struct{ list, name, meanwhile, stays string }{
		{"profiles", "finance", "profiles set finance schedule=@weekly", `"schedule":"@weekly"`},
		{"roles", "clerk", "access roles set clerk --permission view --profile finance", `"permissions":["view"],"profiles":["finance"]`},
		{"users", "helpdesk", "access users set helpdesk --role clerk", `"roles":["clerk"]`},
		{"datasets", "ledger", "datasets set ledger schedule=@yearly", `"schedule":"@yearly"`},
	} {
		tab.Go("/console/settings/" + each.list)
		tab.Click("Edit " + each.name)
		tab.See("Save")
		run(each.meanwhile)
		tab.Click("Save")
		tab.See(`"`+each.name+`" has been changed by`, "nothing was saved")
		testbed.WantIn(t, daemon.Get("/v1/"+each.list), each.stays)
	}

	tab.Click("Cancel")
	tab.Click("Edit ledger")
	tab.Fill("Exclude", "*.tmp")
	tab.Click("Save")
	tab.See("Saved dataset ledger.")
	testbed.WantIn(t, daemon.Get("/v1/datasets/ledger"), `"schedule":"@yearly"`, `"exclude":["*.tmp"]`)

	tab.Click("Edit ledger")
	tab.See("Dataset ledger")
	run("datasets delete ledger")
	tab.Click("Save")
	tab.See(`"ledger" has been deleted since you opened it`)

	tab.Go("/console/settings/users")
	tab.Click("Add a user")
	tab.Fill("Name", "helpdesk")
	tab.Click("Save")
	tab.See(`The name "helpdesk" is taken`)
}
