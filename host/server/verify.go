package server

import (
	"cmp"
	"context"
	"sync"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	workflow "github.com/holdfast/holdfast/actors/verify"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/storage/meter"
	"github.com/holdfast/holdfast/storage/verify"
)

func (s *Server) verify(ctx context.Context, in *body[api.VerifyRequest], out lines[api.VerifyUpdate]) (err error) {
	if in.Body.Snapshot == "" {
		err = s.allow(ctx, access.Backup, "")
	} else {
		err = s.allowSnapshot(ctx, access.Backup, in.Body.Snapshot)
	}
	if err := cmp.Or(err, s.checkRepair(ctx, in.Body)); err != nil {
		return err
	}
	at, err := s.placeOf(in.Body.Vault, in.Body.Snapshot)
	if err != nil {
		return err
	}
	options := verify.Options{Quick: in.Body.Quick, Scratch: s.Workspace.Scratch(), Workers: s.Workspace.Workers}
	if options.Part, err = verify.ParsePart(in.Body.Part); err != nil {
		return invalid(err)
	}
	if in.Body.Snapshot != "" {
		if options.Only, err = s.resolveIn(at, in.Body.Snapshot); err != nil {
			return err
		}
	}
	var sending sync.Mutex
	send := func(update api.VerifyUpdate) error {
		sending.Lock()
		defer sending.Unlock()
		return out.sendNow(update)
	}
	options.Meter = meter.New(func(r meter.Reading) {
		_ = send(api.VerifyUpdate{Progress: &api.Progress{Entries: r.Entries, EntriesTotal: r.EntriesTotal}}) // ctx ends too
	})
	check := func() (verify.Result, error) {
		opened, err := s.Workspace.Open(at)
		if err != nil {
			return verify.Result{}, err
		}
		return verify.Run(ctx, opened, options, func(found verify.Finding) error {
			return send(api.VerifyUpdate{Finding: &api.Finding{
				Snapshot: found.Snapshot, Path: found.Path, PathBase64: api.Exact(found.Path), Error: api.Printable(found.Err.Error()),
			}})
		})
	}
	result, err := check()
	if err == nil && in.Body.Repair && !result.IsSound() {
		result, err = s.repair(ctx, at, check, send)
	}
	if err == nil && in.Body.Repair && in.Body.Snapshot == "" && at.Vault == "" {
		var refilled bool
		if refilled, err = s.refill(ctx, send); refilled && err == nil {
			result, err = check()
		}
	}
	if err != nil {
		return err
	}
	if at.Vault == "" && (!result.IsSound() || in.Body.Snapshot == "") {
		// The result stands without it: a full journal must not keep anybody from verifying.
		_ = s.putOnRecord(ctx, result)
	}
	return send(api.VerifyUpdate{Result: &api.VerifyResult{
		Sound: result.IsSound(), Snapshots: result.Snapshots, Packs: result.Packs, BytesRead: result.BytesRead, DamagedSnapshots: result.DamagedSnapshots,
	}})
}

// putOnRecord has a daemon's status follow a verification by hand, which is no job, where the two disagree. The store has
// noted what was found, so a quick job comes to the same verdict about each snapshot.
func (s *Server) putOnRecord(ctx context.Context, result verify.Result) error {
	if s.Engine == nil || !s.Process.Describe().Daemon {
		return nil
	}
	overview, err := s.Jobs.Overview()
	if err != nil || overview.Streaks[verification].Failing != result.IsSound() {
		return err
	}
	if queued, err := s.NotBegun(verification); queued != "" || err != nil {
		return err
	}
	id, err := job.NewID(s.Workspace.Random)
	if err != nil {
		return err
	}
	return submit(ctx, s, queue.Request{ID: id, Kind: workflow.Kind, Key: workflow.Kind}, workflow.Job{Store: s.location(), Quick: true, MustExist: true})
}
