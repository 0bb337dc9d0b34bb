package simdisk

import (
	"maps"
	"slices"

	"github.com/zeebo/xxh3"
)

// A node is a file or a directory, both as programs see it and as the medium has it.
type node struct {
	entries, syncedEntries map[string]*node // nil in a file
	changes                []change         // lead from syncedEntries to entries

	data, syncedData   []byte
	dirtyFrom, dirtyTo int   // where the two differ
	reservedBytes      int64 // preallocated
}

// A change takes away the name from, if any, and gives a name to node, if any. It survives whole or not at all.
type change struct {
	from, name string
	node       *node
}

func (c change) applyTo(entries map[string]*node) {
	if delete(entries, c.from); c.node != nil {
		entries[c.name] = c.node
	}
}

func newDirectory() *node {
	return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}}
}

func (n *node) isDir() bool { return n.entries != nil }

func (n *node) change(c change) {
	c.applyTo(n.entries)
	n.changes = append(n.changes, c)
}

func blocks(sizeBytes int) int64 {
	return int64((sizeBytes + BlockBytes - 1) / BlockBytes * BlockBytes)
}

func (n *node) room(reservationsOnly bool) int64 {
	total := n.reservedBytes
	if !reservationsOnly {
		total = max(total, blocks(len(n.data)))
	}
	for _, child := range n.entries {
		total += child.room(reservationsOnly)
	}
	return total
}

// overlay returns data with patch written at an offset.
func overlay(data, patch []byte, offset int) []byte {
	if missing := offset + len(patch) - len(data); missing > 0 {
		data = append(data, make([]byte, missing)...)
	}
	copy(data[offset:], patch)
	return data
}

func (n *node) write(data []byte, offset int) {
	if n.dirtyFrom == n.dirtyTo {
		n.dirtyFrom, n.dirtyTo = offset, offset
	}
	n.data = overlay(n.data, data, offset)
	n.dirtyFrom, n.dirtyTo = min(n.dirtyFrom, offset), max(n.dirtyTo, offset+len(data))
}

func (n *node) sync() {
	for _, c := range n.changes {
		c.applyTo(n.syncedEntries)
	}
	n.syncedData = overlay(n.syncedData, n.data[n.dirtyFrom:n.dirtyTo], n.dirtyFrom)
	n.changes, n.dirtyFrom, n.dirtyTo = nil, 0, 0
}

// Copy returns the disk as the next process finds it after this one is killed: nothing is lost, and nothing more is synced.
func (d *Disk) Copy() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &Disk{options: d.options, greedy: d.greedy, root: d.root.copy(map[*node]*node{})}
}

func (n *node) copy(copies map[*node]*node) *node {
	if n == nil || copies[n] != nil {
		return copies[n]
	}
	c := *n
	copies[n] = &c
	c.data, c.syncedData, c.changes = slices.Clone(n.data), slices.Clone(n.syncedData), slices.Clone(n.changes)
	c.entries, c.syncedEntries = maps.Clone(n.entries), maps.Clone(n.syncedEntries)
	for _, entries := range []map[string]*node{c.entries, c.syncedEntries} {
		for name, child := range entries {
			entries[name] = child.copy(copies)
		}
	}
	for i := range c.changes {
		c.changes[i].node = c.changes[i].node.copy(copies)
	}
	return &c
}

// PowerCut returns the disk as a power cut might leave it. With a luck of 0, all that was not synced is lost.
func (d *Disk) PowerCut(luck uint64) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &Disk{options: d.options, greedy: d.greedy, root: d.root.survivor("", luck)}
}

func (n *node) survivor(path string, luck uint64) *node {
	if !n.isDir() {
		// Of the unsynced bytes, from none to four quarters are kept.
		kept := (n.dirtyTo - n.dirtyFrom) * int(luck%5) / 4
		data := overlay(slices.Clone(n.syncedData), n.data[n.dirtyFrom:n.dirtyFrom+kept], n.dirtyFrom)
		return &node{data: data, syncedData: slices.Clone(data), reservedBytes: n.reservedBytes}
	}
	entries := maps.Clone(n.syncedEntries)
	for i, c := range n.changes {
		if luck != 0 && xxh3.HashStringSeed(path, luck+uint64(i))%2 == 0 {
			c.applyTo(entries)
		}
	}
	for name, child := range entries {
		entries[name] = child.survivor(path+"/"+name, luck)
	}
	return &node{entries: entries, syncedEntries: maps.Clone(entries)}
}
