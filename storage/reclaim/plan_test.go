package reclaim

import (
	"slices"
	"testing"

	"github.com/holdfast/holdfast/storage/store"
)

func TestSmallPacksAreMergedUnlessTheyAreFullOfTinyObjects(t *testing.T) {
	for objects, want := range map[int]int{100: smallPacksMax, 8192: 0} {
		pack := store.PackUse{Size: smallPackBytes / 2, Objects: objects, ObjectBytes: 1, LiveBytes: 1}
		if _, rewritten := plan(slices.Repeat([]store.PackUse{pack}, smallPacksMax)); len(rewritten) != want {
			t.Errorf("of packs with %d objects %d are rewritten, want %d", objects, len(rewritten), want)
		}
	}
}
