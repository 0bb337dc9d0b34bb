package btrfs

import (
	"encoding/binary"
	"errors"
	"math"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
)

// From linux/btrfs.h and linux/btrfs_tree.h.
const (
	requestCreate = 0x5000940e // BTRFS_IOC_SUBVOL_CREATE
	requestSearch = 0xd0009411 // BTRFS_IOC_TREE_SEARCH
	requestLimit  = 0x8030942b // BTRFS_IOC_QGROUP_LIMIT

	quotaTree       = 8
	limitItem       = 244
	limitReferenced = 1 << 0
)

// ErrQuotasOff means that nobody has run "btrfs quota enable" on the file system.
var ErrQuotasOff = errors.New("quotas are not enabled")

// Create makes an empty subvolume.
func Create(in *dirfd.Dir, name string) error { return ioctl(in, requestCreate, naming(name)) }

// SetLimit bounds the bytes that a subvolume refers to. With 0 it lifts the bound.
func SetLimit(subvolume *dirfd.Dir, sizeBytes uint64) error {
	arguments := struct {
		_, flags, referenced uint64
		_                    [3]uint64
	}{flags: limitReferenced, referenced: sizeBytes}
	if sizeBytes == 0 {
		arguments.referenced = math.MaxUint64
	}
	err := ioctl(subvolume, requestLimit, &arguments)
	if errors.Is(err, unix.ENOTCONN) {
		return ErrQuotasOff
	}
	return err
}

// Limit returns the bound of the subvolume that a directory is in, or 0.
func Limit(dir *dirfd.Dir) (sizeBytes uint64, err error) {
	lookUp := struct {
		tree, inode uint64
		_           [4080]byte
	}{inode: TopInode}
	if err := ioctl(dir, requestLookUp, &lookUp); err != nil {
		return 0, err
	}
	search := struct {
		tree, _, _, offsetMin, offsetMax, _, transactionMax uint64
		typeMin, typeMax, items, _                          uint32
		_                                                   [4]uint64
		header                                              [32]byte
		item                                                [3960]byte
	}{
		tree: quotaTree, offsetMin: lookUp.tree, offsetMax: lookUp.tree, transactionMax: math.MaxUint64,
		typeMin: limitItem, typeMax: limitItem, items: 1,
	}
	if err = ioctl(dir, requestSearch, &search); errors.Is(err, unix.ENOENT) {
		return 0, ErrQuotasOff
	}
	if err != nil || search.items == 0 || binary.LittleEndian.Uint64(search.item[:])&limitReferenced == 0 {
		return 0, err
	}
	return binary.LittleEndian.Uint64(search.item[8:]), nil
}
