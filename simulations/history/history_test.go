package history

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var must = testbed.Check

// newSite returns a state that nothing has used, and a directory to back up.
func newSite(t *testing.T) (h testbed.Holdfast, source string) {
	t.Helper()
	h.State, source = filepath.Join(t.TempDir(), "state"), filepath.Join(t.TempDir(), "data")
	must(t, errors.Join(os.Mkdir(source, 0o700), os.WriteFile(filepath.Join(source, "a"), []byte("a"), 0o600)))
	return h, source
}

func withJournal(t *testing.T, h testbed.Holdfast, use func(*events.Journal) error) {
	t.Helper()
	journal, err := events.Open(filepath.Join(h.State, "journal"), events.Options{})
	must(t, err)
	must(t, errors.Join(use(journal), journal.Close()))
}

func TestFollowerGetsEachEventOnceThroughEveryKindOfHost(t *testing.T) {
	t.Parallel()
	h, source := newSite(t)
	follower := h.Start(t, "events", "--follow", "--json")
	h.Must(t, "backup", source) // it would wait for ever if the follower kept the journal
	daemon := h.Serve(t, "")
	daemon.Must(t, "backup", source)
	testbed.WaitFor(t, "the daemon's job to be followed", func() bool { return strings.Count(follower.Stdout(), "job.ended") == 2 })
	daemon.CrashHost()
	daemon.Stop()
	h.Must(t, "backup", source)

	want := h.Must(t, "events", "--json", "--since", "1h").Stdout
	testbed.WaitFor(t, "the follower to catch up", func() bool { return len(follower.Stdout()) >= len(want) || follower.Ended() })
	follower.Signal(syscall.SIGINT)
	if got := follower.Wait(); got.Status != 0 || got.Stdout != want {
		t.Errorf("%v\nwant:\n%s", got, want)
	}
}

func TestCommandsAloneTrimTheJournalAndLoseNothingLive(t *testing.T) {
	t.Parallel()
	h, source := newSite(t)
	h.Must(t, "access", "users", "add", "alice", "--role", "viewer")
	const jobs, perAppend = 12_000, 1000
	withJournal(t, h, func(journal *events.Journal) (err error) {
		longAgo := time.Now().AddDate(-1, 0, 0)
		for first := 0; first < jobs && err == nil; first += perAppend {
			writes := make([]events.Write, perAppend)
			for i := range writes {
				when := longAgo
				if first+i >= jobs/2 {
					when = longAgo.AddDate(0, 1, 0)
				}
				writes[i] = events.Write{Stream: fmt.Sprintf("job/%016x", first+i), Events: []events.Event{
					{Time: when, Payload: &events.JobSubmitted{Kind: "old"}}, {Time: when, Payload: &events.JobEnded{Outcome: events.OutcomeDone}},
				}}
			}
			err = journal.Append(writes...)
		}
		return err
	})
	h.Must(t, "backup", source)

	// The older half goes, but for the job that began the streak.
	if listed := strings.Count(h.Must(t, "jobs", "--kind", "old", "--json").Stdout, "\n"); listed != jobs/2+1 {
		t.Errorf("%d jobs are listed", listed)
	}
	testbed.WantIn(t, h.Must(t, "access", "users").Stdout, "alice")
	testbed.WantIn(t, h.Run(t, "replay", "--until", "100").Stderr, "are trimmed")
	testbed.WantIn(t, h.Run(t, "replay", "--until", "360d").Stderr, "are trimmed")
	testbed.WantIn(t, h.Run(t, "events", "--since", "100").Stderr, "are trimmed")
	export := filepath.Join(t.TempDir(), "export")
	must(t, os.WriteFile(export, []byte(h.Must(t, "events", "--json").Stdout), 0o600))
	if h.Must(t, "replay", "--from", export, "--json").Stdout != h.Must(t, "replay", "--json").Stdout {
		t.Error("the export and the journal give different queues")
	}
}

func TestCheckFindsAWrongSavedStateAndRebuildMendsItInADaemon(t *testing.T) {
	t.Parallel()
	h, source := newSite(t)
	withJournal(t, h, func(journal *events.Journal) error {
		state, err := events.EncodeData(module.State{Run: 9, Phase: events.PhaseLoaded})
		return errors.Join(err, journal.Append(events.Write{
			Stream: "module/old", Events: []events.Event{{Payload: &events.ModuleLoaded{Run: 1}}}, Snapshot: append([]byte{module.StateVersion}, state...),
		}))
	})
	daemon := h.Serve(t, "datasets: [{name: data, paths: ["+source+"], schedule: \"@yearly\"}]")
	daemon.Must(t, "backup", "data")
	daemon.Must(t, "schedules", "pause", "data")
	checked := daemon.Run(t, "replay", "--check")
	if testbed.WantIn(t, checked.Stdout, "module/old Run is 9, and folds to 1"); checked.Status != 1 {
		t.Error(checked)
	}
	daemon.Must(t, "replay", "--rebuild")
	testbed.WantIn(t, daemon.Must(t, "replay", "--check", "--json").Stdout, `"live":true`)
	testbed.WantIn(t, daemon.Must(t, "replay", "schedule/backup data", "--json").Stdout, `"paused":true`)
	testbed.WantIn(t, daemon.Must(t, "backup", "data").Stdout, "data@2")
}
