package store

// packBlockSize has room for any frame that holds no object larger than a chunk.
const packBlockSize = 1 << 20

// openPack is a pack that is being filled. Its frames lie in blocks, each frame within one, so that the next pack takes
// only the memory that it has filled while this one is on its way to the disk.
type openPack struct {
	class   Class
	blocks  [][]byte
	size    int
	entries []indexEntry
}

// spareBlocks are those of packs that have been written.
type spareBlocks [][]byte

// add appends a frame, and room for its trailer.
func (p *openPack) add(compressed []byte, trailerSize int, entries []indexEntry, spare *spareBlocks) {
	size := len(compressed) + trailerSize
	if len(p.blocks) == 0 {
		p.blocks = append(p.blocks, spare.take(size, size)) // a small backup has no other frame
	} else if last := p.blocks[len(p.blocks)-1]; cap(last)-len(last) < size {
		p.blocks = append(p.blocks, spare.take(size, max(size, packBlockSize)))
	}
	last := &p.blocks[len(p.blocks)-1]
	*last = append(append(*last, compressed...), make([]byte, trailerSize)...)
	for _, entry := range entries {
		entry.frame = span{uint32(p.size), uint32(size)}
		p.entries = append(p.entries, entry)
	}
	p.size += size
}

func (p *openPack) isFull() bool {
	return p.size >= packSizeTarget[p.class] || len(p.entries) >= packObjectsTarget
}

// take returns an empty block with room for size bytes: a spare one, or else a new one of newSize.
func (s *spareBlocks) take(size, newSize int) (block []byte) {
	if len(*s) == 0 || size > packBlockSize {
		return make([]byte, 0, newSize)
	}
	*s, block = (*s)[:len(*s)-1], (*s)[len(*s)-1]
	return block
}

func (s *spareBlocks) give(blocks [][]byte) {
	for _, block := range blocks {
		if cap(block) == packBlockSize {
			*s = append(*s, block[:0])
		}
	}
}
