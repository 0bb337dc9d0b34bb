package restore

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/tree"
)

// transfer is a file that is being written, and its copy in a kept view, if there is one.
type transfer struct {
	dirfd.File
	kept *keptFile
	size uint64
}

const (
	// extentsPerTask chunks, some 2 MiB, are written by one worker.
	extentsPerTask = 16
	// runSizeMax ends a write early, should the chunks be larger than this version cuts them.
	runSizeMax = 4 << 20
	// uncachedSizeMin is the size from which a file is written past the page cache.
	uncachedSizeMin = 8 << 20
)

// writeContent writes a file's chunks, in parallel unless alone. Holes are not written.
func (r *restorer) writeContent(w *worker, file transfer, entry *tree.Entry, alone bool) error {
	if !entry.Content.Extents {
		return tree.EachExtent(r.objects, entry, func(extent tree.Extent) error {
			return r.writeExtents(w, file, 0, []tree.Extent{extent})
		})
	}
	if err := unix.Ftruncate(file.Fd(), int64(entry.Size)); err != nil {
		return writing(err)
	}
	var (
		group      = w.Group(alone)
		batch      []tree.Extent
		start, end uint64
		mu         sync.Mutex
		failure    error // of this file alone, which must not stop the crew
	)
	fail := func(err error) error {
		mu.Lock()
		defer mu.Unlock()
		if failure == nil {
			failure = err
		}
		return failure
	}
	_ = fail(tree.EachExtent(r.objects, entry, func(extent tree.Extent) error {
		if batch, end = append(batch, extent), end+extent.Length; len(batch) == extentsPerTask || end == entry.Size {
			extents, offset := batch, start
			batch, start = nil, end
			group.Go(func(w *worker) error { _ = fail(r.writeExtents(w, file, offset, extents)); return nil })
		}
		return fail(stopped(w.Err()))
	}))
	return fail(stopped(group.Wait()))
}

// writeExtents writes each run of chunks at once: the kernel lets one write into a file at a time, and takes larger
// pages for a large one.
func (r *restorer) writeExtents(w *worker, file transfer, offset uint64, extents []tree.Extent) error {
	run := w.Tools.run[:0]
	for i, extent := range extents {
		if !extent.IsHole() {
			chunk, err := r.readChunk(w, file.kept, offset, extent)
			if err != nil {
				return err
			}
			run = append(run, chunk...)
		}
		offset += extent.Length
		if len(run) > 0 && (i == len(extents)-1 || extents[i+1].IsHole() || len(run) >= runSizeMax) {
			if err := file.write(run, int64(offset)-int64(len(run))); err != nil {
				return writing(err)
			}
			w.Tools.run, run = run, run[:0]
		}
		r.Meter.Add(0, extent.Length)
	}
	return nil
}

// write keeps a large file out of the page cache, from which a disk image would push all else.
func (t transfer) write(run []byte, offset int64) error {
	if t.size >= uncachedSizeMin {
		return t.WriteUncachedAt(run, offset)
	}
	return t.WriteAt(run, offset)
}

const writeBehindPause = 200 * time.Millisecond

// writeBehind keeps the disk at work during the restore. Left alone, the kernel holds gigabytes back until the final
// sync, and the processors and the disk take turns. It syncs through a descriptor of its own, since the kernel reports
// a write error to each descriptor once, and the final sync must see it.
func writeBehind(top *dirfd.Dir, workers int) (stop func()) {
	own, err := top.OpenFile(".")
	if err != nil {
		return func() {}
	}
	var running sync.WaitGroup
	done := make(chan struct{})
	if workers > 1 {
		running.Go(func() {
			for {
				select {
				case <-done:
					return
				case <-time.After(writeBehindPause):
					_ = unix.Syncfs(own.Fd())
				}
			}
		})
	}
	return func() {
		close(done)
		running.Wait()
		_ = own.Close()
	}
}
