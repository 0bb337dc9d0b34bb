package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/host/lifecycle"
)

// startWithQueues starts module a, which has a stub for the queue "work", and b, which creates that queue.
func (f *fixture) startWithQueues(stub *module.Stub, handle module.Handler) (*lifecycle.Group, error) {
	f.hooks["a.configure"] = func() (err error) {
		*stub, err = f.hosts["a"].CreateStub("work")
		return err
	}
	if handle != nil {
		f.hooks["b.configure"] = func() error { return f.hosts["b"].CreateQueue("work", handle) }
	}
	engine, err := queue.New(f.runtime, new(job.Registry), queue.Options{})
	check(f.t, err)
	return lifecycle.Start(f.t.Context(), f.runtime, lifecycle.Options{Queues: engine.Messages()}, engine.Module(), probe{f, "a"}, probe{f, "b"})
}

func TestQueuesAreCreatedWhileConfiguringAndOpenFromInitialisation(t *testing.T) {
	f := newFixture(t, vfs.NewMem())
	var stub module.Stub
	accept := func(context.Context, module.Delivery) error { return nil }
	want := func(want, got error) error {
		if !errors.Is(got, want) {
			return fmt.Errorf("want %w: %w", want, got)
		}
		return nil
	}
	post := func() error { return stub.Post(t.Context(), module.Message{}) }
	f.hooks["a.register"] = func() error { return want(module.ErrPhase, post()) }
	f.hooks["b.register"] = func() error {
		_, err := f.hosts["b"].CreateStub("work")
		return errors.Join(want(module.ErrPhase, err), want(module.ErrPhase, f.hosts["b"].CreateQueue("late", accept)))
	}
	f.hooks["a.initialise"], f.hooks["a.shutdown"] = post, post
	f.hooks["b.start"] = func() error {
		check(t, stub.Post(t.Context(), module.Message{Body: make([]byte, module.MessageBytesMax)}))
		return want(module.ErrLimit, stub.Post(t.Context(), module.Message{Body: make([]byte, module.MessageBytesMax+1)}))
	}
	f.hooks["a.terminate"] = func() error { return want(module.ErrTerminated, post()) }
	group, err := f.startWithQueues(&stub, accept)
	check(t, err)
	check(t, group.Stop(t.Context()))
}

func TestStubForNoQueueStopsTheHost(t *testing.T) {
	_, err := newFixture(t, vfs.NewMem()).startWithQueues(new(module.Stub), nil)
	if err == nil || !strings.Contains(err.Error(), `module "a" could not be configured: no module has created queue "work"`) {
		t.Error(err)
	}
}

func TestMessagesKeepTheirOrderThroughFailuresAndARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, vfs.NewMem())
		var stub module.Stub
		group, err := f.startWithQueues(&stub, func(_ context.Context, delivery module.Delivery) error {
			if delivery.Topic == "2" {
				panic("broken")
			}
			return probe{f, "b"}.call("took:" + delivery.From + delivery.Topic)
		})
		check(t, err)
		for _, topic := range []string{"1", "2", "3"} {
			check(t, stub.Post(t.Context(), module.Message{Topic: topic}))
		}
		time.Sleep(time.Minute)
		check(t, group.Stop(t.Context()))

		group, err = f.startWithQueues(&stub, func(_ context.Context, delivery module.Delivery) error {
			return probe{f, "b"}.call("took:later" + delivery.Topic)
		})
		check(t, err)
		time.Sleep(10 * time.Minute)
		check(t, group.Stop(t.Context()))
		if got := f.called("took"); got != "b.took:a1 b.took:later2 b.took:later3" {
			t.Error(got)
		}
	})
}
