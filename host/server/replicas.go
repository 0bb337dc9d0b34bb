package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/replica"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/storage/store"
)

const replicaGroup = "replication"

func (s *Server) replicaRoutes(r router) {
	if s.Journal == nil {
		return
	}
	const at = "POST /v1/datasets/{dataset}/replica/"
	answer(r, route{replicaGroup, "GET /v1/replicas", "List replicas", on(access.View)}, s.listReplicas)
	answer(r, route{replicaGroup, "POST /v1/replicas/wait", "Wait for the replicas", on(access.View)}, s.awaitReplicas)
	answer(r, route{replicaGroup, at + "pause", "Pause a replica", on(access.Schedule)}, s.pauseReplica(true))
	answer(r, route{replicaGroup, at + "resume", "Resume a replica", on(access.Schedule)}, s.pauseReplica(false))
	// Both of these have files deleted on the standby.
	answer(r, route{replicaGroup, at + "approve", "Approve a change that the guard holds", on(access.Delete)}, s.approveReplica)
	answer(r, route{replicaGroup, at + "adopt", "Adopt a directory as a replica", everywhere(access.Delete)}, s.adoptReplica)
}

// ReplicaSettings returns what the host's settings say of replication.
func (s *Server) ReplicaSettings() replica.Settings { return replicaSettings{s} }

type replicaSettings struct{ *Server }

func (s replicaSettings) Replicas() []config.Replica { return s.Repository.Current().Config.Replicas }

func (s replicaSettings) Store() workspace.Location { return s.location() }

func (s replicaSettings) Plans() (plans []replica.Plan) {
	view := s.Repository.Current()
	for _, name := range view.Names() {
		d := view.Datasets[name]
		if !*d.Effective.Replicate {
			continue
		}
		plan := replica.Plan{
			Dataset: name, Source: d.Source(), Guard: *d.Effective.Guard, Replication: *d.Effective.Replication,
			Store: view.Location(), FromSnapshots: len(d.Effective.Plugins) > 0,
		}
		if err := checkStillAllowed(view, d); err != nil {
			plan.Fault = err.Error()
		} else if plan.FromSnapshots && plan.Source.MetadataOnly {
			plan.Fault = `a dataset with plug-ins is replicated from its snapshots, and with "content: none" those have no files`
		}
		plans = append(plans, plan)
	}
	return plans
}

func (s *Server) replicaStatuses(ctx context.Context) []replica.Status {
	if s.Replicas == nil {
		return nil
	}
	return slices.DeleteFunc(s.Replicas.Status(), func(status replica.Status) bool { return !s.may(ctx, access.View, status.Dataset) })
}

func describeReplicas(statuses []replica.Status) (described []api.Replica) {
	for _, status := range statuses {
		one := api.Replica{
			Dataset: status.Dataset, Role: "primary", Path: api.Bytes(status.Path), Peer: status.Peer, State: string(status.Condition),
			Whole: status.Whole, CurrentAsOf: status.CurrentAsOf, LagSeconds: status.Lag.Seconds(), Pending: status.Pending,
			SentBytes: status.SentBytes, ReceivedBytes: status.ReceivedBytes,
			Error: api.Printable(status.Trouble.Text), Unwatched: api.Printable(status.Unwatched),
		}
		if status.Path != "" {
			one.Role = "standby"
		}
		if held := status.Held; held != nil {
			one.Held = &api.ReplicaHold{Displaced: held.Displaced, Files: held.Files}
		}
		if status.Snapshot != 0 {
			one.Snapshot = store.SnapshotName(status.Dataset, status.Snapshot)
		}
		for _, p := range status.Problems {
			one.Problems = append(one.Problems, api.ReplicaProblem{Path: api.NewPath(p.Path), Problem: string(p.Kind), Reason: api.Printable(p.Text), Since: p.Since})
		}
		described = append(described, one)
	}
	return described
}

var errNoReplication = conflict(errors.New(`only a daemon replicates; start "holdfast serve"`))

func (s *Server) listReplicas(ctx context.Context, in *Paging) (api.Page[api.Replica], error) {
	if settings := s.ReplicaSettings(); s.Replicas == nil && len(settings.Plans())+len(settings.Replicas()) > 0 {
		return api.Page[api.Replica]{}, errNoReplication
	}
	return pageOf(describeReplicas(s.replicaStatuses(ctx)), func(r api.Replica) string { return r.Dataset }, *in), nil
}

// owedToStandby returns the datasets whose changes a standby should get from this host.
func (s *Server) owedToStandby(ctx context.Context) (datasets []string) {
	if s.Topology == nil || s.Topology.View().System().Partner == "" || s.Topology.View().Standing().Receives {
		return nil
	}
	for _, plan := range s.ReplicaSettings().Plans() {
		if s.may(ctx, access.View, plan.Dataset) {
			datasets = append(datasets, plan.Dataset)
		}
	}
	return datasets
}

func (s *Server) awaitReplicas(ctx context.Context, in *body[api.ReplicaWait]) (api.ReplicasWaited, error) {
	waited := api.ReplicasWaited{Datasets: append([]string{}, s.owedToStandby(ctx)...)}
	if len(waited.Datasets) == 0 {
		return waited, nil
	} else if s.Replicas == nil {
		return waited, errNoReplication
	}
	if seconds := in.Body.TimeoutSeconds; seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(seconds*float64(time.Second)), conflict(errors.New("timed out")))
		defer cancel()
	}
	return waited, replicaError(s.Replicas.Drain(ctx, waited.Datasets...))
}

func replicaError(err error) error {
	switch {
	case errors.Is(err, replica.ErrNotReplicated):
		return statusError{err, http.StatusNotFound}
	case errors.Is(err, replica.ErrRefused):
		return conflict(err)
	case errors.Is(err, entity.ErrClosed), errors.Is(err, context.Canceled):
		return statusError{err, http.StatusServiceUnavailable}
	default:
		return err
	}
}

// ReplicaName is exported because huma reads only exported fields.
type ReplicaName struct {
	Dataset string `path:"dataset"`
}

// toReplica returns the replica as it is after an action.
func (s *Server) toReplica(ctx context.Context, permission access.Permission, dataset string, act func() error) (api.Replica, error) {
	if err := s.allow(ctx, permission, dataset); err != nil {
		return api.Replica{}, err
	} else if s.Replicas == nil {
		return api.Replica{}, errNoReplication
	} else if err := act(); err != nil {
		return api.Replica{}, replicaError(err)
	}
	for _, described := range describeReplicas(s.Replicas.Status()) {
		if described.Dataset == dataset {
			return described, nil
		}
	}
	return api.Replica{}, conflict(fmt.Errorf("the replication of %q has just stopped", dataset))
}

func (s *Server) pauseReplica(paused bool) func(context.Context, *ReplicaName) (api.Replica, error) {
	return func(ctx context.Context, in *ReplicaName) (api.Replica, error) {
		return s.toReplica(ctx, access.Schedule, in.Dataset, func() error { return s.Replicas.SetPaused(ctx, in.Dataset, paused) })
	}
}

type approval struct {
	ReplicaName
	Body api.ReplicaApproval
}

func (s *Server) approveReplica(ctx context.Context, in *approval) (api.Replica, error) {
	var approved *uint64
	described, err := s.toReplica(ctx, access.Delete, in.Dataset, func() error {
		if in.Body.AcceptVolume {
			return s.Replicas.AcceptVolume(ctx, in.Dataset)
		}
		displaced, err := s.Replicas.Approve(ctx, in.Dataset)
		approved = &displaced
		return err
	})
	described.Approved = approved
	return described, err
}

func (s *Server) adoptReplica(ctx context.Context, in *ReplicaName) (api.Replica, error) {
	return s.toReplica(ctx, access.Delete, in.Dataset, func() error { return s.Replicas.Adopt(ctx, in.Dataset) })
}

// What often passes by itself needs a person only once it has lasted so long.
const (
	troubleGrace   = 5 * time.Second
	unsettledGrace = time.Minute
)

func (a *attention) ofReplicas(ctx context.Context, daemon bool) []api.Replica {
	if !daemon && len(a.owedToStandby(ctx)) > 0 {
		a.add(api.Attention{Kind: "daemon"}, `nothing is replicated until a daemon runs ("holdfast serve")`)
	}
	statuses := a.replicaStatuses(ctx)
	for _, status := range statuses {
		item := api.Attention{Kind: "replica", Dataset: status.Dataset}
		if status.Held != nil || status.Trouble.Text != "" && a.now.Sub(status.Trouble.Since) >= troubleGrace {
			a.add(item, "the replica of %q is falling behind: %s", status.Dataset, status.Obstacle())
		}
		if status.Unwatched != "" {
			a.add(item, "some changes to %q are found only by scans: %s", status.Dataset, status.Unwatched)
		}
		lasting := slices.DeleteFunc(slices.Clone(status.Problems), func(p replica.Problem) bool {
			return p.Kind == replica.Unsettled && a.now.Sub(p.Since) < unsettledGrace
		})
		if len(lasting) > 0 {
			a.add(item, "the replica of %q lacks %q, which is %s: %s; \"holdfast replica\" lists all such files",
				status.Dataset, lasting[0].Path, lasting[0].Kind, lasting[0].Text)
		}
	}
	return describeReplicas(statuses)
}
