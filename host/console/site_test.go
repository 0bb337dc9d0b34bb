package console_test

import (
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/browser"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestMain(m *testing.M) {
	testbed.Main(m, browser.Stop)
}

// markup would add an element, and break the policy, if it were ever taken for more than text.
const markup = `<img src=x onerror=alert(1)>`

// tokenFor makes a user who is named after a role, and returns a token.
func tokenFor(t testing.TB, daemon *testbed.Daemon, role string) string {
	t.Helper()
	daemon.Must(t, "access", "users", "set", role, "--role", role)
	return strings.TrimSpace(daemon.Must(t, "access", "tokens", "create", role).Stdout)
}

// signIn returns a new tab at the overview, as a user who has a role.
func signIn(t testing.TB, daemon *testbed.Daemon, role string) *browser.Tab {
	t.Helper()
	return browser.Open(t, daemon.URL).SignIn(tokenFor(t, daemon, role))
}

func wantNotOffered(t *testing.T, tab *browser.Tab, labels ...string) {
	t.Helper()
	for _, label := range labels {
		if tab.Offers(label) {
			t.Errorf("%s offers %q", tab.Address(), label)
		}
	}
}

// dismissToasts is no click, since a toast also goes by itself.
func dismissToasts(tab *browser.Tab) {
	browser.Eval[bool](tab, "document.querySelectorAll('.toast [aria-label=Dismiss]').forEach((button) => button.click()), true")
}
