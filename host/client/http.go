package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/holdfast/holdfast/host/api"
)

// Error is a host's refusal or failure.
type Error struct {
	Status int // as in HTTP
	Detail string
}

func (e *Error) Error() string { return e.Detail }

// HasStatus says whether an error is a host's answer with one of the statuses.
func HasStatus(err error, status int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == status
}

// IncompleteError means that a download is whole but for what it says.
type IncompleteError struct{ Detail string }

func (e *IncompleteError) Error() string { return e.Detail }

// ErrHostGone means that the host stopped or died before it had answered.
var ErrHostGone = errors.New("the host went away")

// request is one call of the API.
type request struct {
	method string
	path   string
	query  url.Values
	body   []byte
}

func get(path string, query url.Values) request { return request{http.MethodGet, path, query, nil} }

func remove(path string) request { return request{method: http.MethodDelete, path: path} }

func post[T any](path string, body T) request { return withBody(http.MethodPost, path, body) }

func put[T any](path string, body T) request { return withBody(http.MethodPut, path, body) }

func withBody[T any](method, path string, body T) request {
	encoded, _ := json.Marshal(body) // the API's types always encode
	return request{method, path, nil, encoded}
}

// connection is the way to one host.
type connection struct {
	*http.Client
	// The base of a local host's URLs means nothing, and it takes no token.
	base, token string
	relay       relay
}

// exchange sends a request, and has read consume the reply to its end.
func exchange(ctx context.Context, over connection, r request, read func(io.Reader) error) error {
	outgoing, err := http.NewRequestWithContext(ctx, r.method, over.base+r.path+"?"+r.query.Encode(), bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	outgoing.Header.Set("Content-Type", "application/json")
	outgoing.Header.Set("TE", "trailers")
	if over.token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+over.token)
	}
	if over.relay.host != "" {
		outgoing.Header.Set(api.HeaderHost, over.relay.host)
	}
	reply, err := over.Do(outgoing)
	if err != nil {
		return lost(ctx, errors.Unwrap(err))
	}
	defer reply.Body.Close()
	if satellite := reply.Header.Get(api.HeaderHost); satellite != "" && over.relay.answeredBy != nil {
		over.relay.answeredBy(satellite)
	}
	if reply.StatusCode >= http.StatusMultipleChoices {
		return refusal(reply.StatusCode, readProblem(reply))
	}
	if err := read(replyBody{ctx, reply.Body}); err != nil {
		return err
	}
	if text, _ := url.PathUnescape(reply.Trailer.Get(api.TrailerError)); text != "" {
		statusText, detail, _ := strings.Cut(text, " ")
		status, _ := strconv.Atoi(statusText)
		return refusal(status, detail)
	}
	if text, _ := url.PathUnescape(reply.Trailer.Get(api.TrailerIncomplete)); text != "" {
		return &IncompleteError{text}
	}
	return nil
}

func refusal(status int, detail string) error {
	if status == http.StatusServiceUnavailable {
		return fmt.Errorf("%w: %s", ErrHostGone, detail)
	}
	return &Error{status, detail}
}

func readProblem(reply *http.Response) string {
	var problem huma.ErrorModel
	if json.NewDecoder(reply.Body).Decode(&problem) != nil || problem.Detail == "" {
		return "the host answered " + reply.Status
	}
	lines := []string{problem.Detail}
	for _, detail := range problem.Errors {
		lines = append(lines, detail.Location+": "+detail.Message)
	}
	return strings.Join(lines, "\n")
}

func lost(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %w", ErrHostGone, err)
}

// replyBody tells a failure to read the reply from one of whatever consumes it.
type replyBody struct {
	ctx  context.Context
	body io.Reader
}

func (b replyBody) Read(buffer []byte) (int, error) {
	n, err := b.body.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = lost(b.ctx, err)
	}
	return n, err
}

// eachValue reads a reply of any number of JSON values.
func eachValue[T any](visit func(T) error) func(io.Reader) error {
	return func(body io.Reader) error {
		for decoder := json.NewDecoder(body); ; {
			var value T
			if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if err := visit(value); err != nil {
				return err
			}
		}
	}
}

func into[T any](value *T) func(io.Reader) error {
	return eachValue(func(decoded T) error { *value = decoded; return nil })
}

// call makes a request that is safe to repeat, and does so if the host goes away.
func call[T any](ctx context.Context, c *Client, r request) (value T, err error) {
	err = c.persist(ctx, func() error { return exchange(ctx, c.http, r, into(&value)) })
	return value, err
}

// callOnce makes a request that is not safe to repeat: "NAME@latest" may mean another snapshot the second time.
func callOnce[T any](ctx context.Context, c *Client, r request) (value T, err error) {
	if err = exchange(ctx, c.http, r, into(&value)); errors.Is(err, ErrHostGone) {
		err = fmt.Errorf("%w; look whether it was done before you try again", err)
	}
	return value, err
}

// gather returns the lines of a reply that is known to be short.
func gather[T any](ctx context.Context, c *Client, r request) (all []T, err error) {
	err = exchange(ctx, c.http, r, eachValue(func(value T) error {
		all = append(all, value)
		return nil
	}))
	return all, err
}

// gatherAgain is gather for a request that is safe to repeat, and does so if the host goes away.
func gatherAgain[T any](ctx context.Context, c *Client, r request) (all []T, err error) {
	err = c.persist(ctx, func() (err error) {
		all, err = gather[T](ctx, c, r)
		return err
	})
	return all, err
}

// list returns all the pages of a list.
func list[T any](ctx context.Context, c *Client, path string, query url.Values) (items []T, err error) {
	for {
		page, err := call[api.Page[T]](ctx, c, get(path, query))
		if items = append(items, page.Items...); err != nil || page.Next == "" {
			return items, err
		}
		query.Set("after", page.Next)
	}
}
