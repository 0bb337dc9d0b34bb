package simulator

import (
	"fmt"
	"maps"
	"time"

	"github.com/holdfast/holdfast/bridge/index"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

// One dataset has an index, and the other shows how things go without.
const indexedDataset = "mail"

var indexOf = map[string]string{indexedDataset: "search", "docs": config.NoIndex}

// indexing is the pipeline into a search server. Once faults stop, the index has exactly the newest snapshot.
type indexing struct {
	*world
	server *searchServer
}

func newIndexing(w *world) feature {
	x := &indexing{w, &searchServer{world: w}}
	w.queueOptions.Outside = append(w.queueOptions.Outside, index.Kind)
	mend := func() { x.server.busyPercent = 0 }
	return feature{
		// A batch holds three documents, so that a transfer has several under way.
		settings: "indexes: [{name: search, url: 'https://search.invalid', batch_size: 1KiB, retries: 1, check_every: 2m}]\n",
		verbs: []verb{
			{
				name: "search-busy", weight: 1, fault: true,
				invent: func() string { return fmt.Sprint(pick(w, 20, 60, 100), " ", w.someTime(10*time.Minute)) },
				do: func(a *arguments) {
					x.server.busyPercent = a.number()
					w.after(a.duration(), mend)
				},
			},
			{name: "delete-index", weight: 1, fault: true, do: func(*arguments) { x.server.documents = nil }},
			{name: "empty-index", weight: 1, fault: true, do: func(*arguments) { x.server.empty() }},
		},
		wire: func(p *process) {
			bridge := p.server.Index
			bridge.Wire, p.server.Workspace.Checkpoint = searchWire{x.server, p}, bridge.Checkpoint
			register(p, bridge.Workflow())
			p.modules = append(p.modules, bridge.Module())
		},
		observe: func(event events.Event) {
			if released, is := event.Payload.(*events.CheckpointReleased); is {
				w.note("index has %s", store.SnapshotName(indexedDataset, released.Snapshot))
			}
		},
		heal:     mend,
		conclude: x.conclude,
	}
}

// conclude looks often, since the dataset's schedule keeps giving the index more to do.
func (x *indexing) conclude() { x.converge(time.Hour, x.difference) }

func (x *indexing) difference() string {
	listed, err := x.snapshots.readAll(x.machine.storage.Copy())
	var newest *snapshot.Snapshot
	for _, each := range listed {
		if each.Dataset == indexedDataset && (newest == nil || each.Number > newest.Number) {
			newest = each
		}
	}
	if newest == nil {
		return fmt.Sprint("there is no snapshot to index: ", err)
	}
	// A simulated file's inode number is its mtime, which no other version has.
	want, got := map[string]uint64{}, map[string]uint64{}
	for name, file := range x.sources.scanned[string(newest.Tree)] {
		want[name] = uint64(file.mtime)
	}
	for _, document := range x.server.documents {
		if document.Source != nil {
			got[document.Source.Path] = document.Source.Inode
		}
	}
	if !maps.Equal(got, want) {
		return fmt.Sprintf("the index has %v, and %s has %v", got, newest.Name(), want)
	}
	return ""
}
