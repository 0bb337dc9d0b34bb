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
func serveAtScale(t testing.TB, datasets, jobs int) *testbed.Daemon {
	root := t.TempDir()
	trees.Write(t, root, map[string]string{"data/file": "contents"})
	nameOf := func(i int) string { return fmt.Sprint("set", i%datasets) }
	var settings strings.Builder
	fmt.Fprintf(&settings, "store: %s/store\ndatasets:\n", root)
	for i := range datasets {
		fmt.Fprintf(&settings, "  - {name: %s, paths: [%s/data], schedule: '@yearly'}\n", nameOf(i), root)
	}
	daemon := testbed.Holdfast{}.PrepareDaemon(t, settings.String())
	daemon.Must(t, "backup", nameOf(0))
	opened, err := store.Open(store.Directory{Path: filepath.Join(root, "store")}, store.Options{})
	testbed.Check(t, err)
	record, err := opened.Record(nameOf(0), 1)
	testbed.Check(t, err)
	writer, err := opened.NewWriter(t.Context(), 1)
	testbed.Check(t, err)
	for i := 1; i < 10*datasets; i++ {
		record.Dataset = nameOf(i)
		testbed.Check(t, writer.Commit(record))
	}
	writer.Close()
	fillQueue(t, daemon, jobs, nameOf)
	daemon.Up()
	return daemon
}

func TestOverviewOfManyDatasets(t *testing.T) {
	t.Parallel()
	tab := signIn(t, serveAtScale(t, 26, 1), "viewer")
	tab.See("260 of 26 datasets", "1–25 of 26")
	tab.Look("overview-many")
	tab.Click("Next")
	tab.See("26–26 of 26", "set9")
	tab.Press("/")
	tab.WaitUntil("document.activeElement.type === 'search'")
	tab.Fill("Filter datasets", "set25")
	tab.See("set25 10 snapshots")
	tab.WaitUntil("document.querySelectorAll('tbody tr').length === 1 && location.search === '?filter=set25'")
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

// BenchmarkAbortAll times the abort of 100,000 jobs, from the click to the word that they are aborted.
func BenchmarkAbortAll(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		tab := signIn(b, serveAtScale(b, 1, 100_000), "admin")
		tab.Go("/console/jobs")
		tab.Click("Abort all 100,000")
		b.StartTimer()
		tab.Click("Abort all")
		tab.See("100,000 jobs aborted.")
	}
}
