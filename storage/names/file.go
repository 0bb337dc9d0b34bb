package names

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"os"
	"slices"

	"github.com/holdfast/holdfast/storage/store"
)

// The file is a header and then chunks, which are only appended and not synced: reading stops at the first that is
// not whole. A chunk is a head, a filter of its names, a table of nodes, and their names, folded and
// each ended by a NUL. A node is a listing, or else a run of names that listings share. It refers only to earlier nodes.
const (
	magic = "HOLDFAST names 3"
	// The header has the magic, and the file's size when it had one snapshot.
	headerSize = len(magic) + 8
	// A head has the sizes of table and names, and the checksums of filter with table and of names. The former goes
	// on from that of the chunk before, so a chunk is good only behind those whose nodes it refers to.
	headSize     = 4 * 4
	nodeHeadSize = len(key{}) + 4 + 4

	chunkSizeTarget = 256 << 10
	chunkSizeMax    = 16 << 20
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// key is the start of a listing's id, or of the hash of a run of names.
type key [16]byte

func keyOf(id store.ID) key { return key(id[:]) }

// runKey differs from the key of any listing, whatever names a user chooses.
func runKey(names []byte) key { return keyOf(sha256.Sum256(append([]byte(magic), names...))) }

type node struct {
	key       key
	namesSize int
	links     []byte
}

func (n node) children() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for link := range slices.Chunk(n.links, 4) {
			if !yield(order.Uint32(link)) {
				return
			}
		}
	}
}

// A filter has a bit for every 3 and every 6 bytes in a row. The short ones serve short searches. The long ones tell apart
// names that are numbered or hashed, of which a chunk has every short one.
type filter []byte

// filterSize is a bit for each byte of the names, which leaves about half of them clear.
func filterSize(namesSize int) int { return namesSize/8 + 1 }

// eachBit visits the bits of a text until visit returns false, and says whether it never did.
func (f filter) eachBit(text []byte, visit func(bit uint64) bool) bool {
	bitOf := func(run uint64) uint64 { return run * 0x9e3779b97f4a7c15 >> 32 * uint64(8*len(f)) >> 32 }
	var latest uint64 // the last eight bytes, of which the newest is the highest
	for i, b := range text {
		latest = latest>>8 | uint64(b)<<56
		if i >= 2 && !visit(bitOf(latest>>40)) || i >= 5 && !visit(bitOf(latest>>16)) {
			return false
		}
	}
	return true
}

func (f filter) add(text []byte) {
	f.eachBit(text, func(bit uint64) bool { f[bit/8] |= 1 << (bit % 8); return true })
}

func (f filter) mayHold(text []byte) bool {
	return f.eachBit(text, func(bit uint64) bool { return f[bit/8]&(1<<(bit%8)) != 0 })
}

// chunk is good until the next is read.
type chunk struct {
	filter
	table []byte

	file      *os.File
	end       int64
	namesSize int
	sum       uint32
	namesSum  uint32
	names     []byte
}

func (c *chunk) readNames() (names []byte, intact bool) {
	c.names = slices.Grow(c.names[:0], c.namesSize)[:c.namesSize]
	_, err := c.file.ReadAt(c.names, c.end-int64(c.namesSize))
	return c.names, err == nil && crc32.Checksum(c.names, castagnoli) == c.namesSum
}

func (c *chunk) nodes() iter.Seq[node] {
	return func(yield func(node) bool) {
		for rest := c.table; len(rest) >= nodeHeadSize; {
			size := nodeHeadSize + 4*int(order.Uint32(rest[len(key{})+4:]))
			if size > len(rest) || !yield(node{key(rest), int(order.Uint32(rest[len(key{}):])), rest[nodeHeadSize:size]}) {
				return
			}
			rest = rest[size:]
		}
	}
}

// isSound says that the table fits its chunk and refers only backwards. It returns the number of nodes up to its end.
func (c *chunk) isSound(before uint32) (after uint32, sound bool) {
	tableSize, namesSize := 0, 0
	for n := range c.nodes() {
		for child := range n.children() {
			if child >= before {
				return 0, false
			}
		}
		before, tableSize, namesSize = before+1, tableSize+nodeHeadSize+len(n.links), namesSize+n.namesSize
	}
	return before, tableSize == len(c.table) && namesSize == c.namesSize
}

// readHeader returns 0 for a file that is new, or not of this format.
func readHeader(file *os.File) (firstSize int64) {
	var header [headerSize]byte
	if _, err := file.ReadAt(header[:], 0); err != nil || string(header[:len(magic)]) != magic {
		return 0
	}
	return int64(order.Uint64(header[len(magic):]))
}

func readChunks(file *os.File) iter.Seq[*chunk] {
	return func(yield func(*chunk) bool) {
		info, err := file.Stat()
		if err != nil || readHeader(file) == 0 {
			return
		}
		var (
			c      = &chunk{file: file, end: int64(headerSize)}
			head   [headSize]byte
			buffer []byte
			count  uint32
		)
		for sound := true; sound; {
			if _, err := file.ReadAt(head[:], c.end); err != nil {
				return
			}
			c.namesSize, c.namesSum = int(order.Uint32(head[4:])), order.Uint32(head[12:])
			tableStart := filterSize(c.namesSize)
			size := tableStart + int(order.Uint32(head[:]))
			start := c.end + headSize
			if c.end = start + int64(size+c.namesSize); size+c.namesSize > chunkSizeMax || c.end > info.Size() {
				return
			}
			buffer = slices.Grow(buffer[:0], size)[:size]
			if _, err := file.ReadAt(buffer, start); err != nil {
				return
			}
			if c.sum = crc32.Update(c.sum, castagnoli, buffer); c.sum != order.Uint32(head[8:]) {
				return
			}
			c.filter, c.table = buffer[:tableStart], buffer[tableStart:]
			count, sound = c.isSound(count)
			sound = sound && yield(c)
		}
	}
}

func encodeChunk(sumBefore uint32, table, names []byte) (data []byte, sum uint32) {
	tableStart := headSize + filterSize(len(names))
	data = make([]byte, tableStart, tableStart+len(table)+len(names))
	filter(data[headSize:]).add(names)
	data = append(data, table...)
	sum = crc32.Update(sumBefore, castagnoli, data[headSize:])
	for i, field := range []uint32{
		uint32(len(table)), uint32(len(names)), sum, crc32.Checksum(names, castagnoli),
	} {
		order.PutUint32(data[4*i:], field)
	}
	return append(data, names...), sum
}
