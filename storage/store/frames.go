package store

import (
	"crypto/sha256"
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// cachedFramesMax frames of about half a MiB are kept decompressed: files that share a frame are read together.
const cachedFramesMax = 48

type frameKey struct {
	pack PackID
	span span
}

// frameCache holds the frames that were read last. A new one takes over the memory of another, so objects are copied
// out, and reading a terabyte makes no garbage.
type frameCache struct {
	mu    sync.Mutex
	slots *simplelru.LRU[frameKey, *frameSlot]
	// spent have given out as many bytes as they hold. The last goes before the oldest of the others: it is likely done with,
	// and its memory is still in the processor's cache.
	spent []frameKey
}

type frameSlot struct {
	mu sync.Mutex
	// holds is the frame in objects. It need not be the one that the slot was given out for.
	holds   frameKey
	objects []byte
	err     error
	given   int
}

func newFrameCache() *frameCache {
	slots, _ := simplelru.NewLRU[frameKey, *frameSlot](cachedFramesMax, nil) // fails only for a size below one
	return &frameCache{slots: slots}
}

func (c *frameCache) slotFor(key frameKey) *frameSlot {
	c.mu.Lock()
	defer c.mu.Unlock()
	slot, cached := c.slots.Get(key)
	if cached {
		return slot
	}
	slot = c.takeSlot()
	c.slots.Add(key, slot)
	return slot
}

func (c *frameCache) takeSlot() *frameSlot {
	for len(c.spent) > 0 {
		last := c.spent[len(c.spent)-1]
		c.spent = c.spent[:len(c.spent)-1]
		if slot, cached := c.slots.Peek(last); cached {
			c.slots.Remove(last)
			return slot
		}
	}
	if c.slots.Len() < cachedFramesMax {
		return &frameSlot{}
	}
	_, slot, _ := c.slots.RemoveOldest()
	return slot
}

func (c *frameCache) spend(key frameKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spent = append(c.spent, key)
}

var storedFrames = sync.Pool{New: func() any { return new([]byte) }}

// read returns one copy of an object, checked against its id, in the buffer if that is large enough.
func (r *Reader) read(l location, buffer []byte) ([]byte, error) {
	key := frameKey{l.pack, l.frame}
	slot := r.frames.slotFor(key)
	slot.mu.Lock()
	if slot.holds != key {
		r.load(slot, key)
	}
	shared, inside := l.object.of(slot.objects)
	buffer = append(buffer[:0], shared...)
	frameErr := slot.err
	// Only a frame of contents can be spent. Listings are read again and again.
	isSpent := len(slot.objects) >= frameSizeTarget[Content] && slot.given < len(slot.objects) && slot.given+len(shared) >= len(slot.objects)
	slot.given += len(shared)
	slot.mu.Unlock()
	if isSpent {
		r.frames.spend(key)
	}

	switch {
	case inside && sha256.Sum256(buffer) == l.id:
		return buffer, nil
	case frameErr != nil:
		return nil, frameErr
	default:
		return nil, errWrongHash
	}
}

func (r *Reader) load(slot *frameSlot, key frameKey) {
	stored, _ := storedFrames.Get().(*[]byte)
	defer storedFrames.Put(stored)
	*stored = slices.Grow((*stored)[:0], int(key.span.length))[:key.span.length]
	slot.holds, slot.given = key, 0
	if _, slot.objects, slot.err = r.readFrameInto(key, *stored, slot.objects); errors.As(slot.err, &unreadError{}) {
		slot.holds = frameKey{} // the next read may work
	}
}
