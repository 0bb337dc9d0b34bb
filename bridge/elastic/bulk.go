package elastic

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// Operation writes or deletes one document, unless the server has a later version of it.
type Operation struct {
	// Index is empty for the batch's own.
	Index, ID string
	Version   uint64
	// Document is nil for a deletion.
	Document *Document
	// Path says what a rejection is about.
	Path string
}

// Batch is operations as a bulk request has them. The zero value is empty.
type Batch struct {
	body  []byte
	items []item
}

type item struct {
	start, end int
	path       string
}

// Add appends an operation.
func (b *Batch) Add(operation Operation) {
	start := len(b.body)
	b.body = operation.appendTo(b.body)
	b.items = append(b.items, item{start, len(b.body), operation.Path})
}

// Size returns the length of the request's body.
func (b *Batch) Size() int { return len(b.body) }

// Reset empties the batch, and keeps its memory.
func (b *Batch) Reset() { b.body, b.items = b.body[:0], b.items[:0] }

// only returns a batch of some of the operations.
func (b *Batch) only(items []item) *Batch {
	some := &Batch{}
	for _, each := range items {
		start := len(some.body)
		some.body = append(some.body, b.body[each.start:each.end]...)
		some.items = append(some.items, item{start, len(some.body), each.path})
	}
	return some
}

// Rejection is a document that the server will never take as it is.
type Rejection struct{ Path, Reason string }

// Outcome is what became of a batch's operations that did not simply succeed.
type Outcome struct {
	Rejected []Rejection
	// Superseded counts documents of which the server has a later version.
	Superseded int
}

// Retrying says how often to try again, and how to wait in between.
type Retrying struct {
	Times int
	Sleep func(context.Context, time.Duration) error
}

const retryPauseMin = 200 * time.Millisecond

// Send returns once each operation has been applied or rejected for good. It sends again those that failed for any other
// reason, and counts only the tries in which none got through.
func (c *Client) Send(ctx context.Context, index string, batch *Batch, retrying Retrying, outcome *Outcome) error {
	for tries := 0; len(batch.items) > 0; tries++ {
		again, err := c.sendOnce(ctx, index, batch, outcome)
		if hasStatus(err, http.StatusRequestEntityTooLarge) {
			return c.sendHalves(ctx, index, batch, retrying, outcome, err)
		}
		if len(again) < len(batch.items) {
			batch, tries = batch.only(again), 0
		}
		if err == nil {
			return nil
		}
		if tries >= retrying.Times || hasStatus(err, http.StatusUnauthorized) || hasStatus(err, http.StatusForbidden) || ctx.Err() != nil {
			return err
		}
		if err := retrying.Sleep(ctx, retryPauseMin<<min(tries, 7)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) sendHalves(ctx context.Context, index string, batch *Batch, retrying Retrying, outcome *Outcome, tooLarge error) error {
	half := len(batch.items) / 2
	// An ordinary document that is too large means a server that takes nothing, and that is no fault of the document.
	const ordinaryBytesMax = 16 << 10
	if half == 0 && batch.Size() <= ordinaryBytesMax {
		return tooLarge
	}
	if half == 0 {
		outcome.Rejected = append(outcome.Rejected, Rejection{batch.items[0].path, "it is larger than the server takes in one request"})
		return nil
	}
	if err := c.Send(ctx, index, batch.only(batch.items[:half]), retrying, outcome); err != nil {
		return err
	}
	return c.Send(ctx, index, batch.only(batch.items[half:]), retrying, outcome)
}

type itemReply struct {
	Status int
	Error  *Cause
}

// sendOnce returns the operations that are to be sent again, and why.
func (c *Client) sendOnce(ctx context.Context, index string, batch *Batch, outcome *Outcome) (again []item, err error) {
	reply, err := perform[struct {
		Errors *bool
		Items  json.RawMessage
	}](ctx, c, slowTimeout, esapi.BulkRequest{
		Index: index, Body: bytes.NewReader(batch.body),
		FilterPath: []string{"errors", "items.*.status", "items.*.error.type", "items.*.error.reason"},
	})
	if err == nil && reply.Errors != nil && !*reply.Errors {
		return nil, nil
	}
	var items []struct{ Index, Delete itemReply }
	if err == nil && (json.Unmarshal(reply.Items, &items) != nil || len(items) != len(batch.items)) {
		err = fmt.Errorf("%s has answered for %d of %d operations", c.address, len(items), len(batch.items))
	}
	if err != nil {
		return batch.items, err
	}
	for i, either := range items {
		result := either.Index
		if result.Status == 0 {
			result = either.Delete
		}
		refusal := &Error{Status: result.Status}
		if result.Error != nil {
			refusal.Cause = *result.Error
		}
		switch {
		case result.Status/100 == 2, result.Status == http.StatusNotFound && result.Error == nil: // it was deleted before
		case result.Status == http.StatusConflict:
			outcome.Superseded++
		case result.Status == http.StatusBadRequest && refusal.Type != "index_closed_exception":
			outcome.Rejected = append(outcome.Rejected, Rejection{batch.items[i].path, refusal.Error()})
		default:
			again, err = append(again, batch.items[i]), fmt.Errorf("%s: %w", c.address, refusal)
		}
	}
	return again, err
}
