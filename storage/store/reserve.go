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
	reserveSizeMax = packSizeTarget + 4<<20
)

// keepReserve fits the reserve to a store of at least some size or, with shrink, of just that size. A store works
// without it, so errors are dropped.
func (s *Store) keepReserve(storeBytes uint64, shrink bool) {
	wanted := int64(min(max(storeBytes/reserveShare, reserveSizeMin), reserveSizeMax))
	if size, err := s.backend.Size(reserveFile); err == nil && size >= wanted/2 && (!shrink || size <= 2*wanted) {
		return
	}
	filler := make([]byte, wanted)
	_, _ = rand.Read(filler) // so that a file system that compresses gains nothing
	_ = s.backend.Delete(reserveFile)
	_ = s.backend.Put(reserveFile, newHeader(kindReserve), filler)
}

// withReserve runs a write, and again after giving up the reserve if the disk is full.
func (s *Store) withReserve(write func() error) error {
	err := write()
	if !errors.Is(err, ErrFull) || s.backend.Delete(reserveFile) != nil || s.backend.Sync(".") != nil {
		return err
	}
	return write()
}
