package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"mime"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"time"

	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/peer"
)

const (
	// forwardedPrefix leads to a satellite's whole API, for its server alone.
	forwardedPrefix = "/peer/v1/api"
	// callerHeader says for whom the server asks.
	callerHeader = "Holdfast-Caller"
	// reachPause is how often a request that has no answer yet looks whether its satellite has been lost.
	reachPause = time.Second
)

// forwardedCaller is what a server says of its caller.
type forwardedCaller struct {
	Name  string
	Roles []access.Role
}

// acceptForwarded lets this host's server use its API. The caller has the roles that the server gave, and is as remote
// as any other, so that this host's allowed paths and commands hold.
func (s *Server) acceptForwarded(routes http.Handler) {
	routes = http.StripPrefix(forwardedPrefix, routes)
	s.Peers.Handle(forwardedPrefix+"/", func(reply http.ResponseWriter, request *http.Request, from peer.Peer) {
		var told forwardedCaller
		text, err := url.QueryUnescape(request.Header.Get(callerHeader))
		if errors.Join(err, json.Unmarshal([]byte(text), &told)) != nil || len(told.Name) > callerBytesMax {
			writeProblem(reply, invalid(errors.New("the server did not say who is asking")))
			return
		}
		// With that permission the server could make itself a user here, who would outlast the pairing.
		for i, role := range told.Roles {
			told.Roles[i].Permissions = slices.DeleteFunc(role.Permissions, func(p access.Permission) bool { return p == access.Manage })
		}
		caller := access.Principal{Name: told.Name, Via: from.Name, Roles: told.Roles}
		routes.ServeHTTP(reply, request.WithContext(context.WithValue(request.Context(), principalKey{}, caller)))
	}, topology.Server)
}

const callerBytesMax = 256

// forwarded answers a request that is for a satellite, and says whether it was one.
func (s *Server) forwarded(reply http.ResponseWriter, request *http.Request, caller access.Principal, n need) bool {
	named := cmp.Or(request.Header.Get(api.HeaderHost), request.URL.Query().Get("host"))
	if named == "" && (n.public || n.everywhere && request.PathValue("dataset") == "") || caller.Via != "" {
		return false
	}
	satellite, err := s.destination(request, caller, named)
	switch {
	case err == nil && satellite.Key == "":
		return false
	case err == nil && (n.public || n.permission == access.Manage):
		err = fmt.Errorf("%w: the users, tokens, pairings and journal of %s are reached only on that host", access.ErrDenied, satellite.Name)
	case err == nil:
		s.relay(reply, request, caller, satellite)
		return true
	}
	writeProblem(reply, err)
	return true
}

func badGateway(err error) error { return statusError{err, http.StatusBadGateway} }

// ask returns a request for a satellite's API, in a caller's name.
func ask(request *http.Request, caller access.Principal) *http.Request {
	told, _ := json.Marshal(forwardedCaller{caller.Caller(), caller.Roles}) // strings always encode
	request.Header.Set(callerHeader, url.QueryEscape(string(told)))
	request.Header.Del("Authorization") // a token is good only here
	request.URL.Path, request.URL.RawPath = forwardedPrefix+request.URL.Path, forwardedPrefix+request.URL.EscapedPath()
	return request
}

func (s *Server) relay(reply http.ResponseWriter, request *http.Request, caller access.Principal, satellite peer.Peer) {
	if err := s.Topology.ReachOf(satellite.Key).Err; err != nil {
		writeProblem(reply, badGateway(err))
		return
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	defer cancel(nil)
	waiting, answered := context.WithCancel(ctx)
	defer answered()
	go s.cancelIfLost(waiting, satellite, cancel)
	proxy := httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { ask(r.Out, caller) },
		Transport: s.Peers.Client(satellite.ID, topology.Satellite).Transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ModifyResponse: func(answer *http.Response) error {
			answered()
			if answer.StatusCode == http.StatusUnauthorized {
				return fmt.Errorf("host %s: %w", satellite.Name, topology.ErrStranger)
			}
			answer.Header = passedOn(answer.Header)
			// A caller who is refused is not told where the dataset is.
			if answer.StatusCode != http.StatusForbidden || caller.Can(access.View, access.Everywhere) {
				answer.Header.Set(api.HeaderHost, satellite.Name)
			}
			return nil
		},
		ErrorHandler: func(reply http.ResponseWriter, _ *http.Request, err error) { writeProblem(reply, badGateway(err)) },
	}
	clear(reply.Header()) // passedOn sets them again
	proxy.ServeHTTP(reply, request.WithContext(ctx))
}

// inertTypes are those of the API that a browser neither runs nor draws.
var inertTypes = []string{"application/json", "application/problem+json", "application/x-ndjson", "application/x-tar", "text/plain"}

// passedOn returns the headers for a satellite's answer. To a browser that answer comes from this host, where the console's
// session is, so a satellite that has been broken into must not be able to send a page, a cookie or a redirection.
func passedOn(theirs http.Header) http.Header {
	ours := http.Header{"Content-Type": {"application/octet-stream"}}
	for _, name := range []string{"Content-Length", "Content-Encoding", "Content-Disposition", "Retry-After"} {
		if value := theirs.Get(name); value != "" {
			ours.Set(name, value)
		}
	}
	if mediaType, parameters, _ := mime.ParseMediaType(theirs.Get("Content-Type")); slices.Contains(inertTypes, mediaType) {
		ours.Set("Content-Type", mime.FormatMediaType(mediaType, parameters))
	}
	keepInert(ours)
	return ours
}

// cancelIfLost ends a wait for a satellite that has stopped answering. The request itself may rightly take hours.
func (s *Server) cancelIfLost(ctx context.Context, satellite peer.Peer, cancel context.CancelCauseFunc) {
	ticker := time.NewTicker(reachPause)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := s.Topology.ReachOf(satellite.Key).Err; err != nil {
				cancel(err)
			}
		}
	}
}
