package events

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	pieceBytes = 1 << 20
	piecesMax  = 32
	// sliverBytes is the most that takeBack leaves free: its last piece is cut to fit.
	sliverBytes = 16 << 10
	// piecesKept are never spent on a new append. They let a write that is
	// already under way finish when something else takes the last free block.
	piecesKept = 3
	// headroomBytes covers a commit and the flush that it may set off.
	headroomBytes = 2 * memtableBytes
	// ampleBytes is enough free space to grow the reserve or to compact.
	ampleBytes = 2 * headroomBytes
	// compactionPause spaces Pebble's retries of a compaction that has no room.
	compactionPause = 50 * time.Millisecond
)

// A reserve is disk space set aside in files of no content, because Pebble
// cannot recover from a failed write. When the disk fills, the journal gives
// the space back a piece at a time and goes on, so that a job can record its
// failure and pruning can run. When that is spent it refuses appends before
// Pebble sees them.
type reserve struct {
	disk vfs.FS
	dir  string

	mu     sync.Mutex
	pieces int // the files reserve-0 to reserve-(pieces-1) exist
	spent  int // pieces given back in this run and not yet replaced
}

func openReserve(disk vfs.FS, dir string) (*reserve, error) {
	names, err := disk.List(dir)
	if err != nil {
		return nil, err
	}
	r := &reserve{disk: disk, dir: dir}
	for r.pieces < piecesMax && slices.Contains(names, disk.PathBase(r.path(r.pieces))) {
		r.pieces++
	}
	return r, nil
}

func (r *reserve) path(piece int) string {
	return r.disk.PathJoin(r.dir, fmt.Sprintf("reserve-%d", piece))
}

// available returns the free bytes, and whether the file system can tell.
func (r *reserve) available() (uint64, bool) {
	usage, err := r.disk.GetDiskUsage(r.dir)
	if err != nil {
		return math.MaxUint64, false
	}
	return usage.AvailBytes, true
}

// makeRoom returns nil if a commit will fit, and ErrFull if not.
func (r *reserve) makeRoom() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	free, known := r.available()
	for known && r.pieces < piecesMax && free >= ampleBytes+pieceBytes && r.grow(pieceBytes) {
		free -= pieceBytes
	}
	for free < headroomBytes && !r.probe() {
		if r.pieces <= piecesKept || !r.shrink() {
			return ErrFull
		}
		free, _ = r.available()
	}
	return nil
}

// probe tries for the headroom. The free count alone would mislead: it leaves
// out the blocks that only root may use, and stays at zero while root has them.
func (r *reserve) probe() bool {
	path := r.disk.PathJoin(r.dir, "reserve-probe")
	return r.allocate(path, headroomBytes) && r.disk.Remove(path) == nil
}

// takeBack replaces what this run spent, as far as it fits. Left free, the space
// would go to whatever filled the disk, and the next run would have none.
func (r *reserve) takeBack() {
	r.mu.Lock()
	defer r.mu.Unlock()
	sizeBytes := int64(pieceBytes)
	for r.spent > 0 && sizeBytes > 0 {
		if !r.grow(sizeBytes) {
			sizeBytes -= sliverBytes
		}
	}
}

func (r *reserve) grow(sizeBytes int64) bool {
	if !r.allocate(r.path(r.pieces), sizeBytes) {
		return false
	}
	r.pieces, r.spent = r.pieces+1, max(r.spent-1, 0)
	return true
}

func (r *reserve) shrink() bool {
	if r.pieces == 0 {
		return false
	}
	r.pieces, r.spent = r.pieces-1, r.spent+1
	return r.disk.Remove(r.path(r.pieces)) == nil
}

// allocate makes a file that occupies sizeBytes, or leaves none.
func (r *reserve) allocate(path string, sizeBytes int64) bool {
	file, err := r.disk.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return false
	}
	if err = file.Preallocate(0, sizeBytes); err == nil {
		// Blocks past the end of a file are not certain to stay with it.
		_, err = file.WriteAt([]byte{0}, sizeBytes-1)
	} else if !errors.Is(err, syscall.ENOSPC) {
		// Zeros would take no room on a file system that compresses.
		_, err = io.CopyN(file, rand.Reader, sizeBytes)
	}
	if errors.Join(err, file.Close()) != nil {
		_ = r.disk.Remove(path) // if this fails, the next attempt replaces it
		return false
	}
	return true
}

// guard returns the file system for Pebble to use. A write that finds the disk
// full is given some of the reserve and tried again.
func (r *reserve) guard() vfs.FS {
	retrying := vfs.OnDiskFull(r.disk, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for range piecesKept {
			r.shrink()
		}
	})
	return compactionGate{retrying, r}
}

// A compactionGate keeps compactions, which can wait, from using up the room
// that appends need.
type compactionGate struct {
	vfs.FS
	reserve *reserve
}

func (g compactionGate) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if category == "pebble-compaction" {
		if free, _ := g.reserve.available(); free < ampleBytes {
			time.Sleep(compactionPause)
			return nil, ErrFull
		}
	}
	return g.FS.Create(name, category)
}
