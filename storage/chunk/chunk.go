// Package chunk cuts large files at points that their contents decide, so that an insertion moves only nearby cuts.
//
// The points are part of the store's format in effect: other points would still restore, but share nothing with what
// is already stored.
package chunk

import (
	"crypto/sha256"
	"encoding/binary"
)

// Chunks average 128 KiB on random data: SizeMin, and then one chance in 2^16 at each byte.
const (
	SizeMin = 64 << 10
	SizeMax = 256 << 10

	cutMask = 0xffff << 48 // the top bits, which depend on the whole window
	window  = 64           // a byte has left the 64-bit hash after this many shifts
)

var gear = func() (table [256]uint64) {
	for i := range table {
		sum := sha256.Sum256([]byte{byte(i)})
		table[i] = binary.BigEndian.Uint64(sum[:])
	}
	return table
}()

// Cut returns the length of the first chunk of data, which must hold SizeMax bytes or all that remain.
func Cut(data []byte) int {
	if len(data) <= SizeMin {
		return len(data)
	}
	data = data[:min(len(data), SizeMax)]
	var hash uint64
	for _, b := range data[SizeMin-window : SizeMin] {
		hash = hash<<1 + gear[b]
	}
	for i, b := range data[SizeMin:] {
		hash = hash<<1 + gear[b]
		if hash&cutMask == 0 {
			return SizeMin + i + 1
		}
	}
	return len(data)
}
