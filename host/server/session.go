package server

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"net/http"
	"net/url"

	"github.com/danielgtaylor/huma/v2"

	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
)

// A browser holds an ordinary token, split into two halves that are each random on their own: a cookie, and a key in the
// page's storage. No script can read the cookie. Another site, or a server on another port of this machine, to which
// browsers also send the cookie, never has the key. The host keeps nothing but the token, so a session outlasts a restart.

// sessionParameter carries the key where a header cannot be set: in the link of a download.
const sessionParameter = "session"

var halves = base64.RawURLEncoding

func splitToken(token string) (cookie, key string) {
	pad, masked := make([]byte, len(token)), make([]byte, len(token))
	rand.Read(pad)
	subtle.XORBytes(masked, []byte(token), pad)
	return halves.EncodeToString(masked), halves.EncodeToString(pad)
}

// joinToken returns something that is no token, unless the halves belong together.
func joinToken(cookie, key string) string {
	masked, _ := halves.DecodeString(cookie)
	pad, _ := halves.DecodeString(key)
	return string(masked[:subtle.XORBytes(masked, masked, pad)])
}

// sessionCookie has the port in its name, so that the consoles of two daemons on one machine do not sign each other out.
func sessionCookie(host, value string, maxAgeSeconds int) *http.Cookie {
	return &http.Cookie{
		Name: "__Host-holdfast" + (&url.URL{Host: host}).Port(), Value: value, MaxAge: maxAgeSeconds,
		Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteStrictMode,
	}
}

// takeSessionToken also removes both halves from the request, which may go on to a satellite.
func takeSessionToken(request *http.Request) string {
	cookie, err := request.Cookie(sessionCookie(request.Host, "", 0).Name)
	if err != nil {
		return ""
	}
	key := request.Header.Get(api.HeaderSession)
	if query := request.URL.Query(); request.Method == http.MethodGet && query.Has(sessionParameter) {
		key = query.Get(sessionParameter)
		query.Del(sessionParameter)
		request.URL.RawQuery = query.Encode()
	}
	request.Header.Del("Cookie")
	request.Header.Del(api.HeaderSession)
	return joinToken(cookie.Value, key)
}

// Browser lets a route set the session's cookie. It is exported because huma reads only exported fields.
type Browser struct{ exchange huma.Context }

// Resolve implements huma.Resolver.
func (b *Browser) Resolve(exchange huma.Context) []error {
	b.exchange = exchange
	return nil
}

func (b *Browser) setCookie(value string, maxAgeSeconds int) {
	b.exchange.AppendHeader("Set-Cookie", sessionCookie(b.exchange.Host(), value, maxAgeSeconds).String())
}

type sessionRequest struct {
	Browser
	Body api.SessionRequest
}

// beginSession makes no new token for one that it is given, so the session ends when that does.
func (s *Server) beginSession(ctx context.Context, in *sessionRequest) (api.Session, error) {
	token := in.Body.Token
	if token == "" {
		issued, err := s.login(ctx, &body[api.Login]{api.Login{User: in.Body.User, Password: in.Body.Password}})
		if err != nil {
			return api.Session{}, err
		}
		token = issued.Token
	} else if _, err := s.Access.Authenticate(token); err != nil {
		return api.Session{}, err
	}
	cookie, key := splitToken(token)
	in.setCookie(cookie, int(access.LoginLifetime.Seconds()))
	return api.Session{Key: key}, nil
}

// endSession revokes a token that was given for a password. Any other may be in use elsewhere.
func (s *Server) endSession(ctx context.Context, in *Browser) (api.Deleted, error) {
	in.setCookie("", -1)
	for _, token := range s.Access.Tokens() {
		if token.Event.ID == callerOf(ctx).Token && token.Event.Login {
			return s.logout(ctx, nil)
		}
	}
	return api.Deleted{}, nil
}
