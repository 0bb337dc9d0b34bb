package simulator

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/simulations/simdisk"
)

// journalRules follows the journal for the other features, and holds it to rule 1: an event that anybody could have
// seen is there for good.
type journalRules struct {
	*world
	seen     []uuid.UUID // by position, from 1
	versions map[string]uint64
	checked  *process // the last whose journal was compared with seen
	// failNext is the error of the next commit, if any.
	failNext error
}

func newJournalRules(w *world) feature {
	j := &journalRules{world: w, versions: map[string]uint64{}}
	w.journal = j
	makeRoom := func() { w.machine.stateDisk.Resize(diskBytes) }
	return feature{
		verbs: []verb{
			{name: "journal-error", weight: 1, fault: true, do: func(*arguments) { j.failNext = pick(w, syscall.EIO, syscall.ENOSPC) }},
			{
				name: "fill-state", weight: 1, fault: true,
				invent: func() string { return pick(w, "", "greedily ") + w.someTime(time.Minute) },
				do: func(a *arguments) {
					w.machine.stateDisk.Fill(0, a.has("greedily"))
					w.after(a.duration(), makeRoom)
				},
			},
		},
		check: j.check,
		heal:  func() { j.failNext = nil; makeRoom() },
	}
}

func isCommit(op simdisk.Op) bool {
	// Closing a log syncs a trailer, which is smaller than any commit.
	const commitBytesMin = 32
	return op.Verb == simdisk.Sync && path.Ext(op.Path) == ".log" && op.DirtyBytes >= commitBytesMin
}

// openJournal lets Pebble's background work run unscheduled: what it does changes no event, and it holds mutexes
// meanwhile. The sync of each commit is a step of its own, though, at which the event is written and not yet durable.
func (p *process) openJournal() (*events.Journal, error) {
	m := p.world.machine
	var (
		opened     atomic.Bool
		writesLeft atomic.Int64
		freezing   sync.Once
		frozen     *simdisk.Disk
	)
	freeze := func() { freezing.Do(func() { frozen = p.stateDisk.Copy() }) }
	doomed := m.startCrash > 0
	writesLeft.Store(int64(m.startCrash))
	p.stateDisk.Before = func(op simdisk.Op) error {
		switch {
		case op.Verb == simdisk.Read || !p.alive():
		case opened.Load() && isCommit(op):
			return p.world.journal.commit(p)
		case doomed && !strings.Contains(op.Path, "reserve") && writesLeft.Add(-1) == 0:
			freeze()
		}
		return nil
	}
	journal, err := events.Open(journalDir, events.Options{
		FS: p.stateDisk, Random: p, Await: func(turn <-chan struct{}) { _ = p.await(context.Background(), turn) },
	})
	opened.Store(true)
	if doomed {
		freeze()
		m.startCrash, m.stateDisk = 0, frozen
		m.after(0, func() { m.crash(true) })
		p.idle(context.Background())
	}
	return journal, err
}

func (j *journalRules) commit(p *process) (err error) {
	if j.machine.write(p) && j.failNext != nil {
		err, j.failNext = j.failNext, nil
		j.note("journal sync fails: %v", err)
	}
	return err
}

func (j *journalRules) check() {
	p := j.machine.process
	if p == nil || p.server.Journal == nil {
		return
	}
	journal, after := p.server.Journal, uint64(len(j.seen))
	if journal.Head() < after {
		j.violate("rule 1: the journal had %d events, and now has %d", after, journal.Head())
	}
	if j.checked != p {
		j.checked, after = p, 0
	}
	if journal.Head() == after {
		return
	}
	for event, err := range journal.Read(after) {
		switch {
		case err != nil:
			j.violate("rule 1: %v", err)
		case event.Position > uint64(len(j.seen)):
			j.accept(event)
		case event.ID != j.seen[event.Position-1]:
			j.violate("rule 1: position %d now holds another event, %s", event.Position, describe(event))
		}
	}
}

func (j *journalRules) accept(event events.Event) {
	j.note("event %s", describe(event))
	if j.versions[event.Stream]++; event.Version != j.versions[event.Stream] {
		j.violate("%s has version %d in place of %d", event.Stream, event.Version, j.versions[event.Stream])
	}
	j.seen = append(j.seen, event.ID)
	j.report.Events++
	for _, f := range j.features {
		if f.observe != nil {
			f.observe(event)
		}
	}
}

// describe leaves out a job's data and texts, which can hold the name of the real scratch directory.
func describe(event events.Event) string {
	text := fmt.Sprintf("%v %s", event.Payload.Type(), event.Stream)
	switch e := event.Payload.(type) {
	case *events.JobSubmitted:
		text += " " + strings.TrimSpace(e.Kind+" "+e.Dataset)
	case *events.JobStepStarted:
		text += " " + e.Name
	case *events.JobUndoStarted:
		text += " " + e.Name
	case *events.ModuleEntered:
		text += " " + e.Phase.String()
	case *events.ScheduleFired:
		text += " " + e.Slot.UTC().Format(time.TimeOnly)
	}
	return fmt.Sprintf("%s #%d %.4x", text, event.Position, event.ID[:])
}
