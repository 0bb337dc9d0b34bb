package store

import "sync/atomic"

// filter is a Bloom filter of the ids that this process has written to segments. A first backup asks about every new
// object, and this answers without a read. Its size is fixed at 4 MiB: it spares 99 reads in 100 at two million objects,
// and fewer beyond that.
type filter [1 << 19]atomic.Uint64

// bits picks three bits of one word, so that a question costs one cache miss. The id is a hash already.
func (f *filter) bits(id ID) (word *atomic.Uint64, mask uint64) {
	return &f[order.Uint32(id[:])%uint32(len(f))], 1<<(id[4]%64) | 1<<(id[5]%64) | 1<<(id[6]%64)
}

func (f *filter) add(id ID) {
	word, mask := f.bits(id)
	word.Or(mask)
}

func (f *filter) mayHave(id ID) bool {
	word, mask := f.bits(id)
	return word.Load()&mask == mask
}
