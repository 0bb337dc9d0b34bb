package server

import (
	"context"
	"encoding/json"
	"errors"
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

// eachJob visits the jobs that pass a filter.
func (s *Server) eachJob(filter projections.Filter, visit func(projections.Job) error) error {
	for {
		page, err := s.Jobs.List(filter)
		for _, summary := range page.Jobs {
			var found projections.Job
			if found, err = s.Jobs.Get(summary.ID); err == nil {
				err = visit(found)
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
