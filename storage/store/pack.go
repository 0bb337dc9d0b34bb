package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/holdfast/holdfast/storage/seal"
)

// ID names an object by the SHA-256 of its bytes. The zero ID names nothing.
type ID [sha256.Size]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// PackID names a pack. It is random, so that a pack written again after damage is another pack.
type PackID [16]byte

func (id PackID) String() string { return hex.EncodeToString(id[:]) }

func (id PackID) file() string { return packsDir + "/" + id.String() }

func parsePackID(name string) (id PackID, ok bool) {
	decoded, err := hex.DecodeString(name)
	copy(id[:], decoded)
	return id, err == nil && id.String() == name
}

// A pack is its header, its id, the number of objects, an index entry for each, a checksum, and then the frames. The
// index comes first and its entries have one size, so that a cut file or a flipped bit costs only what it touches.
const (
	packPrefixSize = headerSize + len(PackID{}) + 4
	indexEntrySize = len(ID{}) + 4*4

	// ObjectSizeMax is the limit on one object.
	ObjectSizeMax  = 32 << 20
	frameSizeMax   = ObjectSizeMax + 4<<20
	packSizeMax    = 128 << 20
	packObjectsMax = 1 << 18
)

// span is a run of bytes: a frame in its pack, or an object in its frame once that is decompressed.
type span struct{ offset, length uint32 }

func (s span) of(data []byte) ([]byte, bool) {
	end := uint64(s.offset) + uint64(s.length)
	if end > uint64(len(data)) {
		return nil, false
	}
	return data[s.offset:end:end], true
}

type indexEntry struct {
	id            ID
	frame, object span
}

func (e *indexEntry) append(data []byte) []byte {
	data = append(data, e.id[:]...)
	for _, field := range [...]uint32{e.frame.offset, e.frame.length, e.object.offset, e.object.length} {
		data = order.AppendUint32(data, field)
	}
	return data
}

func decodeIndexEntry(data []byte) indexEntry {
	fields := data[len(ID{}):indexEntrySize]
	return indexEntry{
		id:     ID(data),
		frame:  span{order.Uint32(fields), order.Uint32(fields[4:])},
		object: span{order.Uint32(fields[8:]), order.Uint32(fields[12:])},
	}
}

var errWrongHash = errors.New("an object does not match its hash")

// extract returns the entry's object from its decompressed frame.
func (e *indexEntry) extract(frame []byte) ([]byte, error) {
	object, inside := e.object.of(frame)
	if !inside || sha256.Sum256(object) != e.id {
		return nil, errWrongHash
	}
	return object, nil
}

func packHeadSize(objects int) int { return packPrefixSize + objects*indexEntrySize + checksumSize }

func encodePackHead(id PackID, entries []indexEntry) []byte {
	head := append(make([]byte, 0, packHeadSize(len(entries))), newHeader(kindPack, seal.Label{})...)
	head = order.AppendUint32(append(head, id[:]...), uint32(len(entries)))
	for i := range entries {
		head = entries[i].append(head)
	}
	return appendChecksum(head)
}

// readPackIndex returns a pack's index. When that is damaged it returns the error and also whatever entries there
// seem to be: they are still worth trying, since each object is checked against its id.
func readPackIndex(backend files, id PackID) ([]indexEntry, error) {
	if backend.cipher != nil {
		return backend.readSealedIndex(id)
	}
	prefix := make([]byte, packPrefixSize+indexEntrySize)
	if err := backend.Get(id.file(), 0, prefix); errors.Is(err, io.ErrUnexpectedEOF) && !isUnanswered(err) {
		return nil, fmt.Errorf("pack %s is %w: it is cut short", id, ErrDamaged)
	} else if err != nil {
		return nil, fmt.Errorf("pack %s: %w", id, readFailure(err))
	}
	if err := checkHeader(prefix, kindPack, seal.Label{}); errors.Is(err, ErrNewerFormat) {
		return nil, fmt.Errorf("pack %s is %w", id, err)
	}
	size, err := backend.Size(id.file())
	if err != nil {
		return nil, fmt.Errorf("pack %s: %w", id, readFailure(err))
	}
	// Either the count or the place of the first frame gives the length of the head, so one may be damaged.
	objects := min(order.Uint32(prefix[packPrefixSize-4:]), packObjectsMax)
	byCount, byFrame := int64(packHeadSize(int(objects))), int64(decodeIndexEntry(prefix[packPrefixSize:]).frame.offset)
	head := make([]byte, min(max(byCount, byFrame), size, int64(packHeadSize(packObjectsMax))))
	if err := backend.Get(id.file(), 0, head); err != nil {
		return nil, fmt.Errorf("pack %s: %w", id, readFailure(err))
	}
	return decodePackHead(id, head)
}

func decodePackHead(id PackID, head []byte) ([]indexEntry, error) {
	body, intact := cutChecksum(head)
	if len(body) < packPrefixSize {
		return nil, fmt.Errorf("pack %s is %w: it is cut short", id, ErrDamaged)
	}
	entries := appendEntries(nil, body[packPrefixSize:])
	if !intact || checkHeader(body, kindPack, seal.Label{}) != nil {
		return entries, fmt.Errorf("pack %s is %w: the checksum of its index is wrong", id, ErrDamaged)
	}
	if named := PackID(body[headerSize:]); named != id {
		return entries, fmt.Errorf("pack %s is %w: it is a copy of pack %s", id, ErrDamaged, named)
	}
	return entries, nil
}

// appendEntries passes over those that cannot be right.
func appendEntries(entries []indexEntry, data []byte) []indexEntry {
	for entries = slices.Grow(entries, len(data)/indexEntrySize); len(data) >= indexEntrySize; data = data[indexEntrySize:] {
		if entry := decodeIndexEntry(data); entry.object.length > 0 && entry.frame.length <= frameSizeMax {
			entries = append(entries, entry)
		}
	}
	return entries
}

// eachFrame yields a pack's entries, a frame at a time.
func eachFrame(entries []indexEntry) iter.Seq[[]indexEntry] {
	return func(yield func([]indexEntry) bool) {
		for start, end := 0, 0; start < len(entries); start = end {
			for end < len(entries) && entries[end].frame == entries[start].frame {
				end++
			}
			if !yield(entries[start:end]) {
				return
			}
		}
	}
}

// frameTrailerSize is the room that a frame needs at its end, for its checksum or its tag.
func (f files) frameTrailerSize() int {
	if f.cipher == nil {
		return checksumSize
	}
	return seal.TagSize
}

// encodePack returns the parts of a pack, whose frames fill the blocks in order. It fills in their trailers, encrypts
// them in place if the store has a key, and moves the entries behind the head.
func (f files) encodePack(id PackID, entries []indexEntry, blocks ...[]byte) [][]byte {
	file, start := f.packFile(id), uint32(packHeadSize(len(entries)))
	if file != nil {
		start = uint32(sealedHeadSize(len(entries)))
	}
	var rest, frame []byte
	further := blocks
	for inFrame := range eachFrame(entries) {
		if len(rest) == 0 {
			rest, further = further[0], further[1:]
		}
		if frame, rest = rest[:inFrame[0].frame.length], rest[inFrame[0].frame.length:]; file != nil {
			file.Seal(frame, start+inFrame[0].frame.offset, nil)
		} else {
			appendChecksum(frame[:len(frame)-checksumSize])
		}
	}
	for i := range entries {
		entries[i].frame.offset += start
	}
	if file != nil {
		return f.encodeSealedPack(id, entries, blocks)
	}
	return append([][]byte{encodePackHead(id, entries)}, blocks...)
}

// Objects are checked by SHA-256 and frames by CRC-32C, so zstd's own checksum is left out. The options are constant and valid.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(1<<20), zstd.WithSingleSegment(true), zstd.WithLowerEncoderMem(true))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(frameSizeMax), zstd.WithDecoderConcurrency(0), zstd.WithDecoderLowmem(false))
		return decoder
	})
)

// compress makes one zstd frame of objects, in the buffer.
func compress(objects, buffer []byte) []byte { return compressor().EncodeAll(objects, buffer[:0]) }

// decodeFrame returns a stored frame without its trailer, and decompressed into the buffer. With the file of an encrypted
// pack it opens the frame in place. Of a plain one it returns what it can beside an error, like readPackIndex.
func decodeFrame(file *seal.File, offset uint32, stored, buffer []byte) (compressed, objects []byte, err error) {
	var intact bool
	if file == nil {
		compressed, intact = cutChecksum(stored)
	} else if compressed, intact = file.Open(stored, offset, nil); !intact {
		return nil, buffer[:0], errors.New("a frame has been changed or moved")
	}
	objects, err = decompressor().DecodeAll(compressed, buffer[:0])
	if !intact {
		err = errors.New("a frame does not match its checksum")
	}
	return compressed, objects, err
}
