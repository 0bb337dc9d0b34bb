//nolint:unparam // A hook that cannot fail still has the signature of one that can.
package queue_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

var oneCommand = queue.Options{Mode: queue.OneCommand, Workers: 1}

func TestInterruptedJobIsQueuedAndGoesOnFromItsStep(t *testing.T) {
	for name, interrupt := range map[string]func(*host) vfs.FS{
		"power cut": (*host).cutPower,
		"stop":      func(h *host) vfs.FS { h.stop(); return h.disk },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := start(t, setup{actions: actions{"a copy": block}})
				id := h.submit("a", "")
				h.wantRan("a hold", "a copy")
				disk := interrupt(h)

				journal, err := events.Open("/journal", events.Options{FS: disk, ReadOnly: true})
				check(t, err)
				folded, err := projections.ReadQueue(journal)
				check(t, err)
				row, err := folded.Get(id)
				check(t, err)
				check(t, journal.Close())
				if row.Status != projections.Queued || row.Reason != projections.ReasonInterrupted || row.Step != "copy" {
					t.Errorf("read-only: %+v", row.Summary)
				}

				h = newHost(t, setup{disk: disk})
				wantText(t, h.wantStatus(id, projections.Queued).Reason, "interrupted")
				check(t, h.Start())
				h.wantRan("a copy")
				h.wantStatus(id, projections.Done)
			})
		})
	}
}

func TestKilledAfterAnEffectBeforeItsEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewCrashableMem()
		var afterKill vfs.FS
		records := map[string]int{}
		write := actions{"a copy": func(_ context.Context, run *job.Run, _ *data) error {
			if run.Resumed && records[run.JobID] > 0 {
				return nil
			}
			records[run.JobID]++
			afterKill = disk.CrashClone(vfs.CrashCloneCfg{})
			return nil
		}}
		h := start(t, setup{disk: disk, actions: write})
		id := h.submit("a", "")
		synctest.Wait()

		h = start(t, setup{disk: afterKill, actions: write})
		h.wantRan("a copy")
		h.wantStatus(id, projections.Done)
		if len(records) != 1 || records[id] != 1 {
			t.Errorf("records: %v", records)
		}
	})
}

func TestJobOfAnotherVersionIsPausedAndHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, setup{version: 1})
		old := h.submit("old", "x")

		h = start(t, setup{disk: h.cutPower(), version: 2})
		h.submit("new", "x")
		h.wantRan("new hold", "new copy")
		paused, err := h.Wait(t.Context(), old)
		check(t, err)
		wantText(t, paused.Reason, "version 1")

		h = start(t, setup{disk: h.cutPower(), version: 1})
		h.wantStatus(old, projections.Paused)
		check(t, h.Retry(t.Context(), old))
		h.wantStatus(old, projections.Done)
	})
}

func TestOneCommandHostRunsOnlyWhatIsInScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, setup{actions: actions{
			"before copy": block, "other copy": block, "restore copy": block,
			"undo copy": returns(errBroken), "undo release": block,
		}})
		h.submit("before", "x")
		other, restore := h.submit("other", "y"), h.submit("restore", "")
		h.submit("undo", "z")
		h.submit("behind undo", "z")
		mine := h.submit("mine", "x")
		h.submit("after", "x")

		h = start(t, setup{disk: h.cutPower(), Options: oneCommand})
		check(t, h.Drain(t.Context()))
		h.wantRan("undo release")

		check(t, h.Claim(mine))
		h.wantRan("before copy", "mine hold", "mine copy", "after hold", "after copy")
		h.submit("unordered", "")
		h.wantRan("unordered hold", "unordered copy")
		h.wantStatus(other, projections.Queued)
		h.wantStatus(restore, projections.Queued)

		check(t, h.Retry(t.Context(), restore))
		h.wantRan("restore copy")
		check(t, h.Abort(t.Context(), other))
		h.wantRan("other release")
	})
}

func TestFailingUndoStaysOwedAndLetsACommandEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := actions{"a copy": returns(errBroken), "a release": returns(errBroken)}
		h := start(t, setup{Options: oneCommand, actions: broken})
		a, b := h.submit("a", "x"), h.submit("b", "x")
		for _, id := range []string{a, b} {
			_, err := h.Wait(t.Context(), id)
			wantError(t, err, queue.ErrStalled)
			wantText(t, fmt.Sprint(err), `cannot undo "hold" yet: broken`)
		}
		wantError(t, h.Drain(t.Context()), queue.ErrStalled)
		h.wantRan("a hold", "a copy", "a release", "a release", "a release")

		h = start(t, setup{disk: h.cutPower(), actions: actions{"a release": times(5, returns(errBroken))}})
		h.wantRan("a release")
		_, err := h.Wait(t.Context(), b)
		check(t, err)
		h.wantStatus(a, projections.Failed)
	})
}

// A fillableDisk has no free space, and none in reserve, while full is set.
type fillableDisk struct {
	vfs.FS
	full atomic.Bool
}

func newFillableDisk() *fillableDisk {
	d := new(fillableDisk)
	d.FS = errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.Contains(op.Path, "reserve") {
			return errBroken
		}
		return nil
	}))
	return d
}

func (d *fillableDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if d.full.Load() {
		return vfs.DiskUsage{}, nil
	}
	return vfs.DiskUsage{AvailBytes: 1 << 30}, nil
}

func TestJobWhoseResultIsRefusedSaysSoAndGoesOnLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := newFillableDisk()
		h := start(t, setup{disk: disk, actions: actions{"a copy": times(1, func(context.Context, *job.Run, *data) error {
			disk.full.Store(true)
			return nil
		})}})
		id := h.submit("a", "")
		_, err := h.Wait(t.Context(), id)
		wantError(t, err, events.ErrFull)
		wantError(t, err, queue.ErrStalled)
		<-time.After(time.Minute)
		h.wantStatus(id, projections.Queued)
		h.wantRan("a hold", "a copy")

		disk.full.Store(false)
		<-time.After(time.Minute)
		h.wantRan("a copy")
		h.wantStatus(id, projections.Done)
	})
}

func TestQueueRunsAndStopsAsAModule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, setup{actions: actions{"a copy": block}})
		id := h.submit("a", "")
		h.wantRan()
		m := h.Module()
		check(t, m.Connect(t.Context()))
		h.wantRan("a hold", "a copy")

		watched := make(chan error)
		go func() {
			_, err := h.Wait(t.Context(), id)
			watched <- err
		}()
		if m.Ready() {
			t.Error("ready while a step is running")
		}
		check(t, m.ShutDown(t.Context()))
		wantError(t, <-watched, queue.ErrStopped)
		if !m.Ready() {
			t.Error("not ready although the step has returned")
		}
		check(t, m.Terminate(t.Context()))
		h.wantStatus(id, projections.Queued)
		_, err := h.Submit(t.Context(), h.request("b", ""))
		wantError(t, err, queue.ErrStopped)
	})
}
