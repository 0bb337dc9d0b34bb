package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/host/api"
)

// clients is how many requests are under way at once.
const clients = 16

func socketClient(state string) *http.Client {
	return &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DisableKeepAlives: true, // a kept connection could be to a host that has since been killed
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(state, "socket"))
		},
	}}
}

// call calls a route such as "GET /v1/queue". A nil body is none.
func call[Out, In any](client *http.Client, route string, body *In) (out Out, err error) {
	var text []byte
	if body != nil {
		if text, err = json.Marshal(body); err != nil {
			return out, err
		}
	}
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, "http://holdfast"+path, bytes.NewReader(text))
	if err != nil {
		return out, err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := client.Do(request)
	if err != nil {
		return out, err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		problem, _ := io.ReadAll(reply.Body)
		return out, fmt.Errorf("%s: %s: %s", route, reply.Status, problem)
	}
	return out, json.NewDecoder(reply.Body).Decode(&out)
}

func get[Out any](client *http.Client, path string) (Out, error) {
	return call[Out, struct{}](client, "GET "+path, nil)
}

// list returns all pages of a path that has a query.
func list[T any](client *http.Client, path string) (items []T, err error) {
	for after := ""; ; {
		page, err := get[api.Page[T]](client, path+after)
		if items, after = append(items, page.Items...), "&after="+page.Next; err != nil || page.Next == "" {
			return items, err
		}
	}
}

func inParallel(count int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(clients)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
