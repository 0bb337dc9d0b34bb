package chunk_test

import (
	"slices"
	"testing"

	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/chunk"
)

func split(data []byte) (chunks []string) {
	for len(data) > 0 {
		cut := chunk.Cut(data)
		chunks, data = append(chunks, string(data[:cut])), data[cut:]
	}
	return chunks
}

func TestChunksStayWithinTheirLimits(t *testing.T) {
	for _, data := range [][]byte{trees.Noise(1, 8<<20), make([]byte, 1<<20)} {
		chunks := split(data)
		for i, next := range chunks {
			if len(next) > 256<<10 || len(next) < chunk.SizeMin && i < len(chunks)-1 {
				t.Errorf("chunk %d has %d bytes", i, len(next))
			}
		}
	}
}

func TestAnInsertionMovesFewCuts(t *testing.T) {
	data := trees.Noise(1, 8<<20)
	before := split(data)
	after := split(slices.Insert(data, 1<<20, []byte("inserted")...))
	if fresh := slices.DeleteFunc(after, func(next string) bool { return slices.Contains(before, next) }); len(fresh) > 3 {
		t.Errorf("%d of %d chunks are new", len(fresh), len(before))
	}
}

func TestTheCutsAreThoseOfEarlierReleases(t *testing.T) {
	var sizes []int
	for _, next := range split(trees.Noise(1, 600_000)) {
		sizes = append(sizes, len(next))
	}
	if want := []int{71796, 194003, 209359, 124842}; !slices.Equal(sizes, want) {
		t.Errorf("%#v, want %v", sizes, want)
	}
}
