// Bench times Holdfast beside restic, and prints a Markdown table that holds
// each result against its target. Run it with "make bench".
//
// Both programs are driven through their command lines, in turns. Before each
// timed run its input is read into the page cache and everything is synced;
// another sync follows inside the timing, so that nobody gains by leaving
// writes behind. A missed target is a result, not an error: the exit status is
// non-zero only if a program fails or gives a wrong answer.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	holdfast, restic string
	work, tree       string
	files, repeat    int
	snapshots, jobs  int
	largeMiB         int
	imageMiB         int
	idle             time.Duration
	rows             []string
}

func main() {
	log.SetFlags(log.Ltime)
	start := func() error { return run(parseFlags()) }
	if dir := os.Getenv(writerVariable); dir != "" {
		start = func() error { return serveWriter(dir) }
	}
	if err := start(); err != nil {
		log.Fatal(err)
	}
}

func parseFlags() options {
	var o options
	flag.StringVar(&o.holdfast, "holdfast", "bin/holdfast", "the holdfast `program`")
	flag.StringVar(&o.restic, "restic", cmp.Or(os.Getenv("RESTIC"), "restic"), "the restic `program` (also $RESTIC)")
	flag.StringVar(&o.work, "work", cmp.Or(os.Getenv("HOLDFAST_BENCH_DIR"), filepath.Join(os.TempDir(), "holdfast-bench")),
		"a `directory` on the disk to measure; inputs are kept there between runs (also $HOLDFAST_BENCH_DIR)")
	flag.StringVar(&o.tree, "tree", "", "a `directory` to use in place of Debian's Linux source tree")
	flag.IntVar(&o.files, "files", 1_000_000, "the number of small files")
	flag.IntVar(&o.snapshots, "snapshots", 100, "the number of snapshots, of which a tenth are pruned")
	flag.IntVar(&o.jobs, "jobs", 10_000, "the number of jobs to submit to the daemon")
	flag.IntVar(&o.largeMiB, "large", 1024, "the size of the large file that is replicated, in `MiB`")
	flag.IntVar(&o.imageMiB, "image", 4096, "the size of the large file that is backed up, in `MiB`")
	flag.DurationVar(&o.idle, "idle", time.Minute, "how long to watch the idle daemon")
	flag.IntVar(&o.repeat, "repeat", 1, "how often to time each run; the median counts")
	rows := flag.String("rows", strings.Join(rowNames(), ","), "the rows to measure")
	flag.Parse()
	o.rows = strings.Split(*rows, ",")
	return o
}

func (o options) check() error {
	for _, name := range o.rows {
		if !slices.Contains(rowNames(), name) {
			return fmt.Errorf("-rows: there is no row %q; choose from %s", name, strings.Join(rowNames(), ","))
		}
	}
	if o.repeat < 1 || o.files < changedFiles {
		return fmt.Errorf("-repeat must be at least 1, and -files at least %d", changedFiles)
	}
	if o.snapshots < 10 || o.jobs < 1 || o.largeMiB < 1 || o.imageMiB < 1 || o.idle <= 0 {
		return errors.New("-snapshots must be at least 10, and -jobs, -large, -image and -idle above zero")
	}
	return nil
}

func run(o options) (err error) {
	if err := o.check(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b, err := newBench(o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()

	var lines []line
	// A late failure does not throw away the minutes already measured.
	defer func() { printTable(os.Stdout, b.describe(), lines) }()
	for _, row := range rows {
		if !slices.Contains(o.rows, row.name) {
			continue
		}
		log.Printf("row %s", row.name)
		measured, err := row.measure(b, ctx)
		if err == nil {
			lines = append(lines, measured...)
			err = b.tidy()
		}
		if err != nil {
			return fmt.Errorf("row %s: %w", row.name, err)
		}
	}
	return nil
}
