package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// segmentsMax bounds the reads in a lookup.
	segmentsMax = 6
	// filterEntriesMin spares a small backup the filter, which takes longer to clear than all its lookups take.
	filterEntriesMin = 256

	segmentSuffix    = ".index"
	unfinishedSuffix = ".tmp"
)

// index finds objects. It is only a cache of the packs' own indexes: it believes the store's list of packs over its
// segments, and reads again any pack that no segment covers.
type index struct {
	backend  files
	requests int // how many indexes of packs are read at once
	// deferred is nil unless indexes are read only once they are needed.
	deferred *deferred
	dir      string // where segments are kept between runs, if anywhere
	damage   *damage
	settled  bool // segments are not merged, so that an entry keeps its slot

	changing sync.Mutex // held while segments are built, which takes long; taken before mu
	filter   *filter

	mu       sync.RWMutex
	segments []*segment
	present  map[PackID]bool
	// unread are the packs whose index the disk would not give, and which may therefore hold anything.
	unread []PackID
}

func listPacks(backend Backend) ([]PackID, error) {
	names, err := backend.List(packsDir)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	packs := make([]PackID, 0, len(names))
	for _, name := range names {
		if id, ok := parsePackID(name); ok {
			packs = append(packs, id)
		}
	}
	return packs, nil
}

// load opens the cached segments and indexes the packs that they lack, now or lazily. It lists the packs if given none.
func (x *index) load(ctx context.Context, packs []PackID, lazily bool) (err error) {
	if packs == nil {
		if packs, err = listPacks(x.backend); err != nil {
			return err
		}
	}
	x.present = make(map[PackID]bool, len(packs))
	for _, pack := range packs {
		x.present[pack] = true
	}
	x.openCached()
	covered := make(map[PackID]bool, len(packs))
	for _, s := range x.segments {
		for _, pack := range s.packs {
			covered[pack] = true
		}
	}
	if packs = slices.DeleteFunc(packs, func(pack PackID) bool { return covered[pack] }); lazily {
		x.deferPacks(ctx, packs)
		return nil
	}
	return x.cover(ctx, packs)
}

func (x *index) openCached() {
	if x.dir == "" {
		return
	}
	files, _ := os.ReadDir(x.dir)
	for _, file := range files {
		name := filepath.Join(x.dir, file.Name())
		switch filepath.Ext(name) {
		case segmentSuffix:
			if s, err := openSegment(name); err == nil {
				x.segments = append(x.segments, s)
			} else if errors.Is(err, ErrDamaged) {
				_ = os.Remove(name)
			}
		case unfinishedSuffix:
			if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
				_ = os.Remove(name)
			}
		}
	}
}

// cover reads the packs' own indexes. A pack that cannot be read is left out, so that all else can be restored.
func (x *index) cover(ctx context.Context, packs []PackID) error {
	var pending batch
	for next := range readHeads(x.backend, packs, x.requests) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		pack, entries, err := next.pack, next.entries, next.err
		if errors.Is(err, ErrNewerFormat) || isUnanswered(err) {
			return err
		}
		if err != nil {
			x.damage.mark(place{pack: pack}, err)
			if !errors.Is(err, ErrDamaged) {
				x.unread = append(x.unread, pack)
			}
		}
		if len(entries) == 0 {
			continue
		}
		if pending.add(pack, entries); pending.objects >= batchObjectsMax {
			if err := x.add(pending); err != nil {
				return err
			}
			pending = batch{}
		}
	}
	return x.add(pending)
}

// add makes the objects in durable packs known.
func (x *index) add(b batch) error {
	if len(b.packs) == 0 {
		return nil
	}
	sorted := b.sorted()
	x.changing.Lock()
	defer x.changing.Unlock()
	added, err := x.createSegment(b.packs, uint64(b.objects), sorted)
	if err != nil {
		return err
	}
	x.mu.Lock()
	x.segments = append(x.segments, added)
	for _, pack := range b.packs {
		x.present[pack] = true
	}
	slices.SortStableFunc(x.segments, func(a, b *segment) int { return cmp.Compare(b.entries, a.entries) })
	x.mu.Unlock()
	if len(x.segments) <= segmentsMax || x.settled {
		return nil
	}
	return x.mergeSmallest()
}

// mergeSmallest merges from the small end for as long as sizes are alike, so that an entry is rewritten only a
// logarithmic number of times.
func (x *index) mergeSmallest() error {
	first, entries := len(x.segments), uint64(0)
	for first > 0 && (first >= segmentsMax || x.segments[first-1].entries <= 2*entries) {
		first--
		entries += x.segments[first].entries
	}
	inputs := slices.Clone(x.segments[first:])
	var packs []PackID
	seen := map[PackID]bool{}
	for _, s := range inputs {
		for _, pack := range s.packs {
			if x.present[pack] && !seen[pack] {
				packs, seen[pack] = append(packs, pack), true
			}
		}
	}
	merged, err := x.createSegment(packs, entries, mergeSegments(inputs))
	if err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.segments = append(x.segments[:first], merged)
	for _, s := range inputs {
		s.close(true)
	}
	return nil
}

// createSegment prefers the cache, but a restore must work when that is missing, read-only or full.
func (x *index) createSegment(packs []PackID, entries uint64, sorted iter.Seq2[location, error]) (*segment, error) {
	if x.filter == nil && entries >= filterEntriesMin {
		x.filter = new(filter)
	}
	filtered := func(yield func(location, error) bool) {
		sorted(func(next location, err error) bool {
			if x.filter != nil {
				x.filter.add(next.id)
			}
			return yield(next, err)
		})
	}
	var failures error
	for _, dir := range []string{x.dir, os.TempDir(), "/dev/shm"} {
		if dir == "" {
			continue
		}
		s, err := createSegmentIn(dir, dir == x.dir, packs, entries, filtered)
		if err == nil {
			s.filter = x.filter
			return s, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, fmt.Errorf("write the object index: %w", failures)
}

func createSegmentIn(dir string, keep bool, packs []PackID, entries uint64, sorted iter.Seq2[location, error]) (*segment, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "holdfast-*"+unfinishedSuffix)
	if err != nil {
		return nil, err
	}
	if !keep {
		_ = os.Remove(file.Name())
	}
	s, err := writeSegment(file, packs, entries, sorted)
	if err == nil && keep {
		s.name = strings.TrimSuffix(file.Name(), unfinishedSuffix) + segmentSuffix
		if err = file.Sync(); err == nil {
			err = os.Rename(file.Name(), s.name)
		}
	}
	if err != nil {
		_ = errors.Join(file.Close(), os.Remove(file.Name()))
		return nil, err
	}
	return s, nil
}

// rebuild throws the segments away and reads every pack's index again. Lookups go on meanwhile.
func (x *index) rebuild(ctx context.Context) error {
	x.changing.Lock()
	defer x.changing.Unlock()
	for _, s := range x.segments {
		_ = os.Remove(s.name)
	}
	fresh := &index{backend: x.backend, requests: x.requests, dir: x.dir, damage: x.damage}
	defer fresh.close()
	if err := fresh.load(ctx, nil, false); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.segments, fresh.segments, x.present = fresh.segments, x.segments, fresh.present
	return nil
}

// search offers an object's locations to accept until it takes one, and says whether it did. The function must be quick.
func (x *index) search(id ID, accept func(location) bool) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	var buffer [2]location
	for _, s := range x.segments {
		for _, found := range s.find(id, buffer[:0]) {
			if x.present[found.pack] && accept(found) {
				return true
			}
		}
	}
	return false
}

func (x *index) close() {
	for _, s := range x.segments {
		s.close(false)
	}
}
