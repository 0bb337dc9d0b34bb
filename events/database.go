package events

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble's memory is the cache and two memtables, which start at 256 KiB and
// grow only under load.
const (
	memtableBytes = 2 << 20
	cacheBytes    = 8 << 20
)

func databaseOptions(options Options, lock *pebble.Lock) *pebble.Options {
	log := databaseLog{options.Log}
	settings := &pebble.Options{
		FS:                 markerBarrier{options.FS},
		Lock:               lock,
		ReadOnly:           options.ReadOnly,
		FormatMajorVersion: pebble.FormatTableFormatV6,
		MemTableSize:       memtableBytes,
		CacheSize:          cacheBytes,
		// Each run leaves a small table that spans all keys, and Close waits
		// while they are merged into the base level. A small base keeps that short.
		LBaseMaxBytes:         4 << 20,
		L0CompactionThreshold: 8,
		// Compactions are held back on a full disk. Appends must not wait for them.
		L0StopWritesThreshold: math.MaxInt32,
		Logger:                log,
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				if !errors.Is(err, ErrFull) { // a compaction that was held back
					log.Errorf("%v", err)
				}
			},
			// The default ends the process. The read fails too, and that is enough.
			DataCorruption: func(info pebble.DataCorruptionInfo) { log.Errorf("%s", info) },
		},
	}
	// The usual scheduler wakes ten times a second, which is most of an idle daemon's
	// work, to see whether more compactions may run at once. Here it is always one.
	settings.CompactionConcurrencyRange = func() (lower, upper int) { return 1, 1 }
	settings.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	return settings
}

// A markerBarrier syncs the directory before Pebble creates a marker file. Pebble
// syncs a new manifest's name together with the marker that points to it, so a
// power cut could keep the marker alone, and the database would not open.
type markerBarrier struct{ vfs.FS }

func (b markerBarrier) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasPrefix(b.PathBase(name), "marker.manifest.") {
		if err := syncDirectory(b.FS, b.PathDir(name)); err != nil {
			return nil, err
		}
	}
	return b.FS.Create(name, category)
}

// Remove syncs first too. Pebble removes the old marker before it has synced the new
// one's name, so a power cut could keep neither, and the database would look new.
func (b markerBarrier) Remove(name string) error {
	if strings.HasPrefix(b.PathBase(name), "marker.") {
		if err := syncDirectory(b.FS, b.PathDir(name)); err != nil {
			return err
		}
	}
	return b.FS.Remove(name)
}

type databaseLog struct{ log *slog.Logger }

func (databaseLog) Infof(string, ...any) {}

func (l databaseLog) Errorf(format string, args ...any) {
	l.log.Warn("journal database", "error", fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble calls it when it cannot tell what is on disk.
func (databaseLog) Fatalf(format string, args ...any) {
	panic("journal database: " + fmt.Sprintf(format, args...))
}

// makeDirectory creates dir and its missing parents, privately and durably.
func makeDirectory(disk vfs.FS, dir string) error {
	if _, err := disk.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := disk.PathDir(dir)
	if parent != dir && parent != "." {
		if err := makeDirectory(disk, parent); err != nil {
			return err
		}
	}
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncDirectory(disk, parent)
}

func syncDirectory(disk vfs.FS, dir string) error {
	handle, err := disk.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}

// syncLogs makes durable what a killed process wrote last, before anybody acts on it. Opening for writing does that by
// itself. A failure is passed over, since a journal on a full disk must still be read.
func syncLogs(disk vfs.FS, dir string) {
	names, _ := disk.List(dir)
	for _, name := range names {
		if !strings.HasSuffix(name, ".log") {
			continue
		}
		if file, err := disk.Open(disk.PathJoin(dir, name)); err == nil {
			_ = errors.Join(file.Sync(), file.Close())
		}
	}
}

func lockDirectory(disk vfs.FS, dir string) (*pebble.Lock, error) {
	lock, err := pebble.LockDirectory(dir, disk)
	// Pebble has only words for a lock that this same process holds.
	if errors.Is(err, syscall.EAGAIN) || err != nil && err.Error() == "lock held by current process" {
		return nil, ErrLocked
	}
	return lock, err
}

// get returns a copy of a key's value, or nil if there is none.
func get(from pebble.Reader, key []byte) ([]byte, error) {
	value, closer, err := from.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	value = bytes.Clone(value)
	return value, closer.Close()
}

// lastBetween returns the number that ends the last key of a range, or 0.
func (j *Journal) lastBetween(lower, upper []byte) (uint64, error) {
	iterator, err := j.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return 0, err
	}
	var number uint64
	if iterator.Last() {
		number = lastNumber(iterator.Key())
	}
	return number, iterator.Close()
}

func set(batch *pebble.Batch, key, value []byte) {
	_ = batch.Set(key, value, nil) // only an indexed batch can fail
}

func remove(batch *pebble.Batch, key []byte) {
	_ = batch.Delete(key, nil) // as in set
}

// sync commits a batch durably and releases it. It takes two calls because
// Batch.Commit answers a failed write by ending the process.
func (j *Journal) sync(batch *pebble.Batch) error {
	if err := j.db.ApplyNoSyncWait(batch, pebble.Sync); err != nil {
		return err
	}
	if err := batch.SyncWait(); err != nil {
		return err
	}
	return batch.Close()
}
