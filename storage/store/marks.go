package store

import (
	"context"
	"fmt"
)

// Collector frees the space of objects that nothing refers to. Its user marks what is live, and then has packs
// rewritten and deleted.
//
// Its index comes from the packs themselves and never moves an entry, so what it knows of an object is two bits beside
// that object's slot: 33 MB for a hundred million. It is not safe for concurrent use.
type Collector struct {
	*Writer
	generation uint64
	marks      map[*segment]*segmentMarks
	// packs are those that were there at the start. No other is ever deleted.
	packs map[PackID]*PackUse
	// missing says that a live object is in no pack that can be read, and so may be in one that cannot.
	missing bool
	// newest has the latest snapshot of each dataset that has been marked.
	newest map[string]*Record
}

type segmentMarks struct{ live, walked bitset }

type bitset []uint64

func (b bitset) has(i int64) bool { return i/64 < int64(len(b)) && b[i/64]&(1<<(i%64)) != 0 }

func (b *bitset) set(i int64) {
	for i/64 >= int64(len(*b)) {
		*b = append(*b, 0)
	}
	(*b)[i/64] |= 1 << (i % 64)
}

// PackUse says how much of a pack is live. Objects count by their size before compression.
type PackUse struct {
	ID                     PackID
	Size                   uint64
	ObjectBytes, LiveBytes uint64
	Objects                int
	// Damaged says that some of it has a damage mark.
	Damaged bool
	// evacuatedAt is LiveBytes when its live objects were copied out. If more are live now, the pack must stay.
	evacuatedAt uint64
}

// HasRoom says that a writer would put more objects into the pack, if its size allowed.
func (u PackUse) HasRoom() bool { return u.Objects < packObjectsTarget }

// NewCollector waits for the store's shared lock and reads every pack's index.
func (s *Store) NewCollector(ctx context.Context) (_ *Collector, err error) {
	reader, err := s.newReader(ctx, opening{})
	if err != nil {
		return nil, err
	}
	reader.index.settled = true
	c := &Collector{Writer: newWriter(reader, 1), marks: map[*segment]*segmentMarks{}, packs: map[PackID]*PackUse{}, newest: map[string]*Record{}}
	if err := c.survey(); err != nil {
		c.Close()
		return nil, fmt.Errorf("store %s: %w", s, err)
	}
	return c, nil
}

func (c *Collector) survey() (err error) {
	if c.store.formatErr != nil {
		return c.store.formatErr
	}
	if c.generation, err = c.store.readGeneration(); err != nil {
		return err
	}
	for id := range c.index.present {
		size, err := c.store.backend.Size(id.file())
		if err != nil {
			return err
		}
		c.packs[id] = &PackUse{ID: id, Size: uint64(size)}
	}
	for next, err := range mergeSegments(c.index.segments) {
		if err != nil {
			return err
		}
		c.packs[next.pack].Objects++
		c.packs[next.pack].ObjectBytes += uint64(next.object.length)
	}
	// Even with every live object found elsewhere, one of these may have its only good copy.
	for _, id := range c.index.unread {
		delete(c.packs, id)
	}
	return nil
}

// slotted is a copy of an object, and its marks.
type slotted struct {
	location
	marks *segmentMarks
}

func (c *Collector) copies(id ID) (found []slotted) {
	var buffer [2]location
	for _, s := range c.index.segments {
		for _, l := range s.find(id, buffer[:0]) {
			if c.marks[s] == nil {
				c.marks[s] = &segmentMarks{}
			}
			if c.index.present[l.pack] {
				found = append(found, slotted{l, c.marks[s]})
			}
		}
	}
	return found
}

// Mark notes that an object is live. For Metadata, it says whether this is the first time, so that what the object
// refers to has yet to be marked. A file may hold the very bytes of a listing, so being live does not say that.
func (c *Collector) Mark(class Class, id ID) (first bool) {
	copies := c.copies(id)
	if len(copies) == 0 {
		c.missing = true
		return true
	}
	kept := c.chooseCopies(copies)
	first = !kept[0].marks.walked.has(kept[0].slot)
	for _, each := range kept {
		if !each.marks.live.has(each.slot) {
			each.marks.live.set(each.slot)
			if use := c.packs[each.pack]; use != nil {
				use.LiveBytes += uint64(each.object.length)
			}
		}
		if class == Metadata {
			each.marks.walked.set(each.slot)
		}
	}
	return first
}

// chooseCopies keeps one copy of several, but only after reading it: the others may be all that is left. If none can be
// read, all stay.
func (c *Collector) chooseCopies(copies []slotted) []slotted {
	for i, each := range copies {
		if len(copies) == 1 || each.marks.live.has(each.slot) {
			return copies[i : i+1]
		}
	}
	for _, suspect := range []bool{false, true} {
		for i, each := range copies {
			if c.damage.covers(each.location) != suspect {
				continue
			}
			if _, err := c.read(each.location, nil); err == nil {
				return copies[i : i+1]
			}
		}
	}
	return copies
}

// liveIn says whether the copy in a pack's entry is one that is kept, and as what.
func (c *Collector) liveIn(pack PackID, entry indexEntry) (class Class, live bool) {
	for _, each := range c.copies(entry.id) {
		if each.pack == pack && each.indexEntry == entry && each.marks.live.has(each.slot) {
			if each.marks.walked.has(each.slot) {
				return Metadata, true
			}
			return Content, true
		}
	}
	return Content, false
}
