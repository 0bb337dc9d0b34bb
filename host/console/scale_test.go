package console_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/browser"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/store"
)

// serveAtScale starts a daemon whose store has ten snapshots of each dataset, and whose jobs take the datasets in turn.
func serveAtScale(b *testing.B, datasets, jobs int) *testbed.Daemon {
	root := b.TempDir()
	trees.Write(b, root, map[string]string{"data/file": "contents"})
	nameOf := func(i int) string { return fmt.Sprint("set", i%datasets) }
	var settings strings.Builder
	fmt.Fprintf(&settings, "store: %s/store\ndatasets:\n", root)
	for i := range datasets {
		fmt.Fprintf(&settings, "  - {name: %s, paths: [%s/data], schedule: '@yearly'}\n", nameOf(i), root)
	}
	daemon := testbed.Holdfast{}.PrepareDaemon(b, settings.String())
	daemon.Must(b, "backup", nameOf(0))
	opened, err := store.Open(store.Directory{Path: filepath.Join(root, "store")}, store.Options{})
	testbed.Check(b, err)
	record, err := opened.Record(nameOf(0), 1)
	testbed.Check(b, err)
	writer, err := opened.NewWriter(b.Context(), 1)
	testbed.Check(b, err)
	for i := 1; i < 10*datasets; i++ {
		record.Dataset = nameOf(i)
		testbed.Check(b, writer.Commit(record))
	}
	writer.Close()
	fillQueue(b, daemon, jobs, nameOf)
	daemon.Up()
	return daemon
}

// BenchmarkViews times the request behind a view, and the view from its address to its rows being laid out.
func BenchmarkViews(b *testing.B) {
	for _, size := range []struct{ datasets, jobs int }{{3, 100}, {100, 100_000}} {
		b.Run(fmt.Sprintf("%d-datasets-%d-jobs", size.datasets, size.jobs), func(b *testing.B) {
			daemon := serveAtScale(b, size.datasets, size.jobs)
			tab := signIn(b, daemon, "admin")
			for _, view := range []struct{ name, route, address string }{
				{"overview", "/v1/overview", "/console/"},
				{"jobs", "/v1/board?limit=50", "/console/jobs"},
				{"jobs-filtered", "/v1/board?limit=50&status=waiting&dataset=set0", "/console/jobs?status=waiting&dataset=set0"},
			} {
				b.Run(view.name+"-request", func(b *testing.B) {
					for b.Loop() {
						daemon.Get(view.route)
					}
				})
				b.Run(view.name+"-page", func(b *testing.B) {
					for b.Loop() {
						tab.Go(view.address)
						browser.Eval[int](tab, rowsLaidOut)
					}
				})
			}
		})
	}
}

const rowsLaidOut = `new Promise(function look(resolve) {
	const row = document.querySelector('tbody tr');
	if (row) resolve(row.offsetHeight);
	else setTimeout(look, 1, resolve);
})`
