package quiescing

import (
	"os"
	"strings"
	"testing"
	"time"
)

// keepSaving changes a file again and again, as fast as it can, until the test ends.
func (s *site) keepSaving(name string) {
	s.t.Helper()
	file, err := os.Create(s.path(name))
	must(s.t, err)
	// It takes longer to read than any pause of the writer's.
	_, err = file.Write(make([]byte, 48<<20))
	must(s.t, err)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for s.t.Context().Err() == nil {
			_, _ = file.WriteAt([]byte("x"), 0) // the test fails if it changes nothing
			time.Sleep(200 * time.Microsecond)
		}
	}()
	s.t.Cleanup(func() { <-ended; file.Close() })
}

func TestAFileThatIsBeingSavedCostsNoSnapshot(t *testing.T) {
	t.Parallel()
	const trimming = "trim_logs: [touch, $R/trimmed]"
	s := newSite(t, dataset(trimming)+"    volume: direct\n")
	s.keepSaving("data/film")

	s.Run(t, "backup", "app").Want(t, 1, "app@1 is taken, but it is not called consistent", `film" changed inside the window`)
	s.Run(t, "snapshots", "--json").Want(t, 0, `"consistency":"none"`)
	s.Run(t, "cat", "app@1", "table").Want(t, 0, "whole")

	// A dataset that accepts less still has the files as they were held.
	s.Configure(s.expand(dataset(trimming) + "    volume: direct\n    consistency: none\n"))
	s.Run(t, "backup", "app", "--json").Want(t, 0, `"consistency":"none"`)
	s.Run(t, "cat", "app@2", "table").Want(t, 0, "whole")
	if _, err := os.Stat(s.path("trimmed")); err == nil {
		t.Error("logs were trimmed")
	}

	s.Configure(s.expand(dataset("files: [$R/data/table]") + "    volume: direct\n"))
	s.Run(t, "backup", "app", "--json").Want(t, 0, `"consistency":"application"`)

	s.Configure(s.expand(dataset("files: [$R/data/film]") + "    volume: direct\n"))
	s.Run(t, "backup", "app").Want(t, 1, "so the application was not held")
	if listed := s.Must(t, "snapshots").Stdout; strings.Contains(listed, "app@4") {
		t.Errorf("there is a snapshot of an application that was not held:\n%s", listed)
	}
}

func TestARestoreSparesNoExcludedFileAmongAnApplications(t *testing.T) {
	t.Parallel()
	for name, paths := range map[string]string{"one directory": "$R/data", "several": "$R/data, $R/more"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, `datasets: [{name: app, paths: [`+paths+`], exclude: ["*.log"],
  plugins: [{type: exec, quiesce: [/bin/true], unquiesce: [/bin/true], files: [$R/data/db]}]}]`)
			s.write("more/notes", "notes")
			s.write("data/db/1.log", "older")
			s.Must(t, "backup", "app")
			s.write("data/db/2.log", "newer")
			s.write("data/db2/debug.log", "excluded")
			target := s.root
			if paths == "$R/data" {
				target = s.path("data")
			}
			s.Must(t, "restore", "app@1", "--to", target, "--overwrite", "--delete")
			if got := s.read("data/db/1.log") + "," + s.read("data/db/2.log") + "," + s.read("data/db2/debug.log"); got != "older,,excluded" {
				t.Errorf("the logs are %q", got)
			}
		})
	}
}

func TestOnlyTheHostItselfRestoresWithoutTheHooks(t *testing.T) {
	t.Parallel()
	s := newSite(t, allowing+"datasets: [{name: app, paths: [$R/data], hooks: [{when: before-restore, command: [$R/missing]}]}]")
	s.Up()
	s.Must(t, "backup", "app")
	restore := []string{"restore", "app@1", "--to", "$R/open/copy", "--no-hooks"}
	s.run(restore[:4]...).Want(t, 1, "the before-restore hook")
	s.asAdmin()(restore...).Want(t, 1, "only somebody on the host itself")
	s.run(restore...).Want(t, 0)
}
