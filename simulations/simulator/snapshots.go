package simulator

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/prune"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/simdisk"
	"github.com/holdfast/holdfast/storage/store"
)

// snapshots is backing up, holding, forgetting and pruning, and what users have been told of them. audit.go holds the
// store to that.
type snapshots struct {
	*world
	acknowledged []*acknowledged
	// contents is what each snapshot held when it was last listed.
	contents map[string]manifest
	// changed says that the store needs another audit.
	changed bool
}

// acknowledged is a snapshot that a job has reported.
type acknowledged struct {
	dataset, job string
	number       uint64
	// held says that a hold was acknowledged. released and forgotten say that somebody has asked for that.
	held, released, forgotten bool
}

func (a *acknowledged) name() string { return store.SnapshotName(a.dataset, a.number) }

func newSnapshots(w *world) feature {
	s := &snapshots{world: w, contents: map[string]manifest{}}
	w.snapshots = s
	w.machine.hasCrashed = append(w.machine.hasCrashed, func() { s.audit("after the crash", w.machine.storage.Copy()) })
	return feature{
		verbs: []verb{
			{name: "backup", weight: 10, invent: w.someDataset, do: func(a *arguments) { s.backUp(a.dataset()) }},
			{name: "prune", weight: 2, do: func(*arguments) { s.prune() }},
			{name: "hold", weight: 1, invent: s.someSnapshot, do: s.about(s.hold)},
			{name: "release", weight: 3, invent: s.someHeld, do: s.about(s.release)},
			{name: "forget", weight: 1, invent: s.someSnapshot, do: s.about(s.forget)},
		},
		wire: func(p *process) {
			register(p, backup.Workflow(p.server.Workspace, backup.Means{
				Settings: p.server.DatasetSettings, Agent: p.server.Agent, Volumes: volumes{w.sources, p}, Execute: w.application.hooksOf(p),
			}))
			register(p, prune.Workflow(p.server.Workspace, func(context.Context, workspace.Location, *slog.Logger) error { return nil }))
		},
		observe: s.observe,
		check: func() {
			if s.changed {
				s.changed = false
				s.audit("now", w.machine.storage.Copy())
				s.audit("if the power were cut now", w.machine.storage.PowerCut(pick(w, 0, w.random.Uint64(), w.random.Uint64())))
			}
		},
		conclude: func() {
			for _, dataset := range datasets {
				w.jobs.mustSucceed(s.backUp(dataset))
			}
			w.jobs.mustSucceed(s.prune())
		},
	}
}

func (s *snapshots) backUp(dataset string) (id string) {
	id = s.newJobID()
	submit(s.world, "POST /v1/backups", id, api.BackupRequest{Job: id, Dataset: dataset})
	return id
}

func (s *snapshots) prune() (id string) {
	id = s.newJobID()
	submit(s.world, "POST /v1/prunes", id, api.PruneRequest{Job: id})
	return id
}

// someSnapshot returns one of the latest, which are the likeliest to be there still.
func (s *snapshots) someSnapshot() string {
	if len(s.acknowledged) == 0 {
		return "none"
	}
	return pick(s.world, s.acknowledged[max(len(s.acknowledged)-2*keepLast, 0):]...).name()
}

func (s *snapshots) someHeld() string {
	if i := slices.IndexFunc(s.acknowledged, func(a *acknowledged) bool { return a.held && !a.released }); i >= 0 {
		return s.acknowledged[i].name()
	}
	return "none"
}

func (s *snapshots) find(name string) *acknowledged {
	if i := slices.IndexFunc(s.acknowledged, func(a *acknowledged) bool { return a.name() == name }); i >= 0 {
		return s.acknowledged[i]
	}
	return nil
}

// about makes a verb that takes the name of an acknowledged snapshot.
func (s *snapshots) about(do func(*acknowledged)) func(*arguments) {
	return func(a *arguments) {
		name := a.word()
		if found := s.find(name); found != nil {
			do(found)
		} else if name != "none" {
			s.violate("script: no backup has reported %s", name)
		}
	}
}

func (s *snapshots) hold(a *acknowledged) {
	request(s.world, "PUT /v1/snapshots/"+a.name()+"/hold", api.HoldRequest{}, func() { a.held, s.changed = true, true })
}

func (s *snapshots) release(a *acknowledged) {
	a.released = true
	request(s.world, "DELETE /v1/snapshots/"+a.name()+"/hold", struct{}{}, nil)
}

func (s *snapshots) forget(a *acknowledged) {
	a.forgotten = true
	request(s.world, "DELETE /v1/snapshots/"+a.name(), struct{}{}, nil)
}

// willChange is told of each write to the store. Only a new record or a removal can break a snapshot.
func (s *snapshots) willChange(verb simdisk.Verb, name string) {
	isRecord := strings.HasPrefix(name, "snapshots/")
	if isRecord && verb == simdisk.Link || verb == simdisk.Remove && (isRecord || strings.HasPrefix(name, "packs/")) {
		s.changed = true
	}
}

func (s *snapshots) observe(event events.Event) {
	done, isDone := event.Payload.(*events.JobStepDone)
	t := s.jobs.of(event)
	if !isDone || t.Kind != backup.Kind || t.Steps[done.Step].Name != "capture" {
		return
	}
	data, err := events.DecodeData[backup.Job](done.Data)
	if err != nil {
		s.violate("job %s: %v", t.id, err)
	}
	if data.Result.Unchanged {
		return
	}
	taken := &acknowledged{dataset: t.Dataset, job: t.id, number: data.Result.Number}
	if other := s.find(taken.name()); other != nil && other.job == t.id {
		return // it was undone and retried, and has adopted its own record
	} else if other != nil {
		s.violate("jobs %s and %s have both reported %s", other.job, t.id, taken.name())
	}
	text := fmt.Sprint("snapshot ", taken.name(), " is acknowledged")
	if parent := s.find(store.SnapshotName(t.Dataset, data.Result.HeldNumber)); data.Result.Held && parent != nil {
		parent.held, text = true, text+", and the guard holds "+parent.name()
	}
	s.note("%s", text)
	s.acknowledged, s.changed = append(s.acknowledged, taken), true
	s.report.Snapshots++
}
