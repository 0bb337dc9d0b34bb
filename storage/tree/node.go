package tree

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/storage/store"
)

// A node starts with its kind, its format version, its level and the number of its items. Level 0 holds the entries of
// a directory or the chunks and holes of a file, and each level above holds references to nodes below.
const (
	kindListing = 'L'
	kindExtents = 'E'
	nodeVersion = 1

	levelMax     = 32
	nodeItemsMax = 1024
	// nodeItemsDecodedMax leaves room for entries that a scan carries over among those that it has found.
	nodeItemsDecodedMax = 4 * nodeItemsMax
)

// Part refers to a node of a listing.
type Part struct {
	// Last is the greatest name in the part.
	Last   string
	ID     store.ID
	Totals Totals
}

// Extent is a run of a file's bytes: a chunk, a hole if ID is zero or, above level 0, a list of further extents.
type Extent struct {
	Length uint64
	ID     store.ID
}

// IsHole says whether the extent is a hole.
func (e Extent) IsHole() bool { return e.ID == store.ID{} }

type listingNode struct {
	level   int
	entries []Entry
	parts   []Part
}

func appendNodeHead(data []byte, kind byte, level, items int) []byte {
	return appendNumbers(append(data, kind, nodeVersion), uint64(level), uint64(items))
}

func (d *decoder) nodeHead(kind byte) (level, items int, err error) {
	d.require(d.byte() == kind)
	if version := d.byte(); version > nodeVersion {
		return 0, 0, fmt.Errorf("the snapshot was %w (tree format %d); upgrade Holdfast", store.ErrNewerFormat, version)
	}
	level, items = int(d.upTo(levelMax)), int(d.upTo(uint64(min(len(d.rest), nodeItemsDecodedMax))))
	d.require(items > 0)
	return level, items, nil
}

func encodeParts(level int, parts []Part) []byte {
	data := appendNodeHead(nil, kindListing, level, len(parts))
	for _, part := range parts {
		data = appendTotals(append(appendString(data, part.Last), part.ID[:]...), part.Totals)
	}
	return data
}

// decodeListing lets through only names that stay inside their directory, each once: a restore relies on that.
func decodeListing(data []byte) (listingNode, error) { return decodeListingInto(nil, data) }

// decodeListingInto puts the entries of a leaf in blank ones, if there are enough.
func decodeListingInto(blank []Entry, data []byte) (listingNode, error) {
	d := newDecoder(data)
	level, items, err := d.nodeHead(kindListing)
	if err != nil {
		return listingNode{}, err
	}
	node, previous := listingNode{level: level}, ""
	if level == 0 {
		node.entries = slices.Grow(blank[:0:len(blank)], items)[:items]
		for i := range node.entries {
			entry := &node.entries[i]
			d.entry(entry)
			d.require(entry.Name > previous && IsName(entry.Name))
			previous = entry.Name
		}
		return node, d.finish("listing")
	}
	node.parts = make([]Part, items)
	for i := range node.parts {
		node.parts[i] = Part{Last: d.string(), ID: d.id(), Totals: d.totals()}
		d.require(node.parts[i].Last > previous)
		previous = node.parts[i].Last
	}
	return node, d.finish("listing")
}

// IsName says whether text can name an entry of a directory.
func IsName(text string) bool {
	return text != "" && text != "." && text != ".." && strings.IndexByte(text, '/') < 0 && strings.IndexByte(text, 0) < 0
}

func encodeExtents(level int, extents []Extent) []byte {
	data := appendNodeHead(nil, kindExtents, level, len(extents))
	for _, extent := range extents {
		data = append(appendNumbers(data, extent.Length), extent.ID[:]...)
	}
	return data
}

// decodeExtents also checks that the extents add up to the length that refers to them.
func decodeExtents(data []byte, length uint64) (level int, extents []Extent, err error) {
	d := decoder{rest: data}
	level, items, err := d.nodeHead(kindExtents)
	if err != nil {
		return 0, nil, err
	}
	extents = make([]Extent, items)
	for i := range extents {
		extents[i] = Extent{Length: d.upTo(min(length, math.MaxInt64)), ID: d.id()}
		length -= extents[i].Length
		d.require(extents[i].Length > 0)
	}
	d.require(length == 0)
	return level, extents, d.finish("list of extents")
}
