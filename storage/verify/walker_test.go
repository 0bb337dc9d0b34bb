package verify

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/spill"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

type nodes map[store.ID][]byte

func (n nodes) Get(id store.ID) ([]byte, error) { return n[id], nil }

func (n nodes) Put(_ store.Class, node []byte) (store.ID, error) {
	id := store.ID(sha256.Sum256(node))
	n[id] = slices.Clone(node)
	return id, nil
}

const width = 10_000

func idOf(kind string, i int) store.ID { return sha256.Sum256(fmt.Append(nil, kind, i)) }

// wide has many files, and then an image of as many chunks. The first of each is that of the version.
func (n nodes) wide(t *testing.T, version int) *snapshot.Snapshot {
	var (
		image   tree.ContentBuilder
		listing tree.ListingBuilder
		entries []tree.Entry
	)
	for i := range width {
		if i == 0 {
			i = -version
		}
		entries = append(entries, tree.Entry{Name: fmt.Sprintf("%05d", max(i, 0)), Type: tree.File, Size: 1, Content: tree.Content{ID: idOf("file", i)}})
		testbed.Check(t, image.Add(n, tree.Extent{Length: 1, ID: idOf("chunk", i)}))
	}
	entries = append(entries, tree.Entry{Name: "image", Type: tree.File})
	testbed.Check(t, image.Finish(n, &entries[width]))
	for leaf := range slices.Chunk(entries, 100) {
		parts, err := new(tree.LeafWriter).Write(n, leaf)
		testbed.Check(t, err)
		testbed.Check(t, listing.Add(n, parts))
	}
	s := &snapshot.Snapshot{Top: tree.Entry{Type: tree.Directory}}
	testbed.Check(t, listing.Finish(n, &s.Top))
	return s
}

func TestALaterSnapshotCostsWhatChangedAndStillShowsSharedDamage(t *testing.T) {
	objects, checks := nodes{}, 0
	w := &walker{ctx: t.Context(), objects: objects, sound: spill.New(t.TempDir()), check: func(id store.ID) error {
		if checks++; id == idOf("file", width/2) || id == idOf("chunk", width-1) {
			return store.ErrDamaged
		}
		return nil
	}}
	for version := range 3 {
		var damaged []string
		checks = 0
		testbed.Check(t, w.snapshot(objects.wide(t, version), func(path string, _ error) error {
			damaged = append(damaged, path)
			return nil
		}))
		if want := []string{"05000", "image"}; !slices.Equal(damaged, want) {
			t.Errorf("version %d: %q are damaged, want %q", version, damaged, want)
		}
		if version == 0 && checks < 2*width || version > 0 && checks > width/5 {
			t.Errorf("version %d took %d checks", version, checks)
		}
	}
}
