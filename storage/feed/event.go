package feed

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// An inode names a file within one file system. Only btrfs has subvolumes. The zero value is no file.
type inode struct{ subvolume, number uint64 }

// The layouts of file handles, which the kernel calls FILEID_INO32_GEN, XFS_FILEID_TYPE_64FLAG and FILEID_BTRFS_WITHOUT_PARENT.
const (
	handleInode32 = 0x01
	handleInode64 = 0x81
	handleBtrfs   = 0x4d
)

var (
	native = binary.NativeEndian

	errEvent = errors.New("the kernel reported an event in a form that Holdfast does not know")
)

// inodeOf reads a file handle. That spares opening it, so following a file system never holds it busy.
func inodeOf(kind int32, handle []byte) (inode, error) {
	switch {
	case kind == handleInode32 && len(handle) >= 4:
		return inode{number: uint64(native.Uint32(handle))}, nil
	case kind == handleInode64 && len(handle) >= 8:
		return inode{number: native.Uint64(handle)}, nil
	case kind == handleBtrfs && len(handle) >= 16:
		return inode{number: native.Uint64(handle), subvolume: native.Uint64(handle[8:])}, nil
	}
	return inode{}, errEvent
}

// An event is what was done to a file. It lacks dir and name where the kernel had none, as for a change of the link count.
// One about a directory itself has that as dir, and no name.
type event struct {
	mask      uint64
	dir, file inode
	// name is valid until the next read.
	name []byte
}

const (
	nameEvents = unix.FAN_CREATE | unix.FAN_DELETE | unix.FAN_MOVED_FROM | unix.FAN_MOVED_TO
	allEvents  = nameEvents | unix.FAN_MODIFY | unix.FAN_ATTRIB | unix.FAN_CLOSE_WRITE | unix.FAN_DELETE_SELF | unix.FAN_ONDIR
)

func (e *event) has(mask uint64) bool { return e.mask&mask != 0 }

// decodeEvent reads the first of the events that a read returned. fanotify(7) has the layout.
func decodeEvent(data []byte) (e event, rest []byte, err error) {
	const headSize = unix.FAN_EVENT_METADATA_LEN
	if len(data) < headSize {
		return e, nil, errEvent
	}
	size := uint64(native.Uint32(data))
	if size < headSize || size > uint64(len(data)) || data[4] != unix.FANOTIFY_METADATA_VERSION {
		return e, nil, errEvent
	}
	e.mask = native.Uint64(data[8:])
	for records := data[headSize:size]; len(records) > 0 && err == nil; {
		records, err = e.decodeRecord(records)
	}
	return e, data[size:], err
}

// decodeRecord reads a header, the file system's id, a handle with its length and kind, and perhaps a name.
func (e *event) decodeRecord(data []byte) (rest []byte, err error) {
	const headSize = 20
	if len(data) < headSize {
		return nil, errEvent
	}
	size, handleEnd := uint64(native.Uint16(data[2:])), headSize+uint64(native.Uint32(data[12:]))
	if size > uint64(len(data)) || handleEnd > size {
		return nil, errEvent
	}
	found, err := inodeOf(int32(native.Uint32(data[16:])), data[headSize:handleEnd])
	switch data[0] {
	case unix.FAN_EVENT_INFO_TYPE_FID:
		e.file = found
	case unix.FAN_EVENT_INFO_TYPE_DFID, unix.FAN_EVENT_INFO_TYPE_DFID_NAME:
		e.dir = found
		if name, _, _ := bytes.Cut(data[handleEnd:size], []byte{0}); string(name) != "." {
			e.name = name
		}
	default:
		err = errEvent
	}
	return data[size:], err
}
