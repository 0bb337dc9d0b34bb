package browser

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// patience is how long a tab waits for anything. Only a failing test waits that long.
const patience = 40 * time.Second

// Tab is a page in a browser profile of its own. Each method waits for what it needs, and ends the test if that never comes.
type Tab struct {
	t   testing.TB
	ctx context.Context
	// URL is the daemon's.
	URL string

	mu     sync.Mutex
	faults []string
}

// Open returns an empty tab for the daemon at a URL. It is closed when the test ends.
func Open(t testing.TB, url string) *Tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(start(t), chromedp.WithNewBrowserContext())
	tab := &Tab{t: t, ctx: ctx, URL: url}
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			tab.note(message)
		}
	})
	t.Cleanup(func() {
		cancel()
		listening.Wait()
		for _, fault := range tab.TakeFaults() {
			t.Errorf("the browser reports %s", fault)
		}
	})
	tab.Resize(Desktop)
	return tab
}

// note lets a refused or failed call of the API pass, which the browser also logs: showing those is the console's job.
func (tab *Tab) note(message chromedp.ConsoleMessage) {
	isCall := message.Source == "network" && !slices.Contains([]string{".js", ".css"}, path.Ext(message.URL))
	if (message.Type == chromedp.ConsoleError || message.IsException()) && !isCall {
		tab.mu.Lock()
		defer tab.mu.Unlock()
		tab.faults = append(tab.faults, fmt.Sprintf("%s (%s:%d)", message, message.URL, message.Line+1))
	}
}

// TakeFaults returns what the browser has reported so far, which then no longer fails the test.
func (tab *Tab) TakeFaults() (faults []string) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	faults, tab.faults = tab.faults, nil
	return faults
}

func run[T any](tab *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Do runs actions of chromedp.
func (tab *Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	_, err := run(tab, chromedp.Steps(actions...))
	tab.must(err)
}

func (tab *Tab) must(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}

// Eval returns the value of a JavaScript expression, which may be a promise.
func Eval[T any](tab *Tab, expression string) T {
	tab.t.Helper()
	value, err := run(tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	tab.must(err)
	return value
}

// WaitUntil returns once a JavaScript expression is true.
func (tab *Tab) WaitUntil(expression string) {
	tab.t.Helper()
	tab.waitFor(expression, "Boolean("+expression+")")
}

func (tab *Tab) waitFor(what, expression string) {
	tab.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		holds, err := run(tab, chromedp.Evaluate[bool](expression)) // fails while a page is being replaced
		if holds {
			return
		}
		tab.mu.Lock()
		faulty := len(tab.faults) > 0
		tab.mu.Unlock()
		if faulty || time.Now().After(deadline) {
			tab.t.Fatalf("waited for %s (last error: %v); %s shows:\n%s", what, err, tab.Address(), tab.Text("body"))
		}
	}
}

// finder has the functions that look at the page.
//
//go:embed finder.js
var finder string

func call(function string, arguments ...string) string {
	list, _ := json.Marshal(arguments) // strings always encode
	return fmt.Sprintf("(() => {%s\nreturn %s(...%s)})()", finder, function, list)
}

// Load loads an address below the daemon's URL, such as "/console/jobs", as a bookmark does.
func (tab *Tab) Load(address string) {
	tab.t.Helper()
	tab.Do(chromedp.Navigate(tab.URL + address))
}

// Go goes to an address of the console within the page that is loaded, as its Back button does. That is quicker than Load.
func (tab *Tab) Go(address string) {
	tab.t.Helper()
	Eval[bool](tab, call("go", address))
}

// Address returns the path and query that the tab is at.
func (tab *Tab) Address() string {
	tab.t.Helper()
	return Eval[string](tab, "location.pathname + location.search")
}

// SignIn loads the console, and signs in with a token. A daemon allows only ten passwords a minute.
func (tab *Tab) SignIn(token string) *Tab {
	tab.t.Helper()
	tab.Load("/console/")
	tab.Click("Use a token instead")
	tab.Fill("Token", token)
	tab.Click("Sign in")
	tab.WaitUntil("document.querySelector('.frame')")
	return tab
}

// Text returns the text of all that a CSS selector matches now, a line or more for each.
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	return Eval[string](tab, call("textOf", selector))
}

// See waits until the page shows each of the texts. Any run of white space matches any other.
func (tab *Tab) See(texts ...string) {
	tab.t.Helper()
	for _, text := range texts {
		tab.waitFor(fmt.Sprintf("the text %q", text), call("shows", text))
	}
}

// SeeNo waits until the page does not show a text. Call See first, so that a page that is still loading does not pass.
func (tab *Tab) SeeNo(text string) {
	tab.t.Helper()
	tab.waitFor(fmt.Sprintf("the text %q to go", text), "!"+call("shows", text))
}

// Offers says whether the page now has a link, button or field with a label.
func (tab *Tab) Offers(label string) bool {
	tab.t.Helper()
	return Eval[bool](tab, "!!"+call("control", label, ""))
}

// Click presses the link, button or box that has a label, with the mouse. While a dialog is open, only that is looked at.
func (tab *Tab) Click(label string) {
	tab.t.Helper()
	tab.ClickIn("", label)
}

const clicksMax = 10

// ClickIn is Click within the row of a table, or item of a list, that has a text.
func (tab *Tab) ClickIn(row, label string) {
	tab.t.Helper()
	for range clicksMax {
		tab.waitFor(fmt.Sprintf("the control %q %s", label, row), call("aim", label, row))
		at := Eval[[2]float64](tab, "window.aimed.at")
		tab.Do(chromedp.MouseClickXY(at[0], at[1]))
		// This fails, or finds nothing, if the click has loaded another page.
		if missed, _ := run(tab, chromedp.Evaluate[bool]("window.aimed?.missed === true")); !missed {
			return
		}
	}
	tab.t.Fatalf("the control %q %s moved away from %d clicks", label, row, clicksMax)
}

// Fill sets the field that has a label. A select takes the value or the text of an option.
func (tab *Tab) Fill(label, value string) {
	tab.t.Helper()
	tab.waitFor(fmt.Sprintf("the field %q to take %q", label, value), call("enter", label, value))
}

// Press types keys. Those without a character are in chromedp's package kb.
func (tab *Tab) Press(keys string) {
	tab.t.Helper()
	tab.Do(chromedp.KeyEvent(keys))
}
