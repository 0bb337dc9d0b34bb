package browser

import (
	"context"
	"os"
	"path/filepath"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/holdfast/holdfast/simulations/testbed"
)

// Screen is a size in CSS pixels, and the system's theme.
type Screen struct {
	Name          string
	Width, Height int64
	Theme         string
}

// The screens that each page is looked at on.
var (
	Desktop = Screen{"light", 1360, 850, "light"}
	Dark    = Screen{"dark", 1360, 850, "dark"}
	Phone   = Screen{"phone", 390, 800, "light"}
)

// Resize puts the tab on a screen.
func (tab *Tab) Resize(screen Screen) {
	tab.t.Helper()
	// The tab's first action must not have a deadline, which would close it.
	tab.must(chromedp.Do(tab.ctx, chromedp.EmulateViewport(screen.Width, screen.Height), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
			{Name: "prefers-color-scheme", Value: screen.Theme}, {Name: "prefers-reduced-motion", Value: "reduce"},
		}})
		return err
	})))
}

// screenshotHeightMax cuts a long table short.
const screenshotHeightMax = 1700

// Look fails the test if the view is too wide for a phone. If HOLDFAST_TEST_SCREENSHOTS names a directory, it also saves
// NAME-light.png, NAME-dark.png and NAME-phone.png there.
func (tab *Tab) Look(name string) {
	tab.t.Helper()
	tab.WaitUntil("!document.querySelector('.loading')")
	tab.Resize(Phone)
	tab.waitFor(name+" to fit a phone", `[document.documentElement, ...document.querySelectorAll('.card')].every((box) => box.scrollWidth <= box.clientWidth + 1)`)
	if dir := os.Getenv("HOLDFAST_TEST_SCREENSHOTS"); dir != "" {
		tab.must(os.MkdirAll(dir, 0o750))
		for _, screen := range []Screen{Phone, Dark, Desktop} {
			tab.Resize(screen)
			screen.Height = min(Eval[int64](tab, "document.documentElement.scrollHeight"), screenshotHeightMax)
			tab.Resize(screen)
			Eval[bool](tab, "new Promise((resolve) => { scrollTo(0, 0); requestAnimationFrame(() => requestAnimationFrame(() => resolve(true))); })")
			image, err := run(tab, chromedp.CaptureScreenshot())
			tab.must(err)
			tab.must(os.WriteFile(filepath.Join(dir, name+"-"+screen.Name+".png"), image, 0o600))
		}
	}
	tab.Resize(Desktop)
}

// Download returns the name and contents of the file that the browser saves when begin has run.
func (tab *Tab) Download(begin func()) (name string, content []byte) {
	tab.t.Helper()
	dir := tab.t.TempDir()
	_, err := chromedp.CallBrowser(tab.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{
		Behavior: "allow", DownloadPath: dir, BrowserContextID: chromedp.FromContext(tab.ctx).BrowserContextID,
	})
	tab.must(err)
	begin()
	testbed.WaitFor(tab.t, "a download", func() bool {
		files, _ := os.ReadDir(dir)
		if len(files) == 1 {
			name = files[0].Name()
		}
		return len(files) == 1 && filepath.Ext(name) != ".crdownload" && name[0] != '.'
	})
	content, err = os.ReadFile(filepath.Join(dir, name))
	tab.must(err)
	return name, content
}
