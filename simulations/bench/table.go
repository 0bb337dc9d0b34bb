package main

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
)

// A line of the table holds one figure against its target.
type line struct {
	work, ours, peer string
	// ratio is the peer's cost over ours, so that more is always better, and
	// target is the least that will do.
	ratio, target float64
}

func faster(work string, ours time.Duration, peer string, theirs time.Duration, target float64) line {
	return line{
		work:   work,
		ours:   fmt.Sprintf("%.3f s", ours.Seconds()),
		peer:   fmt.Sprintf("%s %.3f s", peer, theirs.Seconds()),
		ratio:  theirs.Seconds() / ours.Seconds(),
		target: target,
	}
}

func smaller(work string, ourBytes int64, peer string, theirBytes int64, target float64) line {
	return line{
		work:   work,
		ours:   humanize.IBytesN(uint64(ourBytes), 3),
		peer:   peer + " " + humanize.IBytesN(uint64(theirBytes), 3),
		ratio:  float64(theirBytes) / float64(ourBytes),
		target: target,
	}
}

func printTable(w io.Writer, machine string, lines []line) {
	if len(lines) == 0 {
		return
	}
	fmt.Fprintln(w, "| work | holdfast | peer | ratio | target | met |")
	fmt.Fprintln(w, "|---|---|---|---|---|---|")
	for _, l := range lines {
		met := "**no**"
		if l.ratio >= l.target {
			met = "yes"
		}
		fmt.Fprintf(w, "| %s | %s | %s | %.2fx | %sx | %s |\n", l.work, l.ours, l.peer, l.ratio, humanize.FtoaWithDigits(l.target, 3), met)
	}
	fmt.Fprintf(w, "\nA ratio is the peer's cost over Holdfast's: more is better. %s\n", machine)
}
