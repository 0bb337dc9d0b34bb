package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/browser"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

// fillQueue gives a daemon that has not started a line of jobs, of which the first waits for a day and holds up the rest.
func fillQueue(t testing.TB, daemon *testbed.Daemon, jobs int, datasetOf func(i int) string) {
	t.Helper()
	testbed.Check(t, os.MkdirAll(daemon.State, 0o700))
	journal, err := events.Open(filepath.Join(daemon.State, "journal"), events.Options{})
	testbed.Check(t, err)
	now, writes := time.Now(), make([]events.Write, jobs)
	for i := range writes {
		submitted := &events.JobSubmitted{Kind: "message/outbox", Workflow: 1, Dataset: datasetOf(i), Key: "outbox", Steps: []events.JobStep{{Name: "deliver"}}}
		writes[i] = events.Write{Stream: fmt.Sprintf("%s%016x", events.JobStreamPrefix, i), Events: []events.Event{{Time: now, Origin: events.Origin{Caller: "root"}, Payload: submitted}}}
	}
	writes[0].Events = append(writes[0].Events,
		events.Event{Time: now, Payload: &events.JobStepStarted{Name: "deliver", Attempt: 1}},
		events.Event{Time: now, Payload: &events.JobWaiting{Reason: "no answer from " + markup, RetryAt: now.Add(24 * time.Hour)}})
	for some := range slices.Chunk(writes, 1000) {
		testbed.Check(t, journal.Append(some...))
	}
	testbed.Check(t, journal.Close())
}

// hook speaks in markup, and then does as the file "order" says: it fails, or waits for the file to go.
const hook = `echo '` + markup + `'; printf 'right\342\200\256left\n'
while grep -qs wait "$1"; do sleep 0.05; done
! grep -qs fail "$1"`

func TestJobs(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	trees.Write(t, root, map[string]string{"data/file": "contents", "slow/file": string(trees.Noise(1, 48<<20)), "hook": hook, "order": "fail"})
	daemon := testbed.Holdfast{}.PrepareDaemon(t, fmt.Sprintf(
		`datasets:
  - {name: data, paths: [%[1]s/data], hooks: [{when: before-capture, command: [/bin/sh, %[1]s/hook, %[1]s/order]}]}
  - {name: slow, paths: [%[1]s/slow], read_limit: 512KiB}`, root))
	// More than one request can abort.
	fillQueue(t, daemon, 1112, func(i int) string { return map[bool]string{true: "spared", false: "bulk"}[i < 12] })
	daemon.Up()
	daemon.Run(t, "backup", "data").Want(t, 1)

	tab := signIn(t, daemon, "viewer")
	tab.Go("/console/jobs")
	tab.See("Unfinished 1,112", "Failed 1")
	wantNotOffered(t, tab, "Abort all 1,112", "Select all on this page")
	tab.Click("Backup of data")
	tab.See(markup, `right\u202eleft`, "job.step-failed")
	wantNotOffered(t, tab, "Retry")
	failed := tab.Address()

	tab.Click("Sign out")
	tab.See("Sign in to Holdfast")
	tab.SignIn(tokenFor(t, daemon, "admin")).Go(failed)
	followsARetry(t, tab, root)
	pagesAndFilters(tab)
	stopsARunningJob(t, tab, daemon)
	aborts(t, tab, daemon)
}

func followsARetry(t *testing.T, tab *browser.Tab, root string) {
	tab.WaitUntil("document.querySelector('.track .span-failed') && document.querySelector('.track .span-undo')")
	tab.Look("job-failed")
	trees.Write(t, root, map[string]string{"order": "wait"})
	tab.Click("Retry")
	tab.See("Backup of data Running")
	// Redrawing leaves the elements, and so the focus, where they are.
	browser.Eval[bool](tab, "(window.held = document.querySelector('.log')).focus(), true")
	trees.Write(t, root, map[string]string{"order": ""})
	tab.See("Backup of data Done", "Snapshot data@1", "1 added", "2 attempts", "job.retried by user admin")
	tab.WaitUntil("document.activeElement === window.held")
	tab.Look("job")
}

func pagesAndFilters(tab *browser.Tab) {
	tab.Click("Jobs")
	tab.See("1–50 of 1,113")
	tab.Look("jobs")
	tab.Click("Next")
	tab.See("51–100 of 1,113")
	tab.WaitUntil("document.querySelectorAll('tbody tr').length === 50")
	tab.Click("Waiting")
	tab.See("no answer from " + markup)
	tab.Click("message/outbox · spared")
	tab.See("The next try is in 24 h.", "Try now")
	tab.Look("job-waiting")
}

func stopsARunningJob(t *testing.T, tab *browser.Tab, daemon *testbed.Daemon) {
	tab.Click("Jobs")
	tab.See("Unfinished 1,112")
	backup := daemon.Start(t, "backup", "slow")
	tab.See("Backup of slow", "Unfinished 1,113", " entries · ")
	// It stays in sight from the other pages of the queue.
	tab.Click("Next")
	tab.See("Running Backup of slow · capture")
	tab.Look("jobs-running")
	tab.Click("Backup of slow")
	tab.Click("Abort")
	tab.See("Abort this job?")
	tab.Click("Abort")
	tab.See("Backup of slow Aborted", "job.abort-requested by user admin")
	backup.Wait().Want(t, 1)
}

func aborts(t *testing.T, tab *browser.Tab, daemon *testbed.Daemon) {
	wantQueued := func(want int) {
		t.Helper()
		if got := testbed.Decode[api.Queue](t, daemon.Get("/v1/queue")); got.Queued != want || got.Waiting != 1 {
			t.Fatalf("the queue is %+v, want %d queued behind one", got, want)
		}
	}
	tab.Go("/console/jobs?status=unfinished")
	tab.Fill("Dataset", "bulk")
	tab.Click("Abort all 1,100")
	tab.See("That is every job of bulk that is queued, running, waiting or paused.")
	tab.Click("Abort all")
	tab.See("1,100 jobs aborted.", "No job passes these filters")
	wantQueued(11)

	tab.Click("Clear the filters")
	tab.Click("Select job 000000000000000b")
	tab.Click("Select job 000000000000000a")
	tab.Look("jobs-selected")
	tab.Click("Abort 2")
	tab.Click("Abort")
	tab.See("2 jobs aborted.", "Unfinished 10")
	wantQueued(9)
}
