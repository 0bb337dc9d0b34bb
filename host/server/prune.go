package server

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/prune"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/retention"
	"github.com/holdfast/holdfast/storage/store"
)

// keepings returns how one dataset of the store is kept, or each. The store is nil if there is none yet.
func (s *Server) keepings(only string) (*store.Store, []workspace.Keeping, error) {
	opened, datasets, err := s.storedDatasets(only)
	if opened == nil {
		return nil, nil, err
	}
	// Datasets that cannot be read are left for reclaiming to report.
	view, keepings := s.Repository.Current(), make([]workspace.Keeping, len(datasets))
	for i, dataset := range datasets {
		keepings[i].Dataset = dataset.Name
		if d, configured := view.Datasets[dataset.Name]; configured {
			keepings[i] = d.Keeping()
		}
	}
	return opened, keepings, nil
}

// IsCurrent says whether the settings still keep a dataset in some way.
func (s *Server) IsCurrent(at workspace.Location, keeping workspace.Keeping) bool {
	view := s.Repository.Current()
	d, configured := view.Datasets[keeping.Dataset]
	return configured && d.Keeping() == keeping && view.Config.Store == at.Path
}

func (s *Server) previewPrune(ctx context.Context, in *body[api.PruneRequest], out lines[api.Decision]) error {
	if err := s.allow(ctx, access.View, in.Body.Dataset); err != nil {
		return err
	}
	opened, keepings, err := s.keepings(in.Body.Dataset)
	for _, keeping := range keepings {
		plan, err := s.Workspace.Custody.Plan(opened, keeping)
		for _, decision := range plan {
			if err == nil {
				err = out.send(describeDecision(keeping.Dataset, decision))
			}
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (s *Server) startPrune(ctx context.Context, in *submission[api.PruneRequest]) (api.Job, error) {
	if err := s.allow(ctx, access.Delete, in.Body.Dataset); err != nil {
		return api.Job{}, err
	}
	return once(ctx, s, in, in.Body.Job, func(id string, asked workspace.Asked) error {
		_, keepings, err := s.keepings(in.Body.Dataset)
		if err != nil {
			return err
		}
		// One that is waiting out a long back-off would hold this one up.
		if err := s.eachJob(projections.Filter{Kind: prune.Kind, Statuses: []projections.Status{projections.Waiting}}, func(j projections.Job) error {
			_ = s.Engine.Retry(ctx, j.ID) // it may have gone on by itself
			return nil
		}); err != nil {
			return err
		}
		request := queue.Request{ID: id, Kind: prune.Kind, Dataset: in.Body.Dataset, Key: prune.Kind}
		return submit(ctx, s, request, prune.Job{Asked: asked, Store: s.location(), Datasets: keepings})
	})
}

// Reclaim has the space of forgotten snapshots given back. A prune that has yet to look at the store will do, so a
// hundred backups that end together start one or two.
func (s *Server) Reclaim(ctx context.Context, at workspace.Location) error {
	pending := projections.Filter{Kind: prune.Kind, Statuses: []projections.Status{projections.Queued, projections.Waiting}}
	found, err := s.anyJob(pending, func(j projections.Job) bool {
		data, err := job.Decode[prune.Job](j)
		if err != nil || data.Store.Path != at.Path || !slices.Contains(pending.Statuses, j.Status) {
			return false
		}
		_ = s.Engine.Claim(j.ID) // if this host cannot run it, it stays queued for the next
		return true
	})
	if found {
		return nil
	}
	return errors.Join(err, submit(ctx, s, queue.Request{Kind: prune.Kind, Key: prune.Kind}, prune.Job{Store: at}))
}

func describeDecision(dataset string, decision retention.Decision) api.Decision {
	described := api.Decision{Snapshot: store.SnapshotName(dataset, decision.Number), Action: "remove", Reason: decision.Reason}
	if decision.Keep {
		described.Action = "keep"
	}
	return described
}

func pruneResult(j projections.Job) *api.PruneResult {
	data, err := job.Decode[prune.Job](j)
	if err != nil {
		return nil
	}
	result := &api.PruneResult{Decisions: []api.Decision{}, Kept: data.Result.Kept, Removed: data.Result.Removed, FreedBytes: data.Result.Space.FreedBytes()}
	for _, decisions := range data.Result.Decisions {
		for _, decision := range decisions.Snapshots {
			result.Decisions = append(result.Decisions, describeDecision(decisions.Dataset, decision))
		}
	}
	return result
}
