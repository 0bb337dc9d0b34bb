package projections_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

func history(id string, payloads ...events.Payload) events.Write {
	write := events.Write{Stream: events.JobStreamPrefix + id}
	for _, payload := range payloads {
		write.Events = append(write.Events, events.Event{Payload: payload})
	}
	return write
}

func store(t testing.TB, writes ...events.Write) *events.Journal {
	t.Helper()
	journal, err := events.OpenMemory()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = journal.Close() })
	for _, write := range writes {
		if err := journal.Append(write); err != nil {
			t.Fatal(err)
		}
	}
	return journal
}

func fold(t testing.TB, journal *events.Journal) *projections.Queue {
	t.Helper()
	queue, err := projections.ReadQueue(journal)
	if err != nil {
		t.Fatal(err)
	}
	return queue
}

func example(t *testing.T) *projections.Queue {
	steps := []events.JobStep{{Name: "scan", Undoable: true}}
	return fold(t, store(t,
		history("aa1", &events.JobSubmitted{Kind: "backup", Dataset: "x", Steps: steps}, &events.JobStepStarted{Name: "scan"}),
		events.Write{Stream: "module/queue", Events: []events.Event{{Payload: &events.ModuleLoaded{}}}},
		history("aa2", &events.JobSubmitted{Kind: "restore", Dataset: "x"}, &events.JobPaused{}),
		history("bb1", &events.JobSubmitted{Kind: "backup", Dataset: "y", Steps: steps, Data: []byte("settings")},
			&events.JobStepStarted{Name: "scan"},
			&events.JobMessage{Text: "half way"},
			&events.JobStepFailed{Error: "broken", Data: []byte("partial")},
			&events.JobEnded{Outcome: events.OutcomeFailed}),
		history("cc1", &events.JobSubmitted{Kind: "backup", Dataset: "x"}),
	))
}

func TestListFiltersAndPages(t *testing.T) {
	queue := example(t)
	type statuses = []projections.Status
	for _, c := range []struct {
		filter projections.Filter
		want   string
	}{
		{projections.Filter{}, "[[aa1 aa2 bb1 cc1]]"},
		{projections.Filter{Limit: 2}, "[[aa1 aa2] [bb1 cc1]]"},
		{projections.Filter{Kind: "backup", Limit: 2}, "[[aa1 bb1] [cc1]]"},
		{projections.Filter{Kind: "backup", Dataset: "x"}, "[[aa1 cc1]]"},
		{projections.Filter{Statuses: statuses{projections.Queued, projections.Paused}}, "[[aa1 aa2 cc1]]"},
		{projections.Filter{Statuses: statuses{projections.Running}}, "[[]]"},
	} {
		var pages [][]string
		for more := true; more; more = c.filter.After != 0 {
			page := queue.List(c.filter)
			var ids []string
			for _, job := range page.Jobs {
				ids = append(ids, job.ID)
			}
			pages, c.filter.After = append(pages, ids), page.Next
		}
		if got := fmt.Sprint(pages); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.filter, got, c.want)
		}
	}
}

func TestGetTakesAUniquePrefix(t *testing.T) {
	queue := example(t)
	for prefix, want := range map[string]error{
		"aa1": nil, "c": nil, "aa": projections.ErrAmbiguous, "a1": projections.ErrNoJob, "": projections.ErrNoJob,
	} {
		if _, err := queue.Get(prefix); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", prefix, err, want)
		}
	}
}

func TestFailedJobShowsItsPartialResult(t *testing.T) {
	job, err := example(t).Get("b")
	steps := []projections.Step{{Name: "scan", Attempts: 1, Error: "broken"}}
	if err != nil || job.Status != projections.Failed || job.Error != "broken" || string(job.Data) != "partial" ||
		!slices.Equal(job.Steps, steps) || len(job.Messages) != 1 {
		t.Errorf("got %+v, %v", job, err)
	}
}

func BenchmarkFold(b *testing.B) {
	var writes []events.Write
	data := make([]byte, 100)
	for i := range 20_000 {
		writes = append(writes, history(fmt.Sprintf("%016x", i),
			&events.JobSubmitted{Kind: "backup", Dataset: "projects", Key: "projects", Steps: []events.JobStep{{Name: "scan"}}, Data: data},
			&events.JobStepStarted{Name: "scan"}, &events.JobStepDone{Data: data}, &events.JobEnded{Outcome: events.OutcomeDone}))
	}
	journal := store(b, writes...)
	for b.Loop() {
		fold(b, journal)
	}
	b.ReportMetric(float64(journal.Head())*float64(b.N)/b.Elapsed().Seconds(), "events/s")
}
