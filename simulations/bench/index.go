package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"
)

// bulkSenders is the default of an index's workers.
const bulkSenders = 2

// An indexRun is one host, and one index on the search server.
type indexRun struct {
	*bench
	server, index, dir, source string
	feeds                      int

	// What has gone through the recorder.
	mu         sync.Mutex
	definition []byte
	bulkFiles  []string
	operations int
}

// indexRow first indexes through a recorder. That warms the server, and yields bulk files of exactly Holdfast's requests.
func (b *bench) indexRow(ctx context.Context) (lines []line, err error) {
	r := &indexRun{bench: b, server: strings.TrimRight(os.Getenv("HOLDFAST_TEST_SEARCH_URL"), "/"), index: "holdfast-bench-" + strings.ToLower(rand.Text())}
	if r.server == "" {
		log.Print("row index is left out: set HOLDFAST_TEST_SEARCH_URL to a search server that has no login")
		return nil, nil
	}
	if r.source, err = b.smallFiles(ctx); err != nil {
		return nil, err
	}
	if r.dir, err = b.freshDir(); err != nil {
		return nil, err
	}
	defer r.dropIndex(context.WithoutCancel(ctx))
	recorder := httptest.NewServer(r)
	defer recorder.Close()
	if _, err := r.firstIndex(ctx, recorder.URL); err != nil {
		return nil, err
	}
	prepared := r.bulkFiles
	sent, err := r.sentForChanges(ctx)
	if err != nil {
		return nil, err
	}
	ours, theirs, err := b.alternate(
		func() (sample, error) { return r.firstIndex(ctx, r.server) },
		func() (sample, error) { return r.sendPrepared(ctx, prepared) },
	)
	const peakBytesMax = 200e6
	return []line{
		faster("first index, "+b.smallLabel(), ours.elapsed, "bulk files", theirs.elapsed, 0.9),
		{work: "peak RSS, first index", ours: humanize.Bytes(uint64(ours.peakBytes)), peer: "limit 200 MB", ratio: peakBytesMax / float64(ours.peakBytes), target: 1},
		{
			work: fmt.Sprintf("sent for %d changes, %s", changedFiles, b.smallLabel()), ours: fmt.Sprint(sent, " documents"),
			peer: fmt.Sprint(changedFiles, " changed"), ratio: changedFiles / float64(sent), target: 1,
		},
	}, err
}

func (r *indexRun) command(ctx context.Context, args ...string) *exec.Cmd {
	return holdfast(r.holdfast).at(ctx, r.dir, args...)
}

func (r *indexRun) configure(url, more string) error {
	return os.WriteFile(filepath.Join(r.dir, "holdfast.yaml"), fmt.Appendf(nil, `
indexes: [{name: feed%d, url: %q, index_name: %s, %s}]
datasets: [{name: small, paths: [%q], content: none, index: feed%[1]d}]
`, r.feeds, url, r.index, more, r.source), 0o600)
}

// firstIndex times a transfer by itself: a missing key file holds it back until the backup is over.
func (r *indexRun) firstIndex(ctx context.Context, url string) (sample, error) {
	r.dropIndex(ctx)
	r.feeds++ // an index of a new name is owed everything
	if err := r.configure(url, fmt.Sprintf("api_key_file: %q", filepath.Join(r.dir, "missing"))); err != nil {
		return sample{}, err
	}
	if err := execute(r.command(ctx, "backup", "small")); err != nil {
		return sample{}, err
	}
	var status struct{ Job string }
	text, err := r.command(ctx, "index", "status", "--json").Output()
	if err := errors.Join(err, json.Unmarshal(text, &status), r.configure(url, "")); err != nil {
		return sample{}, err
	}
	result, err := measure(r.command(ctx, "jobs", "retry", status.Job))
	return result, errors.Join(err, r.checkCount(ctx))
}

// sentForChanges leaves the source as it found it.
func (r *indexRun) sentForChanges(ctx context.Context) (int, error) {
	before := r.operations
	if err := toggleScattered(r.source, r.files); err != nil {
		return 0, err
	}
	err := errors.Join(execute(r.command(ctx, "backup", "small")), toggleScattered(r.source, r.files))
	if sent := r.operations - before; err == nil && sent < changedFiles {
		err = fmt.Errorf("only %d documents were sent for %d changes", sent, changedFiles)
	}
	return r.operations - before, err
}

func (r *indexRun) sendPrepared(ctx context.Context, files []string) (sample, error) {
	r.dropIndex(ctx)
	if err := warm(ctx, r.dir, readContents); err != nil {
		return sample{}, err
	}
	start := time.Now()
	if _, err := r.must(ctx, http.MethodPut, "", r.definition); err != nil {
		return sample{}, err
	}
	var senders errgroup.Group
	senders.SetLimit(bulkSenders)
	for _, file := range files {
		senders.Go(func() error {
			body, err := os.ReadFile(file)
			if err == nil {
				_, err = r.must(ctx, http.MethodPost, "/_bulk?filter_path=errors", body)
			}
			return err
		})
	}
	err := senders.Wait()
	_, refreshErr := r.must(ctx, http.MethodPost, "/_refresh", nil)
	result := sample{elapsed: time.Since(start)}
	log.Printf("%9v  %d bulk files", result.elapsed.Round(time.Millisecond), len(files))
	return result, errors.Join(err, refreshErr, r.checkCount(ctx))
}

func (r *indexRun) checkCount(ctx context.Context) error {
	var counted struct{ Count int }
	text, err := r.must(ctx, http.MethodGet, "/_count", nil)
	if err == nil {
		err = json.Unmarshal(text, &counted)
	}
	if want := r.files + (r.files+filesPerDir-1)/filesPerDir; err == nil && counted.Count != want {
		return fmt.Errorf("the index has %d documents, not %d", counted.Count, want)
	}
	return err
}

// dropIndex needs no answer: an index that stayed would fail the next creation.
func (r *indexRun) dropIndex(ctx context.Context) {
	_, _, _ = r.ask(ctx, http.MethodDelete, "/"+r.index, nil)
	_, _, _ = r.ask(ctx, http.MethodDelete, "/_index_template/holdfast-"+r.index, nil)
}

// ServeHTTP is the recorder.
func (r *indexRun) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	status, reply, askErr := r.ask(request.Context(), request.Method, request.URL.RequestURI(), body)
	if err := errors.Join(err, askErr, r.record(request, body)); err != nil {
		http.Error(out, err.Error(), http.StatusBadGateway)
		return
	}
	out.WriteHeader(status)
	_, _ = out.Write(reply) // Holdfast notices a reply that is lost
}

func (r *indexRun) record(request *http.Request, body []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case request.Method == http.MethodPut && request.URL.Path == "/"+r.index:
		r.definition = body
	case strings.HasSuffix(request.URL.Path, "/_bulk"):
		file := filepath.Join(r.dir, fmt.Sprintf("bulk-%d.ndjson", len(r.bulkFiles)))
		r.bulkFiles, r.operations = append(r.bulkFiles, file), r.operations+bytes.Count(body, []byte(`"version_type"`))
		return os.WriteFile(file, body, 0o600)
	}
	return nil
}

// must makes a request of the index, which has to succeed.
func (r *indexRun) must(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	status, reply, err := r.ask(ctx, method, "/"+r.index+path, body)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s %s: status %d: %.500s", method, path, status, reply)
	}
	return reply, err
}

func (r *indexRun) ask(ctx context.Context, method, path string, body []byte) (status int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, r.server+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}
