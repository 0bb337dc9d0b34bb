package server

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/restore"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
	files "github.com/holdfast/holdfast/storage/restore"
	"github.com/holdfast/holdfast/storage/snapshot"
)

func restoreRequest(in api.RestoreRequest) (files.Request, error) {
	if !filepath.IsAbs(string(in.To)) {
		return files.Request{}, invalid(fmt.Errorf("%q is not an absolute path", in.To))
	}
	return files.Request{Target: filepath.Clean(string(in.To)), Paths: api.Convert[string](in.Paths), Overwrite: in.Overwrite, Delete: in.Delete}, nil
}

func (s *Server) startRestore(ctx context.Context, in *body[api.RestoreRequest]) (api.Job, error) {
	if earlier, found := s.submitted(in.Body.Job, restore.Kind); found {
		return earlier, nil
	}
	request, err := restoreRequest(in.Body)
	if err != nil {
		return api.Job{}, err
	}
	from, err := s.resolve(in.Body.Snapshot)
	if err != nil {
		return api.Job{}, err
	}
	data, err := job.Encode(restore.Job{Snapshot: from.Name(), Request: request, Store: s.location()})
	if err != nil {
		return api.Job{}, invalid(err)
	}
	if request.Overwrite {
		if err := s.abortInterruptedRestores(ctx, request.Target); err != nil {
			return api.Job{}, err
		}
	}
	return s.submit(ctx, queue.Request{ID: in.Body.Job, Kind: restore.Kind, Dataset: from.Dataset, Data: data})
}

// abortInterruptedRestores keeps a daemon from going on, some day, with a restore that this one has replaced: that would
// overwrite whatever has been done in the directory since.
func (s *Server) abortInterruptedRestores(ctx context.Context, target string) error {
	page, err := s.Jobs.List(projections.Filter{Kind: restore.Kind, Statuses: []projections.Status{projections.Queued}})
	if err != nil {
		return err
	}
	for _, summary := range page.Jobs {
		found, err := s.Jobs.Get(summary.ID)
		if err != nil {
			return err
		}
		if result := restoreResult(found); summary.Reason == projections.ReasonInterrupted && result != nil && string(result.To) == target {
			if err := s.Engine.Abort(ctx, summary.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Server) previewRestore(ctx context.Context, in *body[api.RestoreRequest], out lines[api.RestoreAction]) error {
	request, err := restoreRequest(in.Body)
	if err != nil {
		return err
	}
	from, err := s.Workspace.Read(ctx, s.location(), in.Body.Snapshot)
	if err != nil {
		return err
	}
	defer from.Close()
	options := restore.Options(s.Workspace, s.location())
	options.Notice = func(path string, reason error) {
		_ = out.send(api.RestoreAction{Action: "skip", Path: api.NewPath(path), Reason: api.Printable(reason.Error())}) // the next line fails too
	}
	return files.Preview(ctx, from.Reader, from.Snapshot, request, options, func(action files.Action, path string) error {
		return out.send(api.RestoreAction{Action: string(action), Path: api.NewPath(path)})
	})
}

func (s *Server) resolve(reference string) (*snapshot.Snapshot, error) {
	if _, err := snapshot.ParseReference(reference); err != nil {
		return nil, err
	}
	opened, err := s.Workspace.Open(s.location())
	if err != nil {
		return nil, err
	}
	return snapshot.Resolve(opened, reference, time.Local)
}

func restoreResult(j projections.Job) *api.RestoreResult {
	data, err := job.Decode[restore.Job](j)
	if err != nil {
		return nil
	}
	return &api.RestoreResult{
		Job: j.ID, Snapshot: data.Snapshot, To: api.Bytes(data.Request.Target),
		Restored: data.Result.Restored, Deleted: data.Result.Deleted, Failed: data.Result.Failed, Absent: data.Result.Absent,
	}
}
