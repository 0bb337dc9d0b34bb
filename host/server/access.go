package server

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/certificate"
)

type namePath struct {
	Name string `path:"name"`
}

type namedRequest[T any] struct {
	Name string `path:"name"`
	RevisionQuery
	Body T
}

func (s *Server) deleteNamed(remove func(context.Context, string) error) func(context.Context, *namePath) (api.Deleted, error) {
	return func(ctx context.Context, in *namePath) (api.Deleted, error) {
		return api.Deleted{Deleted: in.Name}, remove(ctx, in.Name)
	}
}

func describeRole(role access.Role) api.Role {
	return api.Role{Role: role.Name, Grant: api.Grant{Permissions: api.Convert[string](role.Permissions), Profiles: role.Profiles}}
}

func (s *Server) describeCaller(ctx context.Context, _ *none) (api.Identity, error) {
	caller := callerOf(ctx)
	identity := api.Identity{User: caller.Name, Local: caller.Local, Token: caller.Token, Roles: []api.Role{}}
	for _, role := range caller.Roles {
		identity.Roles = append(identity.Roles, describeRole(role))
	}
	return identity, nil
}

func (s *Server) users() (users []api.User) {
	for _, user := range s.Access.Users() {
		users = append(users, api.User{
			User: user.Event.Name, Roles: append([]string{}, user.Event.Roles...), HasPassword: user.Event.Secret != "",
			Changed: describeChange(user.Change), Revision: user.Version,
		})
	}
	return users
}

func (s *Server) listUsers(_ context.Context, in *Paging) (api.Page[api.User], error) {
	return pageOf(s.users(), func(user api.User) string { return user.User }, *in), nil
}

func (s *Server) setUser(ctx context.Context, in *namedRequest[api.UserRequest]) (described api.User, err error) {
	err = s.Access.SetUser(ctx, access.UserChange{Name: in.Name, Roles: in.Body.Roles, Password: in.Body.Password, Seen: in.Revision})
	for _, user := range s.users() {
		if user.User == in.Name {
			described = user
		}
	}
	return described, err
}

func (s *Server) listRoles(_ context.Context, in *Paging) (api.Page[api.Role], error) {
	var roles []api.Role
	for _, role := range access.BuiltInRoles() {
		roles = append(roles, describeRole(role))
		roles[len(roles)-1].BuiltIn = true
	}
	for _, role := range s.Access.Roles() {
		grant := api.Grant{Permissions: role.Event.Permissions, Profiles: role.Event.Profiles}
		roles = append(roles, api.Role{Role: role.Event.Name, Grant: grant, Changed: describeChange(role.Change), Revision: role.Version})
	}
	slices.SortFunc(roles, func(a, b api.Role) int { return strings.Compare(a.Role, b.Role) })
	return pageOf(roles, func(role api.Role) string { return role.Role }, *in), nil
}

func (s *Server) setRole(ctx context.Context, in *namedRequest[api.Grant]) (api.Role, error) {
	role := events.RoleSet{Name: in.Name, Permissions: in.Body.Permissions, Profiles: in.Body.Profiles}
	return api.Role{Role: in.Name, Grant: in.Body}, s.Access.SetRole(ctx, role, in.Revision)
}

func (s *Server) listTokens(_ context.Context, in *Paging) (api.Page[api.Token], error) {
	var tokens []api.Token
	for _, token := range s.Access.Tokens() {
		e := token.Event
		tokens = append(tokens, api.Token{ID: e.ID, User: e.User, Label: e.Label, Login: e.Login, Expires: e.Expires, Changed: describeChange(token.Change)})
	}
	return pageOf(tokens, func(token api.Token) string { return token.ID }, *in), nil
}

// withPin returns a token as its holder is given it.
func (s *Server) withPin(issue func() (access.Token, error)) (id, text string, err error) {
	own, err := certificate.Load(s.Repository.Current().Config)
	if err != nil {
		return "", "", err
	}
	token, err := issue()
	token.Pin = certificate.Pin(own.Leaf)
	return token.ID, token.Text(), err
}

func (s *Server) issueToken(ctx context.Context, in *body[api.TokenRequest]) (issued api.Token, err error) {
	issued = api.Token{User: in.Body.User, Label: in.Body.Label}
	if lifetime := in.Body.Lifetime; lifetime != nil {
		if *lifetime <= 0 {
			return issued, invalid(errors.New("the token's lifetime is zero; leave it out for one that lasts until it is revoked"))
		}
		issued.Expires = s.Workspace.Now().Add(time.Duration(*lifetime))
	}
	issued.ID, issued.Token, err = s.withPin(func() (access.Token, error) {
		return s.Access.Issue(ctx, events.TokenIssued{User: issued.User, Label: issued.Label, Expires: issued.Expires})
	})
	return issued, err
}

func (s *Server) login(ctx context.Context, in *body[api.Login]) (api.Token, error) {
	from, _ := ctx.Value(addressKey{}).(netip.Addr)
	token, expires, err := s.Access.Login(ctx, in.Body.User, in.Body.Password, from)
	if err != nil {
		return api.Token{}, err
	}
	issued := api.Token{User: in.Body.User, Login: true, Expires: expires}
	issued.ID, issued.Token, err = s.withPin(func() (access.Token, error) { return token, nil })
	return issued, err
}

func (s *Server) logout(ctx context.Context, _ *none) (api.Deleted, error) {
	id := callerOf(ctx).Token
	if id == "" {
		return api.Deleted{}, invalid(errors.New("the local socket uses no token"))
	}
	return api.Deleted{Deleted: id}, s.Access.Revoke(ctx, id)
}
