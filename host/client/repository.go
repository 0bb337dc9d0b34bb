package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/revision"
)

func datasetPath(name string) string { return "/v1/datasets/" + url.PathEscape(name) }

func profilePath(name string) string { return "/v1/profiles/" + url.PathEscape(name) }

func replace[T any](path string, definition T, seen revision.Seen) request {
	r := put(path, definition)
	r.query = url.Values{"revision": {string(seen)}}
	return r
}

// Datasets returns the datasets that are configured or have snapshots.
func (c *Client) Datasets(ctx context.Context) ([]api.Dataset, error) {
	return list[api.Dataset](ctx, c, "/v1/datasets", url.Values{})
}

// Dataset returns one of them, with its definition.
func (c *Client) Dataset(ctx context.Context, name string) (api.Dataset, error) {
	return call[api.Dataset](ctx, c, get(datasetPath(name), nil))
}

// SetDataset creates or replaces a dataset.
func (c *Client) SetDataset(ctx context.Context, dataset config.Dataset, seen revision.Seen) (api.Dataset, error) {
	return call[api.Dataset](ctx, c, replace(datasetPath(dataset.Name), dataset, seen))
}

// DeleteDataset removes a dataset's settings.
func (c *Client) DeleteDataset(ctx context.Context, name string) (api.Deleted, error) {
	return callOnce[api.Deleted](ctx, c, remove(datasetPath(name)))
}

// Profiles returns the profiles.
func (c *Client) Profiles(ctx context.Context) ([]api.Profile, error) {
	return list[api.Profile](ctx, c, "/v1/profiles", url.Values{})
}

// SetProfile creates or replaces a profile.
func (c *Client) SetProfile(ctx context.Context, profile config.Profile, seen revision.Seen) (api.Profile, error) {
	return call[api.Profile](ctx, c, replace(profilePath(profile.Name), profile, seen))
}

// DeleteProfile removes a profile.
func (c *Client) DeleteProfile(ctx context.Context, name string) (api.Deleted, error) {
	return callOnce[api.Deleted](ctx, c, remove(profilePath(name)))
}

// Settings returns the keys in effect for a dataset or, with "", for the host and every dataset.
func (c *Client) Settings(ctx context.Context, dataset string) ([]api.Setting, error) {
	return list[api.Setting](ctx, c, "/v1/config/settings", url.Values{"dataset": {dataset}})
}

// Export returns the defaults, profiles and datasets as they were defined.
func (c *Client) Export(ctx context.Context) (config.Catalog, error) {
	return call[config.Catalog](ctx, c, get("/v1/config/catalog", nil))
}

// Import creates or replaces profiles and datasets, all or none.
func (c *Client) Import(ctx context.Context, catalog config.Catalog) (api.Imported, error) {
	return call[api.Imported](ctx, c, post("/v1/config/catalog", catalog))
}

// Reload has the daemon read its file again.
func (c *Client) Reload(ctx context.Context) (api.Host, error) {
	return call[api.Host](ctx, c, request{method: http.MethodPost, path: "/v1/config/reload"})
}

// Schedules returns what runs by itself.
func (c *Client) Schedules(ctx context.Context) ([]api.Schedule, error) {
	return list[api.Schedule](ctx, c, "/v1/schedules", url.Values{})
}

// RunSchedule starts a run now.
func (c *Client) RunSchedule(ctx context.Context, name api.ScheduleName) (api.Job, error) {
	return callOnce[api.Job](ctx, c, post("/v1/schedules/run", name))
}

// PauseSchedule stops a schedule.
func (c *Client) PauseSchedule(ctx context.Context, name api.ScheduleName) (api.Schedule, error) {
	return call[api.Schedule](ctx, c, post("/v1/schedules/pause", name))
}

// ResumeSchedule starts it again.
func (c *Client) ResumeSchedule(ctx context.Context, name api.ScheduleName) (api.Schedule, error) {
	return call[api.Schedule](ctx, c, post("/v1/schedules/resume", name))
}

// ChangeSchedule changes when a dataset is backed up.
func (c *Client) ChangeSchedule(ctx context.Context, dataset string, timing api.Timing) (api.Schedule, error) {
	return call[api.Schedule](ctx, c, put(datasetPath(dataset)+"/schedule", timing))
}
