package search

import (
	"cmp"
	"context"
	"slices"

	"github.com/holdfast/holdfast/storage/tree"
)

// What one map may cost, however many files it stands for.
const (
	mapDepthMax = 3
	// mapTilesMax tiles are in the top directory, and four times as many in all.
	mapTilesMax = 600
	// mapNodesMax nodes of listings are read for the top directory, and as many again for all below it.
	mapNodesMax = 96
	// A directory is opened if it has one part in openedShare of the bytes. What is in it is told apart down to one
	// part in nestedShare.
	openedShare = 100
	nestedShare = 3000
)

// Tile is an entry in a map of the space that a directory takes.
type Tile struct {
	*tree.Entry
	// Tiles are the largest entries of a directory, the largest first. Rest adds up the others, if it has been opened.
	Tiles []*Tile
	Rest  tree.Totals
}

type mapper struct {
	damage
	objects              tree.Getter
	nodesLeft, tilesLeft int
}

// Map returns the largest entries of a directory, and theirs, as far as a screen can show them. No entry in a Rest is
// larger than a tile beside it. It goes by the totals in the listings, and so reads few of them. Beside damage it returns
// a map that counts what could not be read in a Rest.
func Map(ctx context.Context, objects tree.Getter, at string, directory *tree.Entry) (*Tile, error) {
	type placed struct {
		*Tile
		path string
	}
	top, whole := &Tile{Entry: directory}, directory.Totals.Bytes
	m := &mapper{objects: objects, nodesLeft: mapNodesMax, tilesLeft: mapTilesMax}
	if err := m.open(top, at, 1); err != nil {
		return nil, err
	}
	m.nodesLeft, m.tilesLeft = mapNodesMax, 4*mapTilesMax-len(top.Tiles)
	for depth, opened := 1, []placed{{top, at}}; depth < mapDepthMax; depth++ {
		var next []placed
		for _, parent := range opened {
			for _, tile := range parent.Tiles {
				if tile.IsDir() && tile.Totals.Bytes >= whole/openedShare {
					next = append(next, placed{tile, tree.Join(parent.path, tile.Name)})
				}
			}
		}
		slices.SortStableFunc(next, func(a, b placed) int { return bySize(a.Tile, b.Tile) })
		for _, each := range next {
			if err := cmp.Or(context.Cause(ctx), m.open(each.Tile, each.path, max(whole/nestedShare, 1))); err != nil {
				return nil, err
			}
		}
		opened = next
	}
	return top, m.or(nil)
}

func bySize(a, b *Tile) int {
	return cmp.Or(cmp.Compare(b.Weight().Bytes, a.Weight().Bytes), cmp.Compare(a.Name, b.Name))
}

// open gives a directory its tiles of at least bytesMin. It reads the heaviest part of the listing first, and a part
// holds no entry larger than itself, so it can stop at any point and know which tiles are certain.
func (m *mapper) open(directory *Tile, path string, bytesMin uint64) error {
	wanted := min(m.tilesLeft, mapTilesMax)
	if !directory.IsDir() || m.nodesLeft == 0 || wanted == 0 {
		return nil
	}
	var tiles []*Tile
	for unread := []tree.Part{{ID: directory.Content.ID, Totals: directory.Totals}}; len(unread) > 0; m.nodesLeft-- {
		heaviest := unread[len(unread)-1]
		if unread = unread[:len(unread)-1]; heaviest.Totals.Bytes < bytesMin || m.nodesLeft == 0 {
			bytesMin = max(bytesMin, heaviest.Totals.Bytes)
			break
		}
		parts, entries, err := tree.ReadNode(m.objects, heaviest.ID)
		if err := m.pass(path, err); err != nil {
			return err
		}
		if len(parts) > 0 {
			unread = append(unread, parts...)
			slices.SortStableFunc(unread, func(a, b tree.Part) int { return cmp.Compare(a.Totals.Bytes, b.Totals.Bytes) })
		}
		for i := range entries {
			if entries[i].Weight().Bytes >= bytesMin {
				tiles = append(tiles, &Tile{Entry: &entries[i]})
			}
		}
		if len(tiles) >= 2*wanted {
			slices.SortFunc(tiles, bySize)
			tiles = tiles[:wanted]
			bytesMin = tiles[wanted-1].Weight().Bytes
		}
	}
	tiles = slices.DeleteFunc(tiles, func(tile *Tile) bool { return tile.Weight().Bytes < bytesMin })
	slices.SortFunc(tiles, bySize)
	directory.Tiles, directory.Rest = tiles[:min(len(tiles), wanted)], directory.Totals
	m.tilesLeft -= len(directory.Tiles)
	for _, tile := range directory.Tiles {
		tile.Entry = detached(tile.Entry)
		rest, weight := &directory.Rest, tile.Weight()
		*rest = tree.Totals{
			Files: rest.Files - weight.Files, Directories: rest.Directories - weight.Directories,
			Bytes: rest.Bytes - weight.Bytes, Allocated: rest.Allocated - weight.Allocated,
		}
	}
	return nil
}
