package testbed

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
)

// Search is a real OpenSearch or Elasticsearch, and names for indexes that belong to one test.
type Search struct {
	URL, Index, History string

	t testing.TB
}

// NeedSearch returns the server at HOLDFAST_TEST_SEARCH_URL once that answers. The test's indexes are deleted when it ends.
func NeedSearch(t testing.TB) Search {
	t.Helper()
	name := "holdfast-test-" + strings.ToLower(rand.Text())
	s := Search{URL: strings.TrimRight(os.Getenv("HOLDFAST_TEST_SEARCH_URL"), "/"), Index: name, History: name + "-history", t: t}
	if s.URL == "" {
		Unavailable(t, "needs a search server; set HOLDFAST_TEST_SEARCH_URL to one that has no login")
	}
	WaitFor(t, "the search server at "+s.URL, func() bool {
		status, _ := s.Try("GET /_cluster/health", "")
		return status == http.StatusOK
	})
	t.Cleanup(func() {
		for _, index := range []string{s.Index, s.History} {
			s.Try("DELETE /"+index, "")
			s.Try("DELETE /_index_template/holdfast-"+index, "")
		}
	})
	return s
}

// Try makes a request such as "GET /$I/_count", where $I is the test's index and $H its history. With no answer, the
// status is 0 and the reply says why.
func (s Search) Try(line, body string) (status int, reply string) {
	method, path, _ := strings.Cut(strings.NewReplacer("$I", s.Index, "$H", s.History).Replace(line), " ")
	ctx, cancel := context.WithTimeout(context.Background(), patience) // the test's own has ended before its clean-up
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

// Do is Try for a request that must succeed.
func (s Search) Do(line, body string) string {
	s.t.Helper()
	status, reply := s.Try(line, body)
	if status/100 != 2 {
		s.t.Fatalf("%s: status %d: %s", line, status, reply)
	}
	return reply
}
