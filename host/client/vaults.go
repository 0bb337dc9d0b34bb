package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/holdfast/holdfast/host/api"
)

// ReadFrom has the client list, read, restore and verify a vault's snapshots or, with "", the store's.
func (c *Client) ReadFrom(vault string) { c.vault = vault }

// Vaults returns how the host's vaults stand.
func (c *Client) Vaults(ctx context.Context) ([]api.Vault, error) {
	return list[api.Vault](ctx, c, "/v1/vaults", url.Values{})
}

// Senders returns the hosts whose snapshots this one keeps.
func (c *Client) Senders(ctx context.Context) ([]api.Sender, error) {
	return list[api.Sender](ctx, c, "/v1/senders", url.Values{})
}

// InitVault creates a vault, and its key. A second answer would not say that the key is new, so it is asked once.
func (c *Client) InitVault(ctx context.Context, vault string) (api.VaultMade, error) {
	return callOnce[api.VaultMade](ctx, c, request{method: http.MethodPut, path: "/v1/vaults/" + url.PathEscape(vault)})
}

// StartVaultUpdate submits an update. The request must have its job's id, which makes it safe to repeat.
func (c *Client) StartVaultUpdate(ctx context.Context, r api.VaultRequest) (api.Job, error) {
	return call[api.Job](ctx, c, post("/v1/vaults/updates", r))
}

// ProbeVault has the host open a vault, and read one record if it has any.
func (c *Client) ProbeVault(ctx context.Context, vault string) error {
	page, err := call[api.Page[api.Snapshot]](ctx, c, get("/v1/snapshots", url.Values{"vault": {vault}, "limit": {"1"}}))
	if err == nil && len(page.Items) > 0 && page.Items[0].Error != "" {
		return errors.New(page.Items[0].Error)
	}
	return err
}
