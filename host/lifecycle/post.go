package lifecycle

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/events"
)

// nameBytesMax bounds a module's name.
const nameBytesMax = 64

// A postOffice carries messages between modules, and keeps their timers.
type postOffice struct {
	runtime *entity.Runtime
	inboxes []*inbox // in starting order

	ctx        context.Context // for Receive
	cancel     context.CancelFunc
	deliveries sync.WaitGroup

	queues Queues

	mu       sync.Mutex
	phase    events.Phase
	created  map[string]bool // durable queues
	stubs    []*stub
	opened   bool
	closed   bool
	received uint64
}

// An inbox is one module's place at the post office, and its module.Host. The
// office's mutex guards what changes.
type inbox struct {
	office *postOffice
	name   string
	owner  module.Module

	messages   []module.Message
	delivering bool
	timers     map[*timer]bool
}

type timer struct{ stop func() bool }

func newPostOffice(runtime *entity.Runtime, modules []module.Module) (*postOffice, error) {
	p := &postOffice{runtime: runtime, created: map[string]bool{}}
	for _, m := range modules {
		name := m.Name()
		if name == "" || len(name) > nameBytesMax || p.inbox(name) != nil {
			return nil, fmt.Errorf("module %q needs a name of its own, of 1 to %d bytes", name, nameBytesMax)
		}
		p.inboxes = append(p.inboxes, &inbox{office: p, name: name, owner: m, timers: map[*timer]bool{}})
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p, nil
}

func (p *postOffice) inbox(name string) *inbox {
	for _, box := range p.inboxes {
		if box.name == name {
			return box
		}
	}
	return nil
}

func (p *postOffice) find(name string) (module.Module, module.Host) {
	box := p.inbox(name)
	return box.owner, box
}

// enter is called before any module enters a phase. Delivery begins when they
// connect, with whatever was posted before.
func (p *postOffice) enter(phase events.Phase) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.phase = phase; phase {
	case events.PhaseRegistered:
		return p.checkStubs()
	case events.PhaseConnected:
		p.opened = true
		for _, box := range p.inboxes {
			box.deliverSoon()
		}
	default:
	}
	return nil
}

// close refuses further messages and stops the timers. It waits until those
// already accepted have been received or ctx ends, and drops any that are left.
func (p *postOffice) close(ctx context.Context) {
	p.mu.Lock()
	p.closed = true
	for _, box := range p.inboxes {
		for t := range box.timers {
			t.stop()
		}
		clear(box.timers)
	}
	p.mu.Unlock()

	defer p.cancel()
	defer context.AfterFunc(ctx, p.cancel)()
	p.deliveries.Wait()
}

// busy reports whether a module is being given its messages.
func (p *postOffice) busy(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inbox(name).delivering
}

// activity returns a number that grows with each message received.
func (p *postOffice) activity() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.received
}

// Post implements module.Host.
func (b *inbox) Post(to string, message module.Message) error {
	b.office.mu.Lock()
	defer b.office.mu.Unlock()
	if err := b.stamp(&message); err != nil {
		return err
	}
	target := b.office.inbox(to)
	switch {
	case target == nil:
		return fmt.Errorf("there is no module %q", to)
	case len(target.messages) >= module.InboxMax:
		return fmt.Errorf("the inbox of module %q is %w of %d messages", to, module.ErrLimit, module.InboxMax)
	}
	target.messages = append(target.messages, message)
	target.deliverSoon()
	return nil
}

// After implements module.Host.
func (b *inbox) After(delay time.Duration, message module.Message) (cancel func(), err error) {
	office := b.office
	office.mu.Lock()
	defer office.mu.Unlock()
	if err := b.stamp(&message); err != nil {
		return nil, err
	}
	// A timer that fires is never refused, so its place in the inbox is counted now.
	if len(b.timers) >= module.TimersMax || len(b.timers)+len(b.messages) >= module.TimersMax+module.InboxMax {
		return nil, fmt.Errorf("module %q is %w of %d timers", b.name, module.ErrLimit, module.TimersMax)
	}
	t := new(timer)
	b.timers[t] = true
	t.stop = office.runtime.Clock.AfterFunc(delay, func() {
		office.mu.Lock()
		defer office.mu.Unlock()
		if b.timers[t] {
			delete(b.timers, t)
			b.messages = append(b.messages, message)
			b.deliverSoon()
		}
	})
	return func() {
		office.mu.Lock()
		defer office.mu.Unlock()
		delete(b.timers, t)
		t.stop()
	}, nil
}

// stamp accepts a message from this inbox's module. It needs the office's mutex.
func (b *inbox) stamp(message *module.Message) error {
	if b.office.closed {
		return module.ErrTerminated
	}
	if size := len(message.Topic) + len(message.Body); size > module.MessageBytesMax {
		return fmt.Errorf("a message of %d bytes is %w of %d", size, module.ErrLimit, module.MessageBytesMax)
	}
	message.From = b.name
	return nil
}

// deliverSoon needs the office's mutex.
func (b *inbox) deliverSoon() {
	if b.delivering || !b.office.opened || len(b.messages) == 0 {
		return
	}
	b.delivering = true
	b.office.deliveries.Add(1)
	b.office.runtime.Go(func() {
		defer b.office.deliveries.Done()
		for message, more := b.next(); more; message, more = b.next() {
			b.deliver(message)
		}
	})
}

func (b *inbox) next() (message module.Message, more bool) {
	b.office.mu.Lock()
	defer b.office.mu.Unlock()
	b.office.received++
	if len(b.messages) == 0 || b.office.ctx.Err() != nil {
		b.messages, b.delivering = nil, false
		return message, false
	}
	message, b.messages = b.messages[0], b.messages[1:]
	return message, true
}

// deliver lets a panic cost only the one message.
func (b *inbox) deliver(message module.Message) {
	defer func() {
		if reason := recover(); reason != nil {
			b.office.runtime.Log.Error("module panicked", "module", b.name, "reason", reason, "stack", string(debug.Stack()))
		}
	}()
	b.owner.Receive(b.office.ctx, message)
}
