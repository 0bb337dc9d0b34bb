package storage_test

import (
	"slices"
	"testing"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/chunk"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// The file has more frames than a reader keeps, and more runs than a scan has in flight.
func TestWorkersShareALargeFileWithoutMovingItsCuts(t *testing.T) {
	const size = 40 << 20
	f, data := newFixture(t, nil), trees.Noise(1, size)
	f.options.Workers = 8
	writeAt(t, f.path("image"), data, 0)
	for i := range 200 {
		writeAt(t, f.path("image"), data[i<<12:][:1<<12], size+int64(i+1)<<20)
	}
	image := f.listing(f.roundTrip())["image"]

	var got, want []tree.Extent
	f.read(func(objects *store.Reader) {
		must(t, tree.EachExtent(objects, image, func(extent tree.Extent) error { got = append(got, extent); return nil }))
		for rest := data; len(rest) > 0; {
			cut := chunk.Cut(rest)
			want, rest = append(want, tree.Extent{Length: uint64(cut), ID: objects.Sum(rest[:cut])}), rest[cut:]
		}
	})
	if len(got) != len(want)+2*200 || !slices.Equal(got[:len(want)], want) {
		t.Errorf("%d extents, of which the first %d are not the cuts of one pass", len(got), len(want))
	}
}
