package console_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/holdfast/holdfast/simulations/browser"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestShell(t *testing.T) {
	t.Parallel()
	daemon := testbed.Holdfast{}.Serve(t, testbed.HostSection(t, "fs1"))
	testbed.WantIn(t, daemon.Must(t, "status").Stdout, "console  "+daemon.URL+"/console/")
	daemon.AwaitLog(daemon.URL+"/console/", 1)

	tab := signIn(t, daemon, "admin")
	saysWhatToDoOnANewHost(tab)
	worksByKeyboard(tab)
	keepsItsTheme(t, tab)
	refusesMarkupAndInlineScript(t, tab)
	outlastsTheDaemon(t, tab, daemon)
}

func saysWhatToDoOnANewHost(tab *browser.Tab) {
	tab.See("Nothing is protected yet", "Add a dataset")
	tab.Look("overview-empty")
	tab.Click("Hosts")
	tab.See("scheduler", "No standby", "Invite a standby")
	tab.Look("hosts-alone")
	tab.Go("/console/nowhere")
	tab.See("There is no such page")
	tab.Go("/console/jobs/ffff")
	tab.See("Not found", "no such job")
}

func worksByKeyboard(tab *browser.Tab) {
	tab.Press("gj")
	tab.See("No jobs yet")
	tab.Press("?")
	tab.See("Keyboard shortcuts")
	tab.Press(kb.Escape)
	tab.WaitUntil("!document.querySelector('dialog')")
	// A new view takes the focus, so Tab leads to its first control.
	tab.Press(kb.Tab + kb.Tab + kb.Enter)
	tab.See("Nothing is queued or running")
	tab.WaitUntil("location.search === '?status=unfinished'")
	browser.Eval[bool](tab, "history.back(), true")
	tab.See("No jobs yet")
}

func keepsItsTheme(t *testing.T, tab *browser.Tab) {
	background := func() string {
		return browser.Eval[string](tab, "getComputedStyle(document.documentElement).backgroundColor")
	}
	light := background()
	tab.Resize(browser.Dark)
	dark := background()
	tab.Resize(browser.Desktop)
	tab.Click("Theme: system")
	tab.Click("Theme: light")
	tab.Do(chromedp.Reload())
	if tab.See("No jobs yet"); light == dark || background() != dark {
		t.Errorf("the background is %s; light is %s, and dark %s", background(), light, dark)
	}
}

// This also shows that a breach of the policy would fail any other test.
func refusesMarkupAndInlineScript(t *testing.T, tab *browser.Tab) {
	refused := browser.Eval[[]bool](tab, `[
		() => { document.createElement('div').innerHTML = '<b>'; },
		() => { document.createElement('script').text = '1'; },
		() => trustedTypes.createPolicy('own', {}),
	].map((attempt) => { try { attempt(); return false; } catch { return true; } })`)
	if slices.Contains(refused, false) {
		t.Errorf("refused markup, script and a policy of its own: %v", refused)
	}
	browser.Eval[bool](tab, `document.body.setAttribute('style', 'display: none'), true`)
	testbed.WaitFor(t, "the browser to report the inline style", func() bool { return strings.Contains(strings.Join(tab.TakeFaults(), ""), "style-src") })
	tab.WaitUntil("getComputedStyle(document.body).display === 'block'")
}

func outlastsTheDaemon(t *testing.T, tab *browser.Tab, daemon *testbed.Daemon) {
	daemon.Stop()
	tab.See("The daemon does not answer.", "No jobs yet")
	tab.Look("outage")
	tab.Click("Overview")
	tab.See("This page loads by itself when it is back.")
	daemon.Must(t, "backup", t.TempDir(), "--name", "meanwhile")
	daemon.Up()
	tab.See("No schedule: meanwhile.")
	tab.SeeNo("The daemon does not answer")
}
