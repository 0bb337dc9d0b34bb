package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// cachedFramesMax frames of about half a MiB are kept decompressed: files that share a frame are read together.
const cachedFramesMax = 48

// Reader reads objects. It holds the store's shared lock, so no pack is deleted while it is open. It sees the snapshots
// that were listed before it was opened, and is safe for concurrent use.
type Reader struct {
	store  *Store
	lock   io.Closer
	index  *index
	damage *damage
	frames *lru.Cache[frameKey, *cachedFrame]
	// rebuildOnce rules out a faulty cache before the store is blamed.
	rebuildOnce func() error
}

type frameKey struct {
	pack PackID
	span span
}

type cachedFrame struct {
	load    sync.Once
	objects []byte
	err     error
}

// NewReader waits for the store's lock and opens the object index.
func (s *Store) NewReader(ctx context.Context) (*Reader, error) { return s.newReader(ctx, s.cacheDir) }

func (s *Store) newReader(ctx context.Context, cacheDir string) (_ *Reader, err error) {
	r := &Reader{store: s}
	if r.lock, err = s.backend.Lock(ctx, false); err != nil {
		return nil, fmt.Errorf("store %s: %w", s, err)
	}
	r.frames, _ = lru.New[frameKey, *cachedFrame](cachedFramesMax) // fails only for a size below one
	r.index = &index{backend: s.backend, dir: cacheDir}
	r.rebuildOnce = sync.OnceValue(func() error {
		if cacheDir == "" {
			return nil
		}
		return r.index.rebuild(ctx)
	})
	if r.damage, err = loadDamage(s.backend); err == nil {
		r.index.damage = r.damage
		err = r.index.load(ctx)
	}
	if err != nil {
		r.Close()
		return nil, fmt.Errorf("store %s: %w", s, err)
	}
	return r, nil
}

// Store returns the store that is being read.
func (r *Reader) Store() *Store { return r.store }

// Close releases the lock.
func (r *Reader) Close() {
	r.index.close()
	_ = r.lock.Close()
}

// Has says whether the store holds a copy of the object that is not known to be damaged.
func (r *Reader) Has(id ID) bool {
	return r.index.search(id, func(l location) bool { return !r.damage.covers(l) })
}

// Get returns an object, checked against its id. The bytes are shared and must not be changed.
func (r *Reader) Get(id ID) ([]byte, error) {
	// Nearly always the first copy is good.
	var first location
	if r.index.search(id, func(l location) bool { first = l; return !r.damage.covers(l) }) {
		if object, err := r.read(first); err == nil {
			return object, nil
		}
	}
	if err := r.rebuildOnce(); err != nil {
		return nil, err
	}
	var copies []location
	r.index.search(id, func(l location) bool { copies = append(copies, l); return false })
	failure := fmt.Errorf("the store is %w: object %.12s is in no pack that can be read", ErrDamaged, id)
	for _, l := range copies {
		object, err := r.read(l)
		if err == nil {
			return object, nil
		}
		failure = fmt.Errorf("pack %s is %w: %w", l.pack, ErrDamaged, err)
		// Nobody has looked at the pack's other frames, and what lies below a lost listing is not read again.
		r.damage.mark(place{pack: l.pack}, failure)
	}
	return nil, failure
}

var storedFrames = sync.Pool{New: func() any { return new([]byte) }}

func (r *Reader) read(l location) ([]byte, error) {
	key := frameKey{l.pack, l.frame}
	frame, cached := r.frames.Get(key)
	if !cached {
		frame = &cachedFrame{}
		if earlier, raced, _ := r.frames.PeekOrAdd(key, frame); raced {
			frame = earlier
		}
	}
	frame.load.Do(func() { frame.objects, frame.err = r.readFrame(key) })
	object, err := l.extract(frame.objects)
	if err != nil && frame.err != nil {
		return nil, frame.err
	}
	return object, err
}

func (r *Reader) readFrame(key frameKey) ([]byte, error) {
	buffer, _ := storedFrames.Get().(*[]byte)
	defer storedFrames.Put(buffer)
	if cap(*buffer) < int(key.span.length) {
		*buffer = make([]byte, key.span.length)
	}
	stored := (*buffer)[:key.span.length]
	if err := r.store.backend.Get(key.pack.file(), int64(key.span.offset), stored); errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("it is cut short")
	} else if err != nil {
		r.frames.Remove(key) // the next read may work
		return nil, readFailure(err)
	}
	return decodeFrame(stored, nil)
}
