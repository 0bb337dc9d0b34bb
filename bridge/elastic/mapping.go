package elastic

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// In the mapping, the limits on keywords and terms keep any name within the 32,766 bytes that Lucene takes. gc_deletes
// outlasts a request that was given up on, so that one which arrives late cannot bring back a deleted document.
//
//go:embed mapping.json
var mappingText []byte

type definition struct {
	Settings settings        `json:"settings"`
	Mappings json.RawMessage `json:"mappings,omitempty"`
}

type settings struct {
	GCDeletes          string          `json:"gc_deletes,omitempty"`
	AutoExpandReplicas string          `json:"auto_expand_replicas,omitempty"`
	Shards             int             `json:"number_of_shards,omitempty"`
	Analysis           json.RawMessage `json:"analysis,omitempty"`
}

type mappings struct {
	Properties map[string]property `json:"properties"`
}

type property struct {
	Type     string              `json:"type"`
	Analyzer string              `json:"analyzer"`
	Fields   map[string]property `json:"fields"`
}

var wanted = sync.OnceValues(func() (definition, mappings) {
	var file struct {
		definition
		Analysis json.RawMessage
	}
	var fields mappings
	if err := errors.Join(json.Unmarshal(mappingText, &file), json.Unmarshal(file.Mappings, &fields)); err != nil {
		panic(err)
	}
	file.Settings.Analysis = file.Analysis
	return file.definition, fields
})

// described is an index as the server has it.
type described struct {
	Mappings mappings
	Settings struct {
		Index struct {
			UUID     string
			Analysis struct{ Analyzer map[string]json.RawMessage }
		}
	}
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Status == status
}

// describe returns an index without a UUID if there is none of that name.
func (c *Client) describe(ctx context.Context, name string) (index described, err error) {
	found, err := perform[map[string]described](ctx, c, quickTimeout, esapi.IndicesGetRequest{Index: []string{name}})
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Type == "index_not_found_exception" {
		return index, nil
	}
	for _, only := range found { // under its own name, if that given is an alias
		index = only
	}
	if err == nil && (len(found) != 1 || index.Settings.Index.UUID == "") {
		err = fmt.Errorf("%s: %q does not name one index", c.address, name)
	}
	return index, err
}

// Identify returns the id that the server gave an index when it was created, or "" if it does not exist.
func (c *Client) Identify(ctx context.Context, name string) (string, error) {
	index, err := c.describe(ctx, name)
	return index.Settings.Index.UUID, err
}

// Prepare makes sure that an index exists and has the mapping, and returns its id. It adds what an index lacks, and
// changes nothing in one that maps a field otherwise.
func (c *Client) Prepare(ctx context.Context, name string, shards int) (string, error) {
	index, err := c.describe(ctx, name)
	if err == nil && index.Settings.Index.UUID == "" {
		if err = c.create(ctx, name, shards); err == nil {
			index, err = c.describe(ctx, name)
		}
	}
	if err != nil {
		return "", err
	}
	_, fields := wanted()
	complete, err := compare("", fields.Properties, index.Mappings.Properties)
	if err == nil && !complete {
		err = c.complete(ctx, name, index)
	}
	if err != nil {
		return "", fmt.Errorf("index %q: %w", name, err)
	}
	return index.Settings.Index.UUID, nil
}

func compare(prefix string, wanted, actual map[string]property) (complete bool, err error) {
	complete = true
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		want := wanted[name]
		have, mapped := actual[name]
		if mapped && (have.Type != want.Type || have.Analyzer != want.Analyzer) {
			return false, fmt.Errorf("its mapping conflicts: %q is of type %q and not Holdfast's %q; delete the index, or set another index_name",
				prefix+name, have.Type, want.Type)
		}
		whole, err := compare(prefix+name+".", want.Fields, have.Fields)
		if err != nil {
			return false, err
		}
		complete = complete && mapped && whole
	}
	return complete, nil
}

func (c *Client) create(ctx context.Context, name string, shards int) error {
	index, _ := wanted()
	index.Settings.Shards = shards
	// If the index is deleted during a transfer, the next batch creates it again, and only a template gives that one the
	// mapping. Credentials for one index may not make templates, and they need not.
	type template struct {
		Patterns []string   `json:"index_patterns"`
		Priority int        `json:"priority"`
		Template definition `json:"template"`
	}
	_, _ = perform[ignored](ctx, c, quickTimeout, esapi.IndicesPutIndexTemplateRequest{Name: "holdfast-" + name, Body: jsonBody(template{[]string{name}, 742, index})})

	_, err := perform[ignored](ctx, c, slowTimeout, esapi.IndicesCreateRequest{Index: name, Body: jsonBody(index)})
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Type == "resource_already_exists_exception" {
		return nil // another transfer was first
	}
	return err
}

// complete adds the mapping to an index that somebody else has made. Only a closed index takes an analyzer.
func (c *Client) complete(ctx context.Context, name string, index described) error {
	whole, _ := wanted()
	names := []string{name}
	if index.Settings.Index.Analysis.Analyzer["holdfast_tree"] == nil {
		_, err := perform[ignored](ctx, c, slowTimeout, esapi.IndicesCloseRequest{Index: names})
		if err == nil {
			added := settings{GCDeletes: whole.Settings.GCDeletes, Analysis: whole.Settings.Analysis}
			_, err = perform[ignored](ctx, c, slowTimeout, esapi.IndicesPutSettingsRequest{Index: names, Body: jsonBody(added)})
		}
		if hasStatus(err, http.StatusForbidden) {
			return err
		}
		if _, openErr := perform[ignored](context.WithoutCancel(ctx), c, slowTimeout, esapi.IndicesOpenRequest{Index: names}); err != nil || openErr != nil {
			return errors.Join(err, openErr)
		}
	}
	_, err := perform[ignored](ctx, c, slowTimeout, esapi.IndicesPutMappingRequest{Index: names, Body: bytes.NewReader(whole.Mappings)})
	return err
}
