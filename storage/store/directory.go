package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// ErrFull means that a pack was not written because the disk has too little room.
var ErrFull = errors.New("the store is full")

const lockPollInterval = 50 * time.Millisecond

// Directory is a Backend in a directory.
type Directory struct {
	Path string
	// MinFree is the space that packs must leave on the disk. Nil means 1% of the file system, at most 2 GiB.
	MinFree *uint64
	// FS stands in for the real file system in tests of crashes.
	FS vfs.FS
}

func (d Directory) String() string { return d.Path }

func (d Directory) fs() vfs.FS {
	if d.FS == nil {
		return localFS{vfs.Default}
	}
	return d.FS
}

// Put writes and syncs the file under a temporary name, and only then gives it its own.
func (d Directory) Put(name string, parts ...[]byte) error {
	err := d.put(name, parts)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("%w: %w; free some space and run it again", ErrFull, err)
	}
	return err
}

func (d Directory) put(name string, parts [][]byte) error {
	disk, dir := d.fs(), path.Dir(name)
	if dir == packsDir || name == reserveFile {
		if err := d.checkRoom(parts); err != nil {
			return err
		}
	}
	for _, needed := range []string{unfinishedDir, dir} {
		if err := disk.MkdirAll(path.Join(d.Path, needed), 0o700); err != nil {
			return err
		}
	}
	if name == formatFile {
		if err := d.settle(); err != nil {
			return err
		}
	}
	// Small files are written without the lock, so a sweep can take one for a killed writer's.
	const sweptMax = 20
	err := d.place(name, parts)
	for swept := 0; errors.Is(err, fs.ErrNotExist) && swept < sweptMax; swept++ {
		err = d.place(name, parts)
	}
	if err != nil {
		return err
	}
	return d.Sync(dir)
}

func (d Directory) place(name string, parts [][]byte) error {
	disk, temporary := d.fs(), path.Join(d.Path, unfinishedDir, rand.Text())
	err := writeSynced(disk, temporary, parts)
	if err == nil {
		err = disk.Link(temporary, path.Join(d.Path, name))
	}
	_ = disk.Remove(temporary) // Lock sweeps up what stays
	return err
}

// settle makes a new store's own directory private, and the path to it durable. Neither is possible everywhere: a
// parent may be unreadable or read-only, and FAT has no modes.
func (d Directory) settle() error {
	if d.FS == nil {
		_ = os.Chmod(d.Path, 0o700)
	}
	for dir := d.Path; dir != path.Dir(dir); dir = path.Dir(dir) {
		err := syncDirectory(d.fs(), path.Dir(dir))
		if err != nil && !isAny(err, fs.ErrPermission, errors.ErrUnsupported, unix.EINVAL, unix.EROFS) {
			return err
		}
	}
	return nil
}

func (d Directory) checkRoom(parts [][]byte) error {
	if d.MinFree != nil && *d.MinFree == 0 {
		return nil // the write itself will tell: root has room on ext4 that does not count as available
	}
	usage, err := d.fs().GetDiskUsage(d.Path)
	if errors.Is(err, vfs.ErrUnsupported) || err == nil && usage.TotalBytes == 0 {
		return nil // the file system does not say
	}
	if err != nil {
		return err
	}
	minFree := MinFreeOn(usage.TotalBytes, d.MinFree)
	size := uint64(totalSize(parts))
	if usage.AvailBytes < size || usage.AvailBytes-size < minFree {
		return fmt.Errorf("%w: %s has %s of space left, the next pack takes %s and min_free is %s; free some space or lower min_free",
			ErrFull, d.Path, humanize.IBytes(usage.AvailBytes), humanize.IBytes(size), humanize.IBytes(minFree))
	}
	return nil
}

// Room implements Backend.
func (d Directory) Room() uint64 {
	if usage, err := d.fs().GetDiskUsage(d.Path); err == nil && usage.TotalBytes > 0 {
		return usage.AvailBytes
	}
	return math.MaxUint64
}

// Get implements Backend.
func (d Directory) Get(name string, offset int64, buffer []byte) error {
	file, err := d.fs().Open(path.Join(d.Path, name))
	if err != nil {
		return err
	}
	n, err := file.ReadAt(buffer, offset)
	if n == len(buffer) {
		err = nil
	} else if err == nil || errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return errors.Join(err, file.Close())
}

// Size implements Backend.
func (d Directory) Size(name string) (int64, error) {
	info, err := d.fs().Stat(path.Join(d.Path, name))
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// List implements Backend.
func (d Directory) List(dir string) ([]string, error) {
	names, err := d.fs().List(path.Join(d.Path, dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}

// Delete implements Backend.
func (d Directory) Delete(name string) error {
	if err := d.fs().Remove(path.Join(d.Path, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Sync syncs a directory and those above it in the store, since any of them may be new.
func (d Directory) Sync(dir string) error {
	for {
		if err := syncDirectory(d.fs(), path.Join(d.Path, dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if dir == "." {
			return nil
		}
		dir = path.Dir(dir)
	}
}

// Lock takes an flock, which the kernel drops when its holder dies.
func (d Directory) Lock(ctx context.Context, exclusive bool) (io.Closer, error) {
	name := path.Join(d.Path, lockFile)
	file, err := d.fs().OpenReadWrite(name, vfs.WriteCategoryUnspecified)
	if err != nil && !exclusive {
		// On read-only media a reader makes do with less: nobody deletes packs there.
		if file, err = d.fs().Open(name); errors.Is(err, fs.ErrNotExist) {
			return io.NopCloser(nil), nil
		}
	}
	if err != nil || file.Fd() == vfs.InvalidFd {
		return file, err
	}
	fd, how := int(file.Fd()), unix.LOCK_SH
	if exclusive {
		how = unix.LOCK_EX
	}
	d.sweep(fd)
	for {
		err := unix.Flock(fd, how|unix.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, errors.Join(fmt.Errorf("lock %s: %w", name, err), file.Close())
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(context.Cause(ctx), file.Close())
		case <-time.After(lockPollInterval):
		}
	}
}

// sweep removes what killed writers left unfinished, if no writer is at work.
func (d Directory) sweep(lock int) {
	names, _ := d.List(unfinishedDir)
	if len(names) == 0 || unix.Flock(lock, unix.LOCK_EX|unix.LOCK_NB) != nil {
		return
	}
	for _, name := range names {
		if len(name) == len(rand.Text()) {
			_ = d.Delete(path.Join(unfinishedDir, name))
		}
	}
}

func writeSynced(disk vfs.FS, name string, parts [][]byte) error {
	file, err := disk.Create(name, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if _, err := file.Write(part); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return errors.Join(file.Sync(), file.Close())
}

func syncDirectory(disk vfs.FS, name string) error {
	dir, err := disk.OpenDir(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
