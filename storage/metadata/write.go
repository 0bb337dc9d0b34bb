package metadata

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/tree"
)

// The extended attributes that hold access control lists.
const (
	AccessACL  = "system.posix_acl_access"
	DefaultACL = "system.posix_acl_default"
)

// WriteOptions say what Write does beyond the usual.
type WriteOptions struct {
	// StaleXattrs says that the file may have extended attributes which the entry has not.
	StaleXattrs bool
	Atime       bool
	// OnlyIfDifferent looks at the owner and the mode first, which costs less than setting either of them.
	OnlyIfDifferent bool
}

// Write sets all that it can, and returns the first failure. What only root may set is no failure for another user, and
// is reported as unprivileged. The order matters: a change of owner clears setuid bits and capabilities, and an access
// control list changes the mode.
func Write(file dirfd.File, entry *tree.Entry, options WriteOptions) (unprivileged bool, failure error) {
	note := func(what string, err error) {
		if errors.Is(err, unix.EPERM) && os.Geteuid() != 0 {
			unprivileged = true
		} else if err != nil && failure == nil {
			failure = fmt.Errorf("set its %s: %w", what, err)
		}
	}
	var hasOwner, hasMode bool
	if options.OnlyIfDifferent {
		hasOwner, hasMode = compareAccess(file, entry)
	}
	mode := uint32(entry.Mode)
	if !hasOwner {
		if err := unix.Fchownat(file.Fd(), "", int(entry.UID), int(entry.GID), unix.AT_EMPTY_PATH); err != nil {
			note("owner", err)
			_ = unix.Fchownat(file.Fd(), "", -1, int(entry.GID), unix.AT_EMPTY_PATH) // the group alone may be allowed
			if !entry.IsDir() {
				mode &^= unix.S_ISUID | unix.S_ISGID // they would lend the wrong user's rights
			}
		}
	}
	if options.StaleXattrs {
		note("extended attributes", removeStaleXattrs(file, entry))
	}
	// Backwards, because "user." attributes need the write permission that "system." access control lists may take away.
	for _, xattr := range slices.Backward(entry.Xattrs) {
		if err := file.SetXattr(xattr.Name, []byte(xattr.Value)); err != nil {
			note(fmt.Sprintf("extended attribute %q", xattr.Name), err)
			if xattr.Name == AccessACL {
				mode &^= 0o070 // these bits are the list's mask; without the list they would be the group's rights
			}
		}
	}
	if entry.Type != tree.Symlink && !hasMode {
		note("mode", file.Chmod(mode))
	}
	note("time", WriteTimes(file, entry, options.Atime))
	return unprivileged, failure
}

// compareAccess says whether the file has the entry's owner, and a mode that is right and that Write will not disturb.
func compareAccess(file dirfd.File, entry *tree.Entry) (hasOwner, hasMode bool) {
	var status unix.Statx_t
	if file.Stat(&status) != nil {
		return false, false
	}
	return status.Uid == entry.UID && status.Gid == entry.GID, status.Mode&0o7777 == entry.Mode && entry.Mode <= 0o777 && len(entry.Xattrs) == 0
}

func removeStaleXattrs(file dirfd.File, entry *tree.Entry) error {
	names, err := file.XattrNames()
	return cmp.Or(err, RemoveXattrs(file, slices.DeleteFunc(names, func(name string) bool {
		// A security module labels every file, and does not let the label be removed.
		return strings.HasPrefix(name, "security.") || slices.ContainsFunc(entry.Xattrs, func(x tree.Xattr) bool { return x.Name == name })
	})...))
}

// RemoveXattrs removes those of the extended attributes that the file has.
func RemoveXattrs(file dirfd.File, names ...string) error {
	for _, name := range names {
		if err := file.RemoveXattr(name); err != nil && !errors.Is(err, unix.ENODATA) {
			return err
		}
	}
	return nil
}

// WriteTimes sets the modification time and, if asked, the access time.
func WriteTimes(file dirfd.File, entry *tree.Entry, withAtime bool) error {
	times := [2]unix.Timespec{{Nsec: unix.UTIME_OMIT}, {Sec: entry.Mtime.Seconds, Nsec: int64(entry.Mtime.Nanoseconds)}}
	if withAtime {
		times[0] = unix.Timespec{Sec: entry.Atime.Seconds, Nsec: int64(entry.Atime.Nanoseconds)}
	}
	if err := unix.UtimesNanoAt(file.Fd(), "", times[:], unix.AT_EMPTY_PATH); err != nil {
		return err
	}
	if entry.Mtime.Seconds >= 0 && entry.Mtime.Seconds <= math.MaxInt32 {
		return nil
	}
	// A file system silently clamps a time that is outside its range.
	var status unix.Statx_t
	if err := file.Stat(&status); err != nil || status.Mtime.Sec == entry.Mtime.Seconds {
		return err
	}
	return errors.New("the target's file system cannot hold it")
}

// MakeNode creates an entry that is not a directory, empty and private. It returns a regular file open for writing, and
// a handle for anything else.
func MakeNode(dir *dirfd.Dir, name string, entry *tree.Entry) (file dirfd.File, err error) {
	switch entry.Type {
	case tree.File:
		return dir.CreateFile(name, 0o600)
	case tree.Symlink:
		err = unix.Symlinkat(entry.Target, dir.Fd(), name)
	default:
		err = unix.Mknodat(dir.Fd(), name, entry.Type.ModeBits()|0o600, int(entry.Device))
	}
	if err == nil {
		file, err = dir.Handle(name)
	}
	if err != nil {
		return file, err
	}
	// Nothing makes these and opens them in one call, so somebody may have put a link to another file in between.
	var status unix.Statx_t
	if err = file.Stat(&status); err == nil && (status.Nlink != 1 || tree.TypeOfMode(uint32(status.Mode)) != entry.Type) {
		err = errors.New("something else took its place")
	}
	if err != nil {
		return file, errors.Join(err, file.Close())
	}
	return file, nil
}
