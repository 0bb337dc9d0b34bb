package simulator

import (
	"time"

	"github.com/holdfast/holdfast/projections"
)

// trimming has the host trim its journal every few dozen events, and holds it to keeping what is live.
type trimming struct {
	*world
	base    uint64
	checked *process // the last whose queue was looked through
}

func newTrimming(w *world) feature {
	t := &trimming{world: w}
	w.queueOptions.TrimInterval, w.queueOptions.Keep = 40, projections.Keep{Jobs: 2}
	return feature{
		verbs: []verb{
			{name: "a-week-passes", weight: 1, do: func(*arguments) { t.age() }},
			{name: "replay-check", weight: 2, do: func(*arguments) { t.replay(false) }},
			{name: "replay-rebuild", weight: 1, fault: true, do: func(*arguments) { t.replay(true) }},
		},
		check: t.check,
		conclude: func() {
			// A host that starts now has only the base to go by.
			w.play("replay-check\nsettle\nrestart\nawait host is running")
		},
	}
}

// age makes the finished jobs old enough to be dropped. No message is under way for a week, so it does nothing if one is.
func (t *trimming) age() {
	if t.jobs.unanswered == 0 && t.elapsed > t.network.quietFrom {
		t.machine.clockError += projections.KeepRecent + 24*time.Hour
		for _, job := range t.jobs.all {
			job.mayBeDropped = job.outcome != 0
		}
	}
}

// replay compares the live queue with a fresh fold, after replacing it if asked to.
func (t *trimming) replay(rebuild bool) {
	ask(t.world, "replay", func(p *process) ([]projections.Difference, bool) {
		if rebuild && p.server.Engine.Rebuild(p.ctx) != nil {
			return nil, false
		}
		found, err := p.server.Engine.Check(p.ctx)
		return found, err == nil
	}, func(found []projections.Difference) {
		if len(found) > 0 {
			t.violate("the live queue differs from a replay: %v", found)
		}
	})
}

func (t *trimming) check() {
	p := t.machine.serving()
	if p == nil || t.checked == p && p.server.Journal.Base().Position == t.base {
		return
	}
	if base := p.server.Journal.Base(); base.Position != t.base {
		t.note("journal is trimmed to %d events up to position %d", base.Events, base.Position)
		t.base = base.Position
	}
	t.checked = p
	folded, err := projections.ReadQueue(p.server.Journal)
	if err != nil {
		t.violate("rule 1: %v", err)
		return
	}
	for _, job := range t.jobs.unfinished {
		if found, err := folded.Find(job.id); err != nil || !found.Status.Active() {
			t.violate("rule 1: unfinished job %s is %q in the trimmed journal (%v)", job.id, found.Status, err)
		}
	}
}
