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
	workers     sync.WaitGroup
	places      chan struct{}
	acknowledge func(acknowledged) error

	filling  *batch
	inFlight []*batch // oldest first
	// units counts those that have been added, and failure is why no more can be.
	units   uint64
	failure error
}

type batch struct {
	elastic.Batch
	// units is the count at its end, and size how many of them are in it.
	units, size uint64
	outcome     elastic.Outcome
	sent        chan error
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
	p := &pump{
		transfer: t, ctx: ctx, places: make(chan struct{}, t.Index.Workers),
		acknowledge: acknowledge, filling: &batch{},
	}
	defer p.workers.Wait()
	defer cancel()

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
	for p.failure == nil && len(p.inFlight) > 0 && (len(p.inFlight) >= p.Index.Workers+p.Index.QueueDepth || len(p.inFlight[0].sent) > 0) {
		p.filling = p.collect()
	}
	return p.failure
}

func (p *pump) dispatch() {
	b := p.filling
	b.units, b.sent = p.units, make(chan error, 1)
	p.inFlight = append(p.inFlight, b)
	retrying := elastic.Retrying{Times: *p.Index.Retries, Sleep: p.sleep}
	p.workers.Add(1)
	p.runtime.Go(func() {
		defer p.workers.Done()
		p.places <- struct{}{}
		b.sent <- p.server.Send(p.ctx, p.Index.IndexName, &b.Batch, retrying, &b.outcome)
		<-p.places
	})
}

// await waits for a batch to be sent, and does not let the server decide how long the store stays locked.
func (p *pump) await(b *batch) error {
	if len(b.sent) == 0 && p.objects.reader != nil {
		elapsed, stop := p.runtime.After(p.objects.holdLeft())
		defer stop()
		select {
		case err := <-b.sent:
			return err
		case <-elapsed:
			p.objects.letGo()
		}
	}
	return <-b.sent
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
