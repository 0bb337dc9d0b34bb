package main

import (
	"fmt"
	"os"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/holdfast/holdfast/host/api"
)

// progressBar shows how far some work has got, if stderr is a terminal, and keeps messages clear of itself.
type progressBar struct {
	unit    string
	display *mpb.Progress
	bar     *mpb.Bar
	caption atomic.Pointer[string]
}

// barSteps is the resolution of a bar.
const barSteps = 1000

func newProgressBar(unit string) *progressBar {
	p := &progressBar{unit: unit}
	if !isTerminal(os.Stderr) || os.Getenv("TERM") == "dumb" {
		return p
	}
	p.caption.Store(new(""))
	p.display = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(24))
	p.bar = p.display.AddBar(barSteps, mpb.AppendDecorators(
		decor.Elapsed(decor.ET_STYLE_MMSS), decor.Any(func(decor.Statistics) string { return *p.caption.Load() }),
	))
	return p
}

// update shows a step's progress. Totals may be unknown, or estimates that turn out too small.
func (p *progressBar) update(step string, now api.Progress) {
	if p.bar == nil {
		return
	}
	caption := fmt.Sprintf("  %s  %s", api.Printable(step), number(now.Entries))
	if now.EntriesTotal >= now.Entries && now.EntriesTotal > 0 {
		caption += "/" + number(now.EntriesTotal)
	}
	if caption += " " + p.unit; now.Bytes > 0 {
		caption += ", " + humanize.IBytes(now.Bytes)
	}
	p.caption.Store(&caption)

	// An entry costs about as much time as this many bytes.
	const entryWeight = 16 << 10
	if total := float64(now.BytesTotal) + entryWeight*float64(now.EntriesTotal); total > 0 {
		done := float64(now.Bytes) + entryWeight*float64(now.Entries)
		p.bar.SetCurrent(min(int64(barSteps*done/total), barSteps-1))
	}
}

func (p *progressBar) say(text string) {
	if p.display == nil {
		note("%s", text)
	} else {
		fmt.Fprintln(p.display, api.Printable(text))
	}
}

func (p *progressBar) close() {
	if p.bar != nil {
		p.bar.Abort(true)
		p.display.Wait()
		p.bar, p.display = nil, nil
	}
}
