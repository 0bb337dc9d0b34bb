package store

import (
	"crypto/rand"
	"errors"
)

// The reserve is a file that only takes up room. Freeing space begins with writing, so on a full disk it is the first
// thing to go. It is a thirty-second of the store, up to the size of a pack, and is grown only when it is under half of that.
const (
	reserveShare   = 32
	reserveSizeMin = 16 << 10
	reserveSizeMax = contentPackSize + 4<<20
	// weighEveryPacks is how far small commits take a store before its size is worked out again.
	weighEveryPacks = 32
)

// growReserve follows a commit. Weighing the store takes a call for each pack, so most commits that are smaller than the
// reserve leave it out. Such a commit adds at most a pack of each class, and so cannot step over its turn.
func (w *Writer) growReserve() {
	if w.store.isRemote() {
		return
	}
	w.index.mu.RLock()
	isTurn := len(w.index.present)%weighEveryPacks < int(classes)
	w.index.mu.RUnlock()
	if size, _ := w.store.backend.Size(reserveFile); isTurn || w.Written() >= uint64(size) {
		w.store.keepReserve(false)
	}
}

// keepReserve grows the reserve with the store and, with shrink, also the other way. A store works without it, so
// errors are dropped.
func (s *Store) keepReserve(shrink bool) {
	if s.isRemote() {
		return
	}
	size, _ := s.backend.Size(reserveFile)
	if size >= reserveSizeMax/2 && !shrink {
		return
	}
	wanted := s.reserveWanted()
	if size >= wanted/2 && (!shrink || size <= 2*wanted) {
		return
	}
	filler := make([]byte, wanted)
	_, _ = rand.Read(filler) // so that a file system that compresses gains nothing
	_ = s.backend.Delete(reserveFile)
	// A disk with no room for all of it is the one that needs it most.
	for ; len(filler) >= reserveSizeMin; filler = filler[:len(filler)/2] {
		if !errors.Is(s.backend.Put(reserveFile, newHeader(kindReserve, s.backend.label()), filler), ErrFull) {
			return
		}
	}
}

func (s *Store) reserveWanted() int64 {
	packs, _ := listPacks(s.backend)
	var total int64
	for _, pack := range packs {
		size, _ := s.backend.Size(pack.file())
		if total += size; total/reserveShare >= reserveSizeMax {
			return reserveSizeMax
		}
	}
	return max(total/reserveShare, reserveSizeMin)
}

// withReserve runs a write, and again after giving up the reserve if the disk is full.
func (s *Store) withReserve(write func() error) error {
	err := write()
	if !errors.Is(err, ErrFull) || s.isRemote() || s.backend.Delete(reserveFile) != nil || s.backend.Sync(".") != nil {
		return err
	}
	return write()
}
