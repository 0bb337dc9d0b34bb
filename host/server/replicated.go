package server

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/holdfast/holdfast/actors/failover"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/replica"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/repository"
)

// Replicated returns a daemon's replicated datasets, as failover and the replica view need them.
func (s *Server) Replicated() Replicated { return Replicated{s} }

// Replicated implements failover.Datasets.
type Replicated struct{ server *Server }

// Ends implements failover.Datasets.
func (r Replicated) Ends(ctx context.Context) (ends []failover.End, err error) {
	s := r.server
	statuses, err := r.statuses(ctx)
	for _, status := range statuses {
		end := failover.End{Dataset: status.Dataset, Path: status.Path, Progress: events.ReplicaProgress{
			State: string(status.Condition), Current: status.CurrentAsOf, Pending: uint64(max(status.Pending, 0)), Whole: status.Whole,
		}}
		if s.isLeftBehind(status.Dataset) && status.Peer == "" {
			end.Progress.Whole = true
		}
		if status.Path != "" && status.Trouble.Text != "" {
			end.Progress.Whole = false // its disk is not mounted, say
		}
		if paths := s.Repository.Current().Datasets[end.Dataset].Definition.Paths; end.Path == "" && len(paths) == 1 {
			end.Path = paths[0]
		} else if end.Path == "" && len(paths) > 1 {
			end.Path = filepath.Dir(paths[0])
		}
		ends = append(ends, end)
	}
	return ends, err
}

// isLeftBehind says that a dataset has become a replica in its own directory, and that the other system does not have it.
func (s *Server) isLeftBehind(dataset string) bool {
	view := s.Topology.View()
	_, configured := s.Settings().Replica(dataset)
	_, sent := view.Receiver(dataset)
	return view.Acting() == events.RoleStandby && !configured && !sent && view.Report(view.System().Partner).Key != ""
}

func (r Replicated) statuses(ctx context.Context) ([]replica.Status, error) {
	view := r.server.Topology.View()
	statuses, err := r.server.Replicas.Ends(ctx, view.Acting() == events.RoleStandby)
	if err != nil || view.Acting() != events.RoleDemoting {
		return statuses, err
	}
	// A host that is between roles with a recovered journal may know a dataset only as the replica that it once was.
	received, err := r.server.Replicas.Ends(ctx, true)
	for _, status := range received {
		_, defined := r.server.Repository.Current().Datasets[status.Dataset]
		if end, _ := view.ReplicaOn(view.Key(), status.Dataset); !defined && end.Settings != nil {
			statuses = append(statuses, status)
		}
	}
	return statuses, err
}

// Inventory returns the host's ends for the replica view.
func (r Replicated) Inventory(ctx context.Context) (replicas []events.HostReplica, err error) {
	ends, err := r.Ends(ctx)
	view, sends := r.server.Repository.Current(), r.server.Topology.View().Acting() != events.RoleStandby
	for _, end := range ends {
		reported := events.HostReplica{Dataset: end.Dataset, Progress: end.Progress}
		if d, defined := view.Datasets[end.Dataset]; defined && sends {
			reported.Settings = bequest(d)
		}
		replicas = append(replicas, reported)
	}
	return replicas, err
}

// Refresh implements failover.Datasets.
func (r Replicated) Refresh(ctx context.Context) error { return r.server.Replicas.Refresh(ctx) }

// Turned implements failover.Datasets.
func (r Replicated) Turned(ctx context.Context) error {
	r.server.Scheduler.Wake()
	return r.Refresh(ctx)
}

// Drain implements failover.Datasets.
func (r Replicated) Drain(ctx context.Context) error {
	s := r.server
	for _, plan := range s.ReplicaSettings().Plans() {
		if plan.FromSnapshots {
			if err := s.takeLastSnapshot(ctx, plan.Dataset); err != nil {
				return fmt.Errorf("the last backup of %q: %w", plan.Dataset, err)
			}
		}
	}
	return s.Replicas.Drain(ctx, s.Replicas.Sent()...)
}

// takeLastSnapshot is for a dataset that is replicated from its snapshots, whose standby would otherwise lack all that
// has changed since the newest.
func (s *Server) takeLastSnapshot(ctx context.Context, dataset string) error {
	view := s.Repository.Current()
	d := view.Datasets[dataset]
	id, err := job.NewID(s.Workspace.Random)
	if err := cmp.Or(err, checkStillAllowed(view, d)); err != nil {
		return err
	}
	data := backupOf(view, d)
	data.AtRest = slices.ContainsFunc(d.Effective.Hooks, func(h config.Hook) bool { return h.When == config.StageDemote.Before() && !h.Optional })
	if err := s.submitBackup(ctx, id, data); err != nil {
		return err
	}
	_, err = s.awaitDone(ctx, id)
	return err
}

// CheckReceivable implements failover.Datasets.
func (r Replicated) CheckReceivable(dataset string) error {
	return r.server.Replicas.CheckRejoin(dataset)
}

// SetAside implements failover.Datasets.
func (r Replicated) SetAside(ctx context.Context, dataset string) (failover.SetAside, error) {
	unsent, err := r.server.Replicas.Rejoin(ctx, dataset)
	aside := failover.SetAside{Count: unsent.Count, Dir: unsent.Dir, Listing: unsent.Listing}
	for _, change := range unsent.First {
		aside.First = append(aside.First, failover.Change{Kind: fmt.Sprint(change.Kind), Path: change.Path})
	}
	return aside, err
}

// Inherit implements failover.Datasets.
func (r Replicated) Inherit(ctx context.Context, dataset string, commit bool) (failover.Inheritance, error) {
	if commit {
		return r.server.inherit(ctx, dataset)
	}
	return r.server.heirOf(r.server.Repository.Current(), dataset).Inheritance, nil
}

// Hooks implements failover.Datasets.
func (r Replicated) Hooks(dataset string) ([]config.Hook, error) {
	return r.server.Repository.Current().Datasets[dataset].Effective.Hooks, r.server.CheckPieces(dataset)
}

// isStandingBy says that a dataset's files are the other system's for now. Its services are not running here, so its
// schedule rests.
func (s *Server) isStandingBy(d repository.Dataset) bool {
	if !*d.Effective.Replicate || s.Topology == nil {
		return false
	}
	view := s.Topology.View()
	if view.Acting() == events.RolePrimary {
		turning, err := s.Jobs.Get(failover.JobID(view))
		return err == nil && failover.IsStarting(turning.Summary)
	}
	_, received := view.ReplicaOn(view.Key(), d.Definition.Name)
	return received
}
