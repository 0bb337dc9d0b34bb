package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/fxamacker/cbor/v2"
)

// ErrDamaged is the class of errors that mean stored data is missing or is not what was written.
var ErrDamaged = errors.New("damaged")

// ErrNewerFormat means that a later release wrote the file.
var ErrNewerFormat = errors.New("written by a newer Holdfast")

// Every stored file starts with a header: magic, kind, cipher, format version, key id, checksum.
const (
	magic         = "HOLDFAST"
	formatVersion = 1
	keyIDSize     = 16
	checksumSize  = 4
	headerSize    = len(magic) + 1 + 1 + 2 + keyIDSize + checksumSize

	documentSizeMax = 16 << 20
)

type fileKind byte

const (
	kindFormat     fileKind = 'F'
	kindPack       fileKind = 'P'
	kindRecord     fileKind = 'R'
	kindDataset    fileKind = 'D'
	kindDamage     fileKind = 'X'
	kindHold       fileKind = 'H'
	kindGeneration fileKind = 'G'
	kindReserve    fileKind = 'Z'
	kindSegment    fileKind = 'I'
	kindVoucher    fileKind = 'V'
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func appendChecksum(data []byte) []byte {
	return order.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// cutChecksum splits off what appendChecksum added, and says whether it matches.
func cutChecksum(data []byte) (body []byte, intact bool) {
	if len(data) < checksumSize {
		return nil, false
	}
	body = data[:len(data)-checksumSize]
	return body, order.Uint32(data[len(body):]) == crc32.Checksum(body, castagnoli)
}

func newHeader(kind fileKind) []byte {
	header := append([]byte(magic), byte(kind), 0)
	header = order.AppendUint16(header, formatVersion)
	return appendChecksum(append(header, make([]byte, keyIDSize)...))
}

// checkHeader tests the checksum first, so that a flipped bit does not pass for a newer format.
func checkHeader(data []byte, kind fileKind) error {
	if len(data) < headerSize {
		return fmt.Errorf("%w: it is too short", ErrDamaged)
	}
	header, intact := cutChecksum(data[:headerSize])
	fields, ours := bytes.CutPrefix(header, []byte(magic))
	if !intact || !ours || fileKind(fields[0]) != kind {
		return fmt.Errorf("%w: its header is wrong", ErrDamaged)
	}
	if cipher, version := fields[1], order.Uint16(fields[2:]); cipher != 0 || version > formatVersion {
		return fmt.Errorf("%w (format %d, cipher %d; this one reads format %d without a cipher); upgrade Holdfast",
			ErrNewerFormat, version, cipher, formatVersion)
	}
	return nil
}

// Paths and patterns are bytes, not text, so strings are stored as CBOR byte strings. The options are constant and valid.
var (
	documentEncoding, _ = cbor.EncOptions{String: cbor.StringToByteString, Time: cbor.TimeRFC3339NanoUTC}.EncMode()
	documentDecoding, _ = cbor.DecOptions{ByteStringToString: cbor.ByteStringToStringAllowed, MaxArrayElements: 1 << 20,
		ByteStringToTime: cbor.ByteStringToTimeAllowed}.DecMode()
)

// encodeDocument makes a small file: the header, a value in CBOR, and the SHA-256 of both.
func encodeDocument[T any](kind fileKind, value T) ([]byte, error) {
	body, err := documentEncoding.Marshal(value)
	if err != nil {
		return nil, err
	}
	data := append(newHeader(kind), body...)
	sum := sha256.Sum256(data)
	if data = append(data, sum[:]...); len(data) > documentSizeMax {
		return nil, fmt.Errorf("%d bytes is over the limit of %d", len(data), documentSizeMax)
	}
	return data, nil
}

func decodeDocument[T any](kind fileKind, data []byte) (value T, err error) {
	if err := checkHeader(data, kind); err != nil {
		return value, err
	}
	end := len(data) - sha256.Size
	if end < headerSize || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return value, fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	if err := documentDecoding.Unmarshal(data[headerSize:end], &value); err != nil {
		return value, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return value, nil
}

func putDocument[T any](backend Backend, name string, kind fileKind, value T) error {
	data, err := encodeDocument(kind, value)
	if err != nil {
		return fmt.Errorf("file %s: %w", name, err)
	}
	return backend.Put(name, data)
}

func getDocument[T any](backend Backend, name string, kind fileKind) (value T, err error) {
	data, err := getWhole(backend, name, documentSizeMax, nil)
	if err != nil {
		return value, err
	}
	if value, err = decodeDocument[T](kind, data); err != nil {
		return value, fmt.Errorf("file %s is %w", name, err)
	}
	return value, nil
}

// getWhole reads a file, into the buffer if that is large enough.
func getWhole(backend Backend, name string, sizeMax int64, buffer []byte) ([]byte, error) {
	size, err := backend.Size(name)
	if err != nil {
		return nil, err
	}
	if size > sizeMax {
		return nil, fmt.Errorf("file %s is %w: it is too long", name, ErrDamaged)
	}
	if int64(cap(buffer)) < size {
		buffer = make([]byte, size)
	}
	return buffer[:size], backend.Get(name, 0, buffer[:size])
}
