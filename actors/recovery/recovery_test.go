package recovery_test

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"

	"github.com/holdfast/holdfast/actors/recovery"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lostJournal has more unfinished jobs than one append pauses.
func lostJournal(t *testing.T) *events.Journal {
	journal, err := events.OpenMemory()
	must(t, err)
	t.Cleanup(func() { journal.Close() })
	write := func(stream string, payloads ...events.Payload) {
		w := events.Write{Stream: stream}
		for _, payload := range payloads {
			w.Events = append(w.Events, events.Event{ID: uuid.New(), Time: time.Now(), Payload: payload})
		}
		must(t, journal.Append(w))
	}
	submitted := &events.JobSubmitted{Kind: "backup", Workflow: 1, Steps: []events.JobStep{{Name: "only"}}}
	started := &events.JobStepStarted{Name: "only", Attempt: 1}
	write("job/done", submitted, started, &events.JobStepDone{}, &events.JobEnded{Outcome: events.OutcomeDone})
	write("job/running", submitted, started)
	write("job/waiting", submitted, started, &events.JobWaiting{Reason: "down"})
	for i := range 300 {
		write(fmt.Sprint("job/queued", i), submitted)
	}
	write(events.AccessStream,
		&events.UserSet{Name: "lost", Roles: []string{"admin"}, Secret: "gone"}, &events.UserSet{Name: "kept", Secret: "here"},
		&events.UserSet{Name: "robot"}, &events.TokenIssued{ID: "a", User: "robot"}, &events.TokenIssued{ID: "b", User: "kept"})
	return journal
}

func recoverInto(t *testing.T, disk vfs.FS, lost *events.Journal) (recovery.Report, error) {
	view, err := lost.View()
	must(t, err)
	defer view.Close()
	return recovery.Recover(t.Context(), "journal", view, recovery.Options{
		Journal: events.Options{FS: disk}, Now: time.Now(), HasSecret: func(name string) bool { return name == "here" },
	})
}

func TestARecoveredJournalRunsNothingAndAdmitsNoToken(t *testing.T) {
	lost, disk := lostJournal(t), vfs.NewMem()
	report, err := recoverInto(t, disk, lost)
	must(t, err)
	journal, err := events.Open("journal", events.Options{FS: disk})
	must(t, err)
	defer journal.Close()
	if journal.ID() == lost.ID() || report.Journal != journal.ID() || report.From != lost.ID() || report.Position != lost.Head() ||
		report.PausedJobs != 302 || report.RevokedTokens != 2 || !slices.Equal(report.LostPasswords, []string{"lost"}) {
		t.Errorf("%+v", report)
	}

	queue, err := projections.ReadQueue(journal)
	must(t, err)
	if counts := queue.Overview().Counts; counts[projections.Paused] != 302 || counts[projections.Done] != 1 || len(queue.Active()) > 0 {
		t.Errorf("the jobs: %v", counts)
	}
	access := projections.NewAccess()
	must(t, access.CatchUp(journal))
	if without := access.Users["lost"].Event; len(access.Tokens) > 0 || without.Secret != "" || len(without.Roles) != 1 || access.Users["kept"].Event.Secret != "here" {
		t.Errorf("access: %+v", access)
	}
}

func TestRecoveringNeverOverwritesAJournal(t *testing.T) {
	lost, disk := lostJournal(t), vfs.NewMem()
	first, err := recoverInto(t, disk, lost)
	must(t, err)
	if _, err := recoverInto(t, disk, lost); !errors.Is(err, fs.ErrExist) {
		t.Fatal(err)
	}
	journal, err := events.Open("journal", events.Options{FS: disk})
	must(t, err)
	defer journal.Close()
	if journal.ID() != first.Journal {
		t.Error("the journal was replaced")
	}
}
