package chaos

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

const datasets = 8

// site is a daemon with its state and store on a disk of its own, and all that it has acknowledged.
type site struct {
	*testbed.Daemon
	t      *testing.T
	disk   *testbed.Disk
	client *http.Client
	// sources holds a directory for each dataset. Its file "version" is an index into versions.
	sources  string
	versions [][datasets]trees.Tree

	queued    []string
	snapshots map[string]taken // by job
	// oldest is the version of the sources when each job was last seen not to have begun.
	oldest map[string]int
}

// taken is a snapshot, and the latest version of the sources when it was acknowledged.
type taken struct {
	name    string
	version int
}

var must = testbed.Check

func dataset(i int) string { return fmt.Sprint("set", i%datasets) }

func newSite(t *testing.T) *site {
	s := &site{t: t, disk: testbed.Mount(t, testbed.Ext4, 96<<20+int64(*jobs)<<16), sources: t.TempDir(), snapshots: map[string]taken{}, oldest: map[string]int{}}
	s.editSources()
	config := []string{"defaults: {schedule: never, guard: {disabled: true}}", "verify: {schedule: never}", "datasets:"}
	for i := range datasets {
		config = append(config, fmt.Sprintf("- {name: %s, paths: [%s]}", dataset(i), filepath.Join(s.sources, dataset(i))))
	}
	s.Daemon = testbed.Holdfast{State: filepath.Join(s.disk.Dir, "state")}.Serve(t, strings.Join(config, "\n"))
	s.client = socketClient(s.State)
	s.Must(t, "backup", t.TempDir(), "--name", "first") // which makes the store
	return s
}

// editSources is called only while no host runs, so that each snapshot is of one version.
func (s *site) editSources() {
	version := len(s.versions)
	var described [datasets]trees.Tree
	for i := range described {
		root := filepath.Join(s.sources, dataset(i))
		trees.Write(s.t, root, map[string]string{
			"version":                         strconv.Itoa(version),
			fmt.Sprint("dir/file", version%3): string(trees.Noise(uint64(version*datasets+i), 20_000)),
		})
		described[i] = trees.Describe(s.t, root)
	}
	s.versions = append(s.versions, described)
}

func (s *site) queue(count int) {
	defer s.holdStore()()
	s.queued = make([]string, count)
	must(s.t, inParallel(count, func(i int) error {
		started, err := call[api.Job](s.client, "POST /v1/backups", &api.BackupRequest{Dataset: dataset(i)})
		s.queued[i] = started.Job
		return err
	}))
	if unfinished := s.unfinished(); unfinished != count {
		s.t.Fatalf("%d jobs are queued, not %d", unfinished, count)
	}
}

func (s *site) unfinished() int {
	queue, err := get[api.Queue](s.client, "/v1/queue")
	must(s.t, err)
	return queue.Queued + queue.Running + queue.Waiting + queue.Paused
}

func (s *site) backups(statuses string) []api.Job {
	found, err := list[api.Job](s.client, "/v1/jobs?kind=backup&status="+statuses)
	must(s.t, err)
	return slices.DeleteFunc(found, func(j api.Job) bool { return j.Dataset == "first" })
}

// awaitSnapshots notes each backup that is reported as done, until there are so many. It retries those that failed for a
// fault, as an administrator would.
func (s *site) awaitSnapshots(count int) {
	for len(s.snapshots) < count {
		before := len(s.snapshots)
		testbed.WaitFor(s.t, "another backup", func() bool {
			s.retryFailed()
			for _, done := range s.backups("done") {
				if _, known := s.snapshots[done.Job]; !known {
					detail, err := get[api.JobDetail](s.client, "/v1/jobs/"+done.Job)
					must(s.t, err)
					s.snapshots[done.Job] = taken{detail.Backup.Snapshot, len(s.versions) - 1}
				}
			}
			return len(s.snapshots) > before
		})
	}
}

func (s *site) retryFailed() {
	var ids []string
	for _, failed := range s.backups("failed") {
		if !strings.Contains(failed.Error, "full") && !strings.Contains(failed.Error, "no space left") {
			s.t.Fatalf("job %s failed, and not for want of space: %s", failed.Job, failed.Error)
		}
		ids = append(ids, failed.Job)
	}
	for some := range slices.Chunk(ids, api.JobIDsMax) {
		_, err := call[api.JobOutcomes](s.client, "POST /v1/jobs/retry", &api.JobIDs{Jobs: some})
		must(s.t, err)
	}
}

// requireRemembered holds the daemon to all that it has acknowledged.
func (s *site) requireRemembered() {
	statuses, byJob := map[string]string{}, map[string]string{}
	for _, j := range s.backups("queued,running,waiting,done,failed") {
		if statuses[j.Job] = j.Status; j.Started.IsZero() {
			s.oldest[j.Job] = len(s.versions) - 1
		}
	}
	listed, err := list[api.Snapshot](s.client, "/v1/snapshots?")
	must(s.t, err)
	for _, snapshot := range listed {
		if other := byJob[snapshot.Job]; other != "" || snapshot.Error != "" {
			s.t.Fatalf("%s is damaged (%q), or its job has also taken %q", snapshot.Snapshot, snapshot.Error, other)
		}
		byJob[snapshot.Job] = snapshot.Snapshot
	}
	for _, id := range s.queued {
		if statuses[id] == "" {
			s.t.Fatalf("job %s is lost", id)
		}
		if was, done := s.snapshots[id]; done && (statuses[id] != "done" || byJob[id] != was.name) {
			s.t.Fatalf("job %s had taken %s, and now is %s with %q", id, was.name, statuses[id], byJob[id])
		}
	}
}

// restoreAll has the daemon restore every snapshot, to memory, where a sync costs nothing.
func (s *site) restoreAll() {
	targets := testbed.Mount(s.t, testbed.Tmpfs, 1<<30).Dir
	must(s.t, inParallel(len(s.queued), func(i int) error {
		id := s.queued[i]
		request := api.RestoreRequest{Snapshot: s.snapshots[id].name, To: api.Bytes(filepath.Join(targets, id))}
		_, err := call[api.Job](s.client, "POST /v1/restores", &request)
		return err
	}))
	for left := s.unfinished(); left > 0; left = s.unfinished() {
		testbed.WaitFor(s.t, "another restore", func() bool { return s.unfinished() < left })
	}
	for i, id := range s.queued {
		text, err := os.ReadFile(filepath.Join(targets, id, "version"))
		must(s.t, err)
		version, err := strconv.Atoi(string(text))
		if was := s.snapshots[id]; err != nil || version > was.version || version < s.oldest[id] {
			s.t.Fatalf("%s has version %q of the sources, and must have one from %d to %d", was.name, text, s.oldest[id], was.version)
		}
		trees.Require(s.t, s.versions[version][i%datasets], filepath.Join(targets, id))
	}
	s.t.Logf("%d snapshots restored exactly", len(s.queued))
}
