// Package index is what each side of a replica knows of the standby's files: a row for each path, with its version and
// stamp, and on the standby the hashes of its pages.
//
// It is a cache. Nothing in it is synced, a crash loses its latest changes, and one that is damaged is emptied. An audit
// builds it again from the files. Its memory is a few fixed buffers, however many rows it has.
package index

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// The first byte of each key. A new format takes new ones.
const (
	rowPrefix     = 'r' // directory, 0, name: a row
	filePrefix    = 'f' // file key: its latest path
	linkPrefix    = 'l' // file key, path: nothing
	hashPrefix    = 'h' // list, segment: page hashes
	pendingPrefix = 'p' // list: nothing, while no row owns the list
	noteKey       = 'n' // the owner's note
)

const (
	memtableBytes = 4 << 20
	// Pebble takes its memtables out of the cache.
	cacheBytes = 16 << 20
	// Pebble retries for ever what it cannot write, so it is given less than a memtable while the disk has under roomMin.
	roomMin        = 16 << 20
	roomCheckBytes = 64 << 10
	overdraftMax   = 1 << 20
	flushTimeMax   = 10 * time.Second
	// chunkRows rows are read at a time, so that no iterator is open while a caller works.
	chunkRows = 512
)

// Index is safe for concurrent use.
type Index struct {
	path   string
	disk   vfs.FS
	lock   *pebble.Lock
	db     *pebble.DB
	losses atomic.Uint64
	// troubled is closed once Pebble has failed to write in the background.
	troubled chan struct{}

	// mu is held while a row and the keys that go with it change.
	mu sync.Mutex
	// lastParent is a directory that is known to have a row.
	lastParent string
	// unchecked counts the bytes written since the disk was last seen to have room.
	unchecked atomic.Int64
	dirty     atomic.Bool
}

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any)  {}
func (quiet) Errorf(string, ...any) {}

// Open opens the index in a directory, or starts an empty one. A nil disk is the real one.
func Open(path string, disk vfs.FS) (*Index, error) {
	if disk == nil {
		disk = vfs.Default
	}
	if err := disk.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	lock, err := pebble.LockDirectory(path, disk)
	if err != nil {
		return nil, fmt.Errorf("lock the replica's index %s: %w", path, err)
	}
	x := &Index{path: path, disk: disk, lock: lock}
	if err = x.checkRoom(); err == nil {
		if err = x.open(); err != nil && !errors.Is(err, fs.ErrPermission) && x.wipe() == nil {
			err = x.open()
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the replica's index: %w", err), lock.Close())
	}
	if err := x.dropPending(); err != nil && x.Losses() == 0 {
		return nil, errors.Join(err, x.Close())
	}
	return x, nil
}

func (x *Index) open() (err error) {
	troubled := make(chan struct{})
	x.troubled = troubled
	trouble := sync.OnceFunc(func() { close(troubled) })
	options := &pebble.Options{
		FS: x.disk, Lock: x.lock, DisableWAL: true, Logger: quiet{pebble.DefaultLogger}, FormatMajorVersion: pebble.FormatTableFormatV6,
		MemTableSize: memtableBytes, CacheSize: cacheBytes, MaxOpenFiles: 128, L0StopWritesThreshold: math.MaxInt32,
		// The keys of files are random, so each table overlaps all others, and each compaction rewrites them.
		L0CompactionThreshold: 8,
		EventListener: &pebble.EventListener{
			BackgroundError: func(error) { trouble() },
			// The default ends the process. The read fails too, and that is enough.
			DataCorruption: func(pebble.DataCorruptionInfo) {},
		},
		CompactionConcurrencyRange: func() (lower, upper int) { return 1, 1 },
	}
	// The usual scheduler wakes ten times a second.
	options.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone }) // it is mostly hashes
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	x.db, err = pebble.Open(x.path, options)
	return err
}

func (x *Index) wipe() error {
	names, err := x.disk.List(x.path)
	for _, name := range names {
		if name != "LOCK" {
			err = errors.Join(err, x.disk.RemoveAll(x.disk.PathJoin(x.path, name)))
		}
	}
	return err
}

// Losses counts how often the index was found damaged, and emptied, since it was opened.
func (x *Index) Losses() uint64 { return x.losses.Load() }

// Save starts to write out what is only in memory, and returns a channel that is closed when that is done.
func (x *Index) Save() <-chan struct{} {
	if x.checkRoom() == nil && x.dirty.Swap(false) {
		if done, err := x.db.AsyncFlush(); err == nil {
			return done
		}
	}
	done := make(chan struct{})
	close(done)
	return done
}

// Close saves the index if it can. Nothing may be using it.
func (x *Index) Close() error {
	x.dirty.Store(true)
	select {
	case <-x.Save():
	case <-x.troubled:
	case <-time.After(flushTimeMax):
	}
	return errors.Join(x.db.Close(), x.lock.Close())
}

// SetNote replaces the one value that the index keeps for its owner.
func (x *Index) SetNote(note []byte) error {
	return x.write(func(batch *pebble.Batch) error { return batch.Set([]byte{noteKey}, note, nil) })
}

// Note returns that value, or nil.
func (x *Index) Note() (note []byte, err error) {
	err = x.get([]byte{noteKey}, func(value []byte) error { note = bytes.Clone(value); return nil })
	return note, err
}

func (x *Index) checkRoom() error {
	if usage, err := x.disk.GetDiskUsage(x.path); err == nil && usage.TotalBytes > 0 && usage.AvailBytes < roomMin {
		return fmt.Errorf("%s: %w", x.path, unix.ENOSPC)
	}
	return nil
}

// write applies the changes that fill makes, all or none.
func (x *Index) write(fill func(*pebble.Batch) error) error {
	batch := x.db.NewBatch()
	defer batch.Close()
	if err := fill(batch); err != nil {
		return err
	}
	if unchecked := x.unchecked.Add(int64(batch.Len())); unchecked > roomCheckBytes {
		if err := x.checkRoom(); err == nil {
			x.unchecked.Store(0)
		} else if unchecked > overdraftMax {
			return fmt.Errorf("write the replica's index: %w", err)
		}
	}
	x.dirty.Store(true)
	return batch.Commit(pebble.NoSync)
}

// get passes a key's value to use, if there is one.
func (x *Index) get(key []byte, use func(value []byte) error) error {
	value, closer, err := x.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	} else if err != nil {
		return x.failed(err)
	}
	defer closer.Close()
	return x.failed(use(value))
}

var errDamaged = errors.New("a row is damaged")

func (x *Index) failed(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, errDamaged) || pebble.IsCorruptionError(err) || errors.Is(err, fs.ErrNotExist) {
		x.losses.Add(1)
		if x.db.Excise(context.Background(), pebble.KeyRange{Start: []byte{0}, End: []byte{0xff}}) == nil {
			return fmt.Errorf("the replica's index was damaged, and will be built again: %s", err.Error())
		}
	}
	return fmt.Errorf("read the replica's index: %s", err.Error()) // which must not pass for an error about a file
}

type pair struct{ key, value []byte }

// scanner reads a range of keys in order. The index may change meanwhile.
type scanner struct {
	x          *Index
	from, upTo []byte
	limit      int
	chunk      []pair
	ended      bool
}

// scan reads the keys that begin with a prefix.
func (x *Index) scan(prefix []byte) *scanner {
	upTo := bytes.Clone(prefix)
	for upTo[len(upTo)-1] == 0xff {
		upTo = upTo[:len(upTo)-1]
	}
	upTo[len(upTo)-1]++
	return &scanner{x: x, from: prefix, upTo: upTo}
}

// next returns a pair without a key at the end.
func (s *scanner) next() (next pair, err error) {
	if len(s.chunk) == 0 && !s.ended {
		err = s.x.failed(s.load())
	}
	if err == nil && len(s.chunk) > 0 {
		next, s.chunk = s.chunk[0], s.chunk[1:]
	}
	return next, err
}

func (s *scanner) load() error {
	rows, err := s.x.db.NewIter(&pebble.IterOptions{LowerBound: s.from, UpperBound: s.upTo})
	if err != nil {
		return err
	}
	for rows.First(); rows.Valid() && len(s.chunk) < cmp.Or(s.limit, chunkRows); rows.Next() {
		key, value := rows.Key(), rows.Value()
		both := append(append(make([]byte, 0, len(key)+len(value)), key...), value...)
		s.chunk = append(s.chunk, pair{both[:len(key):len(key)], both[len(key):]})
	}
	if s.ended = !rows.Valid(); !s.ended {
		s.from = bytes.Clone(rows.Key())
	}
	return rows.Close()
}

func (s *scanner) each(visit func(pair) error) error {
	for {
		next, err := s.next()
		if err != nil || next.key == nil {
			return err
		}
		if err := visit(next); err != nil {
			return err
		}
	}
}
