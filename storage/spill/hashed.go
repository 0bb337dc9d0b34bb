package spill

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"slices"
)

const (
	// bucketCount buckets take 16 MiB, once a table has spilled.
	bucketCount = 1 << 21
	// Beyond loggedMax rows, a bucket would take longer to read through than a Table takes to search.
	loggedMax = 8 * bucketCount
	// A record is the place of the one before it in its bucket, the sizes of key and value, and those two.
	recordHeadSize = 8 + 4 + 4
	// recordSizeUsual bytes are read at once, which for most records is all.
	recordSizeUsual = 512
	pendingBytesMax = 256 << 10
)

// Hashed maps keys to values in no order. Once it has spilled, a lookup takes one or two reads wherever its key falls,
// which is several times quicker than in a Table. It is not safe for concurrent use.
type Hashed struct {
	scratch string
	// small has the rows until they outgrow memory, and again those that come after loggedMax.
	small *Table

	// log has no name, so it goes with the process. A place in it is an offset plus one, and 0 is none.
	log             *os.File
	newest          []int64 // the place of each bucket's last record
	seed            maphash.Seed
	logged          int
	written         int64
	pending, record []byte
}

// NewHashed returns an empty table that spills where New would.
func NewHashed(scratch string) *Hashed { return &Hashed{scratch: scratch, small: New(scratch)} }

// Set adds or replaces a row.
func (h *Hashed) Set(key, value string) (err error) {
	if h.logged >= loggedMax || h.log == nil && h.small.recentBytes+len(key)+len(value)+rowOverhead < memoryBytesMax {
		return h.small.Set(key, value)
	}
	if h.log == nil {
		err = h.spill()
	}
	if err == nil {
		err = h.append(key, value)
	}
	if err != nil {
		return fmt.Errorf("write a temporary table: %w", err)
	}
	return nil
}

func (h *Hashed) spill() error {
	if h.scratch != "" {
		if err := os.MkdirAll(h.scratch, 0o700); err != nil {
			return err
		}
	}
	log, err := os.CreateTemp(h.scratch, directoryPattern)
	if err != nil {
		return err
	}
	rows := h.small
	h.log, h.newest, h.seed, h.small = log, make([]int64, bucketCount), maphash.MakeSeed(), New(h.scratch)
	return errors.Join(os.Remove(log.Name()), rows.Each(h.append))
}

func (h *Hashed) bucket(key string) *int64 { return &h.newest[maphash.String(h.seed, key)%bucketCount] }

func (h *Hashed) append(key, value string) error {
	order, newest, place := binary.LittleEndian, h.bucket(key), h.written+int64(len(h.pending))+1
	h.pending = order.AppendUint32(order.AppendUint32(order.AppendUint64(h.pending, uint64(*newest)), uint32(len(key))), uint32(len(value)))
	h.pending, *newest = append(append(h.pending, key...), value...), place
	if h.logged++; len(h.pending) < pendingBytesMax {
		return nil
	}
	if _, err := h.log.WriteAt(h.pending, h.written); err != nil {
		return err
	}
	h.written, h.pending = h.written+int64(len(h.pending)), h.pending[:0]
	return nil
}

// Get looks up a row.
func (h *Hashed) Get(key string) (value string, found bool, err error) {
	if value, found, err = h.small.Get(key); found || err != nil || h.log == nil {
		return value, found, err
	}
	for place := *h.bucket(key); place != 0; {
		record, err := h.read(place - 1)
		if err != nil {
			return "", false, fmt.Errorf("read a temporary table: %w", err)
		}
		keyEnd := recordHeadSize + binary.LittleEndian.Uint32(record[8:])
		if string(record[recordHeadSize:keyEnd]) == key {
			return string(record[keyEnd:]), true, nil
		}
		place = int64(binary.LittleEndian.Uint64(record))
	}
	return "", false, nil
}

func recordSize(head []byte) int {
	return recordHeadSize + int(binary.LittleEndian.Uint32(head[8:])) + int(binary.LittleEndian.Uint32(head[12:]))
}

// read returns a record that is good until the next call.
func (h *Hashed) read(offset int64) ([]byte, error) {
	if offset >= h.written {
		record := h.pending[offset-h.written:]
		return record[:recordSize(record)], nil
	}
	for size := int(min(recordSizeUsual, h.written-offset)); ; size = recordSize(h.record) {
		if size < recordHeadSize || int64(size) > h.written-offset {
			return nil, io.ErrUnexpectedEOF
		}
		h.record = slices.Grow(h.record[:0], size)[:size]
		if _, err := h.log.ReadAt(h.record, offset); err != nil {
			return nil, err
		}
		if recordSize(h.record) <= size {
			return h.record[:recordSize(h.record)], nil
		}
	}
}

// Close frees the table's disk space.
func (h *Hashed) Close() {
	if h.small.Close(); h.log != nil {
		_ = h.log.Close() // nothing in it is wanted
	}
}
