package feed_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/feed"
	"github.com/holdfast/holdfast/storage/metadata"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/view"
)

var must = testbed.Check

// fixture is a dataset on a disk of its own, with a directory beside it, and a hub that follows it.
type fixture struct {
	t            *testing.T
	disk         *testbed.Disk
	dir, outside string
	home         string
	hub          *feed.Hub
	store        *store.Store
	source       scan.Source
	driver       view.Driver
	window       bool
	now          time.Time

	latest *snapshot.Snapshot
	// whyFull is that of the latest backup.
	whyFull error
	// beforeFreeze and afterFreeze are called by each backup, if they are set.
	beforeFreeze, afterFreeze func()
	attachments               []scan.Attachment
}

func newFixture(t *testing.T, kind testbed.Kind, files map[string]string) *fixture {
	t.Helper()
	disk := testbed.Mount(t, kind, 512<<20)
	if err := feed.Check(disk.Dir); err != nil {
		testbed.Unavailable(t, "%v", err)
	}
	f := &fixture{
		t: t, disk: disk, dir: filepath.Join(disk.Dir, "above", "data"), outside: filepath.Join(disk.Dir, "outside"),
		home: testbed.Mount(t, testbed.Tmpfs, 512<<20).Dir, hub: feed.NewHub(), driver: view.Direct, now: time.Now(),
	}
	t.Cleanup(f.hub.Close)
	f.hub.AssumeSilentOverlays(false)
	must(t, os.MkdirAll(f.dir, 0o755))
	must(t, os.Mkdir(f.outside, 0o755))
	trees.Write(t, f.dir, files)
	var err error
	f.source.Paths = []string{f.dir}
	f.store, err = store.OpenOrCreate(store.Directory{Path: filepath.Join(f.home, "store"), MinFree: new(uint64)}, store.Options{CacheDir: filepath.Join(f.home, "cache")})
	must(t, err)
	return f
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) write(path, text string) {
	f.t.Helper()
	must(f.t, os.WriteFile(path, []byte(text), 0o644))
}

// age waits until the stamps of all that has been written are trusted. A file that is to be read again would be looked
// at whatever the feed says.
func (f *fixture) age() {
	from := time.Now()
	testbed.WaitFor(f.t, "the clock to tick", func() bool { return metadata.StampClock().Sub(from) > 11*time.Millisecond })
}

func (f *fixture) begin() *feed.Round {
	order := feed.Order{Dataset: "data", Paths: f.source.Paths, Settings: f.source.Selection(), Now: f.now}
	if f.latest != nil {
		order.Parent = f.latest.Name()
	}
	return f.hub.Begin(order)
}

func (f *fixture) backUp() {
	f.t.Helper()
	t, ctx := f.t, f.t.Context()
	plan, err := view.Choose(f.source, view.Settings{Driver: f.driver, State: f.home}, view.Need{Window: f.window})
	must(t, err)
	writer, err := f.store.NewWriter(ctx, 2)
	must(t, err)
	defer writer.Close()
	round := f.begin()
	defer round.Close()
	options := scan.Options{Previous: f.latest, Workers: 2, Scratch: f.home, Feed: round, AcceptVolume: true}
	defer func() { must(t, view.Remove(ctx, plan, "job", nil)) }()
	capture := view.New(plan, "job", nil, writer, f.source, options)
	defer capture.Close()
	must(t, capture.Prepare(ctx))
	if f.beforeFreeze != nil {
		f.beforeFreeze()
	}
	must(t, capture.Freeze(ctx))
	if f.afterFreeze != nil {
		f.afterFreeze()
	}
	record, err := capture.Read(ctx)
	must(t, err)
	must(t, scan.Attach(ctx, writer, record, f.attachments, scan.Options{Scratch: f.home, Feed: round}))
	record.Dataset = "data"
	must(t, writer.Commit(record))
	round.Commit(record.Name())
	f.whyFull = round.WhyFull()
	f.latest, err = snapshot.New(record)
	must(t, err)
}

// listing is every entry by its path, but for what may differ between two scans of the same files.
type listing map[string]tree.Entry

// scanInFull reads every file, with no feed and no snapshot to go by.
func (f *fixture) scanInFull() listing {
	f.t.Helper()
	writer, err := f.store.NewWriter(f.t.Context(), 1)
	must(f.t, err)
	defer writer.Close()
	record, err := scan.Scan(f.t.Context(), writer, f.source, scan.Options{Scratch: f.home})
	must(f.t, err)
	must(f.t, writer.Flush())
	return f.list(record)
}

func (f *fixture) list(record *store.Record) listing {
	f.t.Helper()
	objects, err := f.store.NewReader(f.t.Context())
	must(f.t, err)
	defer objects.Close()
	top, err := tree.DecodeEntry(record.Tree)
	must(f.t, err)
	all := listing{}
	var add func(path string, entry tree.Entry) tree.Totals
	add = func(path string, entry tree.Entry) (totals tree.Totals) {
		for child, err := range tree.Entries(objects, &entry) {
			must(f.t, err)
			weight := add(tree.Join(path, child.Name), *child)
			totals.Files, totals.Directories, totals.Bytes = totals.Files+weight.Files, totals.Directories+weight.Directories, totals.Bytes+weight.Bytes
		}
		if entry.Flags, entry.Allocated, entry.Totals.Allocated = entry.Flags&^tree.ReadAgain, 0, 0; entry.IsDir() {
			entry.Content = tree.Content{}
		} else if entry.Content.Extents { // what counts as a hole depends on the page cache
			digest := sha256.New()
			must(f.t, tree.EachExtent(objects, &entry, func(extent tree.Extent) (err error) {
				data := make([]byte, extent.Length)
				if !extent.IsHole() {
					data, err = objects.Get(extent.ID)
				}
				digest.Write(data)
				return err
			}))
			entry.Content = tree.Content{ID: store.ID(digest.Sum(nil))}
		}
		if all[path] = entry; totals != entry.Totals {
			f.t.Fatalf("%q has the totals %+v, and holds %+v", path, entry.Totals, totals)
		}
		return entry.Weight()
	}
	add("", top)
	return all
}

func (f *fixture) want(want listing) {
	f.t.Helper()
	got := f.list(f.latest.Record)
	for path, entry := range want {
		if other, has := got[path]; !has || string(other.Encode()) != string(entry.Encode()) {
			f.t.Fatalf("%s differs from a full scan at %q (-full +got):\n%s", f.latest.Name(), path, cmp.Diff(entry, other))
		}
		delete(got, path)
	}
	for path := range got {
		f.t.Fatalf("%s has %q, which a full scan has not", f.latest.Name(), path)
	}
}

// wantFromFeed backs up, and requires that the feed was used and missed nothing.
func (f *fixture) wantFromFeed() {
	f.t.Helper()
	f.age()
	if f.backUp(); f.whyFull != nil {
		f.t.Fatalf("%s was a full scan: %v", f.latest.Name(), f.whyFull)
	}
	f.want(f.scanInFull())
}

// wantFull backs up, and requires a full scan for a reason.
func (f *fixture) wantFull(reason string) {
	f.t.Helper()
	f.age()
	f.backUp()
	testbed.WantIn(f.t, fmt.Sprint(f.whyFull), reason)
	f.want(f.scanInFull())
}
