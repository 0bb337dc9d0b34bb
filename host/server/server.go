// Package server answers a host's HTTP API. Every command goes through it, whether the host is a daemon or runs inside
// the command, and whether the caller is on the machine or not.
//
// Each route states the permission that it needs, and a caller who has that nowhere gets no further. A route about one
// dataset then checks the permission on that dataset's profile, before it says whether anything exists.
package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/holdfast/holdfast/actors/agent"
	"github.com/holdfast/holdfast/actors/courier"
	"github.com/holdfast/holdfast/actors/failover"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/ledger"
	"github.com/holdfast/holdfast/actors/lookout"
	"github.com/holdfast/holdfast/actors/provision"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/replica"
	"github.com/holdfast/holdfast/actors/schedule"
	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/actors/vault"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/bridge/index"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/monitor"
	"github.com/holdfast/holdfast/host/peer"
	"github.com/holdfast/holdfast/host/repository"
	"github.com/holdfast/holdfast/host/revision"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/search"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

// Server is the API of one host. A host has only the routes of the parts that it has.
type Server struct {
	Process    Process
	Repository *repository.Repository
	Workspace  *workspace.Workspace

	// A host that has the journal open has these.
	Journal   *events.Journal
	Jobs      JobReader
	Ledgers   *ledger.Ledgers
	Access    *access.Service
	Scheduler *schedule.Scheduler
	Index     *index.Bridge
	Vaults    *vault.Service
	Policies  *provision.Service
	Topology  *topology.Topology
	Peers     *peer.Network

	// Engine and Agent are in a host that writes to the journal, and Metrics in a daemon.
	Engine   *queue.Engine
	Courier  *courier.Courier
	Failover *failover.Failover
	Agent    *agent.Agent
	Metrics  *monitor.Metrics
	// EventStore is in a daemon that copies its journal.
	EventStore *eventstore.Bridge
	// Lookout and Replicas are in a daemon.
	Lookout  *lookout.Lookout
	Replicas *replica.Service

	followers atomic.Int64
	vaults    vaultMemory
	tallies   search.Tallies
}

// Process is the host as a whole.
type Process interface {
	Describe() api.Host
	Modules() []api.Module
	Health() error
	Reload(ctx context.Context) error
	// Refused returns why the last reload was refused, if it was.
	Refused() error
}

// JobReader is the process queue, live or folded from a journal that nobody is writing.
type JobReader interface {
	Get(id string) (projections.Job, error)
	List(filter projections.Filter) (projections.Page, error)
	Overview() (projections.Overview, error)
}

// Handler returns the routes that the host can answer.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	settings := huma.DefaultConfig("Holdfast", s.Process.Describe().Version)
	settings.DocsPath, settings.SchemasPath, settings.CreateHooks = "", "", nil
	settings.Transformers = []huma.Transformer{dropEchoes}
	settings.Components.SecuritySchemes = map[string]*huma.SecurityScheme{securityScheme: {Type: "http", Scheme: "bearer"}}
	settings.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	r := router{s, humago.New(mux, settings)}

	s.readingRoutes(r)
	if s.Journal != nil {
		s.journalRoutes(r)
		s.vaultRoutes(r)
	}
	if s.Engine != nil {
		s.changingRoutes(r)
		s.agentRoutes(r)
		s.consoleRoutes(r, mux)
	}
	s.hostRoutes(r, mux)
	s.replicaRoutes(r)
	s.policyRoutes(r)
	return mux
}

// Followers returns how many clients are following a job.
func (s *Server) Followers() int { return int(s.followers.Load()) }

func (s *Server) location() workspace.Location { return s.Repository.Current().Location() }

// statusError is an error with an HTTP status of its own.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// invalid marks a request that is wrong as it stands.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return statusError{err, http.StatusBadRequest}
}

// conflict marks a request that does not fit how things are.
func conflict(err error) error { return statusError{err, http.StatusConflict} }

var statuses = []struct {
	status  int
	classes []error
}{
	{http.StatusUnauthorized, []error{access.ErrUnknown}},
	{http.StatusForbidden, []error{access.ErrDenied}},
	{http.StatusTooManyRequests, []error{access.ErrTooMany, queue.ErrFull}},
	{http.StatusBadRequest, []error{snapshot.ErrReference, queue.ErrInvalid, projections.ErrAmbiguous, access.ErrInvalid, topology.ErrInvalid}},
	{http.StatusNotFound, []error{snapshot.ErrNotFound, projections.ErrNoJob, store.ErrNoStore, access.ErrNotFound, repository.ErrNotDefined, topology.ErrNoHost}},
	{http.StatusConflict, []error{job.ErrRefused, store.ErrHeld, access.ErrConflict, repository.ErrConflict, topology.ErrConflict}},
	{http.StatusPreconditionFailed, []error{revision.ErrStale}},
	{http.StatusServiceUnavailable, []error{queue.ErrStopped, events.ErrClosed}},
}

func statusOf(err error) int {
	if own, ok := errors.AsType[statusError](err); ok {
		return own.status
	}
	if errors.As(err, new(*config.Error)) {
		return http.StatusBadRequest
	}
	for _, each := range statuses {
		if slices.ContainsFunc(each.classes, func(class error) bool { return errors.Is(err, class) }) {
			return each.status
		}
	}
	return http.StatusInternalServerError
}

func problem(err error) huma.StatusError {
	return huma.NewError(statusOf(err), api.Printable(err.Error()))
}
