package server

import (
	"context"
	"fmt"
	"net/http"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/bridge/index"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/store"
)

// indexStatuses describes the feeds that the caller may view, by dataset.
func (s *Server) indexStatuses(ctx context.Context, overview projections.Overview) ([]api.IndexStatus, error) {
	statuses := []api.IndexStatus{}
	for _, feed := range s.Repository.Feeds() {
		if !s.may(ctx, access.View, feed.Dataset) {
			continue
		}
		state, err := s.Index.State(ctx, feed)
		if err != nil {
			return nil, err
		}
		status := describeFeed(feed.Dataset, feed.Index.Name, state)
		status.IndexName = feed.Index.IndexName
		if state.Owes() {
			status.LagSeconds = max(s.Workspace.Now().Sub(state.OwedSince).Seconds(), 0)
		}
		transfer := overview.Active[projections.Subject{Kind: index.Kind, Dataset: feed.Dataset}]
		if status.Job = transfer.ID; transfer.Status == projections.Waiting {
			status.Error = api.Printable(transfer.Reason)
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

func describeFeed(dataset, to string, state index.State) api.IndexStatus {
	name := func(number uint64) string {
		if number == 0 {
			return ""
		}
		return store.SnapshotName(dataset, number)
	}
	status := api.IndexStatus{
		Dataset: dataset, Index: to, Snapshot: name(state.Indexed),
		Documents: state.Documents, Rejected: state.Rejected, Checkpoints: []api.Checkpoint{},
	}
	from, acknowledged := state.Indexed, state.Acknowledged
	for _, next := range append([]uint64{state.Current}, state.Pending...) {
		if next != 0 {
			status.Checkpoints = append(status.Checkpoints, api.Checkpoint{From: name(from), To: name(next), Acknowledged: acknowledged})
			from, acknowledged = next, 0
		}
	}
	for _, rejection := range state.Rejections {
		status.Rejections = append(status.Rejections, api.Rejection{Path: api.NewPath(rejection.Path), Reason: api.Printable(rejection.Reason)})
	}
	return status
}

func (s *Server) listIndexes(ctx context.Context, in *Paging) (api.Page[api.IndexStatus], error) {
	overview, err := s.Jobs.Overview()
	if err != nil {
		return api.Page[api.IndexStatus]{}, err
	}
	statuses, err := s.indexStatuses(ctx, overview)
	return pageOf(statuses, func(status api.IndexStatus) string { return status.Dataset }, *in), err
}

func (s *Server) startIndexCheck(ctx context.Context, in *submission[api.IndexRequest]) (api.Job, error) {
	dataset := in.Body.Dataset
	if err := s.allow(ctx, access.Backup, dataset); err != nil {
		return api.Job{}, err
	}
	return once(ctx, s, in, in.Body.Job, func(id string, asked workspace.Asked) error {
		feed, indexed := s.Repository.Feed(dataset)
		if !indexed {
			return statusError{fmt.Errorf("no dataset %q has an index; give it one with the key index", dataset), http.StatusNotFound}
		}
		// A server that is down is no reason to leave a failed job behind.
		if err := s.Index.Probe(ctx, feed); err != nil {
			return statusError{fmt.Errorf("index %q: %w", feed.Index.Name, err), http.StatusBadGateway}
		}
		transfer := index.Job{Asked: asked, Dataset: dataset, Mode: index.Check}
		if in.Body.Rebuild {
			transfer.Mode = index.Rebuild
		}
		return s.Index.Submit(ctx, id, transfer)
	})
}

func indexResult(j projections.Job) *api.IndexResult {
	data, err := job.Decode[index.Job](j)
	if err != nil {
		return nil
	}
	r := data.Result
	result := &api.IndexResult{
		Job: j.ID, Dataset: data.Dataset, Documents: r.Documents, Sent: r.Sent, Rejected: r.Rejected, Missing: r.Missing, Different: r.Different, Stray: r.Stray,
	}
	if r.Snapshot != 0 {
		result.Snapshot = store.SnapshotName(data.Dataset, r.Snapshot)
	}
	return result
}

func (a *attention) ofIndexes(statuses []api.IndexStatus) {
	for _, status := range statuses {
		item := api.Attention{Kind: "index", Dataset: status.Dataset, Job: status.Job}
		if status.Error != "" {
			a.add(item, "the index of %q is behind: %s", status.Dataset, status.Error)
		}
		if status.Rejected > 0 {
			a.add(item, "the index has rejected %d of the documents of %q; \"holdfast index status\" says why, and \"holdfast index check\" tries again",
				status.Rejected, status.Dataset)
		}
	}
}
