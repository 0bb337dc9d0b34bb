package elastic

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

type term struct {
	Term struct {
		Host    string `json:"host,omitempty"`
		Dataset string `json:"dataset,omitempty"`
	} `json:"term"`
}

type query struct {
	Query struct {
		Bool struct {
			Filter [2]term `json:"filter"`
		} `json:"bool"`
	} `json:"query"`
}

func (s Scope) query() (q query) {
	q.Query.Bool.Filter[0].Term.Host, q.Query.Bool.Filter[1].Term.Dataset = s.Host, s.Dataset
	return q
}

// shards says how much of an index has answered. A search that some shards fail still succeeds.
type shards struct {
	Shards struct{ Failed int } `json:"_shards"`
}

func (s shards) check(index string, err error) error {
	if err == nil && s.Shards.Failed > 0 {
		return fmt.Errorf("index %q: %d of its shards have failed", index, s.Shards.Failed)
	}
	return err
}

// Refresh makes all that has been written searchable.
func (c *Client) Refresh(ctx context.Context, index string) error {
	reply, err := perform[shards](ctx, c, slowTimeout, esapi.IndicesRefreshRequest{Index: []string{index}})
	return reply.check(index, err)
}

// Count returns the number of a scope's documents.
func (c *Client) Count(ctx context.Context, index string, scope Scope) (uint64, error) {
	reply, err := perform[struct {
		shards
		Count uint64
	}](ctx, c, quickTimeout, esapi.CountRequest{Index: []string{index}, Body: jsonBody(scope.query())})
	return reply.Count, reply.check(index, err)
}

// Found is a document as the server has it. Facts that make no sense are left zero.
type Found struct {
	ID      string
	Version uint64
	Facts
}

type page struct {
	shards
	ScrollID string `json:"_scroll_id"`
	Hits     struct {
		Hits []struct {
			ID      string          `json:"_id"`
			Version uint64          `json:"_version"`
			Source  json.RawMessage `json:"_source"`
		}
	}
}

const (
	pageSize    = 2000
	scrollLease = 5 * time.Minute
)

// Scan visits a scope's documents. It scrolls, which is the one way to page through a fixed state that all servers have.
func (c *Client) Scan(ctx context.Context, index string, scope Scope, visit func(Found) error) error {
	type scroll struct {
		ID string `json:"scroll_id"`
	}
	var position scroll
	defer func() {
		if position.ID != "" {
			_, _ = perform[ignored](context.WithoutCancel(ctx), c, dialTimeout, esapi.ClearScrollRequest{Body: jsonBody(position)}) // its lease ends anyway
		}
	}()
	var request esapi.Request = esapi.SearchRequest{
		Index: []string{index}, Body: jsonBody(scope.query()), Size: new(pageSize), Sort: []string{"_doc"}, Version: new(true), Scroll: scrollLease,
	}
	for {
		reply, err := perform[page](ctx, c, slowTimeout, request)
		if reply.ScrollID != "" {
			position.ID = reply.ScrollID
		}
		if err := reply.check(index, err); err != nil || len(reply.Hits.Hits) == 0 {
			return err
		}
		for _, hit := range reply.Hits.Hits {
			found := Found{ID: hit.ID, Version: hit.Version}
			_ = json.Unmarshal(hit.Source, &found.Facts)
			if err := visit(found); err != nil {
				return err
			}
		}
		request = esapi.ScrollRequest{Body: jsonBody(position), Scroll: scrollLease}
	}
}
