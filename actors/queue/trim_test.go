package queue_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/projections"
)

var forgetful = queue.Options{Keep: projections.Keep{Jobs: 3, RecentMax: 3}, TrimInterval: 20}

// wantBounded allows for the jobs kept, one of a streak, and those since the last trim.
func (h *host) wantBounded() {
	h.t.Helper()
	check(h.t, h.Drain(h.t.Context()))
	page, err := h.List(projections.Filter{})
	check(h.t, err)
	view, err := h.runtime.Journal.View()
	check(h.t, err)
	defer view.Close()
	if len(page.Jobs) < 3 || len(page.Jobs) > 16 || view.Extent().Count() > 90 {
		h.t.Errorf("%d jobs are listed, and the journal has %+v", len(page.Jobs), view.Extent())
	}
	h.wantNoDifferences()
}

func (h *host) wantNoDifferences() {
	if found, err := h.Check(h.t.Context()); err != nil || len(found) > 0 {
		h.t.Errorf("check: %v, %v", found, err)
	}
}

func (h *host) runToEnd(count int) {
	for range count {
		_, err := h.Wait(h.t.Context(), h.submit("short", ""))
		check(h.t, err)
	}
}

func TestHostsForOneCommandKeepTheJournalBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := setup{Options: forgetful, disk: vfs.NewMem()}
		s.Mode = queue.OneCommand
		for range 30 {
			h := start(t, s)
			h.runToEnd(1)
			check(t, h.Drain(t.Context()))
			h.stop()
		}
		newHost(t, s).wantBounded()
	})
}

func TestTrimsChecksAndRebuildsDisturbNoJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		untilReleased := func(ctx context.Context, _ *job.Run, _ *data) error {
			<-release
			return ctx.Err()
		}
		h := start(t, setup{Options: forgetful, actions: actions{"long copy": untilReleased}})
		long, behind := h.submit("long", "key"), h.submit("behind", "key")
		h.wantRan("long hold", "long copy")
		var busy sync.WaitGroup
		for range 3 {
			busy.Go(func() {
				for range 30 {
					h.submit("short", "")
					check(t, h.Rebuild(t.Context()))
					h.wantNoDifferences()
				}
			})
		}
		busy.Wait()
		h.wantStatus(long, projections.Running)
		h.wantStatus(behind, projections.Queued)
		if len(h.ran) != 2*3*30 {
			t.Errorf("%d steps ran", len(h.ran))
		}
		h.ran = nil
		close(release)
		h.wantRan("behind hold", "behind copy")
		h.wantBounded()
	})
}

func TestSlowWatcherSeesItsJobEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, resume := newHost(t, setup{Options: forgetful}), make(chan struct{})
		h.submit("first", "")
		id := h.submit("watched", "")
		var watching sync.WaitGroup
		watching.Go(func() {
			ended, err := h.Watch(t.Context(), id, func(queue.Update) error { <-resume; return nil })
			if err != nil || ended.Status != projections.Done {
				t.Errorf("%s, %v", ended.Status, err)
			}
		})
		synctest.Wait()
		check(t, h.Start())
		h.runToEnd(20)
		close(resume)
		watching.Wait()
		h.runToEnd(1)
		h.wantBounded()
	})
}

func TestForgottenJobCannotBeRetriedAndItsIDIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, setup{Options: forgetful})
		h.runToEnd(2)
		id := h.submit("once", "")
		synctest.Wait() // or it may end among the latest, which are kept
		h.runToEnd(20)
		check(t, h.Drain(t.Context()))
		wantError(t, h.Retry(t.Context(), id), projections.ErrNoJob)
		request := h.request("again", "")
		request.ID, h.ran = id, nil
		_, err := h.Submit(t.Context(), request)
		check(t, err)
		h.wantRan("again hold", "again copy")
		h.wantBounded()
	})
}

func TestCheckFindsASpoiltQueueAndRebuildMendsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, setup{})
		id := h.submit("a", "")
		h.Spoil(id)
		found, err := h.Check(t.Context())
		check(t, err)
		wantText(t, fmt.Sprint(found), "job "+id+" Status done queued")
		check(t, h.Rebuild(t.Context()))
		h.wantNoDifferences()
		check(t, h.Start())
		h.wantRan("a hold", "a copy")
	})
}
