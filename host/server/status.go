package server

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/notify"
	"github.com/holdfast/holdfast/actors/prune"
	"github.com/holdfast/holdfast/actors/verify"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/store"
)

// lateAfter is how long a job may wait, or a run be owed, before a person should look.
const lateAfter = 24 * time.Hour

// stateRoomMin is the free space below which the journal draws on its reserve.
const stateRoomMin = 4 << 20

func (s *Server) health(context.Context, *none) (api.Health, error) {
	if s.Process.Health() != nil {
		// Anybody may ask, so the cause is left to the log.
		return api.Health{}, statusError{errors.New("the host is not healthy"), http.StatusServiceUnavailable}
	}
	return api.Health{OK: true}, nil
}

func (s *Server) describeHost(ctx context.Context, _ *none) (api.Host, error) {
	described := s.Process.Describe()
	if !s.may(ctx, access.View, "") {
		described.Config, described.Store, described.KeyFile = "", "", ""
	}
	return described, nil
}

func (s *Server) showQueue(context.Context, *none) (api.Queue, error) {
	overview, err := s.Jobs.Overview()
	return s.describeQueue(overview), err
}

func (s *Server) describeQueue(overview projections.Overview) api.Queue {
	counts := overview.Counts
	return api.Queue{
		Queued: counts[projections.Queued], Running: counts[projections.Running], Waiting: counts[projections.Waiting],
		Paused: counts[projections.Paused], Attended: s.Engine != nil,
	}
}

func (s *Server) metrics(ctx context.Context, _ *none, out *stream) error {
	status, err := s.showStatus(ctx, nil)
	if err != nil {
		return err
	}
	return s.Metrics.Write(out, status, s.Workspace.Now())
}

func (s *Server) showStatus(ctx context.Context, _ *none) (api.Status, error) {
	overview, err := s.Jobs.Overview()
	if err != nil {
		return api.Status{}, err
	}
	return s.assess(ctx, overview, s.survey(ctx, ""))
}

func (s *Server) assess(ctx context.Context, overview projections.Overview, found survey) (status api.Status, err error) {
	process := s.Process.Describe()
	status = api.Status{
		Daemon: process.Daemon, Version: process.Version, URL: process.URL,
		Modules: []api.Module{}, Datasets: found.described(), Queue: s.describeQueue(overview),
	}
	if process.Daemon {
		status.PID, status.Modules = process.PID, s.Process.Modules()
	}
	if found.store != nil && found.store.Room() != math.MaxUint64 {
		status.StoreFreeBytes = new(found.store.Room())
	}
	list := attention{Server: s, overview: overview, now: s.Workspace.Now(), items: []api.Attention{}}
	list.ofHost(found, process.Daemon)
	for _, one := range found.datasets {
		list.ofDataset(found.store, one, process.Daemon)
	}
	if status.Indexes, err = s.indexStatuses(ctx, overview); err != nil {
		return status, err
	}
	list.ofIndexes(status.Indexes)
	if status.Vaults, err = list.ofVaults(ctx); err != nil {
		return status, err
	}
	list.ofPolicies(ctx)
	list.ofJobs()
	status.Replicas = list.ofReplicas(ctx, process.Daemon)
	if s.may(ctx, access.View, "") {
		status.EventStore = list.ofEventStore()
		status.System = list.ofSystem(process.Daemon)
	}
	status.Attention = list.visible(ctx)
	status.Healthy = len(status.Attention) == 0
	return status, nil
}

// attention gathers what needs a person.
type attention struct {
	*Server
	overview projections.Overview
	now      time.Time
	items    []api.Attention
}

func (a *attention) add(item api.Attention, format string, arguments ...any) {
	item.Text = api.Printable(fmt.Sprintf(format, arguments...))
	a.items = append(a.items, item)
}

// visible returns what the caller may see. The store is everybody's, so each hears that it is in trouble, if not how.
func (a *attention) visible(ctx context.Context) []api.Attention {
	endangered := a.overview.Streaks[verification].Failing ||
		slices.ContainsFunc(a.items, func(item api.Attention) bool { return item.Kind == "store" && item.Dataset == "" })
	items := slices.DeleteFunc(a.items, func(item api.Attention) bool { return !a.may(ctx, access.View, item.Dataset) })
	if endangered && !a.may(ctx, access.View, "") {
		items = append(items, api.Attention{Kind: "store", Text: "the store has a fault, so some snapshots may not restore; an administrator can see what it is"})
	}
	return items
}

func (a *attention) ofHost(found survey, daemon bool) {
	if !daemon && slices.ContainsFunc(found.datasets, func(one surveyed) bool { return !one.NextRun.IsZero() }) {
		a.add(api.Attention{Kind: "daemon"}, `no schedule runs until a daemon does ("holdfast serve")`)
	}
	a.ofReleases("")
	if refused := a.Process.Refused(); refused != nil {
		a.add(api.Attention{Kind: "config"}, "the daemon has refused its file and runs with the settings from before: %v", refused)
	}
	if usage, err := vfs.Default.GetDiskUsage(a.Workspace.State); err == nil && usage.TotalBytes > 0 && usage.AvailBytes < stateRoomMin {
		a.add(api.Attention{Kind: "daemon"}, "the disk of the state in %s is full, and jobs stop once the journal's reserve is spent; free some space on it", a.Workspace.State)
	}
	if found.fault != nil {
		a.add(api.Attention{Kind: "store"}, "%v", found.fault)
	} else if path := a.location().Path; found.store == nil && a.hasBackedUpTo(path) {
		a.add(api.Attention{Kind: "store"}, "%v", verify.Vanished(path))
	}
}

// hasBackedUpTo tells a store that has vanished from one that has yet to be made.
func (s *Server) hasBackedUpTo(path string) bool {
	found, _ := s.anyJob(projections.Filter{Kind: backup.Kind, Statuses: []projections.Status{projections.Done}}, func(j projections.Job) bool {
		data, err := job.Decode[backup.Job](j)
		return err == nil && data.Store.Path == path
	})
	return found
}

func (a *attention) ofDataset(opened *store.Store, one surveyed, daemon bool) {
	name, view := one.Dataset.Dataset, a.Repository.Current()
	if d := view.Datasets[name]; d.Fault != nil {
		a.add(api.Attention{Kind: "config", Dataset: name}, "dataset %q: %v", name, d.Fault)
	} else if err := checkStillAllowed(view, d); err != nil {
		a.add(api.Attention{Kind: "config", Dataset: name}, "dataset %q is not backed up: %v", name, err)
	}
	a.ofReleases(name)
	if streak := a.overview.Streaks[projections.Subject{Kind: backup.Kind, Dataset: name}]; streak.Failing {
		a.add(api.Attention{Kind: "failed", Dataset: name, Job: streak.Last.ID}, "the last backup of %q failed: %s", name, streak.Last.Error)
	}
	if daemon && !one.NextRun.IsZero() && a.now.Sub(one.NextRun) > lateAfter {
		a.add(api.Attention{Kind: "overdue", Dataset: name}, "a backup of %q has been due for over a day; \"holdfast jobs\" shows what is in its way", name)
	}
	if one.fault != nil && statusOf(one.fault) != http.StatusNotFound {
		a.add(api.Attention{Kind: "store", Dataset: name}, "%v", one.fault)
	}
	if last := one.newest; last != nil && last.Unreadable > 0 {
		a.add(api.Attention{Kind: "unreadable", Dataset: name, Snapshot: last.Name(), Job: last.Job},
			"%s could not read %d of its entries; \"holdfast jobs show %s\" names them", last.Name(), last.Unreadable, last.Job)
	}
	if len(one.stored.Numbers) == 0 {
		return
	}
	holds, _ := opened.Holds(name) // the listing above has shown any fault of the store
	for _, hold := range holds {
		if held := store.SnapshotName(name, hold.Number); hold.Guard && slices.Contains(one.stored.Numbers, hold.Number) {
			a.add(api.Attention{Kind: "held", Dataset: name, Snapshot: held},
				"%s is held by the guard: %s; restore from it or, if that was meant, \"holdfast release\" it", held, hold.Reason)
		}
	}
}

func (a *attention) ofJobs() {
	// Each of these works on the whole store, so only the latest of a kind counts, whichever dataset it was for.
	for _, kind := range []string{verify.Kind, prune.Kind, notify.Kind} {
		var latest projections.Streak
		for subject, streak := range a.overview.Streaks {
			if subject.Kind == kind && streak.Last.Ended.After(latest.Last.Ended) {
				latest = streak
			}
		}
		if last := latest.Last; latest.Failing {
			a.add(api.Attention{Kind: "failed", Job: last.ID}, "the last %s failed: %s; when that is mended, \"holdfast jobs retry %s\"", kind, last.Error, last.ID)
		}
	}
	for _, stuck := range a.overview.Stuck {
		if stuck.Status == projections.Paused || stuck.Undoing || a.now.Sub(stuck.Created) > lateAfter {
			a.add(api.Attention{Kind: "stuck", Dataset: stuck.Dataset, Job: stuck.ID}, "%s job %s is %s: %s", stuck.Kind, stuck.ID, stuck.Status, stuck.Reason)
		}
	}
}
