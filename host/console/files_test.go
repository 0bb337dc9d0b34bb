package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

// awkwardNames are files' names, each with how the console spells it and what a browser saves it as.
var awkwardNames = []struct{ name, shown, saved string }{
	{markup, markup, ""},
	{"two\nlines.txt", `two\nlines.txt`, "two_lines.txt"},
	{"invoice\u202efdp.exe", `invoice\u202efdp.exe`, "invoice_fdp.exe"},
	{"caf\xe9 né.txt", `caf\xe9 né.txt`, "caf_ né.txt"},
	{"50%25 a+b&c=d #1.txt", "50%25 a+b&c=d #1.txt", "50%25 a+b&c=d #1.txt"},
}

// awkwardDirectory holds them, and is not UTF-8 itself.
const awkwardDirectory, awkwardDirectoryShown = "odd\xff", `odd\xff`

// serveProjects starts a daemon that has the dataset "projects", in root/projects, and may restore below root.
func serveProjects(t *testing.T) (daemon *testbed.Daemon, root string) {
	t.Helper()
	root = testbed.OpenDir(t)
	files := map[string]string{"README.md": "Read me.", "notes/plan.txt": "first", "notes/old.txt": "old", "notes/draft.txt": "draft"}
	for _, each := range awkwardNames {
		files[awkwardDirectory+"/"+each.name] = "inside " + each.name
	}
	for i := range 230 {
		files[fmt.Sprintf("mail/%04d.eml", i)] = "mail"
	}
	trees.Write(t, root+"/projects", files)
	// The large files are holes, so that they cost no time.
	for i, each := range []struct {
		pattern         string
		count, kib, age int
	}{
		{"video/launch/take-%d.mov", 5, 90_000, 400}, {"video/training/part-%d.mp4", 9, 30_000, 1200}, {"video/trailer-%d.mp4", 1, 70_000, 3},
		{"images/debian-%d.iso", 2, 190_000, 100}, {"photos/2026/img-%d.jpg", 40, 4000, 200}, {"photos/2027/img-%d.jpg", 24, 5000, 20},
		{"design/site/page-%d.psd", 7, 18_000, 50}, {"finance/ledger-%d.ods", 12, 5000, 0}, {"dump-%d.sql", 1, 80_000, 2},
	} {
		for n := range each.count {
			path := filepath.Join(root, "projects", fmt.Sprintf(each.pattern, n+1))
			trees.Write(t, filepath.Dir(path), map[string]string{filepath.Base(path): ""})
			testbed.Check(t, os.Truncate(path, int64(each.kib)<<10*int64(20-(7*n+i)%12)/20))
			testbed.Check(t, os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -each.age)))
		}
	}
	daemon = testbed.Holdfast{}.Serve(t, testbed.HostSection(t, "fs1")+fmt.Sprintf(
		"agent: {allowed_paths: [%[1]s]}\ndatasets:\n  - {name: projects, paths: [%[1]s/projects]}\n", root))
	return daemon, root
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want || err != nil {
		t.Errorf("%q holds %q, want %q: %v", path, got, want, err)
	}
}
