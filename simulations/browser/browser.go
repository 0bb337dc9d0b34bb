// Package browser drives the console in real Chromium, as a user does: by what is on the screen, with the mouse and keys.
//
// The tests of one process share a browser, and each tab has cookies and storage of its own. An exception, an error on the
// browser's console or a breach of the content security policy fails the test that owns the tab.
package browser

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/holdfast/holdfast/simulations/testbed"
)

// startPatience is for a machine that is compiling other tests meanwhile.
const startPatience = 2 * time.Minute

var shared struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

// Stop ends the browser, if one was started. TestMain passes it to testbed.Main.
func Stop() {
	if shared.stop != nil {
		shared.stop()
	}
}

func findProgram() string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func start(t testing.TB) context.Context {
	t.Helper()
	program := findProgram()
	if program == "" {
		testbed.Unavailable(t, "needs chromium, which is not installed")
	}
	shared.once.Do(func() {
		options := append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.StartTimeout(startPatience), chromedp.WSURLReadTimeout(startPatience),
			chromedp.IgnoreCertErrors, // each daemon signs its own
			chromedp.Flag("no-sandbox", os.Geteuid() == 0),
			chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
			chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
			chromedp.Flag("hide-scrollbars", true), chromedp.Flag("font-render-hinting", "none"), chromedp.Flag("disable-lcd-text", true),
		)
		allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, cancel := chromedp.NewContext(allocator)
		shared.ctx, shared.stop = ctx, func() { cancel(); release() }
		shared.err = chromedp.Do(ctx)
	})
	if shared.err != nil {
		t.Fatalf("start %s: %v", program, shared.err)
	}
	return shared.ctx
}
