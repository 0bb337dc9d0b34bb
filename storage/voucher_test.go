package storage_test

import (
	"testing"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/reclaim"
	"github.com/holdfast/holdfast/storage/store"
)

func TestAPruneLeavesTheLatestSnapshotKnownToBeWholeOnlyIfItIs(t *testing.T) {
	for _, losesPack := range []bool{false, true} {
		f := newFixture(t, files{"stays": string(trees.Noise(1, 10_000)), "goes": string(trees.Noise(2, 50_000))})
		f.backup()
		trees.Write(t, f.dir, files{"goes": string(trees.Noise(3, 10_000))})
		latest, _, contents := f.backupToPacks()
		if f.forget(1); losesPack {
			must(t, f.backend.Delete(contents))
		}
		// The first snapshot's listings are deleted, and its contents rewritten.
		if result, err := reclaim.Run(t.Context(), f.open(), reclaim.Options{}); err != nil || result.DeletedPacks != 2 {
			t.Fatalf("the prune gave %+v, %v", result, err)
		}
		f.read(func(objects *store.Reader) {
			if whole := objects.IsWhole(latest.Record); whole == losesPack {
				t.Errorf("a pack is lost: %v; the snapshot passes for whole: %v", losesPack, whole)
			}
		})
	}
}
