package server

import (
	"context"
	"fmt"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/restore"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/store"
)

// NeededSnapshots says, for each snapshot of a dataset that an unfinished job or a checkpoint will read, which.
func (s *Server) NeededSnapshots(dataset string) (map[string]string, error) {
	return s.needed(dataset, false)
}

func (s *Server) needed(dataset string, againstPerson bool) (map[string]string, error) {
	pinned, err := s.Index.Pinned(dataset)
	if err != nil {
		return nil, err
	}
	owed, err := s.Vaults.Pinned(context.Background(), dataset, againstPerson)
	if err != nil {
		return nil, err
	}
	needed := map[string]string{}
	for number, vault := range owed {
		needed[store.SnapshotName(dataset, number)] = fmt.Sprintf("the update of vault %q", vault)
	}
	for _, number := range pinned {
		needed[store.SnapshotName(dataset, number)] = "the index"
	}
	unfinished := []projections.Status{projections.Queued, projections.Running, projections.Waiting, projections.Paused}
	err = s.eachJob(projections.Filter{Kind: restore.Kind, Dataset: dataset, Statuses: unfinished}, func(j projections.Job) error {
		data, err := job.Decode[restore.Job](j)
		needed[data.Snapshot] = "job " + j.ID
		return err
	})
	return needed, err
}
