package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
)

// Idempotency is the header of a request that starts a job.
type Idempotency struct {
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Repeating the request with the same key starts no second job."`
}

// submission is a request that starts a job.
type submission[T any] struct {
	Idempotency
	Body T
}

// once has start submit a job, unless an earlier request with the same key or id has, and returns the job.
func once[T any](ctx context.Context, s *Server, in *submission[T], id string, start func(id string, asked workspace.Asked) error) (api.Job, error) {
	caller := callerOf(ctx).Caller()
	text, err := json.Marshal(in.Body)
	if err != nil {
		return api.Job{}, err
	}
	// A backup and a prune of one dataset have the same text.
	asked := workspace.Asked{Digest: job.DerivedID(caller, reflect.TypeFor[T]().Name(), string(text))}
	if id == "" && in.Key != "" {
		id = job.DerivedID(s.Journal.ID().String(), caller, in.Key)
	} else if id == "" {
		if id, err = job.NewID(s.Workspace.Random); err != nil {
			return api.Job{}, err
		}
	}
	found, err := s.Jobs.Get(id)
	if errors.Is(err, projections.ErrNoJob) {
		if err = start(id, asked); err == nil {
			found, err = s.Jobs.Get(id)
		}
	}
	if err != nil {
		return api.Job{}, err
	}
	if earlier, _ := job.Decode[workspace.Asked](found); earlier != asked {
		return api.Job{}, statusError{errors.New("that idempotency key or job id was used for another request"), http.StatusUnprocessableEntity}
	}
	return describeJob(found.Summary), nil
}

func submit[D any](ctx context.Context, s *Server, request queue.Request, data D) (err error) {
	if request.Data, err = job.Encode(data); err != nil {
		return invalid(err)
	}
	_, err = s.Engine.Submit(ctx, request)
	return err
}

// awaitDone returns a job once it has ended or is paused, with an error unless it is done.
func (s *Server) awaitDone(ctx context.Context, id string) (projections.Job, error) {
	ended, err := s.Engine.Wait(ctx, id)
	if err == nil && ended.Status != projections.Done {
		err = fmt.Errorf("job %s is %s: %s", id, ended.Status, cmp.Or(ended.Error, ended.Reason))
	}
	return ended, err
}

// anyJob says whether some job that passes a filter is wanted, and looks no further.
func (s *Server) anyJob(filter projections.Filter, isWanted func(projections.Job) bool) (found bool, err error) {
	errFound := errors.New("found")
	err = s.eachJob(filter, func(j projections.Job) error {
		if isWanted(j) {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// eachJob visits the jobs that pass a filter.
func (s *Server) eachJob(filter projections.Filter, visit func(projections.Job) error) error {
	for {
		page, err := s.Jobs.List(filter)
		for _, summary := range page.Jobs {
			var found projections.Job
			if found, err = s.Jobs.Get(summary.ID); err == nil {
				err = visit(found)
			} else if errors.Is(err, projections.ErrNoJob) {
				err = nil // it has ended, and been trimmed
			}
			if err != nil {
				break
			}
		}
		if filter.After = page.Next; err != nil || page.Next == 0 {
			return err
		}
	}
}
