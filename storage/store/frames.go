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

// frameCache holds the frames that were read last. A new one takes over the memory of the oldest, so objects are copied
// out, and reading a terabyte makes no garbage.
type frameCache struct {
	mu    sync.Mutex
	slots *simplelru.LRU[frameKey, *frameSlot]
}

type frameSlot struct {
	mu sync.Mutex
	// holds is the frame in objects. It need not be the one that the slot was given out for.
	holds   frameKey
	objects []byte
	err     error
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
	if c.slots.Len() < cachedFramesMax {
		slot = &frameSlot{}
	} else {
		_, slot, _ = c.slots.RemoveOldest()
	}
	c.slots.Add(key, slot)
	return slot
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
	slot.mu.Unlock()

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
	slot.holds = key
	if _, slot.objects, slot.err = r.readFrameInto(key, *stored, slot.objects); errors.As(slot.err, &unreadError{}) {
		slot.holds = frameKey{} // the next read may work
	}
}
