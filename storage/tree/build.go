package tree

import (
	"github.com/zeebo/xxh3"

	"github.com/holdfast/holdfast/storage/store"
)

// A node ends at one item in nodeItemsSpread, once it has nodeItemsMin: 192 items on average.
const (
	nodeItemsMin    = 64
	nodeItemsSpread = 128
	// leafBytesMax ends a leaf early, where entries have very large extended attributes.
	leafBytesMax = 1 << 20
)

func endsNode(items int, hash uint64) bool {
	return items >= nodeItemsMax || items >= nodeItemsMin && hash%nodeItemsSpread == 0
}

// EndsLeaf says whether a leaf that has so many names ends with this one. Since it looks only at names, a scan can cut
// a directory into leaves first and fill them in parallel.
func EndsLeaf(names int, name string) bool {
	return names >= nodeItemsMin && endsNode(names, xxh3.HashString(name))
}

// LeafWriter stores the leaves of listings. It is only a pair of buffers.
type LeafWriter struct{ body, node []byte }

// Write stores sorted entries as one leaf or, if they are very large, as several.
func (w *LeafWriter) Write(objects Putter, entries []Entry) (parts []Part, err error) {
	for len(entries) > 0 {
		var part Part
		count := 0
		for w.body = w.body[:0]; count < min(len(entries), nodeItemsDecodedMax) && len(w.body) < leafBytesMax; count++ {
			w.body = entries[count].append(w.body)
			part.Totals.add(entries[count].Weight())
		}
		w.node = append(appendNodeHead(w.node[:0], kindListing, 0, count), w.body...)
		if part.ID, err = objects.Put(store.Metadata, w.node); err != nil {
			return nil, err
		}
		part.Last = entries[count-1].Name
		parts, entries = append(parts, part), entries[count:]
	}
	return parts, nil
}

// ListingBuilder joins leaves, in order, into a directory's listing.
type ListingBuilder struct{ tower tower[Part] }

// Add adds the next leaves.
func (b *ListingBuilder) Add(objects Putter, leaves []Part) error {
	for _, leaf := range leaves {
		if err := b.tower.add(objects, 0, leaf); err != nil {
			return err
		}
	}
	return nil
}

// Finish gives the directory its listing and totals.
func (b *ListingBuilder) Finish(objects Putter, directory *Entry) error {
	top, _, err := b.tower.finish(objects)
	directory.Content, directory.Totals = Content{ID: top.ID}, top.Totals
	return err
}

func (p Part) hash(height int) uint64 { return xxh3.HashStringSeed(p.Last, uint64(height)+1) }

func (Part) join(objects Putter, height int, parts []Part) (joined Part, err error) {
	for _, part := range parts {
		joined.Totals.add(part.Totals)
	}
	joined.Last = parts[len(parts)-1].Last
	joined.ID, err = objects.Put(store.Metadata, encodeParts(height+1, parts))
	return joined, err
}

// ContentBuilder joins chunks and holes, in order, into a file's content.
type ContentBuilder struct{ tower tower[Extent] }

// Add adds a hole, or a chunk that has been stored.
func (b *ContentBuilder) Add(objects Putter, extent Extent) error {
	if extent.Length == 0 {
		return nil
	}
	return b.tower.add(objects, 0, extent)
}

// Finish gives the file its content and size.
func (b *ContentBuilder) Finish(objects Putter, file *Entry) error {
	top, height, err := b.tower.finish(objects)
	if err == nil && top.IsHole() && top.Length > 0 {
		top, err = top.join(objects, 0, []Extent{top})
		height = 1
	}
	file.Content, file.Size = Content{ID: top.ID, Extents: height > 0}, top.Length
	return err
}

func (e Extent) hash(int) uint64 {
	if e.IsHole() {
		return 1 // or else every hole would end a node
	}
	return uint64(e.ID[0])
}

func (Extent) join(objects Putter, height int, extents []Extent) (joined Extent, err error) {
	for _, extent := range extents {
		joined.Length += extent.Length
	}
	joined.ID, err = objects.Put(store.Metadata, encodeExtents(height, extents))
	return joined, err
}

// brick is an item of a node, that a node's worth of can be joined into one item for the level above.
type brick[T any] interface {
	hash(height int) uint64
	join(objects Putter, height int, items []T) (T, error)
}

var (
	_ brick[Part]   = Part{}
	_ brick[Extent] = Extent{}
)

// tower builds a tree from the bottom, left to right, and holds only the unfinished node of each level.
type tower[T brick[T]] struct{ rows [][]T }

func (t *tower[T]) add(objects Putter, height int, item T) error {
	if height == len(t.rows) {
		t.rows = append(t.rows, nil)
	}
	t.rows[height] = append(t.rows[height], item)
	if !endsNode(len(t.rows[height]), item.hash(height)) {
		return nil
	}
	return t.closeRow(objects, height)
}

func (t *tower[T]) closeRow(objects Putter, height int) error {
	row := t.rows[height]
	joined, err := row[0].join(objects, height, row)
	if err != nil {
		return err
	}
	t.rows[height] = row[:0]
	return t.add(objects, height+1, joined)
}

// finish returns the one item that stands for all, and its height: 0 if it is the only one that was added.
func (t *tower[T]) finish(objects Putter) (top T, height int, err error) {
	for ; height < len(t.rows); height++ {
		row := t.rows[height]
		if height == len(t.rows)-1 && len(row) == 1 {
			return row[0], height, nil
		}
		if len(row) > 0 {
			if err := t.closeRow(objects, height); err != nil {
				return top, 0, err
			}
		}
	}
	return top, 0, nil
}
