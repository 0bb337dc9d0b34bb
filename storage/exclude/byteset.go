package exclude

import "math/bits"

// A byteSet has one bit for each value of a byte.
type byteSet [4]uint64

// addRange adds low through high, which is nothing if they are out of order.
func (s *byteSet) addRange(low, high byte) {
	for b := int(low); b <= int(high); b++ {
		s[b/64] |= 1 << (b % 64)
	}
}

func (s *byteSet) invert() {
	for i := range s {
		s[i] = ^s[i]
	}
}

func (s *byteSet) has(b byte) bool {
	return s[b/64]&(1<<(b%64)) != 0
}

func (s *byteSet) size() int {
	size := 0
	for _, word := range s {
		size += bits.OnesCount64(word)
	}
	return size
}

// lowest returns the smallest member of a set that is not empty.
func (s *byteSet) lowest() byte {
	var b byte
	for !s.has(b) {
		b++
	}
	return b
}
