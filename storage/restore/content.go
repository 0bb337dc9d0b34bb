package restore

import (
	"fmt"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// A file is written in windows of windowSize, at multiples of that, each by one worker. No unit of the page cache is
// larger, so one window can go past the cache while its neighbour goes through it.
const windowSize = 4 << 20

// transfer is a file that is being written, and its copy in a kept view, if there is one.
type transfer struct {
	dirfd.File
	kept *keptFile
	// direct is the same file, or nil.
	direct *dirfd.Direct
}

// A window has the chunks that reach into it. One that lies across a border is read for both sides.
type window struct {
	start  uint64
	chunks []chunk
}

type chunk struct {
	tree.Extent
	start uint64
}

func (c chunk) end() uint64 { return c.start + c.Length }

// writeContent writes a file's chunks, in parallel unless alone. Holes are not written.
func (r *restorer) writeContent(w *worker, file transfer, entry *tree.Entry, alone bool) error {
	if !entry.Content.Extents { // one chunk, and so no hole
		return r.eachWindow(entry, func(next window) error { return r.writeWindow(w, file, next) })
	}
	if err := file.Truncate(int64(entry.Size)); err != nil {
		return writing(err)
	}
	if entry.Size >= windowSize {
		if file.direct = file.OpenDirect(); file.direct != nil {
			defer file.direct.Close()
			r.allocateWindows(file.direct, entry)
		}
	}
	var (
		group   = w.Group(alone || entry.Size <= windowSize)
		mu      sync.Mutex
		failure error // of this file alone, which must not stop the crew
	)
	fail := func(err error) error {
		mu.Lock()
		defer mu.Unlock()
		if failure == nil {
			failure = err
		}
		return failure
	}
	_ = fail(r.eachWindow(entry, func(next window) error {
		group.Hand(func(w *worker) error { _ = fail(r.writeWindow(w, file, next)); return nil })
		return fail(stopped(w.Err()))
	}))
	return fail(stopped(group.Wait()))
}

// allocateWindows gives the windows that have no hole their blocks beforehand, in one piece where they adjoin. Direct
// writes that have to allocate go one at a time. Whatever fails here fails again in the writing, which reports it.
func (r *restorer) allocateWindows(file *dirfd.Direct, entry *tree.Entry) {
	var runStart, reached uint64
	allocateRun := func() {
		if first, end := (runStart+windowSize-1)/windowSize, reached/windowSize; first < end {
			_ = file.Allocate(int64(first)*windowSize, int64(end-first)*windowSize)
		}
	}
	_ = tree.EachExtent(r.objects, entry, func(extent tree.Extent) error {
		if extent.IsHole() {
			allocateRun()
			runStart = reached + extent.Length
		}
		reached += extent.Length
		return nil
	})
	allocateRun()
}

// eachWindow visits the windows that are not all hole.
func (r *restorer) eachWindow(entry *tree.Entry, visit func(window) error) error {
	var (
		current window
		reached uint64
	)
	err := tree.EachExtent(r.objects, entry, func(extent tree.Extent) error {
		next := chunk{extent, reached}
		if reached = next.end(); extent.IsHole() {
			r.Meter.Add(0, extent.Length)
			return nil
		}
		if extent.Length > store.ObjectSizeMax {
			return fmt.Errorf("the snapshot is %w: a chunk is longer than any can be", store.ErrDamaged)
		}
		for start := next.start - next.start%windowSize; start < reached; start += windowSize {
			if start != current.start && current.chunks != nil {
				if err := visit(current); err != nil {
					return err
				}
				current.chunks = nil
			}
			current = window{start, append(current.chunks, next)}
		}
		return nil
	})
	if err != nil || current.chunks == nil {
		return err
	}
	return visit(current)
}

// writeWindow writes each run of chunks at once: the kernel lets one write into a file at a time, and takes larger
// pages for a large one.
func (r *restorer) writeWindow(w *worker, file transfer, win window) error {
	first, last := win.chunks[0], win.chunks[len(win.chunks)-1]
	// The buffer mirrors the file from origin on, so what is aligned in one is aligned in the other.
	origin := first.start - first.start%dirfd.DirectAlignment
	w.Tools.buffer = slices.Grow(w.Tools.buffer[:0], int(last.end()-origin))
	part := func(start, end uint64) []byte { return w.Tools.buffer[start-origin : end-origin : end-origin] }

	runStart := max(first.start, win.start)
	for i, next := range win.chunks {
		isNative, err := r.readChunk(file.kept, next, part(next.start, next.end()))
		if err != nil {
			return err
		}
		end := min(next.end(), win.start+windowSize)
		within := end - max(next.start, win.start)
		if r.Meter.Add(0, within); isNative {
			r.nativeBytes.Add(within)
		}
		if i > 0 && win.chunks[i-1].end() < next.start {
			runStart = next.start
		}
		if next == last || end < win.chunks[i+1].start {
			if err := file.write(part(runStart, end), int64(runStart)); err != nil {
				return writing(err)
			}
		}
	}
	return nil
}

// write keeps all but short runs out of the page cache, from which a restore would push everything else. Only whole
// windows go straight to the disk, since the worker has to wait for that.
func (t transfer) write(run []byte, offset int64) error {
	if len(run) == windowSize && t.direct != nil {
		return t.direct.WriteAt(run, offset)
	}
	return t.WriteUncachedAt(run, offset)
}
