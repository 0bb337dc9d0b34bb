package storage_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/storage/search"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// checkTile requires that a directory's tiles are its largest entries, and that with its rest they are all of it.
func checkTile(t *testing.T, objects tree.Getter, tile *search.Tile) {
	t.Helper()
	if len(tile.Tiles) == 0 {
		return
	}
	shown, bytes, files := map[string]bool{}, tile.Rest.Bytes, tile.Rest.Files
	for _, inner := range tile.Tiles {
		shown[inner.Name], bytes, files = true, bytes+inner.Weight().Bytes, files+inner.Weight().Files
		checkTile(t, objects, inner)
	}
	if bytes != tile.Totals.Bytes || files != tile.Totals.Files {
		t.Errorf("the tiles of %q have %d bytes in %d files, want %+v", tile.Name, bytes, files, tile.Totals)
	}
	smallest := tile.Tiles[len(tile.Tiles)-1]
	for entry, err := range tree.Entries(objects, tile.Entry) {
		if must(t, err); !shown[entry.Name] && entry.Weight().Bytes > smallest.Weight().Bytes {
			t.Fatalf("%q has no tile, and the smaller %q has", entry.Name, smallest.Name)
		}
	}
}

func TestAMapShowsTheLargestAndReadsLittle(t *testing.T) {
	s, random := newShelf(), rand.New(rand.NewPCG(1, 2))
	sizes := []func(int) uint64{
		func(i int) uint64 { return 1 + uint64(i/77_777%2*(1-min(i%77_777, 1)))<<30 },
		func(int) uint64 { return 1 << random.IntN(16) },
		func(int) uint64 { return uint64(1 / (random.Float64()*random.Float64() + 1e-9)) },
	}
	top := s.directory(t, "", len(sizes), func(d int) tree.Entry {
		return *s.directory(t, fmt.Sprint("d", d), []int{100_000, 3000, 50_000}[d], func(i int) tree.Entry { return fileEntry("f", i, sizes[d](i)) })
	})
	mapped, err := search.Map(t.Context(), s, "", top)
	must(t, err)
	if largest := mapped.Tiles[0]; s.reads > 200 || largest.Name != "d0" || len(largest.Tiles) != 1 || largest.Tiles[0].Name != "f077777" {
		t.Fatalf("after %d reads, %q is the largest, with %d tiles", s.reads, largest.Name, len(largest.Tiles))
	}
	checkTile(t, s, mapped)
	for _, tile := range mapped.Tiles {
		s.reads = 0
		zoomed, err := search.Map(t.Context(), s, tile.Name, tile.Entry)
		if must(t, err); s.reads > 100 || len(zoomed.Tiles) == 0 {
			t.Errorf("%q has %d tiles after %d reads", tile.Name, len(zoomed.Tiles), s.reads)
		}
		checkTile(t, s, zoomed)
	}

	delete(s.objects, mapped.Tiles[0].Content.ID)
	if mapped, err = search.Map(t.Context(), s, "", top); !errors.Is(err, store.ErrDamaged) || len(mapped.Tiles) != 3 || mapped.Tiles[0].Rest.Files != 100_000 {
		t.Errorf("with a listing lost: %+v: %v", mapped, err)
	}
}

func TestUsageIsRememberedForAsLongAsItIsTrue(t *testing.T) {
	const day = 24 * 60 * 60
	s, now := newShelf(), time.Unix(2_000_000_000, 0)
	version := func(grown uint64) *tree.Entry {
		return s.directory(t, "", 20, func(d int) tree.Entry {
			return *s.directory(t, fmt.Sprintf("d%02d", d), 1000, func(i int) tree.Entry {
				entry := fileEntry("f", i, 1)
				if d == 7 && i == 0 {
					entry.Size, entry.Mtime.Seconds = grown, now.Unix()-day+10
				}
				return entry
			})
		})
	}
	var known search.Tallies
	want := func(top *tree.Entry, after time.Duration, readsMax int, want string) {
		t.Helper()
		s.reads = 0
		shares, err := search.Usage(t.Context(), s, &known, search.UsageQuery{Directory: top, By: search.ByAge, Top: 10, Now: now.Add(after)})
		text := []string{fmt.Sprint(err)}
		for _, share := range shares {
			text = append(text, fmt.Sprintf("%s: %d", share.Key, share.Bytes))
		}
		if got := strings.Join(text, ", "); got != want || s.reads > readsMax {
			t.Errorf("%s after %d reads, want %s after at most %d", got, s.reads, want, readsMax)
		}
	}
	first, second := version(5), version(6)
	want(first, 0, 200, "<nil>, under 1 day: 5, over 3 years: 19999")
	want(first, 9*time.Second, 0, "<nil>, under 1 day: 5, over 3 years: 19999")
	want(first, 10*time.Second, 12, "<nil>, 1 to 7 days: 5, over 3 years: 19999")
	want(first, 9*time.Second, 12, "<nil>, under 1 day: 5, over 3 years: 19999")
	want(second, 9*time.Second, 12, "<nil>, under 1 day: 6, over 3 years: 19999")

	// What a damaged listing added up to is not kept, so a repair shows.
	third := version(7)
	changed, err := tree.Find(s, third, "d07")
	must(t, err)
	lost := s.objects[changed.Content.ID]
	delete(s.objects, changed.Content.ID)
	want(third, 9*time.Second, 12, `"d07": damaged; the answer lacks what could not be read there, which "holdfast verify" lists, over 3 years: 19000`)
	s.objects[changed.Content.ID] = lost
	want(third, 9*time.Second, 12, "<nil>, under 1 day: 7, over 3 years: 19999")
}
