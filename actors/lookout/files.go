package lookout

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/storage/exclude"
	"github.com/holdfast/holdfast/storage/feed"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/watch"
)

// Files are the Senses of this machine: a watcher for hints, and a glance at the files to confirm them.
type Files struct {
	Workspace *workspace.Workspace
	Feeds     *feed.Hub
	// Dataset returns what a dataset's settings ask to be read, and its store.
	Dataset func(name string) (scan.Source, workspace.Location)
	// Hinted is called after each hint, and must not block.
	Hinted func()

	// mu guards the map, and what the watchers and backups write to its values.
	mu       sync.Mutex
	datasets map[string]*watched
}

type watched struct {
	asked   scan.Source
	store   workspace.Location
	watcher *watch.Watcher // nil if there is none

	// read is asked, as the plug-ins of the last backup had it.
	read scan.Source
	// marks stay until a look finds nothing there, and stirred says that one has come since the last look.
	marks   watch.Dirty
	stirred bool
}

// Follow implements Senses.
func (f *Files) Follow(datasets []string) {
	next := make(map[string]*watched, len(datasets))
	for _, name := range datasets {
		asked, at := f.Dataset(name)
		if next[name] = f.datasets[name]; next[name] == nil || next[name].store != at || !reflect.DeepEqual(next[name].asked, asked) {
			next[name] = f.watch(asked, at)
		}
	}
	f.mu.Lock()
	before := f.datasets
	f.datasets = next
	f.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if w := before[name]; w != next[name] && w.watcher != nil {
			_ = w.watcher.Close() // it has only read
		}
	}
}

// watch does without a watcher if it cannot have one. Polling then does all the work.
func (f *Files) watch(asked scan.Source, at workspace.Location) *watched {
	w := &watched{asked: asked, read: asked, store: at, stirred: true}
	w.marks.Add(watch.Mark{Deep: true})
	rules, err := exclude.Compile(asked.Excludes)
	if err != nil {
		return w
	}
	w.watcher, _ = f.Feeds.Watch(watch.Options{
		Roots: watch.RootsOf(asked.Paths), Excluded: rules.Match, Own: f.Workspace.Own(at), OneFileSystem: asked.OneFileSystem,
		Report: func(path string, kind watch.Kind) {
			f.mu.Lock()
			defer f.mu.Unlock()
			w.marks.Add(watch.Mark{Path: path, Deep: kind != watch.Altered})
			w.stirred = true
			f.Hinted()
		},
	})
	return w
}

// Surveyed notes what a backup reads, so that a file which a plug-in leaves out does not pass for a change.
func (f *Files) Surveyed(dataset string, asked, read scan.Source) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if w := f.datasets[dataset]; w != nil && reflect.DeepEqual(w.asked, asked) {
		w.read = read
	}
}

// Stirred implements Senses.
func (f *Files) Stirred(dataset string) (stirred, hinted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w := f.datasets[dataset]
	return w.stirred, w.watcher != nil && w.watcher.Incomplete() == nil
}

// Look implements Senses.
func (f *Files) Look(ctx context.Context, dataset string, thorough bool, since time.Time) (scan.Sighting, error) {
	f.mu.Lock()
	w := f.datasets[dataset]
	marks, glance := w.marks.Take(), scan.Glance{Source: w.read, Skip: f.Workspace.Own(w.store), Scratch: f.Workspace.Scratch(), Since: since}
	w.stirred = false
	f.mu.Unlock()
	if !thorough && slices.Equal(w.asked.Paths, glance.Source.Paths) {
		glance.Changes = changesOf(marks, watch.RootsOf(w.asked.Paths))
	}
	found, err := f.take(ctx, dataset, w.store, glance)
	if found == scan.Same && err == nil {
		return found, nil
	}
	if thorough && w.watcher != nil {
		w.watcher.Rewatch() // what no hint told of may be a mount
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, mark := range marks {
		w.marks.Add(mark)
	}
	return found, err
}

// entriesFew are sooner looked at than the feed is asked, which must list the open files.
const entriesFew = 2000

func (f *Files) take(ctx context.Context, dataset string, at workspace.Location, glance scan.Glance) (scan.Sighting, error) {
	opened, err := f.Workspace.Open(at)
	if err == nil {
		glance.Snapshot, err = snapshot.NewestIntact(opened, dataset)
	} else if errors.Is(err, store.ErrNoStore) {
		err = nil
	}
	if glance.Snapshot == nil {
		return scan.Stale, err
	}
	objects, err := opened.NewReader(ctx)
	if err != nil {
		return scan.Stale, err
	}
	defer objects.Close()
	if glance.Objects = objects; glance.Changes == nil && glance.Snapshot.Top.Totals.Entries() > entriesFew {
		glance.Changes = f.Feeds.Peek(dataset, glance.Source.Paths, backup.FeedName(glance.Snapshot.Record))
	}
	return glance.Take(ctx)
}

// changesOf returns nil if all of a root is marked.
func changesOf(marks []watch.Mark, roots []watch.Root) (changes []*feed.Changes) {
	var top feed.Changes
	for _, mark := range marks {
		if mark.Path == "" && mark.Deep {
			return nil
		}
		top.Add(mark.Path, mark.Deep)
	}
	if len(roots) == 1 {
		return []*feed.Changes{&top}
	}
	for _, root := range roots {
		if top.Add(root.Path, false); top.Below(root.Path) == nil {
			return nil
		}
		changes = append(changes, top.Below(root.Path))
	}
	return changes
}
