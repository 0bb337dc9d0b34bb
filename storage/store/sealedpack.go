package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"

	"github.com/holdfast/holdfast/storage/seal"
)

// An encrypted pack is its header and id, blocks of its index, its frames, padding, and a checksum that needs no key.
// Each block, each frame and the padding is sealed by itself, so that it can be read alone and damage costs only the
// piece that it touches. Nothing shows where one ends. Every block repeats the number of objects.
const (
	blocksStart  = headerSize + len(PackID{})
	blockEntries = 32
	blockSize    = 4 + blockEntries*indexEntrySize + seal.TagSize
	// A first read takes enough blocks for a pack of large objects. If none opens, one more looks past a bad sector.
	blocksFirstRead, blocksSecondRead = 3, 48

	granuleMin, granuleMax = 4 << 10, 64 << 10
)

func sealedHeadSize(objects int) int {
	return blocksStart + roundUp(objects, blockEntries)/blockEntries*blockSize
}

// sealedPackSize blurs where the frames end, at a cost of 3% for a small pack and 0.4% for a full one.
func sealedPackSize(framesEnd int) int {
	size := framesEnd + seal.TagSize + checksumSize
	return roundUp(size, min(max(1<<bits.Len(uint(size))/32, granuleMin), granuleMax))
}

// packFile is nil for a plain store.
func (f files) packFile(id PackID) *seal.File {
	if f.cipher == nil {
		return nil
	}
	return f.cipher.File(id.file(), seal.Salt(id))
}

// encodeSealedPack returns the parts of a pack whose frames have been sealed.
func (f files) encodeSealedPack(id PackID, entries []indexEntry, frames [][]byte) [][]byte {
	file, head := f.packFile(id), make([]byte, sealedHeadSize(len(entries)))
	copy(head[copy(head, newHeader(kindPack, f.label())):], id[:])
	for i := 0; i < len(entries); i += blockEntries {
		offset := sealedHeadSize(i)
		filled := order.AppendUint32(head[offset:offset], uint32(len(entries)))
		for _, entry := range entries[i:min(i+blockEntries, len(entries))] {
			filled = entry.append(filled)
		}
		file.Seal(head[offset:offset+blockSize], uint32(offset), nil)
	}
	parts := append([][]byte{head}, frames...)
	end := totalSize(parts)
	tail := make([]byte, sealedPackSize(end)-end)
	padding := tail[:len(tail)-checksumSize]
	file.Seal(padding, uint32(end), nil)
	var sum uint32
	for _, part := range parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	order.PutUint32(tail[len(padding):], crc32.Update(sum, castagnoli, padding))
	return append(parts, tail)
}

// sealedIndex gathers the entries of the blocks that open.
type sealedIndex struct {
	file    *seal.File
	entries []indexEntry
	objects int // 0 until a block has opened
	blocks  int // have been tried
}

// open tries the next blocks.
func (x *sealedIndex) open(data []byte) {
	for ; len(data) >= blockSize && (x.objects == 0 || x.blocks*blockEntries < x.objects); data = data[blockSize:] {
		block, intact := x.file.Open(data[:blockSize], uint32(x.end()), nil)
		if x.blocks++; !intact {
			continue
		}
		x.objects = int(min(order.Uint32(block), packObjectsMax))
		x.entries = appendEntries(x.entries, block[4:])
	}
}

func (x *sealedIndex) end() int { return blocksStart + x.blocks*blockSize }

func (f files) readSealedIndex(id PackID) ([]indexEntry, error) {
	size, err := f.Size(id.file())
	read := func(start, end int) (data []byte) {
		if data = make([]byte, max(min(int64(end), size)-int64(start), 0)); err == nil && len(data) > 0 {
			err = f.Get(id.file(), int64(start), data)
		}
		return data
	}
	first := read(0, sealedHeadSize(blocksFirstRead*blockEntries))
	if err == nil && len(first) < blocksStart+blockSize {
		return nil, fmt.Errorf("pack %s is %w: it is cut short", id, ErrDamaged)
	}
	x := sealedIndex{file: f.packFile(id)}
	if err == nil {
		x.open(first[blocksStart:])
	}
	if x.objects == 0 {
		x.open(read(x.end(), sealedHeadSize(blocksSecondRead*blockEntries)))
	}
	x.open(read(x.end(), sealedHeadSize(x.objects)))
	if err != nil {
		return nil, fmt.Errorf("pack %s: %w", id, readFailure(err))
	}
	if err := checkHeader(first, kindPack, f.label()); err != nil {
		return x.entries, fmt.Errorf("pack %s is %w", id, err)
	}
	if named := PackID(first[headerSize:]); named != id {
		return x.entries, fmt.Errorf("pack %s is %w: it is a copy of pack %s", id, ErrDamaged, named)
	}
	if x.objects == 0 || len(x.entries) != x.objects {
		return x.entries, fmt.Errorf("pack %s is %w: its index has been changed or cut short", id, ErrDamaged)
	}
	return x.entries, nil
}

// checkPadding checks what follows the last frame. Without the pack's bytes it checks only their number.
func checkPadding(file *seal.File, framesEnd, size int64, pack []byte) error {
	if size != int64(sealedPackSize(int(framesEnd))) {
		return errors.New("it has been cut short or added to")
	}
	if pack == nil {
		return nil
	}
	if _, intact := file.Open(pack[framesEnd:size-checksumSize], uint32(framesEnd), nil); !intact {
		return errors.New("its padding has been changed")
	}
	return nil
}
