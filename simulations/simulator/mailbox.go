package simulator

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/holdfast/holdfast/actors/module"
)

// mailbox is a module with a durable queue. What it was told is posted arrives at least once, and in order.
type mailbox struct {
	*world
	posted    int
	accepted  []string        // the topics of those that were acknowledged, and have yet to arrive
	delivered map[string]bool // by topic
	stub      module.Stub     // of the latest process
}

func newMailbox(w *world) feature {
	m := &mailbox{world: w, delivered: map[string]bool{}}
	return feature{
		verbs: []verb{{name: "post", weight: 3, do: func(*arguments) { m.post() }}},
		wire:  func(p *process) { p.modules = append(p.modules, &mailboxModule{mailbox: m, process: p}) },
		owed: func() string {
			if len(m.accepted) > 0 {
				return "message " + m.accepted[0] + " has not arrived"
			}
			return ""
		},
	}
}

func (m *mailbox) post() {
	m.posted++
	topic := strconv.Itoa(m.posted)
	ask(m.world, "message "+topic, func(p *process) (struct{}, bool) {
		// The message is behind all that were acknowledged before it was posted.
		behind := ""
		if len(m.accepted) > 0 {
			behind = m.accepted[len(m.accepted)-1]
		}
		return struct{}{}, m.stub.Post(p.ctx, module.Message{Topic: topic, Body: []byte(behind)}) == nil
	}, func(struct{}) {
		if !m.delivered[topic] {
			m.accepted = append(m.accepted, topic)
		}
	})
}

type mailboxModule struct {
	module.Base
	mailbox *mailbox
	process *process
}

func (*mailboxModule) Name() string { return "mailbox" }

func (m *mailboxModule) Configure(_ context.Context, host module.Host) error {
	stub, err := host.CreateStub(m.Name())
	if m.process.alive() {
		m.mailbox.stub = stub
	}
	return errors.Join(err, host.CreateQueue(m.Name(), m.deliver))
}

func (m *mailboxModule) deliver(_ context.Context, delivery module.Delivery) error {
	box := m.mailbox
	if !m.process.alive() || box.percent(20) {
		return errors.New("not now")
	}
	box.note("message %s arrives", delivery.Topic)
	if behind := string(delivery.Body); behind != "" && !box.delivered[behind] {
		box.violate("message %s has overtaken message %s", delivery.Topic, behind)
	}
	box.delivered[delivery.Topic] = true
	box.accepted = slices.DeleteFunc(box.accepted, func(topic string) bool { return topic == delivery.Topic })
	return nil
}
