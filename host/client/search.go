package client

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

// Find visits the entries that a query wants.
func (c *Client) Find(ctx context.Context, q api.FindQuery, visit func(api.Found) error) error {
	return exchange(ctx, c.http, get("/v1/files", url.Values{
		"pattern": {q.Pattern}, "syntax": {q.Syntax}, "case": {q.Case}, "dataset": {q.Dataset}, "snapshot": {q.Snapshot},
		"deleted": {strconv.FormatBool(q.Deleted)}, "type": {strings.Join(q.Types, ",")}, "owner": {q.Owner},
		"larger": {q.Larger}, "smaller": {q.Smaller}, "older": {q.Older}, "newer": {q.Newer}, "limit": {strconv.Itoa(q.Limit)},
	}), eachValue(visit))
}

// Usage returns the largest shares of a directory's space, and last its total.
func (c *Client) Usage(ctx context.Context, snapshot, path, by string, top int) ([]api.Usage, error) {
	return gather[api.Usage](ctx, c, inSnapshot(snapshot, "usage", url.Values{"path": {path}, "by": {by}, "top": {strconv.Itoa(top)}}))
}

// History returns the versions of a path, oldest first.
func (c *Client) History(ctx context.Context, dataset, path string) ([]api.Version, error) {
	return gather[api.Version](ctx, c, get(datasetPath(dataset)+"/history", url.Values{"path": {path}}))
}

// Indexes returns how far each dataset has got into its index.
func (c *Client) Indexes(ctx context.Context) ([]api.IndexStatus, error) {
	return list[api.IndexStatus](ctx, c, "/v1/indexes", url.Values{})
}

// StartIndexCheck submits a comparison. The request must have its job's id, which makes it safe to repeat.
func (c *Client) StartIndexCheck(ctx context.Context, r api.IndexRequest) (api.Job, error) {
	return call[api.Job](ctx, c, post("/v1/indexes/checks", r))
}
