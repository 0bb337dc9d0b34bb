package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync"
)

// Reader reads objects. It holds the store's shared lock, so no pack is deleted while it is open. It sees the snapshots
// that were listed before it was opened, and is safe for concurrent use.
type Reader struct {
	store  *Store
	lock   io.Closer
	index  *index
	damage *damage
	frames *frameCache
	ahead  *readAhead // nil unless the store is remote
	stop   context.CancelFunc
	// rebuildOnce rules out a faulty cache before the store is blamed.
	rebuildOnce func() error
}

// NewReader waits for the store's lock and opens the object index.
func (s *Store) NewReader(ctx context.Context) (*Reader, error) {
	return s.newReader(ctx, opening{cacheDir: s.cacheDir, lazily: s.isRemote()})
}

// opening says how a reader comes by its index.
type opening struct {
	cacheDir string
	lazily   bool
	pace     Pace
	// recall, unless nil, runs under the lock and may return the store's packs, to spare a listing.
	recall func(*Store) ([]PackID, error)
}

func (s *Store) newReader(ctx context.Context, how opening) (_ *Reader, err error) {
	s = s.bind(ctx, how.pace)
	r, cacheDir := &Reader{store: s}, how.cacheDir
	if r.lock, err = s.backend.Lock(ctx, false); err != nil {
		return nil, fmt.Errorf("store %s: %w", s, err)
	}
	if s.requests > 1 {
		var untilClosed context.Context
		untilClosed, r.stop = context.WithCancel(ctx)
		r.ahead = newReadAhead(s.bind(untilClosed, nil).backend, s.requests)
	}
	r.frames = newFrameCache()
	r.index = &index{backend: s.backend, requests: s.requests, dir: cacheDir}
	r.rebuildOnce = sync.OnceValue(func() error {
		if cacheDir == "" {
			return nil
		}
		return r.index.rebuild(ctx)
	})
	var packs []PackID
	if r.damage, err = loadDamage(s.backend); err == nil && how.recall != nil {
		packs, err = how.recall(s)
	}
	if err == nil {
		r.index.damage = r.damage
		err = r.index.load(ctx, packs, how.lazily)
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
	if r.ahead != nil {
		r.stop()
		r.ahead.fetching.Wait()
	}
	r.index.close()
	_ = r.lock.Close()
}

// Sum returns the id of an object.
func (r *Reader) Sum(object []byte) ID { return sha256.Sum256(object) }

// Has says whether the store holds a copy of the object that is not known to be damaged.
func (r *Reader) Has(id ID) bool {
	_ = r.index.reach(id) // what cannot be reached is not had
	_, found := r.locate(id)
	return found
}

// locate returns the first copy of an object that is not known to be damaged.
func (r *Reader) locate(id ID) (first location, found bool) {
	if !r.index.search(id, func(l location) bool { first = l; return !r.damage.covers(l) }) {
		return location{}, false
	}
	return first, true
}

// Get returns an object, checked against its id.
func (r *Reader) Get(id ID) ([]byte, error) { return r.get(id, nil) }

// Placing is a Reader's Get that uses the caller's memory, where that is large enough.
type Placing struct {
	reader *Reader
	buffer []byte
}

// Into returns a getter that overwrites a buffer, up to its capacity, also when it fails.
func (r *Reader) Into(buffer []byte) Placing { return Placing{r, buffer} }

// Get returns an object, checked against its id.
func (p Placing) Get(id ID) ([]byte, error) { return p.reader.get(id, p.buffer) }

func (r *Reader) get(id ID, buffer []byte) ([]byte, error) {
	if err := r.index.reach(id); err != nil {
		return nil, err
	}
	// Nearly always the first copy is good.
	if first, found := r.locate(id); found {
		object, err := r.read(first, buffer)
		if err == nil || isUnanswered(err) {
			return object, err
		}
		if r.index.deferred != nil {
			_ = r.index.reach(ID{}) // no pack has that, so every index is read, and with them any other copy
		}
	}
	if err := r.rebuildOnce(); err != nil {
		return nil, err
	}
	var copies []location
	r.index.search(id, func(l location) bool { copies = append(copies, l); return false })
	failure := fmt.Errorf("the store is %w: object %.12s is in no pack that can be read", ErrDamaged, id)
	for _, l := range copies {
		object, err := r.read(l, buffer)
		if err == nil || isUnanswered(err) {
			return object, err
		}
		failure = fmt.Errorf("pack %s is %w: %w", l.pack, ErrDamaged, err)
		// Nobody has looked at the pack's other frames, and what lies below a lost listing is not read again.
		r.damage.mark(place{pack: l.pack}, failure)
	}
	return nil, failure
}

// unreadError means that the backend did not give a frame.
type unreadError struct{ error }

func (e unreadError) Unwrap() error { return e.error }

// readFrameInto is decodeFrame, for a frame that it first reads into stored.
func (r *Reader) readFrameInto(key frameKey, stored, buffer []byte) (compressed, objects []byte, err error) {
	if r.ahead != nil {
		err = r.ahead.get(key.pack, int64(key.span.offset), stored)
	} else {
		err = r.store.backend.Get(key.pack.file(), int64(key.span.offset), stored)
	}
	switch {
	case err == nil:
		return decodeFrame(r.store.backend.packFile(key.pack), key.span.offset, stored, buffer)
	case errors.Is(err, io.ErrUnexpectedEOF) && !isUnanswered(err):
		return nil, buffer[:0], errors.New("it is cut short")
	default:
		return nil, buffer[:0], unreadError{readFailure(err)}
	}
}
