package storage_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/chunk"
	"github.com/holdfast/holdfast/storage/restore"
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

// A restore writes 4 MiB at a time: straight to the disk where that has no hole, and otherwise through the page cache.
func TestALargeFileComesBackWhereverItsHolesBeginAndEnd(t *testing.T) {
	const window, block = 4 << 20, 4096
	f := newFixture(t, nil)
	for i, run := range [][2]int64{
		{0, 2*window + block}, {2*window + 2*block, 3 * window}, {4*window - block, 5 * window}, {5*window + block, 7*window + 1},
	} {
		writeAt(t, f.path("image"), trees.Noise(uint64(i), int(run[1]-run[0])), run[0])
	}
	taken, want := f.roundTrip(), trees.Describe(t, f.dir)
	for _, kind := range []testbed.Kind{testbed.Ext4, testbed.XFS} {
		t.Run(fmt.Sprint("and through a power cut on ", kind), func(t *testing.T) {
			disk := testbed.Mount(t, kind, 320<<20)
			_, err := f.tryRestore(taken, restore.Request{Target: disk.Dir + "/target"})
			must(t, err)
			disk.PowerCut()
			trees.Require(t, want, disk.Dir+"/target")
		})
	}
}

func TestALargeFileThatDoesNotFitLeavesNothingBehind(t *testing.T) {
	target := testbed.Mount(t, testbed.Ext4, 16<<20).Dir + "/target"
	f := newFixture(t, files{"image": noise(20 << 20)})
	if _, err := f.tryRestore(f.backup(), restore.Request{Target: target}); !errors.Is(err, unix.ENOSPC) {
		t.Error(err)
	}
	wantTree(t, target)
}
