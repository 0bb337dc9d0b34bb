package names

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// The file starts afresh once it is this many times its first size, and not small: most of it is then of old snapshots.
const (
	growthMax    = 3
	smallSizeMax = 4 << 20
)

// Add puts the listings below some tops into a dataset's cache, if the store has one. It fails if that is in use.
func Add(ctx context.Context, objects *store.Reader, dataset string, tops ...store.ID) error {
	path := objects.Store().CachePath(dataset, suffix)
	if path == "" {
		return nil
	}
	file, err := openLocked(path, os.O_RDWR|os.O_CREATE, unix.LOCK_EX)
	if err != nil {
		return err
	}
	b := &builder{ctx: ctx, objects: objects, file: file, end: int64(headerSize), numbers: map[key]uint32{}}
	return errors.Join(b.extend(tops), file.Close())
}

type builder struct {
	ctx     context.Context
	objects tree.Getter
	file    *os.File
	end     int64
	numbers map[key]uint32
	count   uint32
	sum     uint32 // of the last chunk

	table, names []byte // of the chunk in hand
}

func (b *builder) extend(tops []store.ID) error {
	firstSize := readHeader(b.file)
	for c := range readChunks(b.file) {
		for n := range c.nodes() {
			b.numbers[n.key], b.count = b.count, b.count+1
		}
		b.end, b.sum = c.end, c.sum
	}
	if b.end > max(growthMax*firstSize, smallSizeMax) {
		b.end, b.numbers, b.count, b.sum = int64(headerSize), map[key]uint32{}, 0, 0
	}
	isFresh := b.count == 0
	// Old chunks must not come back, after a power cut, behind new ones that number their nodes otherwise.
	if info, err := b.file.Stat(); err != nil || info.Size() > b.end {
		if err := errors.Join(err, b.file.Truncate(b.end), b.file.Sync()); err != nil {
			return err
		}
	}
	for _, top := range tops {
		if top == (store.ID{}) {
			continue
		}
		if _, err := b.addListing(top); err != nil {
			return err
		}
	}
	if err := b.flush(); err != nil || !isFresh {
		return err
	}
	_, err := b.file.WriteAt(order.AppendUint64([]byte(magic), uint64(b.end)), 0)
	return err
}

// addListing returns the number of a listing's node, after adding it and all below it.
func (b *builder) addListing(id store.ID) (uint32, error) {
	if number, known := b.numbers[keyOf(id)]; known {
		return number, context.Cause(b.ctx)
	}
	parts, entries, err := tree.ReadNode(b.objects, id)
	if err != nil {
		return 0, err
	}
	var (
		below []store.ID
		names []byte
		links []byte
	)
	for _, part := range parts {
		below = append(below, part.ID)
	}
	for i := range entries {
		if names = append(Fold(names, entries[i].Name), 0); entries[i].IsDir() && entries[i].Content.ID != (store.ID{}) {
			below = append(below, entries[i].Content.ID)
		}
	}
	// A listing changes with any of its files, but its names seldom do.
	if run := runKey(names); len(names) > 0 {
		if _, known := b.numbers[run]; !known {
			b.addNode(run, names, nil)
		}
		links = order.AppendUint32(links, b.numbers[run])
	}
	for _, child := range below {
		number, err := b.addListing(child)
		if err != nil {
			return 0, err
		}
		links = order.AppendUint32(links, number)
	}
	if b.addNode(keyOf(id), nil, links); len(b.table)+len(b.names) >= chunkSizeTarget {
		err = b.flush()
	}
	return b.count - 1, errors.Join(err, context.Cause(b.ctx))
}

func (b *builder) addNode(k key, names, links []byte) {
	b.table = order.AppendUint32(order.AppendUint32(append(b.table, k[:]...), uint32(len(names))), uint32(len(links)/4))
	b.table, b.names = append(b.table, links...), append(b.names, names...)
	b.numbers[k], b.count = b.count, b.count+1
}

func (b *builder) flush() error {
	if len(b.table) == 0 {
		return nil
	}
	var data []byte
	data, b.sum = encodeChunk(b.sum, b.table, b.names)
	written, err := b.file.WriteAt(data, b.end)
	b.end, b.table, b.names = b.end+int64(written), b.table[:0], b.names[:0]
	return err
}
