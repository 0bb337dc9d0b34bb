package queue_test

import (
	"testing"
	"testing/synctest"

	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/projections"
)

func TestJobsThatDependOnOtherServersHaveWorkersOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, setup{
			Options: queue.Options{Mode: queue.Daemon, Workers: 1, Outside: []string{"send"}},
			actions: actions{"hangs send": block, "slow copy": block},
		})
		send := func(name string) string {
			request := h.request(name, name)
			request.Kind = "send"
			id, err := h.Submit(t.Context(), request)
			check(t, err)
			return id
		}
		hangs := send("hangs")
		h.wantStatus(hangs, projections.Running)
		next := send("next")
		h.wantStatus(h.submit("quick", "a"), projections.Done)
		h.wantStatus(next, projections.Queued) // it takes no worker of the others, though one is free

		h.wantStatus(h.submit("slow", "a"), projections.Running)
		behind := h.submit("behind", "b")
		check(t, h.Abort(t.Context(), hangs))
		h.wantStatus(next, projections.Done)
		h.wantStatus(behind, projections.Queued)
	})
}
