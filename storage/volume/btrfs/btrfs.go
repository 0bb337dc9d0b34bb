// Package btrfs makes, lists and deletes subvolumes through the kernel's ioctls, so that no program need be installed.
// Everything is named relative to an open directory.
package btrfs

import (
	"errors"
	"path"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
)

// The top of every subvolume has one inode number, and the empty directory that a snapshot shows in place of a nested
// subvolume has another.
const (
	TopInode  = 256
	StubInode = 2
)

// From linux/btrfs.h.
const (
	requestDestroy     = 0x5000940f // BTRFS_IOC_SNAP_DESTROY
	requestLookUp      = 0xd0009412 // BTRFS_IOC_INO_LOOKUP
	requestSnapshot    = 0x50009417 // BTRFS_IOC_SNAP_CREATE_V2
	requestSetFlags    = 0x4008941a // BTRFS_IOC_SUBVOL_SETFLAGS
	requestReferences  = 0xd000943d // BTRFS_IOC_GET_SUBVOL_ROOTREF
	requestLookUpChild = 0xd000943e // BTRFS_IOC_INO_LOOKUP_USER

	flagReadOnly = 1 << 1
)

func ioctl[T any](dir *dirfd.Dir, request uintptr, arguments *T) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(dir.Fd()), request, uintptr(unsafe.Pointer(arguments))); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// Snapshot makes a read-only snapshot of a subvolume, under a name in a directory. It first writes the subvolume's
// files back, and is durable when it returns.
func Snapshot(of, in *dirfd.Dir, name string) error {
	arguments := struct {
		source         int64
		_, flags       uint64
		_              [4]uint64
		terminatedName [4040]byte
	}{source: int64(of.Fd()), flags: flagReadOnly}
	copy(arguments.terminatedName[:unix.NAME_MAX], name)
	return ioctl(in, requestSnapshot, &arguments)
}

// SetReadOnly makes a subvolume read-only or writable.
func SetReadOnly(subvolume *dirfd.Dir, readOnly bool) error {
	var flags uint64
	if readOnly {
		flags = flagReadOnly
	}
	return ioctl(subvolume, requestSetFlags, &flags)
}

// Delete deletes a subvolume that is writable, unless the caller is privileged, and has no other nested in it. Its
// space comes back later.
func Delete(in *dirfd.Dir, name string) error { return ioctl(in, requestDestroy, naming(name)) }

// nameArguments is the kernel's btrfs_ioctl_vol_args.
type nameArguments struct {
	_              int64
	terminatedName [4088]byte
}

func naming(name string) *nameArguments {
	arguments := new(nameArguments)
	copy(arguments.terminatedName[:unix.NAME_MAX], name)
	return arguments
}

// IsPrivileged says whether this process may snapshot and delete any subvolume. Root in a container may not, whatever
// capabilities it seems to have, so the kernel is asked for something that takes the same right.
func IsPrivileged(on *dirfd.Dir) bool {
	arguments := struct {
		_, inode uint64
		_        [4080]byte
	}{inode: TopInode + 1}
	err := ioctl(on, requestLookUp, &arguments)
	return err == nil || errors.Is(err, unix.ENOENT)
}

// EachNested visits the paths of the subvolumes below a directory, but not of those nested in them in turn. It passes
// over any that the caller could not reach.
func EachNested(dir *dirfd.Dir, visit func(path string) error) error {
	var references struct {
		from  uint64
		found [255]struct{ subvolume, directory uint64 }
		count uint8
		_     [7]byte
	}
	for more := true; more; {
		err := ioctl(dir, requestReferences, &references)
		if more = errors.Is(err, unix.EOVERFLOW); err != nil && !more {
			return err
		}
		for _, found := range references.found[:references.count] {
			child := struct {
				directory, subvolume uint64
				name                 [256]byte
				path                 [3824]byte
			}{directory: found.directory, subvolume: found.subvolume}
			if err = ioctl(dir, requestLookUpChild, &child); err == nil {
				err = visit(path.Join(unix.ByteSliceToString(child.path[:]), unix.ByteSliceToString(child.name[:])))
			} else if errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENOENT) { // elsewhere in the subvolume, or just deleted
				err = nil
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
