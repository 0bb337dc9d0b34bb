package client

import (
	"context"
	"errors"
	"net/url"

	"github.com/holdfast/holdfast/host/api"
)

// ProbeVault has the host open a vault, and read one record if it has any.
func (c *Client) ProbeVault(ctx context.Context, vault string) error {
	page, err := call[api.Page[api.Snapshot]](ctx, c, get("/v1/snapshots", url.Values{"vault": {vault}, "limit": {"1"}}))
	if err == nil && len(page.Items) > 0 && page.Items[0].Error != "" {
		return errors.New(page.Items[0].Error)
	}
	return err
}
