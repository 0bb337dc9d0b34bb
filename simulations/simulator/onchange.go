package simulator

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/lookout"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

const (
	notes         = "notes"
	notesInterval = 20 * time.Second
)

// onChange is a third dataset, which the real lookout and scheduler back up when it changes. Its hints and the look at its
// files are a model. It must come after the sources, whose list of datasets it goes on with.
type onChange struct {
	*world
	// place is the feature's own, among the world's.
	place   int
	enabled bool
	// edited is the wall clock at the last edit, and hint says that no look has followed one.
	edited time.Time
	hint   bool
	// saved is what the latest snapshot that a job has reported holds.
	saved   manifest
	savedAs uint64
	lastRun time.Time
}

func newOnChange(w *world) feature {
	o := &onChange{world: w, place: len(w.features)}
	return feature{
		verbs: []verb{
			{name: "on-change", do: func(*arguments) { o.enable() }},
			{name: "edit-notes", do: func(a *arguments) { o.edit(!a.has("unseen")) }},
			{name: "edit-notes-busily", do: func(a *arguments) {
				for length := a.duration(); length > 0; length -= time.Minute / 2 {
					w.after(w.upTo(length), func() { o.edit(w.percent(80)) })
				}
			}},
			{name: "run-notes", do: func(*arguments) { request(w, "POST /v1/schedules/run", api.ScheduleName{Dataset: notes}, nil) }},
		},
		wire: func(p *process) {
			if o.enabled {
				p.server.Lookout = lookout.New(p.runtime, &p.server, senses{o, p}, p.server.Scheduler.Wake)
				p.modules = append(p.modules, p.server.Lookout)
			}
		},
		observe: o.observe,
		owed: func() string {
			if o.enabled && !maps.Equal(o.saved, w.sources.files[notes]) {
				return "a change to the notes has not been backed up"
			}
			return ""
		},
	}
}

func (o *onChange) enable() {
	o.enabled, o.sources.files[notes] = true, manifest{}
	o.sources.rewrite(notes)
	o.features[o.place].settings = "- {name: notes, paths: [/simulated/notes], guard: {disabled: true}, schedule: on-change " + notesInterval.String() + "}\n"
	o.machine.restart()
}

func (o *onChange) edit(hinted bool) {
	o.sources.write(notes, pick(o.world, "file0", "file1", "file2"), o.random.IntN(contentsPool))
	o.edited, o.hint = o.machine.now(), o.hint || hinted
}

func (o *onChange) observe(event events.Event) {
	t := o.jobs.of(event)
	switch e := event.Payload.(type) {
	case *events.JobSubmitted:
		if e.Dataset != notes || e.Kind != backup.Kind || event.Caller != "scheduler" {
			return
		}
		o.note("notes are backed up on change")
	case *events.ScheduleFired:
		if t = o.jobs.byID[e.Job]; t == nil || t.Dataset != notes {
			return
		}
		if since := e.From.Sub(o.lastRun); since >= 0 && since < notesInterval {
			o.violate("two runs on change came within %v", since)
		}
		o.lastRun = e.From
	case *events.JobStepDone:
		data, _ := events.DecodeData[backup.Job](e.Data)
		if t.Dataset != notes || t.Kind != backup.Kind || t.Steps[e.Step].Name != "capture" {
			return
		}
		name := store.SnapshotName(notes, data.Result.Number)
		if data.Result.Unchanged {
			o.note("notes are unchanged since %s", name)
		} else if maps.Equal(o.saved, o.snapshots.contents[name]) && data.Result.Number > o.savedAs {
			o.violate("%s adds nothing to the snapshot before", name)
		}
		o.saved, o.savedAs = o.snapshots.contents[name], data.Result.Number
	}
}

// senses implements lookout.Senses for one process.
type senses struct {
	*onChange
	process *process
}

func (senses) Follow([]string) {}

func (s senses) Stirred(string) (stirred, hinted bool) { return s.process.alive() && s.hint, true }

func (s senses) Look(_ context.Context, dataset string, _ bool, since time.Time) (scan.Sighting, error) {
	if !s.process.alive() { // its timers run outside the scheduler, and must not touch the world
		return scan.Stale, errKilled
	}
	s.hint = false
	files, edited, server := maps.Clone(s.sources.files[dataset]), s.edited, &s.process.server
	if !s.process.sleep(s.upTo(10 * time.Millisecond)) {
		return scan.Stale, errKilled
	}
	_, at := server.DatasetSource(dataset)
	opened, err := server.Workspace.Open(at)
	if errors.Is(err, store.ErrNoStore) {
		return scan.Stale, nil
	} else if err != nil {
		return scan.Stale, err
	}
	switch latest, err := snapshot.NewestIntact(opened, dataset); {
	case !s.process.alive():
		return scan.Stale, errKilled
	case latest != nil && maps.Equal(files, s.sources.scanned[string(latest.Tree)]):
		return scan.Same, nil
	case edited.After(since):
		return scan.Fresh, err
	default:
		return scan.Stale, err
	}
}
