package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

// pollPause is how often a follower looks for events when no daemon can tell it of them.
const pollPause = time.Second

// Events has read consume the events that pass a filter, as JSON Lines. If the host fails half way, read gets those
// before the failure.
//
// They come by way of a temporary file, and a host in this process is closed first, so that a pager or a slow pipe
// keeps the journal from nobody. That ends the client's use.
func (c *Client) Events(ctx context.Context, filter api.EventFilter, read func(io.Reader) error) error {
	spool, err := os.CreateTemp("", "holdfast-events")
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	var size int64
	err = c.persist(ctx, func() error {
		size = 0
		return exchange(ctx, c.http, get("/v1/events", eventQuery(filter)), func(body io.Reader) (err error) {
			size, err = io.Copy(io.NewOffsetWriter(spool, 0), body)
			return err
		})
	})
	if c.own != nil {
		err = errors.Join(err, c.Close(ctx))
	}
	return errors.Join(read(io.NewSectionReader(spool, 0, size)), err)
}

func eventQuery(filter api.EventFilter) url.Values {
	query := url.Values{}
	setQuery(query, "stream", filter.Stream)
	setQuery(query, "job", filter.Job)
	setQuery(query, "type", strings.Join(filter.Types, ","))
	setQuery(query, "after", filter.After)
	setQuery(query, "through", filter.Through)
	setQueryTime(query, "since", filter.Since)
	setQueryTime(query, "until", filter.Until)
	return query
}

func setQuery[T string | uint64](query url.Values, key string, value T) {
	if value != *new(T) {
		query.Set(key, fmt.Sprint(value))
	}
}

func setQueryTime(query url.Values, key string, value time.Time) {
	if !value.IsZero() {
		query.Set(key, value.UTC().Format(time.RFC3339Nano))
	}
}

// FollowEvents is Events again and again, for what is new each time, until ctx ends. It gives each event once, through
// any change of host. Without a daemon it has the journal open only while it looks.
func (c *Client) FollowEvents(ctx context.Context, filter api.EventFilter, read func(io.Reader) error) error {
	for followed := ""; ; {
		query := url.Values{"after": {strconv.FormatUint(filter.After, 10)}, "wait": {strconv.FormatBool(followed != "")}}
		asked := time.Now()
		journal, err := call[api.Journal](ctx, c, get("/v1/journal", query))
		if err != nil {
			return err
		}
		if followed != "" && followed != journal.ID {
			return fmt.Errorf("the journal was replaced after position %d; follow it again", filter.After)
		}
		own, news := c.own != nil, journal.Head > filter.After
		if journal.Head > 0 {
			followed = journal.ID
		}
		if news {
			filter.Through = journal.Head
			err, filter.After = c.Events(ctx, filter, read), journal.Head
		}
		if own {
			err = errors.Join(err, c.Close(ctx))
		}
		if err == nil && own {
			if err = pause(ctx, pollPause); err == nil {
				err = c.connect(ctx)
			}
		} else if err == nil && !news {
			err = pause(ctx, pollPause/4-time.Since(asked))
		}
		if err != nil {
			return err
		}
	}
}

// Replay returns the queue's jobs, or one entity, as they were.
func (c *Client) Replay(ctx context.Context, r api.ReplayRequest) ([]api.Replayed, error) {
	query := url.Values{}
	setQuery(query, "position", r.Position)
	setQuery(query, "entity", r.Entity)
	setQueryTime(query, "time", r.Time)
	return gatherAgain[api.Replayed](ctx, c, get("/v1/replay", query))
}

// CheckReplay compares what the host keeps with a fresh fold of its journal.
func (c *Client) CheckReplay(ctx context.Context) (api.ReplayCheck, error) {
	return call[api.ReplayCheck](ctx, c, get("/v1/replay/check", nil))
}

// Rebuild replaces the host's projections with a fresh fold, and then checks them.
func (c *Client) Rebuild(ctx context.Context) (api.ReplayCheck, error) {
	return call[api.ReplayCheck](ctx, c, request{method: http.MethodPost, path: "/v1/replay/rebuild"})
}
