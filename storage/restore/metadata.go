package restore

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/tree"
)

const (
	accessACL  = "system.posix_acl_access"
	defaultACL = "system.posix_acl_default"
)

type owner struct{ uid, gid uint32 }

// setMetadata sets all that it can, and returns the first failure. The order matters: a change of owner clears setuid
// bits and capabilities, and an access control list changes the mode.
func (r *restorer) setMetadata(file dirfd.File, entry *tree.Entry, hasStaleXattrs bool) error {
	var (
		failure      error
		unprivileged bool
	)
	note := func(what string, err error) {
		if r.self.uid != 0 && errors.Is(err, unix.EPERM) {
			unprivileged = true
		} else if err != nil && failure == nil {
			failure = inexactError{fmt.Errorf("set its %s: %w", what, err)}
		}
	}
	mode := uint32(entry.Mode)
	if err := unix.Fchownat(file.Fd(), "", int(entry.UID), int(entry.GID), unix.AT_EMPTY_PATH); err != nil {
		note("owner", err)
		_ = unix.Fchownat(file.Fd(), "", -1, int(entry.GID), unix.AT_EMPTY_PATH) // the group alone may be allowed
		if !entry.IsDir() {
			mode &^= unix.S_ISUID | unix.S_ISGID // they would lend the wrong user's rights
		}
	}
	if hasStaleXattrs {
		note("extended attributes", removeStaleXattrs(file, entry))
	}
	// Backwards, because "user." attributes need the write permission that "system." access control lists may take away.
	for _, xattr := range slices.Backward(entry.Xattrs) {
		if err := file.SetXattr(xattr.Name, []byte(xattr.Value)); err != nil {
			note(fmt.Sprintf("extended attribute %q", xattr.Name), err)
			if xattr.Name == accessACL {
				mode &^= 0o070 // these bits are the list's mask; without the list they would be the group's rights
			}
		}
	}
	if entry.Type != tree.Symlink {
		note("mode", file.Chmod(mode))
	}
	note("time", setTimes(file, entry, r.snapshot.Atime))
	if unprivileged {
		r.unprivileged.Add(1)
	}
	return failure
}

func removeStaleXattrs(file dirfd.File, entry *tree.Entry) error {
	names, err := file.XattrNames()
	return cmp.Or(err, removeXattrs(file, slices.DeleteFunc(names, func(name string) bool {
		// A security module labels every file, and does not let the label be removed.
		return strings.HasPrefix(name, "security.") || slices.ContainsFunc(entry.Xattrs, func(x tree.Xattr) bool { return x.Name == name })
	})...))
}

func removeXattrs(file dirfd.File, names ...string) error {
	for _, name := range names {
		if err := file.RemoveXattr(name); err != nil && !errors.Is(err, unix.ENODATA) {
			return err
		}
	}
	return nil
}

func setTimes(file dirfd.File, entry *tree.Entry, withAtime bool) error {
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
