// Package server answers a host's HTTP API. Every command goes through it, whether the host is a daemon or runs inside
// the command.
package server

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

// Server is the API of one host.
type Server struct {
	Host      api.Host
	Config    *config.Config
	Workspace *workspace.Workspace
	// Jobs is nil in a host that only reads the store, and Engine in one that only reads.
	Jobs    JobReader
	Engine  *queue.Engine
	Journal *events.Journal

	followers atomic.Int64
}

// JobReader is the process queue, live or folded from a journal that nobody is writing.
type JobReader interface {
	Get(id string) (projections.Job, error)
	List(filter projections.Filter) (projections.Page, error)
}

// Handler returns the routes that the host can answer.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	settings := huma.DefaultConfig("Holdfast", s.Host.Version)
	settings.DocsPath, settings.SchemasPath, settings.CreateHooks = "", "", nil
	routes := humago.New(mux, settings)

	answer(routes, route{"GET /v1/host", "engine", "Describe the host"}, func(context.Context, *struct{}) (api.Host, error) {
		return s.Host, nil
	})
	s.storageRoutes(routes)
	if s.Jobs != nil {
		s.jobListRoutes(routes)
	}
	if s.Engine != nil {
		s.engineRoutes(routes)
	}
	return mux
}

// Followers returns how many clients are following a job.
func (s *Server) Followers() int { return int(s.followers.Load()) }

func (s *Server) location() workspace.Location {
	at := workspace.Location{Path: s.Config.Store}
	if s.Config.MinFree != nil {
		at.MinFree = new(uint64(*s.Config.MinFree))
	}
	return at
}

// invalidError marks a request that is wrong as it stands.
type invalidError struct{ error }

func (e invalidError) Unwrap() error { return e.error }

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return invalidError{err}
}

// problem gives an error its HTTP status.
func problem(err error) huma.StatusError {
	is := func(classes ...error) bool {
		for _, class := range classes {
			if errors.Is(err, class) {
				return true
			}
		}
		return false
	}
	status := http.StatusInternalServerError
	switch {
	case errors.As(err, &invalidError{}), is(snapshot.ErrReference, queue.ErrInvalid, projections.ErrAmbiguous):
		status = http.StatusBadRequest
	case is(snapshot.ErrNotFound, projections.ErrNoJob, store.ErrNoStore):
		status = http.StatusNotFound
	case is(job.ErrRefused):
		status = http.StatusConflict
	case is(queue.ErrStopped, events.ErrClosed):
		status = http.StatusServiceUnavailable
	}
	return huma.NewError(status, api.Printable(err.Error()))
}

type callerKey struct{}

// WithCaller says who is at the other end of a connection.
func WithCaller(ctx context.Context, caller string) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

func callerOf(ctx context.Context) string {
	caller, _ := ctx.Value(callerKey{}).(string)
	return caller
}
