package events

import "encoding/binary"

// The first byte of a key says what it holds. Numbers are big-endian, so that
// they sort.
//
//	b                         the format, position and size of the base
//	c length stream           position, version and state of a snapshot
//	e position                an event
//	h name                    the position that a reader holds
//	m name                    the format version and the journal's id
//	s length stream version   the position of that event
//
// The base's events stay under their own keys, so trimming only deletes.
const (
	prefixSnapshot = 'c'
	prefixEvent    = 'e'
	prefixHold     = 'h'
	prefixStream   = 's'

	keyBase   = "b"
	keyFormat = "mformat"
	keyID     = "mid"

	numberBytes = 8
)

func eventKey(key []byte, position uint64) []byte {
	return binary.BigEndian.AppendUint64(append(key, prefixEvent), position)
}

// streamKey puts the length first, so that no stream's range holds another's.
func streamKey(key []byte, stream string, version uint64) []byte {
	key = append(append(key, prefixStream, byte(len(stream))), stream...)
	return binary.BigEndian.AppendUint64(key, version)
}

func snapshotKey(stream string) []byte {
	return append([]byte{prefixSnapshot, byte(len(stream))}, stream...)
}

func holdKey(name string) []byte { return append([]byte{prefixHold}, name...) }

// lastNumber returns the number that ends a key or a value. Too few bytes give
// 0, which is neither a position nor a version.
func lastNumber(b []byte) uint64 {
	if len(b) < numberBytes {
		return 0
	}
	return binary.BigEndian.Uint64(b[len(b)-numberBytes:])
}
