// Package monitor tells the outside how jobs go: in the log, as metrics, and by notices of failure and recovery.
package monitor

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/memory"
	"github.com/holdfast/holdfast/projections"
)

// Monitor is a module that follows the journal.
type Monitor struct {
	module.Base
	Runtime  *entity.Runtime
	Engine   *queue.Engine
	Settings func() *config.Config
	// Metrics is nil in a host for one command, which logs no jobs either: the command says how its own went.
	Metrics *Metrics

	stop      context.CancelFunc
	following sync.WaitGroup

	announcing sync.Mutex
	announced  map[projections.Subject]string
}

// Name implements module.Module.
func (*Monitor) Name() string { return "monitor" }

// Initialise begins to follow the journal, before any job can run.
func (m *Monitor) Initialise(context.Context) error {
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	ended, head := make(chan struct{}, 1), m.Runtime.Journal.Head()
	ended <- struct{}{} // the host before may have died between a job's end and its notice
	m.following.Go(func() { m.follow(ctx, head, ended) })
	m.following.Go(func() { m.afterJobs(ctx, ended) })
	return nil
}

// Terminate implements module.Module.
func (m *Monitor) Terminate(context.Context) error {
	if m.stop != nil {
		m.stop()
	}
	m.following.Wait()
	return nil
}

func (m *Monitor) follow(ctx context.Context, after uint64, ended chan<- struct{}) {
	for event, err := range m.Runtime.Journal.Subscribe(ctx, after) {
		if err != nil {
			return
		}
		if kind := event.Payload.Type(); kind != events.TypeJobEnded && kind != events.TypeJobWaiting {
			continue
		}
		if found, err := m.Engine.Get(strings.TrimPrefix(event.Stream, events.JobStreamPrefix)); err == nil && m.Metrics != nil {
			m.report(ctx, event, found)
		}
		select {
		case ended <- struct{}{}:
		default:
		}
	}
}

func (m *Monitor) report(ctx context.Context, event events.Event, j projections.Job) {
	log := m.Runtime.Log.With("job", j.ID, "kind", j.Kind)
	if j.Dataset != "" {
		log = log.With("dataset", j.Dataset)
	}
	switch e := event.Payload.(type) {
	case *events.JobWaiting:
		log.WarnContext(ctx, "job waiting", "reason", e.Reason, "retry_at", e.RetryAt)
	case *events.JobEnded:
		status := projections.StatusOf(e.Outcome)
		m.Metrics.observe(j, status)
		for _, message := range j.Messages {
			if message.Level >= slog.LevelWarn {
				log.Log(ctx, message.Level, "job message", "text", message.Text)
			}
		}
		if status == projections.Failed {
			log.ErrorContext(ctx, "job failed", "error", j.Error)
		} else {
			log.InfoContext(ctx, "job ended", "status", status, "took", j.Took().Round(time.Millisecond))
		}
	}
}

// announcePause bounds how often the queue is summed up, however fast jobs end.
const announcePause = 100 * time.Millisecond

func (m *Monitor) afterJobs(ctx context.Context, ended <-chan struct{}) {
	rest := time.NewTimer(memory.RestAfter)
	defer rest.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-rest.C:
			if m.Metrics != nil && m.Engine.Idle() {
				memory.Release()
			}
		case <-ended:
			rest.Reset(memory.RestAfter)
			if err := m.Announce(ctx); err != nil && ctx.Err() == nil {
				m.Runtime.Log.Error("a notice could not be queued", "error", err)
			}
			select {
			case <-time.After(announcePause):
			case <-ctx.Done():
			}
		}
	}
}
