package eventstore

import (
	"context"
	"strings"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/config"
)

// linger lets events gather, so that a busy host sends a few large appends and not many small ones.
const linger = 50 * time.Millisecond

// Bridge is the module that runs a Copier in a daemon. None of its phases waits for the server.
type Bridge struct {
	module.Base
	runtime *entity.Runtime
	url     config.EventStoreURL
	copier  *Copier

	stop    context.CancelFunc
	stopped chan struct{} // nil until it is started
}

// New returns the bridge of the host of that name. It closes the server in the end, if that is a Client.
func New(runtime *entity.Runtime, server Server, host string, settings config.EventStore) *Bridge {
	return &Bridge{runtime: runtime, url: settings.URL, copier: NewCopier(Options{
		Journal: runtime.Journal, Server: server, Host: host, Backlog: uint64(settings.Backlog), TakeOver: settings.TakeOver,
		Now: runtime.Clock.Now, Random: runtime.Random, Log: runtime.Log,
	})}
}

// Name implements module.Module.
func (*Bridge) Name() string { return "eventstore" }

// Status says how far the copy has got.
func (b *Bridge) Status() Status { return b.copier.Status() }

// Start implements module.Module.
func (b *Bridge) Start(context.Context) error {
	if user, _ := b.url.Credentials(); user != "" && strings.Contains(strings.ToLower(b.url.String()), "tls=false") {
		b.runtime.Log.Warn("EventStoreDB is reached without TLS, so its user and password are not sent")
	}
	var ctx context.Context
	ctx, b.stop = context.WithCancel(context.Background())
	b.stopped = make(chan struct{})
	b.runtime.Go(func() {
		defer close(b.stopped)
		b.run(ctx)
	})
	return nil
}

// Terminate abandons any call. What has not been copied is copied by the next run.
func (b *Bridge) Terminate(context.Context) error {
	if b.stopped == nil {
		return nil
	}
	b.stop()
	_ = b.runtime.Await(context.Background(), b.stopped) // fails only by its context
	release(b.copier.Server)
	if err := b.copier.Close(); err != nil {
		b.runtime.Log.Warn("the journal could not note how far EventStoreDB has got", "error", err)
	}
	return nil
}

func (b *Bridge) run(ctx context.Context) {
	for ctx.Err() == nil {
		pause, caughtUp := b.copier.Step(ctx)
		if caughtUp {
			b.wait(ctx, RecheckEvery, b.runtime.Journal.Advanced(b.copier.Status().Copied))
			pause = linger
		}
		b.wait(ctx, pause, nil)
	}
}

func (b *Bridge) wait(ctx context.Context, delay time.Duration, sooner <-chan struct{}) {
	ctx, elapse := b.runtime.WithTimeout(ctx, delay, nil)
	defer elapse()
	_ = b.runtime.Await(ctx, sooner) // whichever comes first, the wait is over
}
