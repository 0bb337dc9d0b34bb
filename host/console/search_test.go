package console_test

import (
	"context"
	"errors"
	"math"
	"os"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/holdfast/holdfast/simulations/browser"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestSearchAndSpace(t *testing.T) {
	t.Parallel()
	daemon, root := serveProjects(t)
	tab := signIn(t, daemon, "admin")
	tab.Click("Search and space")
	tab.See("There is nothing to search yet")
	tab.Click("Space")
	tab.See("There is nothing to map yet")
	daemon.Must(t, "backup", "projects")
	testbed.Check(t, os.Remove(root+"/projects/notes/old.txt"))
	daemon.Must(t, "backup", "projects")

	finds(tab)
	drawsAreasAsSizes(t, tab)
	zooms(tab)
}

func finds(tab *browser.Tab) {
	search := func(name string) {
		tab.Fill("Name", name)
		tab.Click("Search")
	}
	tab.Click("Find files")
	tab.See("Type a name")
	tab.Look("search-start")
	search("old.txt")
	tab.Click("Look among deleted files")
	tab.See("old.txt Deleted projects@1 / notes")
	tab.Click("Deleted files")
	tab.See("Nothing found")
	search("*.eml")
	tab.See("0099.eml")
	tab.Click("Next")
	tab.See("0100.eml", "101–200")
	search("caf")
	tab.Click(`caf\xe9 né.txt`)
	tab.See("projects@1 Added")

	tab.Go("/console/search")
	tab.Click("Filters")
	tab.Fill("Larger than", "huge")
	search("")
	tab.See(`Larger: "huge"`)
	tab.Fill("Larger than", "60MB")
	tab.Fill("Untouched for", "90 days")
	search("")
	tab.See("debian-1.iso", "take-1.mov")
	tab.SeeNo("trailer-1.mp4")
	tab.SeeNo("part-1.mp4")
	tab.Look("search")
}

// The sizes are those that the tiles say to a screen reader.
func drawsAreasAsSizes(t *testing.T, tab *browser.Tab) {
	tab.Click("Space")
	tab.See("By owner", ".mov", "Over 3 years")
	tab.Look("space")
	tab.WaitUntil("document.querySelector('.treemap').firstChild.offsetWidth > 400")
	tiles := browser.Eval[[]struct{ Width, Height, MiB float64 }](tab, `[...document.querySelectorAll('a.tile[aria-label$=MiB]')].map((tile) =>
		({ Width: tile.offsetWidth + 2, Height: tile.offsetHeight + 2, MiB: parseFloat(tile.ariaLabel.split(', ')[1]) }))`)
	if len(tiles) != 6 {
		t.Fatalf("the tiles: %+v", tiles)
	}
	scale := tiles[0].Width * tiles[0].Height / tiles[0].MiB
	for _, tile := range tiles {
		if math.Abs(tile.Width*tile.Height/tile.MiB/scale-1) > 0.05 || max(tile.Width/tile.Height, tile.Height/tile.Width) > 3 {
			t.Errorf("%+v is out of scale, or far from square, among %+v", tile, tiles)
		}
	}
}

func zooms(tab *browser.Tab) {
	isAt := func(path string) {
		tab.WaitUntil("(new URLSearchParams(location.search).get('path') ?? '') === '" + path + "' && !document.querySelector('.loading')")
	}
	middleOf := func(name string) [2]float64 {
		return browser.Eval[[2]float64](tab, `((box) => [box.x + box.width / 2, box.y + box.height / 2])(
			document.querySelector('a.tile[aria-label^="`+name+`,"]').getBoundingClientRect())`)
	}
	at := middleOf("video")
	tab.Do(chromedp.MouseClickXY(at[0], at[1]))
	isAt("video")
	tab.SeeNo(".iso")
	tab.Press(kb.ArrowRight)
	tab.See("video/training")
	tab.Press(kb.Enter)
	isAt("video/training")
	tab.Look("space-zoomed")
	tab.Press(kb.Backspace)
	isAt("video")
	tab.WaitUntil("document.activeElement.ariaLabel.startsWith('training,')")
	tab.Click("Zoom out")
	isAt("")

	tab.Do(tap(middleOf("photos")))
	isAt("photos")
	tab.Click("7 to 30 days")
	tab.See("Only in projects@2 / photos", "projects@2 / photos/2027")
	tab.SeeNo("photos/2026")
	browser.Eval[bool](tab, "history.back(), true")
	tab.Click("projects@2")
	tab.Click(".iso")
	tab.See("debian-2.iso")
	tab.SeeNo("take-1.mov")
}

func tap(at [2]float64) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, down := chromedp.Call(ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: at[0], Y: at[1]}}})
		_, up := chromedp.Call(ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: "touchEnd", TouchPoints: []*input.TouchPoint{}})
		return errors.Join(down, up)
	})
}
