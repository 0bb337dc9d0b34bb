package events

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"
)

// formatVersion covers the key layout and the envelope. Format 2 may have a base.
const formatVersion = 2

// Options say how to open a journal. The zero value opens it for writing, on
// the real disk.
type Options struct {
	// FS holds the journal's directory.
	FS vfs.FS
	// ReadOnly changes nothing on disk. A journal that does not exist reads as
	// empty, and is not created.
	ReadOnly bool
	// Random is the source of a new journal's id.
	Random io.Reader
	// Await is how an append waits for the one that commits for it. It returns
	// once turn is closed.
	Await func(turn <-chan struct{})
	// Log receives the database's background errors. Nil discards them.
	Log *slog.Logger
	// Backlog replaces BacklogDefault.
	Backlog uint64
}

// A Journal is an ordered, durable log of events. It is safe for concurrent use.
type Journal struct {
	dir     string
	id      uuid.UUID
	db      *pebble.DB
	lock    *pebble.Lock
	reserve *reserve
	backlog uint64
	waitFor func(<-chan struct{})

	// head is the position of the last durable event. Pebble shows a batch to
	// readers before it is synced, so every read stops here.
	head atomic.Uint64
	base atomic.Pointer[Base]
	// trimming lets one Trim run at a time.
	trimming sync.Mutex
	// users counts the calls in progress: Pebble panics if closed under one.
	users sync.WaitGroup

	// versions caches stream heads. Only the leader of a commit touches it.
	versions map[string]uint64

	mu       sync.Mutex
	queue    []*pendingAppend // its first element leads the current commit
	advanced chan struct{}    // closed when head moves; nil if nobody waits
	refusal  error            // why nothing more can be appended
	closed   bool
	holds    map[string]uint64
	pins     map[*Pin]struct{}
}

// Open opens the journal in dir, creating it if need be. It fails with
// ErrLocked while the journal is open elsewhere.
//
// If the disk is full and the reserve is spent, the journal opens all the same
// and can be read; appends fail with ErrFull until it is opened again.
func Open(dir string, options Options) (*Journal, error) {
	options.FS = cmp.Or(options.FS, vfs.Default)
	options.Random = cmp.Or(options.Random, rand.Reader)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))

	if options.Await == nil {
		options.Await = func(turn <-chan struct{}) { <-turn }
	}
	j := &Journal{
		dir: dir, waitFor: options.Await, backlog: cmp.Or(options.Backlog, BacklogDefault),
		versions: map[string]uint64{}, holds: map[string]uint64{}, pins: map[*Pin]struct{}{},
	}
	j.base.Store(new(Base))
	if err := j.open(options); err != nil {
		if errors.Is(err, syscall.ENOSPC) {
			err = ErrFull
		}
		return nil, j.wrap(errors.Join(err, j.release()))
	}
	return j, nil
}

// OpenMemory returns an empty journal that never touches a disk.
func OpenMemory() (*Journal, error) {
	return Open("memory", Options{FS: vfs.NewMem()})
}

func (j *Journal) open(options Options) (err error) {
	if options.ReadOnly {
		j.refusal = ErrReadOnly
		if _, err := options.FS.Stat(j.dir); errors.Is(err, fs.ErrNotExist) {
			return j.openEmpty(options)
		}
	} else if err := makeDirectory(options.FS, j.dir); err != nil {
		return err
	}
	if j.lock, err = lockDirectory(options.FS, j.dir); err != nil {
		return err
	}
	if !options.ReadOnly {
		if j.reserve, err = openReserve(options.FS, j.dir); err != nil {
			return err
		}
		// Opening for writing flushes the last run's log, which takes room.
		if j.refusal = j.reserve.makeRoom(); j.refusal != nil {
			syncLogs(options.FS, j.dir)
		}
		options.FS, options.ReadOnly = j.reserve.guard(), j.refusal != nil
	}
	j.db, err = pebble.Open(j.dir, databaseOptions(options, j.lock))
	if errors.Is(err, pebble.ErrDBDoesNotExist) {
		return j.openEmpty(options)
	} else if err != nil {
		return err
	}
	if err := j.identify(options); err != nil {
		return err
	}
	base, err := readBase(j.db)
	if err != nil {
		return err
	}
	j.base.Store(&base)
	head, err := j.lastBetween(eventKey(nil, 0), eventKey(nil, math.MaxUint64))
	j.head.Store(max(head, base.Position))
	return errors.Join(err, j.readHolds())
}

// openEmpty stands in for a journal that does not exist and cannot be created.
func (j *Journal) openEmpty(options Options) (err error) {
	j.db, err = pebble.Open("", databaseOptions(Options{FS: vfs.NewMem(), Log: options.Log}, nil))
	return err
}

// identify checks the format and reads the id, or gives a new journal both.
func (j *Journal) identify(options Options) error {
	format, err := get(j.db, []byte(keyFormat))
	switch {
	case err != nil:
		return err
	case format == nil && options.ReadOnly:
		return nil
	case format == nil:
		if j.id, err = uuid.NewRandomFromReader(options.Random); err != nil {
			return err
		}
		batch := j.db.NewBatch()
		set(batch, []byte(keyFormat), binary.BigEndian.AppendUint64(nil, formatVersion))
		set(batch, []byte(keyID), j.id[:])
		return j.sync(batch)
	case lastNumber(format) > formatVersion:
		return fmt.Errorf("format %d, and this build reads up to %d: %w", lastNumber(format), formatVersion, ErrNewer)
	}
	id, err := get(j.db, []byte(keyID))
	if err != nil {
		return err
	}
	if j.id, err = uuid.FromBytes(id); err != nil {
		return fmt.Errorf("id: %w", ErrDamaged)
	}
	return nil
}

// ID tells this journal from every other, including an earlier one of the same
// host.
func (j *Journal) ID() uuid.UUID { return j.id }

// Head returns the position of the last durable event, or 0.
func (j *Journal) Head() uint64 { return j.head.Load() }

// Err returns an error that wraps ErrClosed once the journal is closed.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return j.wrap(ErrClosed)
	}
	return nil
}

// Refusal returns why nothing can be appended until the journal is opened again,
// or nil.
func (j *Journal) Refusal() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.wrap(j.refusal)
}

// Close waits for the calls in progress, and wakes every subscriber. Closing
// again does nothing.
func (j *Journal) Close() error {
	j.mu.Lock()
	again := j.closed
	j.closed = true
	j.wakeSubscribers()
	j.mu.Unlock()
	if again {
		return nil
	}
	j.users.Wait()
	return j.wrap(j.release())
}

func (j *Journal) release() (err error) {
	if j.db != nil {
		err = j.db.Close()
	}
	if j.reserve != nil {
		j.reserve.takeBack()
	}
	if j.lock != nil {
		err = errors.Join(err, j.lock.Close())
	}
	return err
}

// enter holds off Close until the caller calls j.users.Done.
func (j *Journal) enter() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return ErrClosed
	}
	j.users.Add(1)
	return nil
}

func (j *Journal) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("journal %s: %w", j.dir, err)
}
