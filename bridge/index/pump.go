package index

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/bridge/elastic"
	"github.com/holdfast/holdfast/events"
)

// pump gathers operations into batches, and has a pool of workers send them.
//
// It owns a fixed number of batches, which go round: filled, sent, acknowledged, filled again. So it holds at most
// workers plus queue depth of them, and they are acknowledged in the order in which they were filled. The producer does
// the acknowledging whenever it needs an empty batch, which keeps the feed's state in one goroutine.
type pump struct {
	*transfer
	ctx         context.Context
	acknowledge func(acknowledged) error

	filling  *batch
	inFlight []*batch // oldest first
	// units counts those that have been added, and failure is why no more can be.
	units   uint64
	failure error

	// Workers come and go, so that nothing here blocks except through the runtime.
	mu      sync.Mutex
	unsent  []*batch
	workers int
}

type batch struct {
	elastic.Batch
	// units is the count at its end, and size how many of them are in it.
	units, size uint64
	outcome     elastic.Outcome
	// sent is closed once outcome and err are set.
	sent chan struct{}
	err  error
}

func (b *batch) isSent() bool {
	select {
	case <-b.sent:
		return true
	default:
		return false
	}
}

// acknowledged says that the server has dealt with every operation of the first units.
type acknowledged struct {
	units uint64
	Rejects
	superseded bool
}

// sourceError is a failure to produce operations, and not one to send them.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// pump sends what produce adds, and returns when all of that is acknowledged or something has failed.
func (t *transfer) pump(ctx context.Context, produce func(*pump) error, acknowledge func(acknowledged) error) error {
	ctx, cancel := context.WithCancel(ctx)
	p := &pump{transfer: t, ctx: ctx, acknowledge: acknowledge, filling: &batch{}}
	defer func() {
		cancel()
		for _, b := range p.inFlight {
			_ = p.await(b) // it is sent again
		}
	}()

	produced := produce(p)
	t.objects.letGo()
	if p.failure == nil && produced == nil && p.filling.Size() > 0 {
		p.dispatch()
	}
	for p.failure == nil && len(p.inFlight) > 0 {
		p.collect()
	}
	if p.failure != nil || produced == nil {
		return p.failure
	}
	return sourceError{produced}
}

func (p *pump) add(operation elastic.Operation) { p.filling.Add(operation) }

// endUnit ends the operations that belong together, such as those of one change.
func (p *pump) endUnit() error {
	p.units++
	if p.filling.size++; p.filling.Size() < int(p.Index.BatchSize) {
		return nil
	}
	p.dispatch()
	p.filling = &batch{}
	// Those that have been sent are collected without waiting, so that progress is recorded as it is made.
	for p.failure == nil && len(p.inFlight) > 0 && (len(p.inFlight) >= p.Index.Workers+p.Index.QueueDepth || p.inFlight[0].isSent()) {
		p.filling = p.collect()
	}
	return p.failure
}

func (p *pump) dispatch() {
	b := p.filling
	b.units, b.sent = p.units, make(chan struct{})
	p.inFlight = append(p.inFlight, b)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unsent = append(p.unsent, b); p.workers < p.Index.Workers {
		p.workers++
		p.runtime.Go(p.work)
	}
}

func (p *pump) work() {
	retrying := elastic.Retrying{Times: *p.Index.Retries, Sleep: p.runtime.Sleep}
	for b := p.nextUnsent(); b != nil; b = p.nextUnsent() {
		b.err = p.server.Send(p.ctx, p.Index.IndexName, &b.Batch, retrying, &b.outcome)
		close(b.sent)
	}
}

// nextUnsent returns nil to a worker that is to end.
func (p *pump) nextUnsent() (b *batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.unsent) == 0 {
		p.workers--
		return nil
	}
	b, p.unsent = p.unsent[0], p.unsent[1:]
	return b
}

// await waits for a batch to be sent, and does not let the server decide how long the store stays locked.
func (p *pump) await(b *batch) error {
	regardless := context.WithoutCancel(p.ctx) // the worker has the batch until it notices
	if !b.isSent() && p.objects.reader != nil {
		holding, expire := p.runtime.WithTimeout(regardless, p.objects.holdLeft(), nil)
		defer expire()
		if p.runtime.Await(holding, b.sent) != nil {
			p.objects.letGo()
		}
	}
	if !b.isSent() {
		_ = p.runtime.Await(regardless, b.sent) // that context never ends
	}
	return b.err
}

// collect waits for the oldest batch, acknowledges it, and returns it empty.
func (p *pump) collect() *batch {
	b := p.inFlight[0]
	p.inFlight = p.inFlight[1:]
	if p.failure = p.await(b); p.failure != nil {
		return b
	}
	done := acknowledged{units: b.units, Rejects: Rejects{Rejected: uint64(len(b.outcome.Rejected))}, superseded: b.outcome.Superseded > 0}
	for _, rejection := range b.outcome.Rejected[:min(len(b.outcome.Rejected), RejectionsMax)] {
		const pathBytesMax = 1024
		done.Rejections = append(done.Rejections, events.Rejection{Path: rejection.Path[:min(len(rejection.Path), pathBytesMax)], Reason: rejection.Reason})
		workspace.Notice(p.run, slog.LevelWarn, rejection.Path, errors.New("rejected by the index: "+rejection.Reason))
	}
	p.failure = p.acknowledge(done)
	p.job.Result.Sent, p.job.Result.Rejected = p.job.Result.Sent+b.size, p.job.Result.Rejected+done.Rejected
	p.meter.Add(b.size, 0)
	b.Reset()
	b.size, b.outcome = 0, elastic.Outcome{}
	return b
}
