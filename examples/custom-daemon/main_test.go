package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

const asExample = "RUN_AS_EXAMPLE"

func TestMain(m *testing.M) {
	if os.Getenv(asExample) != "" {
		main()
		os.Exit(0)
	}
	testbed.Main(m)
}

func TestLinesWaitThroughAKillAndARestartAndArriveInOrder(t *testing.T) {
	book := filepath.Join(t.TempDir(), "missing", "book")
	d := testbed.Holdfast{Env: []string{asExample + "=1"}}.PrepareDaemon(t, "")
	example := d.Holdfast
	example.Program, _ = os.Executable()
	serve := func() {
		d.Supervisor = example.Start(t, "-log", book)
		d.Await()
	}
	serve()
	if status := d.Must(t, "status"); !strings.Contains(status.Stdout, "logbook (running)") {
		t.Error(status)
	}
	d.CrashHost()
	d.Stop()

	if err := os.Mkdir(filepath.Dir(book), 0o700); err != nil {
		t.Fatal(err)
	}
	serve()
	d.Must(t, "wait")
	text, _ := os.ReadFile(book)
	d.Stop()
	if got := regexp.MustCompile(`started|stopped`).FindAllString(string(text), -1); strings.Join(got, " ") != "started started stopped started" {
		t.Errorf("the book has:\n%s", text)
	}
}
