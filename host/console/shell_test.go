package console_test

import (
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestShell(t *testing.T) {
	daemon := testbed.Holdfast{}.Serve(t, "")
	tab := signIn(t, daemon, "admin")
	tab.Click("Jobs")
	tab.WaitUntil("document.title.startsWith('Jobs')")
	tab.Look("shell")
	tab.Click("Sign out")
	tab.See("Sign in to Holdfast")
	tab.Look("sign-in")
}
