package server

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/restore"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
	files "github.com/holdfast/holdfast/storage/restore"
	"github.com/holdfast/holdfast/storage/snapshot"
)

func (s *Server) restoreRequest(ctx context.Context, in api.RestoreRequest) (files.Request, error) {
	from, err := snapshot.ParseReference(in.Snapshot)
	if err := cmp.Or(err, s.allow(ctx, access.Restore, from.Dataset)); err != nil {
		return files.Request{}, err
	}
	if !filepath.IsAbs(string(in.To)) {
		return files.Request{}, invalid(fmt.Errorf("%q is not an absolute path", in.To))
	}
	if in.NoHooks && !callerOf(ctx).Local {
		return files.Request{}, fmt.Errorf("%w: only somebody on the host itself can restore without its hooks", access.ErrDenied)
	}
	request := files.Request{
		Target: filepath.Clean(string(in.To)), Paths: api.Convert[string](in.Paths), Overwrite: in.Overwrite, Delete: in.Delete,
		Exact: !callerOf(ctx).Local,
	}
	return request, allowTarget(ctx, s.Repository.Current(), from.Dataset, request.Target)
}

// allowRestoreAgain keeps a remote caller from repeating a restore that only somebody on the machine could ask for.
func (s *Server) allowRestoreAgain(ctx context.Context, j projections.Job) error {
	data, err := job.Decode[restore.Job](j)
	if err != nil || !data.Request.Exact {
		return fmt.Errorf("%w: job %s was started on the host itself, and can be retried only there", access.ErrDenied, j.ID)
	}
	return allowTarget(ctx, s.Repository.Current(), j.Dataset, data.Request.Target)
}

func (s *Server) startRestore(ctx context.Context, in *submission[api.RestoreRequest]) (api.Job, error) {
	request, err := s.restoreRequest(ctx, in.Body)
	if err != nil {
		return api.Job{}, err
	}
	return once(ctx, s, in, in.Body.Job, func(id string, asked workspace.Asked) error {
		from, err := s.placeOf(in.Body.Vault, in.Body.Snapshot)
		if err != nil {
			return err
		}
		return s.submitRestore(ctx, id, restore.Job{Asked: asked, Snapshot: in.Body.Snapshot, Request: request, Store: from, NoHooks: in.Body.NoHooks})
	})
}

func (s *Server) submitRestore(ctx context.Context, id string, data restore.Job) error {
	// Until the job is in the queue, nothing else keeps its snapshot.
	s.Workspace.Custody.RLock()
	defer s.Workspace.Custody.RUnlock()
	from, err := s.resolveIn(data.Store, data.Snapshot)
	if err != nil {
		return err
	}
	if data.Snapshot = from.Name(); data.Request.Overwrite {
		if err := s.abortInterruptedRestores(ctx, data.Request.Target); err != nil {
			return err
		}
	}
	return submit(ctx, s, queue.Request{ID: id, Kind: restore.Kind, Dataset: from.Dataset}, data)
}

// abortInterruptedRestores keeps a daemon from going on, some day, with a restore that this one has replaced: that would
// overwrite whatever has been done in the directory since.
func (s *Server) abortInterruptedRestores(ctx context.Context, target string) error {
	return s.eachJob(projections.Filter{Kind: restore.Kind, Statuses: []projections.Status{projections.Queued}}, func(j projections.Job) error {
		if result := restoreResult(j); j.Reason == projections.ReasonInterrupted && result != nil && string(result.To) == target {
			return s.Engine.Abort(ctx, j.ID)
		}
		return nil
	})
}

func (s *Server) previewRestore(ctx context.Context, in *body[api.RestoreRequest], out lines[api.RestoreAction]) error {
	request, err := s.restoreRequest(ctx, in.Body)
	if err != nil {
		return err
	}
	from, err := s.read(ctx, in.Body.Vault, in.Body.Snapshot)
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

func (s *Server) resolveIn(at workspace.Location, reference string) (*snapshot.Snapshot, error) {
	if _, err := snapshot.ParseReference(reference); err != nil {
		return nil, err
	}
	opened, err := s.Workspace.Open(at)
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
