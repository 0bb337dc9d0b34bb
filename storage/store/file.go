package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/holdfast/holdfast/storage/seal"
)

// ErrDamaged is the class of errors that mean stored data is missing or is not what was written.
var ErrDamaged = errors.New("damaged")

// ErrNewerFormat means that a later release wrote the file.
var ErrNewerFormat = errors.New("written by a newer Holdfast")

// Every stored file starts with a header: magic, kind, cipher, format version, key id, checksum.
const (
	magic         = "HOLDFAST"
	formatVersion = 1
	cipherNone    = 0
	cipherGCM     = 1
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
	kindSettings   fileKind = 'S'
	kindNeeds      fileKind = 'N'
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

// newHeader takes the zero label for a file that is not encrypted.
func newHeader(kind fileKind, label seal.Label) []byte {
	cipher := byte(cipherGCM)
	if label == (seal.Label{}) {
		cipher = cipherNone
	}
	header := order.AppendUint16(append([]byte(magic), byte(kind), cipher), formatVersion)
	return appendChecksum(append(append(header, label.Key[:]...), label.Salt[:]...))
}

// decodeHeader tests the checksum first, so that a flipped bit does not pass for a newer format.
func decodeHeader(data []byte) (kind fileKind, label seal.Label, err error) {
	if len(data) < headerSize {
		return 0, label, fmt.Errorf("%w: it is too short", ErrDamaged)
	}
	header, intact := cutChecksum(data[:headerSize])
	fields, ours := bytes.CutPrefix(header, []byte(magic))
	if !intact || !ours {
		return 0, label, errHeader
	}
	if cipher, version := fields[1], order.Uint16(fields[2:]); cipher > cipherGCM || version > formatVersion {
		return 0, label, fmt.Errorf("%w (format %d, cipher %d; this one reads format %d and cipher %d); upgrade Holdfast",
			ErrNewerFormat, version, cipher, formatVersion, cipherGCM)
	}
	kind, label = fileKind(fields[0]), seal.Label{Key: seal.Fingerprint(fields[4:]), Salt: [8]byte(fields[12:])}
	if !bytes.Equal(newHeader(kind, label), data[:headerSize]) {
		return 0, seal.Label{}, errHeader
	}
	return kind, label, nil
}

var errHeader = fmt.Errorf("%w: its header is wrong", ErrDamaged)

func checkHeader(data []byte, kind fileKind, label seal.Label) error {
	switch foundKind, foundLabel, err := decodeHeader(data); {
	case err != nil:
		return err
	case foundKind != kind:
		return errHeader
	case foundLabel != label:
		return fmt.Errorf("%w: it is not encrypted as the store is, so it comes from elsewhere", ErrDamaged)
	}
	return nil
}

// Paths and patterns are bytes, not text, so strings are stored as CBOR byte strings. The options are constant and valid.
var (
	documentEncoding, _ = cbor.EncOptions{String: cbor.StringToByteString, Time: cbor.TimeRFC3339NanoUTC}.EncMode()
	documentDecoding, _ = cbor.DecOptions{ByteStringToString: cbor.ByteStringToStringAllowed, MaxArrayElements: 1 << 20,
		ByteStringToTime: cbor.ByteStringToTimeAllowed}.DecMode()
)

// encodeDocument makes a small file that is not encrypted.
func encodeDocument[T any](kind fileKind, value T) ([]byte, error) {
	return encodeFor(files{}, "", kind, value, nil)
}

func decodeDocument[T any](kind fileKind, data []byte) (T, error) {
	return decodeFor[T](files{}, "", kind, data)
}

// encodeFor makes a small file: the header, a value in CBOR, and the SHA-256 of both. Encryption hides all of the value,
// and shows the needs beside it.
func encodeFor[T any](backend files, name string, kind fileKind, value T, needs *Needs) ([]byte, error) {
	header := newHeader(kind, backend.label())
	body, err := documentEncoding.Marshal(value)
	var public []byte
	if err == nil && needs != nil {
		public, err = documentEncoding.Marshal(needs)
	}
	if err == nil && backend.cipher != nil {
		body, err = backend.sealDocument(name, header, body, public)
	}
	if err != nil {
		return nil, err
	}
	data := slices.Concat(header, body)
	sum := sha256.Sum256(data)
	if data = append(data, sum[:]...); len(data) > documentSizeMax {
		return nil, fmt.Errorf("%d bytes is over the limit of %d", len(data), documentSizeMax)
	}
	return data, nil
}

// documentBody makes the checks that take no key.
func documentBody(kind fileKind, label seal.Label, data []byte) ([]byte, error) {
	if err := checkHeader(data, kind, label); err != nil {
		return nil, err
	}
	end := len(data) - sha256.Size
	if end < headerSize || len(data) > documentSizeMax || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return nil, fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	return data[headerSize:end], nil
}

func decodeFor[T any](backend files, name string, kind fileKind, data []byte) (value T, err error) {
	body, err := documentBody(kind, backend.label(), data)
	if err == nil && backend.cipher != nil {
		body, err = backend.openDocument(name, data[:headerSize], body)
	}
	if err != nil {
		return value, err
	}
	if _, err := documentDecoding.UnmarshalFirst(body, &value); err != nil {
		return *new(T), fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return value, nil
}

func putDocument[T any](backend files, name string, kind fileKind, value T) error {
	return putShowing(backend, name, kind, value, nil)
}

func putShowing[T any](backend files, name string, kind fileKind, value T, needs *Needs) error {
	data, err := encodeFor(backend, name, kind, value, needs)
	if err != nil {
		return fmt.Errorf("file %s: %w", name, err)
	}
	return backend.Put(name, data)
}

func getDocument[T any](backend files, name string, kind fileKind) (value T, err error) {
	data, err := getWhole(backend, name, documentSizeMax, nil)
	if err != nil {
		return value, err
	}
	if value, err = decodeFor[T](backend, name, kind, data); err != nil {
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
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	return buffer, backend.Get(name, 0, buffer)
}
