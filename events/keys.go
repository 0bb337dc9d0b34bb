package events

import "encoding/binary"

// The first byte of a key says what it holds. Numbers are big-endian, so that
// they sort.
//
//	b ...                     reserved for the base
//	c length stream           position, version and state of a snapshot
//	e position                an event
//	m name                    the format version and the journal's id
//	s length stream version   the position of that event
//
// Events are one range in position order, so a prefix of the journal is one
// range of keys.
const (
	prefixSnapshot = 'c'
	prefixEvent    = 'e'
	prefixStream   = 's'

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

func snapshotKey(key []byte, stream string) []byte {
	return append(append(key, prefixSnapshot, byte(len(stream))), stream...)
}

// lastNumber returns the number that ends a key or a value. Too few bytes give
// 0, which is neither a position nor a version.
func lastNumber(b []byte) uint64 {
	if len(b) < numberBytes {
		return 0
	}
	return binary.BigEndian.Uint64(b[len(b)-numberBytes:])
}
