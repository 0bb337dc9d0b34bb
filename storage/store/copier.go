package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// wantedMax objects, 80 bytes each, are gathered before any is read, so that most frames turn out to be wanted whole.
const wantedMax = 1 << 17

// CopyOptions say how a Copier works.
type CopyOptions struct {
	// Dataset, unless empty, is the one whose last copy this one goes on from.
	Dataset string
	// Now dates the list of a Remote's packs, which later copies may go by. Afresh has this one go by none.
	Now    time.Time
	Afresh bool
	// Workers is how many frames are on their way at once. With one, no goroutine is started.
	Workers int
	Pace    Pace
	// Copied is told of objects that have been read and checked, possibly by several goroutines at once.
	Copied func(objects, bytes uint64)
	// PassOverLost has an object that the source cannot give counted by Lost, where it would end the copy.
	PassOverLost bool
}

// Copier adds another store's objects, each checked against its id as it is read. A frame that is wanted whole is not
// compressed again. The two stores may have any keys, or none. It is not safe for concurrent use.
type Copier struct {
	*Writer
	options CopyOptions
	ctx     context.Context
	from    *Reader

	wanted []wantedObject
	ranks  map[PackID]uint32 // the order in which the source's packs were met
	lost   atomic.Uint64
	usage
	progress
}

type wantedObject struct {
	indexEntry
	pack  PackID
	rank  uint32
	class Class
}

// NewCopier waits for the store's shared lock, which protects all that is found or written until Close.
func (s *Store) NewCopier(ctx context.Context, from *Reader, options CopyOptions) (*Copier, error) {
	c := &Copier{options: options, ctx: ctx, from: from, ranks: map[PackID]uint32{}}
	c.usage = usage{needed: newPackSet(), bytes: map[PackID]uint64{}}
	reader, err := s.newReader(ctx, opening{cacheDir: s.cacheDir, pace: options.Pace, recall: c.recall})
	if err != nil {
		return nil, err
	}
	c.Writer = newWriter(reader, max(options.Workers, 1))
	c.resume()
	c.voucher.Packs = nil // from here on, those that are written
	return c, nil
}

// Want sees to it that the store has an object by the next Flush.
func (c *Copier) Want(class Class, id ID) error {
	if c.use(id) || !c.claimMissing(id) {
		return nil
	}
	if err := c.from.index.reach(id); err != nil {
		return err
	}
	found, _ := c.from.locate(id)
	if _, met := c.ranks[found.pack]; !met {
		c.ranks[found.pack] = uint32(len(c.ranks))
	}
	found.id = id
	if c.wanted = append(c.wanted, wantedObject{found.indexEntry, found.pack, c.ranks[found.pack], class}); len(c.wanted) >= wantedMax {
		c.copyWanted()
	}
	return c.err()
}

// copyWanted goes through the source's packs from front to back, which keeps neighbours together.
func (c *Copier) copyWanted() {
	wanted := c.wanted
	c.wanted = nil
	clear(c.ranks)
	slices.SortFunc(wanted, func(a, b wantedObject) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.frame.offset, b.frame.offset), cmp.Compare(a.object.offset, b.object.offset))
	})
	for len(wanted) > 0 && !c.failed(context.Cause(c.ctx)) {
		count := 1
		for count < len(wanted) && wanted[count].pack == wanted[0].pack && wanted[count].frame == wanted[0].frame {
			count++
		}
		frame := wanted[:count]
		wanted = wanted[count:]
		c.work(<-c.sealers, func(s *sealer) { c.failed(c.copyFrame(s, frame)) })
	}
}

// copyFrame copies what is wanted of one of the source's frames.
func (c *Copier) copyFrame(s *sealer, wanted []wantedObject) error {
	var compressed []byte
	frame := &s.frames[wanted[0].class]
	frame.objects, frame.entries = frame.objects[:0], frame.entries[:0]
	if first := wanted[0]; first.frame.length > 0 {
		var err error
		s.stored = slices.Grow(s.stored[:0], int(first.frame.length))[:first.frame.length]
		if compressed, frame.objects, err = c.from.readFrameInto(frameKey{first.pack, first.frame}, s.stored, frame.objects); isUnanswered(err) {
			return err
		} else if err != nil {
			compressed = nil
		}
	}
	var size int
	for i := range wanted {
		if _, err := wanted[i].extract(frame.objects); compressed == nil || err != nil {
			return c.copyEach(s, wanted)
		}
		frame.entries, size = append(frame.entries, wanted[i].indexEntry), size+int(wanted[i].object.length)
	}
	if size != len(frame.objects) {
		compressed = s.compact(frame)
	}
	c.add(wanted[0].class, compressed, frame.entries, size)
	return nil
}

// compact compresses the objects that have entries, without those between them.
func (s *sealer) compact(frame *openFrame) []byte {
	s.stored = s.stored[:0]
	for i := range frame.entries {
		entry := &frame.entries[i]
		object, _ := entry.object.of(frame.objects)
		entry.object.offset, s.stored = uint32(len(s.stored)), append(s.stored, object...)
	}
	s.compressed = compress(s.stored, s.compressed)
	return s.compressed
}

// copyEach is for objects whose first copy is bad or unknown. The reader looks for others, and marks the damage.
func (c *Copier) copyEach(s *sealer, wanted []wantedObject) error {
	for _, next := range wanted {
		object, err := c.from.Get(next.id)
		if err != nil && (!c.options.PassOverLost || isUnanswered(err)) {
			return fmt.Errorf("read from %s: %w", c.from.store, err)
		}
		if err != nil {
			c.lost.Add(1)
			c.unclaim(next.id)
			continue
		}
		s.compressed = compress(object, s.compressed)
		c.add(next.class, s.compressed, []indexEntry{{id: next.id, object: span{0, uint32(len(object))}}}, len(object))
	}
	return nil
}

func (c *Copier) add(class Class, compressed []byte, entries []indexEntry, size int) {
	if c.options.Copied != nil {
		c.options.Copied(uint64(len(entries)), uint64(size))
	}
	if full := c.addFrame(class, compressed, entries); full != nil {
		c.putPack(full)
	}
}

// Flush makes every object that was wanted durable.
func (c *Copier) Flush() error {
	c.copyWanted()
	err := c.Writer.Flush()
	c.needed.add(c.voucher.Packs...)
	c.voucher.Packs = nil
	return err
}

// Lost counts the times that the source could not give an object, up to the last Flush.
func (c *Copier) Lost() uint64 { return c.lost.Load() }
