//nolint:unparam // A hook that cannot fail still has the signature of one that can.
package queue_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/projections"
)

var oneWorker = queue.Options{Workers: 1}

func TestJobRunsItsStepsAndKeepsItsResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, setup{actions: actions{"\xff copy": func(_ context.Context, _ *job.Run, data *data) error {
			<-time.After(time.Minute)
			data.Result = "\xfe"
			return nil
		}}})
		done, err := h.Wait(t.Context(), h.submit("\xff", "docs")[:6])
		check(t, err)
		h.wantRan("\xff hold", "\xff copy")
		result, err := job.Decode[data](done)
		check(t, err)
		if done.Status != projections.Done || done.Caller != "alice" || result != (data{"\xff", "\xfe"}) ||
			done.Steps[1].Ended.Sub(done.Steps[1].Started) != time.Minute || done.Ended.Sub(done.Started) != time.Minute {
			t.Errorf("got %+v with %q", done, result)
		}
	})
}

func TestSubmittingAnIdAgainChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, setup{})
		request := h.request("a", "")
		request.ID = "0123456789abcdef"
		for range 2 {
			id, err := h.Submit(t.Context(), request)
			check(t, err)
			h.wantStatus(id, projections.Done)
		}
		h.wantRan("a hold", "a copy")
	})
}

func TestBadRequestIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, setup{})
		for _, request := range []queue.Request{
			{Kind: "unknown"},
			{Kind: "test", ID: "short"},
			{Kind: "test", ID: "01234567/9abcdef"},
			{Kind: "test", Data: []byte("not data")},
			{Kind: "test", Data: make([]byte, job.DataBytesMax+1)},
			{Kind: "test", Key: strings.Repeat("k", queue.LabelBytesMax+1)},
		} {
			_, err := h.Submit(t.Context(), request)
			wantError(t, err, queue.ErrInvalid)
		}
		wantError(t, h.Abort(t.Context(), "abc"), projections.ErrNoJob)
		if head := h.runtime.Journal.Head(); head != 0 {
			t.Errorf("%d events were journalled", head)
		}
	})
}

func TestFailedJobIsUndoneAndCanBeRetried(t *testing.T) {
	for want, fault := range map[string]action{
		"broken":      returns(errBroken),
		"panic: oops": func(context.Context, *job.Run, *data) error { panic("oops") },
		"the limit is": func(_ context.Context, _ *job.Run, data *data) error {
			data.Result = strings.Repeat("x", job.DataBytesMax)
			return nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := start(t, setup{actions: actions{"a copy": times(1, fault)}})
			id := h.submit("a", "")
			wantText(t, h.wantStatus(id, projections.Failed).Error, want)
			h.wantRan("a hold", "a copy", "a release")

			check(t, h.Retry(t.Context(), id))
			h.wantStatus(id, projections.Done)
			h.wantRan("a hold", "a copy")
			wantError(t, h.Retry(t.Context(), id), job.ErrRefused)
		})
	}
}

func TestWaitingJobHoldsUpOnlyItsOwnKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		retryAt := time.Now().Add(time.Hour)
		wait := fmt.Errorf("vault: %w", job.WaitUntil(retryAt, "down"))
		h := newHost(t, setup{Options: oneWorker, actions: actions{"a copy": times(1, returns(wait))}})
		a, b := h.submit("a", "x"), h.submit("b", "x")
		h.submit("c", "y")
		h.submit("d", "")
		check(t, h.Start())
		check(t, h.Drain(t.Context()))
		h.wantRan("a hold", "a copy", "c hold", "c copy", "d hold", "d copy")
		if waiting := h.wantStatus(a, projections.Waiting); waiting.Reason != "vault: down" || !waiting.RetryAt.Equal(retryAt) {
			t.Errorf("got %+v", waiting.Summary)
		}

		<-time.After(time.Hour - time.Second)
		h.wantRan()
		<-time.After(time.Second)
		h.wantRan("a copy", "b hold", "b copy")
		h.wantStatus(b, projections.Done)
	})
}

func TestRetriedJobGoesBehindTheOneRunningForItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, setup{actions: actions{"a copy": times(1, returns(errBroken)), "b copy": block}})
		a, b := h.submit("a", "x"), h.submit("b", "x")
		h.wantRan("a hold", "a copy", "a release", "b hold", "b copy")
		check(t, h.Retry(t.Context(), a))
		h.wantRan()
		check(t, h.Abort(t.Context(), b))
		h.wantRan("b release", "a hold", "a copy")
	})
}

func TestWorkersAndKeysBoundWhatRunsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, keys, jobs = 3, 5, 100
		var (
			mu            sync.Mutex
			running, most int
			finished      [keys]int
		)
		all := actions{}
		for i := range jobs {
			all[fmt.Sprint(i, " copy")] = func(context.Context, *job.Run, *data) error {
				mu.Lock()
				running++
				most = max(most, running)
				if finished[i%keys] != i/keys {
					t.Errorf("job %d runs after %d of its key", i, finished[i%keys])
				}
				mu.Unlock()
				<-time.After(time.Duration(1+i%7) * time.Second)
				mu.Lock()
				defer mu.Unlock()
				running--
				finished[i%keys]++
				return nil
			}
		}
		h := start(t, setup{Options: queue.Options{Workers: workers}, actions: all})
		for i := range jobs {
			h.submit(fmt.Sprint(i), fmt.Sprint(i%keys))
		}
		check(t, h.Drain(t.Context()))
		if most != workers || finished != [keys]int{20, 20, 20, 20, 20} {
			t.Errorf("at most %d ran at once, and %v finished", most, finished)
		}
	})
}

func TestAbortWaitsForTheStepAndThenUndoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var returned bool
		h := start(t, setup{actions: actions{
			"a copy": func(ctx context.Context, _ *job.Run, _ *data) error {
				<-ctx.Done()
				<-time.After(time.Minute)
				returned = true
				return ctx.Err()
			},
			"a release": func(ctx context.Context, _ *job.Run, _ *data) error {
				if !returned || ctx.Err() != nil {
					t.Errorf("undo: the step has returned: %t; context: %v", returned, ctx.Err())
				}
				return nil
			},
		}})
		id := h.submit("a", "")
		h.wantStatus(id, projections.Running)
		check(t, h.Abort(t.Context(), id))
		h.wantStatus(id, projections.Aborted)
		h.wantRan("a hold", "a copy", "a release")
	})
}

func TestAbortingThousandsSharesSyncsAndStartsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const jobs = 2000
		var syncs atomic.Int32
		disk := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileSyncData && strings.HasSuffix(op.Path, ".log") {
				syncs.Add(1)
				<-time.After(time.Millisecond)
			}
			return nil
		}))
		h := start(t, setup{disk: disk, actions: actions{"a copy": block}})
		var ids []string
		for range jobs {
			ids = append(ids, h.submit("a", "x"))
		}
		h.wantRan("a hold", "a copy")
		syncs.Store(0)
		check(t, h.Abort(t.Context(), ids...))
		h.wantRan("a release")
		page, err := h.List(projections.Filter{Statuses: []projections.Status{projections.Queued, projections.Running}})
		if err != nil || len(page.Jobs) > 0 || syncs.Load() > jobs/50 {
			t.Errorf("%d jobs are left after %d syncs: %v", len(page.Jobs), syncs.Load(), err)
		}
	})
}

func TestEveryJobEndsThroughRacingAbortsAndRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys, jobs, clients = 3, 12, 4
		var inside [keys]atomic.Int32
		all := actions{}
		for i := range jobs {
			for _, step := range []string{"hold", "copy", "release"} {
				all[fmt.Sprint(i, " ", step)] = func(_ context.Context, run *job.Run, _ *data) error {
					if inside[i%keys].Add(1) > 1 {
						t.Errorf("two jobs of key %d run at once", i%keys)
					}
					defer inside[i%keys].Add(-1)
					run.Message(slog.LevelInfo, step)
					return []error{nil, nil, errBroken, job.Wait("down")}[rand.IntN(4)]
				}
			}
		}
		h := start(t, setup{actions: all})
		var ids []string
		for i := range jobs {
			ids = append(ids, h.submit(fmt.Sprint(i), fmt.Sprint(i%keys)))
		}
		var racing sync.WaitGroup
		for range clients {
			racing.Go(func() {
				for range 100 {
					request := []func(context.Context, ...string) error{h.Abort, h.Retry}[rand.IntN(2)]
					if err := request(t.Context(), ids[rand.IntN(jobs)]); err != nil {
						wantError(t, err, job.ErrRefused)
					}
				}
			})
		}
		racing.Wait()
		for _, id := range ids {
			if last, err := h.Wait(t.Context(), id); err != nil || !last.Status.Ended() {
				t.Errorf("job is %s: %v", last.Status, err)
			}
		}
	})
}
