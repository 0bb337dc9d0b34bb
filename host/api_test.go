package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/trees"
)

// plainClient calls a host through its socket as any HTTP client would.
type plainClient struct {
	t             *testing.T
	http          *http.Client
	source, store string
}

func startForPlainClient(t *testing.T) plainClient {
	t.Helper()
	// The state's path is too long for the address of a socket.
	settings, err := config.Load(config.Flags{Config: os.DevNull, State: filepath.Join(t.TempDir(), strings.Repeat("long", 40))})
	if err != nil {
		t.Fatal(err)
	}
	started, err := host.Start(t.Context(), host.Options{Config: settings, Purpose: host.RunJobs, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := started.Stop(); err != nil {
			t.Error(err)
		}
	})
	dialer := host.NewSocketDialer(settings.State)
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dialer.Dial(ctx) }}
	return plainClient{t, &http.Client{Transport: transport}, t.TempDir(), settings.Store}
}

// call gets a path or, with a body, posts to it. The error is that of reading the reply.
func (c plainClient) call(path, body string) (status int, text string, err error) {
	c.t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, "http://holdfast"+path, strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	reply, err := c.http.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(data), err
}

func (c plainClient) want(status int, path, body string) string {
	c.t.Helper()
	got, text, err := c.call(path, body)
	if got != status || err != nil {
		c.t.Fatalf("%s %s: status %d, want %d: %s: %v", path, body, got, status, text, err)
	}
	return text
}

func (c plainClient) backUp(dataset string, job int) {
	c.t.Helper()
	c.want(http.StatusOK, "/v1/backups", fmt.Sprintf(`{"job": "%016x", "dataset": %q, "directory": %q}`, job, dataset, c.source))
	if updates := c.want(http.StatusOK, fmt.Sprintf("/v1/jobs/%016x/updates", job), ""); !strings.Contains(updates, `"status":"done"`) {
		c.t.Fatal(updates)
	}
}

func TestRepeatedRequestsMakeOneSnapshotAndPagesListEachOnce(t *testing.T) {
	c := startForPlainClient(t)
	for job, dataset := range []string{"a@1", "b", "a@1", "b", "b"} {
		c.backUp(dataset, job)
		c.backUp(dataset, job)
	}
	var listed []string
	for after, more := "", true; more; more = after != "" {
		var page api.Page[api.Snapshot]
		if err := json.Unmarshal([]byte(c.want(http.StatusOK, "/v1/snapshots?limit=2&after="+after, "")), &page); err != nil || len(page.Items) > 2 {
			t.Fatal(page, err)
		}
		for _, item := range page.Items {
			listed = append(listed, item.Snapshot)
		}
		after = page.Next
	}
	if want := []string{"a@1@1", "a@1@2", "b@1", "b@2", "b@3"}; !slices.Equal(listed, want) {
		t.Errorf("listed %q, want %q", listed, want)
	}
}

func TestWrongRequestsHaveTheirStatus(t *testing.T) {
	c := startForPlainClient(t)
	c.backUp("data", 1)
	if document := c.want(http.StatusOK, "/openapi.json", ""); !strings.Contains(document, "/v1/backups") {
		t.Error("the API does not describe its backups")
	}
	c.want(http.StatusBadRequest, "/v1/backups", `{"dataset": "other", "directory": "relative"}`)
	c.want(http.StatusBadRequest, "/v1/backups", `{"dataset": "a/b"}`)
	c.want(http.StatusUnprocessableEntity, "/v1/backups", `{"dataset": "data", "unknown": 1}`)
	c.want(http.StatusNotFound, "/v1/backups", `{"dataset": "other"}`)
	c.want(http.StatusBadRequest, "/v1/restores", `{"snapshot": "data@1", "to": "relative"}`)
	c.want(http.StatusBadRequest, "/v1/snapshots/data/walk", "")
	c.want(http.StatusNotFound, "/v1/snapshots/data@2/walk", "")
	c.want(http.StatusNotFound, "/v1/jobs/ffff", "")
}

func TestDownloadThatMeetsDamageCannotPassForWhole(t *testing.T) {
	c := startForPlainClient(t)
	const size = 4 << 20
	trees.Write(t, c.source, map[string]string{"file": string(trees.Noise(1, size))})
	c.backUp("data", 1)
	packs, _ := filepath.Glob(filepath.Join(c.store, "packs", "*"))
	for _, pack := range packs {
		if data, _ := os.ReadFile(pack); len(data) > size {
			data[size*9/10] ^= 1
			if err := os.WriteFile(pack, data, 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	if status, text, err := c.call("/v1/snapshots/data@1/content?path=file", ""); status == http.StatusOK && err == nil {
		t.Errorf("%d of %d bytes came as a whole reply", len(text), size)
	}
}
