package store

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
)

// batchObjectsMax is how many index entries (48 bytes each) gather in memory before they become a segment.
const batchObjectsMax = 1 << 16

// batch is the contents of some packs.
type batch struct {
	packs   []PackID
	entries [][]indexEntry // by pack
	objects int
}

// add takes over the entries.
func (b *batch) add(pack PackID, entries []indexEntry) {
	b.packs, b.entries, b.objects = append(b.packs, pack), append(b.entries, entries), b.objects+len(entries)
}

// sorted yields the locations in the order of compareLocations.
func (b *batch) sorted() iter.Seq2[location, error] {
	// References are sorted in place of the entries, since they are a third of the size.
	type reference struct {
		prefix      uint64
		pack, entry uint32
	}
	follow := func(r reference) location {
		return location{indexEntry: b.entries[r.pack][r.entry], pack: b.packs[r.pack]}
	}
	references := make([]reference, 0, b.objects)
	for pack, entries := range b.entries {
		for i := range entries {
			references = append(references, reference{binary.BigEndian.Uint64(entries[i].id[:]), uint32(pack), uint32(i)})
		}
	}
	slices.SortFunc(references, func(x, y reference) int {
		if x.prefix != y.prefix {
			return cmp.Compare(x.prefix, y.prefix)
		}
		return compareLocations(follow(x), follow(y))
	})
	return func(yield func(location, error) bool) {
		for _, next := range references {
			if !yield(follow(next), nil) {
				return
			}
		}
	}
}
