package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
)

// Class keeps listings apart from file contents, so that browsing and comparing read few packs and small frames.
type Class int

// The classes of object.
const (
	Content Class = iota
	Metadata
	classes
)

// A frame or pack is closed once it reaches one of these.
var (
	frameSizeTarget = [classes]int{Content: 512 << 10, Metadata: 64 << 10}
	packSizeTarget  = [classes]int{Content: contentPackSize, Metadata: 2 << 20}
)

const (
	frameObjectsTarget = 4096
	contentPackSize    = 8 << 20
	packObjectsTarget  = 1 << 13
)

// Writer adds objects that the store does not have yet, and then a record. Its Reader's lock protects everything that
// it has found or written until the record is durable.
type Writer struct {
	*Reader
	// sealers compress frames and write packs, in the background. Waiting for one holds the lanes back.
	sealers    chan *sealer
	sequential bool
	sealing    sync.WaitGroup
	failure    atomic.Pointer[error]
	written    atomic.Uint64

	// claimed holds the objects that are on their way to the index: at most a batch, and what is being sealed.
	claimedMu sync.Mutex
	claimed   map[ID]struct{}

	mu        sync.Mutex
	lanes     []*Lane
	open      [classes]*openPack
	spare     spareBlocks
	unindexed batch
	voucher   voucher
}

type sealer struct {
	frames     [classes]openFrame
	compressed []byte
	stored     []byte // a frame of another store
}

type openFrame struct {
	objects []byte
	entries []indexEntry
}

// NewWriter returns a writer for so many lanes. With one, it starts no goroutine.
func (s *Store) NewWriter(ctx context.Context, lanes int) (*Writer, error) {
	reader, err := s.newReader(ctx, opening{cacheDir: s.cacheDir})
	if err != nil {
		return nil, err
	}
	return newWriter(reader, lanes), nil
}

func newWriter(reader *Reader, lanes int) *Writer {
	// Sealing needs a processor, except for the one or two packs that are on their way to the disk.
	sealers := min(lanes, runtime.GOMAXPROCS(0)+2)
	w := &Writer{Reader: reader, sealers: make(chan *sealer, sealers), sequential: lanes == 1, claimed: map[ID]struct{}{}}
	w.voucher = reader.newVoucher()
	for range sealers {
		w.sealers <- &sealer{}
	}
	return w
}

// Close releases the lock. Packs that were finished stay for the next backup, also without a record.
func (w *Writer) Close() {
	w.sealing.Wait()
	w.Reader.Close()
}

// Written returns the size of the packs written so far.
func (w *Writer) Written() uint64 { return w.written.Load() }

// Lane gathers one goroutine's objects into frames. Neighbours compress well together, and are restored together.
type Lane struct {
	writer *Writer
	frames [classes]openFrame
}

// NewLane returns a lane, which Commit flushes.
func (w *Writer) NewLane() *Lane {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lanes = append(w.lanes, &Lane{writer: w})
	return w.lanes[len(w.lanes)-1]
}

// Put stores a copy of an object, unless the store has it, and returns its id. After an error the writer is spent.
func (l *Lane) Put(class Class, object []byte) (ID, error) {
	if len(object) == 0 || len(object) > ObjectSizeMax {
		return ID{}, fmt.Errorf("an object of %d bytes is outside the limits of 1 and %d", len(object), ObjectSizeMax)
	}
	id := ID(sha256.Sum256(object))
	if l.writer.claim(id) {
		l.add(class, id, object)
	}
	return id, l.writer.err()
}

func (l *Lane) add(class Class, id ID, object []byte) {
	frame := &l.frames[class]
	frame.entries = append(frame.entries, indexEntry{id: id, object: span{uint32(len(frame.objects)), uint32(len(object))}})
	frame.objects = append(frame.objects, object...)
	if len(frame.objects) >= frameSizeTarget[class] || len(frame.entries) >= frameObjectsTarget {
		l.seal(class)
	}
}

// claim says whether it falls to the caller to store the object.
func (w *Writer) claim(id ID) bool { return !w.Has(id) && w.claimMissing(id) }

func (w *Writer) unclaim(id ID) {
	w.claimedMu.Lock()
	defer w.claimedMu.Unlock()
	delete(w.claimed, id)
}

// claimMissing is claim for an object that the index has just been found to lack.
func (w *Writer) claimMissing(id ID) bool {
	// An object that reaches the index between these two looks is stored twice, which is rare and harmless.
	w.claimedMu.Lock()
	defer w.claimedMu.Unlock()
	before := len(w.claimed)
	w.claimed[id] = struct{}{}
	return len(w.claimed) > before
}

func (l *Lane) seal(class Class) {
	w := l.writer
	s := <-w.sealers
	frame := &s.frames[class]
	*frame, l.frames[class] = l.frames[class], openFrame{frame.objects[:0], frame.entries[:0]}
	w.work(s, func(s *sealer) {
		s.compressed = compress(frame.objects, s.compressed)
		if full := w.addFrame(class, s.compressed, frame.entries); full != nil {
			w.putPack(full)
		}
	})
}

// work runs a task with a sealer, and then gives that back.
func (w *Writer) work(s *sealer, task func(*sealer)) {
	run := func() {
		task(s)
		w.sealers <- s
	}
	if w.sequential {
		run()
	} else {
		w.sealing.Go(run)
	}
}

// addFrame adds a frame to the open pack of its class, and returns the pack if that has filled it.
func (w *Writer) addFrame(class Class, compressed []byte, entries []indexEntry) (full *openPack) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open[class] == nil {
		w.open[class] = &openPack{class: class}
	}
	pack := w.open[class]
	if pack.add(compressed, w.store.backend.frameTrailerSize(), entries, &w.spare); !pack.isFull() {
		return nil
	}
	w.open[class] = nil
	return pack
}

func (w *Writer) putPack(pack *openPack) {
	var id PackID
	if _, err := io.ReadFull(w.store.random, id[:]); w.failed(err) {
		return
	}
	id = w.store.backend.withClass(id, pack.class)
	parts := w.store.backend.encodePack(id, pack.entries, pack.blocks...)
	err := w.store.backend.Put(id.file(), parts...)
	if err == nil {
		w.written.Add(uint64(totalSize(parts))) // also if another pack has failed meanwhile: the next attempt finds this one
	}
	if w.failed(err) {
		return
	}

	w.mu.Lock()
	w.unindexed.add(id, pack.entries)
	w.voucher.Packs = append(w.voucher.Packs, id)
	w.spare.give(pack.blocks)
	w.mu.Unlock()
	w.indexWritten(batchObjectsMax / 2) // each is in claimed too
}

// indexWritten moves written objects from memory to the index, if there are at least so many.
func (w *Writer) indexWritten(atLeast int) {
	var ready batch
	w.mu.Lock()
	if w.unindexed.objects >= atLeast {
		ready, w.unindexed = w.unindexed, batch{}
	}
	w.mu.Unlock()
	if w.failed(w.index.add(ready)) {
		return
	}
	w.claimedMu.Lock()
	defer w.claimedMu.Unlock()
	for _, entries := range ready.entries {
		for i := range entries {
			delete(w.claimed, entries[i].id)
		}
	}
}

// Flush makes every object that was put durable, and readable. No lane may be in use.
func (w *Writer) Flush() error {
	for _, lane := range w.lanes {
		for class := range classes {
			if len(lane.frames[class].entries) > 0 {
				lane.seal(class)
			}
		}
	}
	w.sealing.Wait()
	for class, pack := range w.open {
		if w.open[class] = nil; pack != nil {
			w.putPack(pack)
		}
	}
	w.spare = nil
	w.indexWritten(1)
	// Objects may have been found in a pack whose writer died before it synced the directory.
	w.failed(w.store.backend.Sync(packsDir))
	return w.err()
}

// failed keeps the first error, and says whether there has been one.
func (w *Writer) failed(err error) bool {
	if err != nil {
		w.failure.CompareAndSwap(nil, &err)
	}
	return w.err() != nil
}

func (w *Writer) err() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
