package simulator

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
)

var errKilled = errors.New("the process has been killed")

// A process is one run of the host, and the product's entity.Environment. Once it is dead, each method is the real thing.
type process struct {
	host
	world *world
	// ctx ends when the process is told to stop, or dies.
	ctx  context.Context
	stop context.CancelFunc
	dead atomic.Bool
}

func newProcess(w *world) *process {
	p := &process{world: w}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p
}

func (p *process) alive() bool { return !p.dead.Load() }

func (p *process) environment() entity.Environment {
	return entity.Environment{
		Clock: p, Random: p, Await: p.await, Log: slog.New(panicLog{slog.DiscardHandler, p}),
		Go:      func(work func()) { p.AfterFunc(0, work) },
		NewLock: func() entity.RWLocker { return &lock{process: p} },
	}
}

// Now implements entity.Clock.
func (p *process) Now() time.Time {
	if !p.alive() {
		return time.Now()
	}
	defer p.world.handOver.Add(1)
	return p.world.machine.now()
}

// AfterFunc implements entity.Clock.
func (p *process) AfterFunc(delay time.Duration, work func()) (stop func() bool) {
	if !p.alive() {
		return time.AfterFunc(delay, work).Stop
	}
	defer p.world.handOver.Add(1)
	return p.world.add(&task{owner: p, start: func() { go work() }}, delay).stop
}

// spawn runs work as a task of the process, also if that has died by then. The simulation does not end before it has.
func (p *process) spawn(work func()) {
	running := &p.world.machine.running
	running.Add(1)
	p.AfterFunc(0, func() {
		defer running.Done()
		work()
	})
}

// Read is the source of ids.
func (p *process) Read(buffer []byte) (int, error) {
	if !p.alive() {
		return rand.Read(buffer)
	}
	defer p.world.handOver.Add(1)
	return p.world.ids.Read(buffer)
}

// sleep lets other tasks run, and says whether the process has survived that.
func (p *process) sleep(delay time.Duration) (alive bool) {
	if p.alive() {
		resume := make(chan struct{})
		p.world.add(&task{owner: p, start: func() { close(resume) }}, delay)
		<-resume
	}
	return p.alive()
}

// block lets other tasks run until a condition has held or ctx has ended, and says whether the process has survived that.
func (p *process) block(ctx context.Context, until func() bool) (alive bool) {
	if !p.alive() {
		return false
	}
	if deadline, limited := ctx.Deadline(); limited {
		p.world.after(time.Until(deadline), func() {}) // conditions are looked at only between tasks
	}
	resume := make(chan struct{})
	p.world.blocked = append(p.world.blocked, blocked{
		&task{owner: p, start: func() { close(resume) }}, func() bool { return ctx.Err() != nil || until() },
	})
	<-resume
	return p.alive()
}

// idle lets other tasks run until ctx has ended or the process has died, and says whether it is alive.
func (p *process) idle(ctx context.Context) (alive bool) {
	return p.block(ctx, func() bool { return false })
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (p *process) await(ctx context.Context, ready <-chan struct{}) error {
	if !p.block(ctx, func() bool { return isClosed(ready) }) {
		select {
		case <-ready:
		case <-ctx.Done():
		}
	}
	if isClosed(ready) {
		return nil
	}
	return context.Cause(ctx)
}

// A lock is an entity.RWLocker that waits through the scheduler. synctest cannot see past a goroutine that waits for a
// sync.Mutex.
type lock struct {
	process *process

	mu       sync.Mutex // for when the process is dead
	holders  int        // -1 for a writer
	released chan struct{}
}

func (l *lock) acquire(ctx context.Context, exclusive bool) error {
	for {
		l.mu.Lock()
		free := l.holders == 0 || l.holders > 0 && !exclusive
		switch {
		case free && exclusive:
			l.holders = -1
		case free:
			l.holders++
		case l.released == nil:
			l.released = make(chan struct{})
		}
		released := l.released
		l.mu.Unlock()
		if free {
			return nil
		}
		if err := l.process.await(ctx, released); err != nil {
			return err
		}
	}
}

func (l *lock) Unlock() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holders = max(l.holders-1, 0); l.released != nil {
		close(l.released)
		l.released = nil
	}
}

// Close lets a lock stand for the store's.
func (l *lock) Close() error { l.Unlock(); return nil }
func (l *lock) Lock()        { _ = l.acquire(context.Background(), true) }
func (l *lock) RLock()       { _ = l.acquire(context.Background(), false) }
func (l *lock) RUnlock()     { l.Unlock() }

// panicLog ends the run if the product recovers from a panic.
type panicLog struct {
	slog.Handler
	process *process
}

func (panicLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }

func (l panicLog) Handle(_ context.Context, record slog.Record) error {
	if l.process.alive() && strings.HasSuffix(record.Message, "panicked") {
		lines := []string{record.Message}
		for attribute := range record.Attrs {
			lines = append(lines, attribute.String())
		}
		l.process.world.violate("%s", strings.Join(lines, "\n"))
	}
	return nil
}
