package client

import (
	"context"
	"net/url"

	"github.com/holdfast/holdfast/host/api"
)

// Users returns the users.
func (c *Client) Users(ctx context.Context) ([]api.User, error) {
	return list[api.User](ctx, c, "/v1/users", url.Values{})
}

// SetUser creates or changes a user.
func (c *Client) SetUser(ctx context.Context, name string, r api.UserRequest) (api.User, error) {
	return call[api.User](ctx, c, put("/v1/users/"+url.PathEscape(name), r))
}

// DeleteUser removes a user.
func (c *Client) DeleteUser(ctx context.Context, name string) (api.Deleted, error) {
	return callOnce[api.Deleted](ctx, c, remove("/v1/users/"+url.PathEscape(name)))
}

// Roles returns the roles.
func (c *Client) Roles(ctx context.Context) ([]api.Role, error) {
	return list[api.Role](ctx, c, "/v1/roles", url.Values{})
}

// SetRole creates or replaces a role.
func (c *Client) SetRole(ctx context.Context, name string, grant api.Grant) (api.Role, error) {
	return call[api.Role](ctx, c, put("/v1/roles/"+url.PathEscape(name), grant))
}

// DeleteRole removes a role.
func (c *Client) DeleteRole(ctx context.Context, name string) (api.Deleted, error) {
	return callOnce[api.Deleted](ctx, c, remove("/v1/roles/"+url.PathEscape(name)))
}

// Tokens returns the tokens that are good, without their secrets.
func (c *Client) Tokens(ctx context.Context) ([]api.Token, error) {
	return list[api.Token](ctx, c, "/v1/tokens", url.Values{})
}

// IssueToken makes a token.
func (c *Client) IssueToken(ctx context.Context, r api.TokenRequest) (api.Token, error) {
	return callOnce[api.Token](ctx, c, post("/v1/tokens", r))
}

// RevokeToken ends a token.
func (c *Client) RevokeToken(ctx context.Context, id string) (api.Deleted, error) {
	return callOnce[api.Deleted](ctx, c, remove("/v1/tokens/"+url.PathEscape(id)))
}

// Login gets a token for a password.
func (c *Client) Login(ctx context.Context, r api.Login) (api.Token, error) {
	return callOnce[api.Token](ctx, c, post("/v1/login", r))
}

// Identity returns who the host takes the caller for.
func (c *Client) Identity(ctx context.Context) (api.Identity, error) {
	return call[api.Identity](ctx, c, get("/v1/me", nil))
}
