package standby

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/metadata"
	"github.com/holdfast/holdfast/storage/pages/wire"
	"github.com/holdfast/holdfast/storage/store"
)

const (
	markerName   = "marker"
	markerFormat = "holdfast replica 1\n%s\n"
	lostAndFound = "lost+found"
)

// home is the target's top and its private directories, opened for one connection.
type home struct {
	top, private *dirfd.Dir
	// staging has what is lost with its connection, partial what a later one can resume, and updates what must be finished.
	staging, partial, updates *dirfd.Dir
}

func (h *home) close() {
	for _, dir := range []*dirfd.Dir{h.updates, h.partial, h.staging, h.private, h.top} {
		if dir != nil {
			dir.Close()
		}
	}
}

// create makes a target that has never been there. One that has gone may be on a disk that is not mounted.
func (t *Target) create() error {
	if _, err := os.Stat(t.options.Path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if known, err := t.volume.Known(); err != nil {
		return err
	} else if known {
		return fmt.Errorf("%s does not exist: %w; mount it, or create the directory", t.options.Path, ErrUnmounted)
	}
	return os.MkdirAll(t.options.Path, 0o755)
}

func (t *Target) openHome(adopt bool) (_ *home, err error) {
	h := &home{}
	defer func() {
		if err != nil {
			h.close()
		}
	}()
	if h.top, err = dirfd.Open(t.options.Path); err != nil {
		return nil, err
	}
	if err := t.volume.Hold(h.top); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err = t.openPrivate(h, adopt); err != nil {
		return nil, fmt.Errorf("replica %s: %w", t.options.Path, err)
	}
	return h, nil
}

func (t *Target) openPrivate(h *home, adopt bool) (err error) {
	marker := fmt.Sprintf(markerFormat, t.options.Dataset)
	found, err := os.ReadFile(within(h.top, PrivateName+"/"+markerName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
		return fmt.Errorf("its marker cannot be read: %w", err) // which is no reason to call it a stranger's
	}
	isMarked := string(found) == marker
	if !isMarked && !adopt {
		if err := requireEmpty(h.top); err != nil {
			return err
		}
	}
	if h.private, err = ownDirectory(h.top, PrivateName); err != nil {
		return err
	}
	if !isMarked {
		// What is created in here must not inherit from the top.
		if err := metadata.RemoveXattrs(h.private.File, metadata.DefaultACL, metadata.AccessACL); err != nil && !errors.Is(err, unix.ENOTSUP) {
			return err
		}
		if err := h.private.Chmod(0o700); err != nil {
			return err
		}
	}
	for name, dir := range map[string]**dirfd.Dir{"staging": &h.staging, "partial": &h.partial, "updates": &h.updates} {
		if *dir, err = ownDirectory(h.private, name); err != nil {
			return err
		}
	}
	if isMarked {
		return nil
	}
	t.wasUnmarked = true
	t.scanned.Store(0)
	t.instance.Add(1)
	if err := os.WriteFile(within(h.private, markerName), []byte(marker), 0o600); err != nil {
		return err
	}
	return unix.Syncfs(h.private.Fd())
}

func requireEmpty(top *dirfd.Dir) error {
	dir, err := os.Open(within(top, "."))
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(3)
	if slices.ContainsFunc(names, func(name string) bool { return name != PrivateName && name != lostAndFound }) {
		return ErrForeign
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// ownDirectory opens a private directory, and makes it if need be. The top may be one that anybody can write to.
func ownDirectory(parent *dirfd.Dir, name string) (*dirfd.Dir, error) {
	dir, err := parent.Child(name)
	if errors.Is(err, unix.ENOENT) {
		if err = unix.Mkdirat(parent.Fd(), name, 0o700); err == nil {
			dir, err = parent.Child(name)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("its private directory %s: %w", name, err)
	}
	if int(dir.Status.Uid) != os.Geteuid() || dir.Status.Mode&0o022 != 0 {
		dir.Close()
		return nil, fmt.Errorf("its private directory %s belongs to another user, or others can write to it; remove it", name)
	}
	return dir, nil
}

// within returns a path to something below an open directory, for places where no stranger can put a link.
func within(dir *dirfd.Dir, name string) string {
	return "/proc/self/fd/" + strconv.Itoa(dir.Fd()) + "/" + name
}

func clearDirectory(dir *dirfd.Dir) error {
	entries, err := os.ReadDir(within(dir, "."))
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(within(dir, entry.Name())))
	}
	return err
}

// checkInPlace fails once the target has been unmounted or moved, or has lost its private directory.
func (t *Target) checkInPlace(h *home) error {
	if !slices.Equal(dirfd.Identities([]string{t.privatePath() + "/staging"}), []dirfd.Identity{h.staging.Identity()}) {
		return fmt.Errorf("replica %s has been unmounted, moved or emptied", t.options.Path)
	}
	return nil
}

// checkRoom fails unless the disk can take so many bytes. What it keeps free lets an update that has begun finish.
func (t *Target) checkRoom(h *home, size uint64) error {
	var status unix.Statfs_t
	if t.options.MinFree != nil && *t.options.MinFree == 0 || unix.Fstatfs(h.top.Fd(), &status) != nil || status.Blocks == 0 {
		return nil //nolint:nilerr // the write itself will tell
	}
	free, minFree := status.Bavail*uint64(status.Bsize), store.MinFreeOn(status.Blocks*uint64(status.Bsize), t.options.MinFree)
	if free < size || free-size < minFree {
		return roomError(fmt.Sprintf("%s has %s left, this takes %s, and min_free is %s",
			t.options.Path, humanize.IBytes(free), humanize.IBytes(size), humanize.IBytes(minFree)))
	}
	return nil
}

type roomError string

func (e roomError) Error() string { return string(e) }

func isFull(err error) bool {
	return errors.As(err, new(roomError)) || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT)
}

func resultOf(err error) wire.Result {
	switch {
	case errors.Is(err, wire.ErrStale):
		return wire.Result{Code: wire.Stale}
	case isFull(err):
		return wire.Result{Code: wire.Full, Reason: err.Error()}
	}
	return wire.Result{Code: wire.Failed, Reason: err.Error()}
}
