package console_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/browser"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestJoiningAndApproving(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	trees.Write(t, root+"/projects", map[string]string{"stays": "", "first/1": "", "first/2": "", "first/3": "", "second/1": "", "second/2": "", "second/3": ""})
	primary := testbed.Holdfast{}.Serve(t, testbed.HostSection(t, "fs1")+
		fmt.Sprintf("datasets: [{name: projects, paths: [%s/projects], replicate: true, guard: {min_files: 1, max_files: 2}}]", root))
	standby := testbed.Holdfast{}.Serve(t, testbed.HostSection(t, "fs2")+fmt.Sprintf("replicas: [{dataset: projects, path: %s/copy}]", root))

	tab := signIn(t, standby, "admin")
	joins(tab, primary.Must(t, "invite", "standby").Stdout)
	primary.Must(t, "wait")

	tab.URL = primary.URL
	tab.SignIn(tokenFor(t, primary, "admin"))
	for directory, page := range map[string]string{"first": "/console/hosts", "second": "/console/"} {
		testbed.Check(t, os.Rename(root+"/projects/"+directory, root+"/"+directory))
		testbed.WaitFor(t, "the guard", func() bool { return strings.Contains(primary.Get("/v1/replicas"), `"state":"held"`) })
		tab.Go(page)
		tab.See("Held by the guard")
		tab.Click("Approve")
		tab.See("Send the held changes of projects?", "3 of ")
		tab.Look("approve")
		wantFile(t, root+"/copy/"+directory+"/1", "")
		tab.Click("Approve")
		tab.See("Approved removing or rewriting 3 files of projects.")
		dismissToasts(tab)
		primary.Must(t, "wait")
		if _, err := os.Stat(root + "/copy/" + directory); err == nil {
			t.Errorf("the standby still has %s", directory)
		}
	}
}

func joins(tab *browser.Tab, invitation string) {
	tab.Click("Hosts")
	tab.Click("Join a host")
	tab.Fill("Invitation", invitation[:len(invitation)/2])
	tab.Click("Join")
	tab.See("it is cut short or mistyped")
	tab.Look("join")
	tab.Fill("Invitation", invitation)
	tab.Click("Join")
	tab.See("Joined fs1 as its standby.", "Primary", "fs1 Server")
	tab.Look("joined")
}
