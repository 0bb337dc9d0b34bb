package feed_test

import (
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/storage/feed"
	"github.com/holdfast/holdfast/storage/scan"
)

func TestAGlanceSeesTheSameWithTheFeedAsWithout(t *testing.T) {
	f := newFixture(t, testbed.Ext4, someFiles)
	f.source.Excludes = []string{"*.tmp"}
	must(t, os.Link(f.path("a/two"), f.outside+"/link"))
	f.wantFull("first backup")
	for _, c := range []struct {
		what   string
		do     func()
		change bool
	}{
		{"nothing", func() {}, false},
		{"an excluded file", func() { f.write(f.path("a/new.tmp"), "") }, false},
		{"a name that came and went", func() { f.write(f.path("a/x"), ""); must(t, os.Remove(f.path("a/x"))) }, false},
		{"a write", func() { f.write(f.path("a/one"), "2") }, true},
		{"a write from outside", func() { f.write(f.outside+"/link", "3") }, true},
		{"an empty directory", func() { must(t, os.Mkdir(f.path("b/empty"), 0o755)) }, true},
		{"a directory's attribute", func() { must(t, unix.Setxattr(f.path("b"), "user.a", []byte("b"), 0)) }, true},
		{"the removal of the last name", func() { must(t, os.Remove(f.path("b/three"))) }, true},
	} {
		before := time.Now().Add(-time.Second)
		c.do()
		peeked := f.hub.Peek("data", f.source.Paths, f.latest.Name())
		if peeked == nil {
			t.Fatalf("%s: the feed cannot say", c.what)
		}
		for since, want := range map[time.Time]scan.Sighting{before: scan.Fresh, before.Add(time.Hour): scan.Stale} {
			if !c.change {
				want = scan.Same
			}
			if narrow, whole := f.glance(peeked, since), f.glance(nil, since); narrow != want || whole != want {
				t.Errorf("%s: sighting %d with the feed and %d without, want %d", c.what, narrow, whole, want)
			}
		}
		f.wantFromFeed()
	}
}

func (f *fixture) glance(changes []*feed.Changes, since time.Time) scan.Sighting {
	f.t.Helper()
	objects, err := f.store.NewReader(f.t.Context())
	must(f.t, err)
	defer objects.Close()
	found, err := scan.Glance{Source: f.source, Snapshot: f.latest, Objects: objects, Changes: changes, Since: since}.Take(f.t.Context())
	must(f.t, err)
	return found
}
