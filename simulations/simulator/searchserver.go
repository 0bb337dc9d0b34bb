package simulator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/bridge/elastic"
)

// searchServer has one index, with versions and tombstones as OpenSearch has them. What is written can be found at once.
type searchServer struct {
	*world
	// documents, by id, is nil while there is no index.
	documents map[string]storedDocument
	created   int
	mappings  json.RawMessage
	// busyPercent of operations are answered with 429.
	busyPercent int
}

type storedDocument struct {
	ID      string `json:"_id"`
	Version uint64 `json:"_version"`
	// Source is nil for a tombstone.
	Source *elastic.Facts `json:"_source"`
}

func (s *searchServer) create() {
	if s.documents == nil {
		s.documents = map[string]storedDocument{}
		s.created++
	}
}

func (s *searchServer) found() (all []storedDocument) {
	for _, id := range slices.Sorted(maps.Keys(s.documents)) {
		if s.documents[id].Source != nil {
			all = append(all, s.documents[id])
		}
	}
	return all
}

func (s *searchServer) empty() {
	for _, document := range s.found() {
		s.documents[document.ID] = storedDocument{ID: document.ID, Version: document.Version + 1}
	}
}

func (s *searchServer) answer(route string, body []byte) (status int, reply string) {
	switch route {
	case "PUT holdfast-holdfast", "POST scroll": // the template, and the end of a scan
		return http.StatusOK, "{}"
	case "PUT holdfast":
		var given struct{ Mappings json.RawMessage }
		if err := json.Unmarshal(body, &given); err != nil {
			s.violate("the search server cannot read a mapping: %v", err)
		}
		s.mappings = given.Mappings
		s.create()
		return http.StatusOK, "{}"
	case "POST _bulk":
		return http.StatusOK, s.bulk(body)
	}
	if s.documents == nil {
		return http.StatusNotFound, `{"error": {"type": "index_not_found_exception"}}`
	}
	switch route {
	case "GET holdfast":
		reply = fmt.Sprintf(`{"holdfast": {"mappings": %s, "settings": {"index": {"uuid": "%d"}}}}`, s.mappings, s.created)
	case "POST _refresh":
		reply = "{}"
	case "POST _count":
		reply = fmt.Sprintf(`{"count": %d}`, len(s.found()))
	case "POST _search":
		hits, _ := json.Marshal(s.found()) // strings and numbers always encode
		reply = fmt.Sprintf(`{"hits": {"hits": %s}}`, hits)
	default:
		s.violate("the search server does not know %s", route)
	}
	return http.StatusOK, reply
}

func (s *searchServer) bulk(body []byte) string {
	type target struct {
		ID      string `json:"_id"`
		Version uint64
	}
	s.create()
	var items []string
	for lines := json.NewDecoder(bytes.NewReader(body)); lines.More(); {
		var (
			action struct{ Index, Delete *target }
			source *elastic.Facts
		)
		err := lines.Decode(&action)
		if err == nil && action.Index != nil {
			err = lines.Decode(&source)
		}
		if err != nil {
			s.violate("the search server cannot read a batch: %v", err)
			break
		}
		to, status := cmp.Or(action.Index, action.Delete), http.StatusOK
		switch {
		case s.percent(s.busyPercent):
			status = http.StatusTooManyRequests
		case to.Version < s.documents[to.ID].Version:
			status = http.StatusConflict
		default:
			s.documents[to.ID] = storedDocument{to.ID, to.Version, source}
		}
		items = append(items, fmt.Sprintf(`{"index": {"status": %d}}`, status))
	}
	s.note("search server answers for %d operations", len(items))
	return `{"items": [` + strings.Join(items, ",") + "]}"
}

// searchWire is the way from a process to the server. A request may arrive late, and twice.
type searchWire struct {
	server  *searchServer
	process *process
}

func (w searchWire) RoundTrip(request *http.Request) (_ *http.Response, err error) {
	var body []byte
	if request.Body != nil {
		defer request.Body.Close()
		if body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	var first *http.Response
	route := request.Method + " " + path.Base(request.URL.Path)
	if err := w.process.call(request.Context(), "search request "+route, func() {
		if status, reply := w.server.answer(route, body); first == nil {
			first = &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(reply))}
		}
	}); err != nil {
		return nil, errNoAnswer // the client's own deadline may fall at the same instant, and a trace must not show which won
	}
	return first, nil
}
