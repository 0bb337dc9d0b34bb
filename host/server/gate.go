package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/host/access"
)

// The limits on a request's body.
const (
	bodyBytesMax = 1 << 20
	// strangerBytesMax is enough to log in.
	strangerBytesMax = 16 << 10
	nestingMax       = 16
	bodyTimeout      = 30 * time.Second
)

const securityScheme = "token"

// need is what a caller must have for a route.
type need struct {
	public     bool
	permission access.Permission
	everywhere bool
	// bodyBytesMax, unless 0, takes the place of the usual limit.
	bodyBytesMax int64
}

var (
	anybody = need{public: true}
	anyUser = need{}
)

// on needs a permission on some profile. The handler checks that it is the right one.
func on(permission access.Permission) need { return need{permission: permission} }

func everywhere(permission access.Permission) need {
	return need{permission: permission, everywhere: true}
}

func (n need) check(caller access.Principal) error {
	switch {
	case n.permission == "":
		return nil
	case n.everywhere && !caller.Can(n.permission, access.Everywhere):
		return denied(n.permission, "the whole host")
	case !caller.CanSomewhere(n.permission):
		return denied(n.permission, "a profile")
	default:
		return nil
	}
}

func denied(permission access.Permission, what string) error {
	return fmt.Errorf("%w: this takes %q on %s", access.ErrDenied, permission, what)
}

type (
	principalKey struct{}
	addressKey   struct{}
)

// WithLocalUser marks a connection that the host's own socket has let in. Any other must show a token.
func WithLocalUser(ctx context.Context, user string) context.Context {
	return context.WithValue(ctx, principalKey{}, access.LocalPrincipal(user))
}

func callerOf(ctx context.Context) access.Principal {
	caller, _ := ctx.Value(principalKey{}).(access.Principal)
	return caller
}

// gate lets a request through to its route, or refuses it before its body is looked at.
func (s *Server) gate(n need) func(huma.Context, func(huma.Context)) {
	return func(exchange huma.Context, next func(huma.Context)) {
		request, reply := humago.Unwrap(exchange)
		keepInert(reply.Header())
		caller, err := s.identify(request, n)
		if err == nil {
			err = n.check(caller)
		}
		if err == nil {
			err = readBody(request, reply, n)
		}
		if err != nil {
			writeProblem(reply, err)
			return
		}
		if s.forwarded(reply, request, caller, n) {
			return
		}
		address, _ := netip.ParseAddrPort(request.RemoteAddr) // a socket has none
		ctx := context.WithValue(context.WithValue(exchange.Context(), principalKey{}, caller), addressKey{}, address.Addr())
		next(huma.WithContext(exchange, entity.WithCaller(ctx, caller.Caller())))
	}
}

// keepInert has a browser neither keep nor run a reply.
func keepInert(header http.Header) {
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
}

// crossOrigin refuses a change that a browser says another site has asked for. That covers signing in, which takes no session.
var crossOrigin = http.NewCrossOriginProtection()

func (s *Server) identify(request *http.Request, n need) (access.Principal, error) {
	if callerOf(request.Context()).Via == "" && crossOrigin.Check(request) != nil {
		return access.Principal{}, fmt.Errorf("%w: the request comes from a page of another site", access.ErrDenied)
	}
	if caller := callerOf(request.Context()); caller.Local || caller.Via != "" || n.public {
		return caller, nil
	}
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = takeSessionToken(request)
	}
	if s.Access == nil {
		return access.Principal{}, access.ErrUnknown
	}
	return s.Access.Authenticate(strings.TrimSpace(token))
}

// readBody applies the limits, and leaves the body for the route to read again.
func readBody(request *http.Request, reply http.ResponseWriter, n need) error {
	if request.ContentLength == 0 {
		return nil
	}
	limit := max(n.bodyBytesMax, bodyBytesMax)
	if n.public {
		limit = strangerBytesMax
	}
	tooLarge := statusError{fmt.Errorf("the request's body is over the limit of %d KiB", limit>>10), http.StatusRequestEntityTooLarge}
	if request.ContentLength > limit {
		return tooLarge
	}
	_ = http.NewResponseController(reply).SetReadDeadline(time.Now().Add(bodyTimeout)) // every connection here supports it
	text, err := io.ReadAll(http.MaxBytesReader(reply, request.Body, limit))
	if errors.As(err, new(*http.MaxBytesError)) {
		return tooLarge
	}
	if err != nil {
		return invalid(fmt.Errorf("read the request's body: %w", err))
	}
	_ = http.NewResponseController(reply).SetReadDeadline(time.Time{})
	request.Body = io.NopCloser(bytes.NewReader(text))
	return checkNesting(text)
}

// checkNesting leaves it to the route to say what else is wrong with the JSON.
func checkNesting(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for depth := 0; depth <= nestingMax; {
		switch token, err := decoder.Token(); {
		case err != nil:
			return nil //nolint:nilerr // see above
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
	}
	return invalid(fmt.Errorf("the request's body is nested deeper than the limit of %d", nestingMax))
}

func writeProblem(reply http.ResponseWriter, err error) {
	failure := problem(err)
	// A download may have failed before its first byte.
	reply.Header().Del("Content-Disposition")
	reply.Header().Del("Content-Length")
	reply.Header().Set("Content-Type", "application/problem+json")
	maps.Copy(reply.Header(), adviceFor(err))
	reply.WriteHeader(failure.GetStatus())
	_ = json.NewEncoder(reply).Encode(failure) // the client has gone
}

// adviceFor returns the headers that tell a client what to do about a refusal.
func adviceFor(err error) http.Header {
	advice := http.Header{}
	switch statusOf(err) {
	case http.StatusUnauthorized:
		advice.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		advice.Set("Retry-After", "60")
	}
	return advice
}

// dropEchoes keeps huma from repeating a value that it refuses, which may be a password.
func dropEchoes(_ huma.Context, _ string, reply any) (any, error) {
	if failure, isProblem := reply.(*huma.ErrorModel); isProblem {
		for _, detail := range failure.Errors {
			detail.Value = nil
		}
	}
	return reply, nil
}
