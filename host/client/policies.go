package client

import (
	"context"
	"net/url"

	"github.com/holdfast/holdfast/host/api"
)

// Homes returns the users and groups that the policies follow.
func (c *Client) Homes(ctx context.Context) ([]api.Home, error) {
	return gatherAgain[api.Home](ctx, c, get("/v1/homes", url.Values{}))
}

// Provision applies the policies to a list.
func (c *Client) Provision(ctx context.Context, r api.ProvisionRequest) ([]api.Home, error) {
	return gatherAgain[api.Home](ctx, c, post("/v1/provisions", r))
}

// CheckHomes returns the homes that are not as they should be.
func (c *Client) CheckHomes(ctx context.Context, r api.HomeCheckRequest) ([]api.Home, error) {
	return gatherAgain[api.Home](ctx, c, post("/v1/homes/checks", r))
}

// ApproveHomes approves moves or deletions.
func (c *Client) ApproveHomes(ctx context.Context, r api.HomeApproval) ([]api.Home, error) {
	return gatherAgain[api.Home](ctx, c, post("/v1/homes/approvals", r))
}
