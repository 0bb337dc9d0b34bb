package simulator

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/events"
)

// errands are jobs whose steps take things from a remote server, wait when it does not answer, and have undos. They
// reach what the product's own workflows do not, and hold the engine to all or nothing.
type errands struct {
	*world
	remote map[string]*holdings // by job
}

const errandKind = "errand"

// holdings are what the server has given one job. It ignores a request that a later attempt has overtaken.
type holdings struct {
	attempt int
	taken   [2]bool
}

type errand struct{ Doomed bool }

func newErrands(w *world) feature {
	e := &errands{w, map[string]*holdings{}}
	return feature{
		verbs: []verb{{
			name: "errands", weight: 2,
			invent: func() string { return strconv.Itoa(1 + w.random.IntN(6)) },
			do: func(a *arguments) {
				for range a.number() {
					e.submit(errand{Doomed: w.percent(25)}, pick(w, "", "errand/1", "errand/2"))
				}
			},
		}},
		wire:    func(p *process) { register(p, e.workflow(p)) },
		observe: e.observe,
	}
}

func (e *errands) submit(data errand, key string) {
	id := e.newJobID()
	e.remote[id] = new(holdings)
	encoded, _ := job.Encode(data) // a flag always encodes
	ask(e.world, "errand "+id, func(p *process) (struct{}, bool) {
		_, err := p.server.Engine.Submit(p.ctx, queue.Request{ID: id, Kind: errandKind, Key: key, Data: encoded})
		return struct{}{}, err == nil
	}, func(struct{}) { e.jobs.acknowledge(id) })
}

func (e *errands) workflow(p *process) job.Workflow[errand] {
	set := func(thing int, taken bool) func(context.Context, *job.Run, *errand) error {
		return func(ctx context.Context, run *job.Run, _ *errand) error {
			if err := p.call(ctx, fmt.Sprintf("attempt %d of errand %s", run.Attempt, run.JobID), func() {
				if held := e.remote[run.JobID]; run.Attempt >= held.attempt {
					held.attempt, held.taken[thing] = run.Attempt, taken
				}
			}); err != nil {
				return job.Wait(err.Error())
			}
			return nil
		}
	}
	return job.Workflow[errand]{Kind: errandKind, Version: 1, Steps: []job.Step[errand]{
		{Name: "first", Do: set(0, true), Undo: set(0, false)},
		{Name: "second", Do: set(1, true), Undo: set(1, false)},
		{Name: "decide", Do: func(_ context.Context, _ *job.Run, data *errand) error {
			if data.Doomed {
				return errors.New("it was doomed")
			}
			return nil
		}},
	}}
}

func (e *errands) observe(event events.Event) {
	ended, isEnd := event.Payload.(*events.JobEnded)
	if t := e.jobs.of(event); isEnd && t.Kind == errandKind {
		if all := ended.Outcome == events.OutcomeDone; e.remote[t.id].taken != [2]bool{all, all} {
			e.violate("errand %s has ended half done: it holds %v", t.id, e.remote[t.id].taken)
		}
	}
}
