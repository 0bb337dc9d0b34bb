package changelist

import (
	"encoding/binary"
	"strings"

	"github.com/holdfast/holdfast/storage/tree"
)

// side is one of the two ends of a rename.
type side int

const (
	leavers  side = iota // their name is only in the first snapshot
	arrivers             // only in the second
)

func (s side) other() side { return 1 - s }

// identity is the same for a file under any name. The birth time tells a file from a later one that reuses its inode;
// where there is none, the file must also be unchanged.
func identity(entry *tree.Entry) string {
	key := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 32), entry.Volume), entry.Inode)
	if key = append(key, byte(entry.Type)); entry.Btime != (tree.Time{}) {
		key = binary.BigEndian.AppendUint64(append(key, 'b'), uint64(entry.Btime.Seconds))
		return string(binary.BigEndian.AppendUint32(key, entry.Btime.Nanoseconds))
	}
	state := tree.Entry{Type: entry.Type, Size: entry.Size, Mtime: entry.Mtime, Content: entry.Content, Target: entry.Target}
	return string(append(append(key, 's'), state.Encode()...))
}

// ends is the row of one identity: what each side has of it. That is nothing, ambiguous, or a path, a NUL and an entry.
type ends [2]string

// ambiguous stands for an identity that one side has under several names.
const ambiguous = "?"

func encodeEnd(end located) string { return end.path.String() + "\x00" + string(end.entry.Encode()) }

func (e ends) encode() string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(e[leavers])))) + e[leavers] + e[arrivers]
}

func decodeEnds(row string) ends {
	if row == "" {
		return ends{}
	}
	size := binary.BigEndian.Uint32([]byte(row[:4]))
	return ends{row[4 : 4+size], row[4+size:]}
}

// has says whether a side has the identity under exactly one name.
func (e ends) has(on side) bool { return e[on] != "" && e[on] != ambiguous }

func (e ends) isMove() bool { return e.has(leavers) && e.has(arrivers) }

func (e ends) path(on side) string {
	path, _, _ := strings.Cut(e[on], "\x00")
	return path
}

// at returns the end on a side that has one.
func (e ends) at(on side) (located, error) {
	path, encoded, _ := strings.Cut(e[on], "\x00")
	entry, err := tree.DecodeEntry([]byte(encoded))
	return located{tree.NewPath(path), &entry}, err
}
