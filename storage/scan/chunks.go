package scan

import (
	"sync"

	"github.com/holdfast/holdfast/storage/chunk"
	"github.com/holdfast/holdfast/storage/crew"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

const (
	bufferSize = 4 * chunk.SizeMax
	// piecesInFlightMax bounds the extents that wait for those before them.
	piecesInFlightMax = 256
)

// buffers are in use only while a worker reads or stores them, so there are at most two for each.
var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// A cutter stores the content of one large file. It reads and cuts on its own worker, from front to back, and leaves
// the hashing of each buffer, which costs more, to any worker that is idle.
type cutter struct {
	worker  *worker
	group   *crew.Group[*tools]
	content tree.ContentBuilder
	// pieces follow what is in content. Their ids are set by the group's tasks.
	pieces [][]tree.Extent
}

func newCutter(w *worker) *cutter { return &cutter{worker: w, group: w.Group(false)} }

// addData stores what read gives, until that leaves some of its space unfilled.
func (c *cutter) addData(read func(space []byte) (int, error)) error {
	buffer, _ := buffers.Get().(*[bufferSize]byte)
	for held := 0; ; {
		size, err := read(buffer[held:])
		if err != nil {
			buffers.Put(buffer)
			return err
		}
		var piece []tree.Extent
		rest, ended := buffer[:held+size], held+size < bufferSize
		for len(rest) >= chunk.SizeMax || ended && len(rest) > 0 {
			cut := chunk.Cut(rest)
			piece, rest = append(piece, tree.Extent{Length: uint64(cut)}), rest[cut:]
		}
		if ended {
			// The last piece stays on this worker, beside its neighbours: most files have no other.
			if err := putChunks(c.worker.Tools.lane, buffer, piece); err != nil {
				return err
			}
			return c.add(piece)
		}
		full := buffer
		buffer, _ = buffers.Get().(*[bufferSize]byte)
		held = copy(buffer[:], rest)
		c.group.Go(func(w *worker) error { return putChunks(w.Tools.lane, full, piece) })
		if err := c.add(piece); err != nil {
			return err
		}
	}
}

func putChunks(lane *store.Lane, buffer *[bufferSize]byte, piece []tree.Extent) (err error) {
	defer buffers.Put(buffer)
	for i, rest := 0, buffer[:]; i < len(piece) && err == nil; i++ {
		piece[i].ID, err = lane.Put(store.Content, rest[:piece[i].Length])
		rest = rest[piece[i].Length:]
	}
	return err
}

func (c *cutter) addHole(length uint64) error { return c.add([]tree.Extent{{Length: length}}) }

func (c *cutter) add(piece []tree.Extent) error {
	if c.pieces = append(c.pieces, piece); len(c.pieces) < piecesInFlightMax {
		return c.worker.Err()
	}
	return c.collect()
}

func (c *cutter) collect() error {
	if err := c.group.Wait(); err != nil {
		return err
	}
	for _, piece := range c.pieces {
		for _, extent := range piece {
			if err := c.content.Add(c.worker.Tools.lane, extent); err != nil {
				return err
			}
		}
	}
	c.pieces = c.pieces[:0]
	return nil
}

// finish gives the file its content and size, unless reading it ended with an error. Either way no task is left running.
func (c *cutter) finish(file *tree.Entry, readErr error) error {
	if err := c.collect(); err != nil {
		return err
	}
	if readErr != nil {
		return readErr
	}
	return c.content.Finish(c.worker.Tools.lane, file)
}
