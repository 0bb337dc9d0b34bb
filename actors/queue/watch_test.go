//nolint:unparam // A hook that cannot fail still has the signature of one that can.
package queue_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/projections"
)

func TestWatchStreamsStatesMessagesAndProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, setup{actions: actions{
			"a hold": func(_ context.Context, run *job.Run, _ *data) error {
				run.Message(slog.LevelInfo, "early")
				<-time.After(time.Second)
				run.Progress(job.Progress{Files: 7})
				<-time.After(time.Second)
				run.Message(slog.LevelWarn, "\xff")
				return nil
			},
			"a copy": times(1, returns(job.Wait("down"))),
		}})
		id := h.submit("a", "")
		synctest.Wait()
		var got []string
		_, err := h.Watch(t.Context(), id, func(update queue.Update) error {
			line := fmt.Sprint(update.Job.Status, " ", update.Job.Step, " ", update.Progress.Files)
			if update.Message != nil {
				line += " " + update.Message.Text
			}
			got = append(got, line)
			return nil
		})
		check(t, err)
		want := []string{
			"running hold 0 early", "running hold 7", "running hold 7 \xff", "running hold 7",
			"running copy 7", "waiting copy 7", "running copy 7", "done copy 7",
		}
		if got = slices.Compact(got); !slices.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	})
}

func TestSlowWatcherMissesNothingAndHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const writers, lines = 4, 50
		h := newHost(t, setup{actions: actions{"a copy": func(_ context.Context, run *job.Run, _ *data) error {
			var writing sync.WaitGroup
			for range writers {
				writing.Go(func() {
					for range lines {
						run.Message(slog.LevelInfo, "x")
					}
				})
			}
			writing.Wait()
			return nil
		}}})
		id := h.submit("a", "")
		var positions []uint64
		done, err := h.Watch(t.Context(), id, func(update queue.Update) error {
			if update.Message != nil {
				positions = append(positions, update.Message.Position)
			}
			if update.Job.Status == projections.Queued {
				check(t, h.Start())
				h.wantStatus(id, projections.Done)
			}
			return nil
		})
		check(t, err)
		if len(positions) != writers*lines || len(done.Messages) != writers*lines || !slices.IsSorted(positions) {
			t.Errorf("told of %d messages, and %d are kept: %v", len(positions), len(done.Messages), positions)
		}
	})
}
