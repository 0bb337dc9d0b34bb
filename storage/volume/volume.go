// Package volume knows the file systems that datasets live on: which one a directory is on, and how far its timestamps
// can be trusted.
package volume

import (
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/store"
)

// Type is a file system's magic number.
type Type uint32

const (
	zfsMagic      = 0x2fc12fc1
	mqueueMagic   = 0x19800202
	configfsMagic = 0x62656570
	fusectlMagic  = 0x65735543
	pipefsMagic   = 0x67596969 // rpc_pipefs
)

// TypeOf returns the type of the file system that holds a directory.
func TypeOf(dir *dirfd.Dir) (Type, error) {
	var status unix.Statfs_t
	err := unix.Fstatfs(dir.Fd(), &status)
	return Type(status.Type), err
}

// Probe fails if a directory's file system has been shut down. Its caches would still answer a scan, in part.
func Probe(dir *dirfd.Dir) error {
	if _, err := dir.Xattr("user.holdfast"); errors.Is(err, unix.EIO) { // ext4 goes on listing attributes
		return err
	}
	_, err := dir.XattrNames()
	return err
}

// IsKernelState says that the files are a window on the kernel, like /proc, and hold nobody's data.
func (t Type) IsKernelState() bool {
	switch t {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEVPTS_SUPER_MAGIC, unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC,
		unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC, unix.SECURITYFS_MAGIC, unix.SELINUX_MAGIC, unix.BPF_FS_MAGIC,
		unix.PSTOREFS_MAGIC, unix.BINFMTFS_MAGIC, mqueueMagic, configfsMagic, fusectlMagic, pipefsMagic:
		return true
	}
	return false
}

// Writeback is how mapped pages are made to move a file's stamps again on the next write.
type Writeback int

const (
	// WritebackFile is sync_file_range.
	WritebackFile Writeback = iota
	// WritebackVolume is syncfs, for overlayfs: its files have no pages of their own.
	WritebackVolume
	// WritebackNone is for file systems in memory. A mapping that is read before it is written never faults again, so
	// a file can change without trace even if it is not mapped at either scan.
	WritebackNone
)

// Writeback returns the way that works on this type.
func (t Type) Writeback() Writeback {
	switch t {
	case unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.HUGETLBFS_MAGIC:
		return WritebackNone
	case unix.OVERLAYFS_SUPER_MAGIC:
		return WritebackVolume
	}
	return WritebackFile
}

// Tick is the longest that two writes can lie apart and get the same stamp.
func (t Type) Tick() time.Duration {
	switch t {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
		unix.V9FS_MAGIC, unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC:
		return CoarseTick // the stamps are coarse, or come from another machine's clock
	}
	return 10 * time.Millisecond // a jiffy at the lowest rate that Linux is built with
}

// CoarseTick is the tick of FAT, the coarsest there is.
const CoarseTick = 2 * time.Second

// Identify says which volume a dataset's directory is on.
func Identify(path string) (store.Root, error) {
	dir, err := dirfd.Open(path)
	if err != nil {
		return store.Root{}, err
	}
	defer dir.Close()
	var status unix.Statfs_t
	if err := unix.Fstatfs(dir.Fd(), &status); err != nil {
		return store.Root{}, fmt.Errorf("%s: %w", path, err)
	}
	root := store.Root{Path: path, VolumeType: uint32(status.Type)}
	switch root.VolumeType {
	case unix.EXT4_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, zfsMagic: // these derive f_fsid from their UUID
		root.VolumeID = fmt.Sprintf("%08x%08x", uint32(status.Fsid.Val[0]), uint32(status.Fsid.Val[1]))
	case unix.XFS_SUPER_MAGIC: // its f_fsid is the device number, which a reboot can change
		root.VolumeID = xfsUUID(dir)
	}
	root.MountPoint, err = mountPoint(path)
	return root, err
}

func xfsUUID(dir *dirfd.Dir) string {
	const request = 0x8100587e // XFS_IOC_FSGEOMETRY
	var geometry struct {
		_    [64]byte
		uuid [16]byte
		_    [176]byte
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(dir.Fd()), request, uintptr(unsafe.Pointer(&geometry))); errno != 0 {
		return ""
	}
	return hex.EncodeToString(geometry.uuid[:])
}

func mountPoint(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	for ; err == nil && path != "/"; path = filepath.Dir(path) {
		var status unix.Statx_t
		if err = unix.Statx(unix.AT_FDCWD, path, 0, 0, &status); status.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
			break
		}
	}
	return path, err
}

// Same returns nil if a directory is on the volume that it was on before, and otherwise says what has changed.
func Same(before, now store.Root) error {
	hasIDs := before.VolumeID != "" && now.VolumeID != ""
	switch {
	case hasIDs && before.VolumeID == now.VolumeID && len(now.MountPoint) >= len(before.MountPoint):
		return nil
	case len(now.MountPoint) < len(before.MountPoint):
		return fmt.Errorf("%s is no longer a mount point", before.MountPoint)
	case hasIDs || before.MountPoint != now.MountPoint || before.VolumeType != now.VolumeType:
		return fmt.Errorf("%s is on another file system than before", now.Path)
	}
	return nil
}
