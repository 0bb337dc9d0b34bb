package tree

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/holdfast/holdfast/storage/store"
)

// Bits that say which optional fields of an entry follow.
const (
	hasContent = 1 << iota
	hasExtents
	hasAtime
	hasXattrs

	fieldsKnown = hasXattrs<<1 - 1
)

// Encode returns the entry as it stands in a listing.
func (e *Entry) Encode() []byte { return e.append(nil) }

// DecodeEntry undoes Encode.
func DecodeEntry(data []byte) (Entry, error) {
	var e Entry
	d := newDecoder(data)
	d.entry(&e)
	return e, d.finish("entry")
}

func (e *Entry) append(data []byte) []byte {
	var fields byte
	if e.Content.ID != (store.ID{}) {
		fields |= hasContent
	}
	if e.Content.Extents {
		fields |= hasExtents
	}
	if e.Atime != (Time{}) {
		fields |= hasAtime
	}
	if len(e.Xattrs) > 0 {
		fields |= hasXattrs
	}
	data = append(appendString(data, e.Name), byte(e.Type), byte(e.Flags), fields)
	data = appendNumbers(data, uint64(e.Mode), uint64(e.UID), uint64(e.GID), uint64(e.Links), e.Size, e.Allocated, e.Volume, e.Inode)
	data = appendTime(appendTime(appendTime(data, e.Mtime), e.Ctime), e.Btime)
	if fields&hasAtime != 0 {
		data = appendTime(data, e.Atime)
	}
	if fields&hasContent != 0 {
		data = append(data, e.Content.ID[:]...)
	}
	if fields&hasXattrs != 0 {
		data = appendNumbers(data, uint64(len(e.Xattrs)))
		for _, xattr := range e.Xattrs {
			data = appendString(appendString(data, xattr.Name), xattr.Value)
		}
	}
	switch e.Type {
	case Directory:
		return appendTotals(data, e.Totals)
	case Symlink:
		return appendString(data, e.Target)
	case CharDevice, BlockDevice:
		return appendNumbers(data, e.Device)
	default:
		return data
	}
}

func (d *decoder) entry(e *Entry) {
	e.Name, e.Type, e.Flags = d.string(), Type(d.byte()), Flags(d.byte())
	fields := d.byte()
	d.require(e.Type >= File && e.Type <= BlockDevice && e.Flags&^flagsKnown == 0 && fields&^fieldsKnown == 0)
	e.Mode = uint16(d.upTo(0o7777))
	e.UID, e.GID, e.Links = uint32(d.upTo(math.MaxUint32)), uint32(d.upTo(math.MaxUint32)), uint32(d.upTo(math.MaxUint32))
	e.Size, e.Allocated, e.Volume, e.Inode = d.upTo(math.MaxInt64), d.number(), d.number(), d.number()
	e.Mtime, e.Ctime, e.Btime = d.time(), d.time(), d.time()
	if fields&hasAtime != 0 {
		e.Atime = d.time()
	}
	if fields&hasContent != 0 {
		e.Content.ID = d.id()
	}
	e.Content.Extents = fields&hasExtents != 0
	if fields&hasXattrs != 0 {
		e.Xattrs = make([]Xattr, d.upTo(uint64(min(len(d.rest)/2, 1<<16))))
		for i := range e.Xattrs {
			e.Xattrs[i] = Xattr{Name: d.string(), Value: d.string()}
		}
	}
	switch e.Type {
	case Directory:
		e.Totals = d.totals()
	case Symlink:
		e.Target = d.string()
	case CharDevice, BlockDevice:
		e.Device = d.number()
	default:
	}
}

func appendNumbers(data []byte, numbers ...uint64) []byte {
	for _, number := range numbers {
		data = binary.AppendUvarint(data, number)
	}
	return data
}

func appendString(data []byte, text string) []byte {
	return append(binary.AppendUvarint(data, uint64(len(text))), text...)
}

func appendTime(data []byte, t Time) []byte {
	return binary.LittleEndian.AppendUint32(binary.AppendVarint(data, t.Seconds), t.Nanoseconds)
}

func appendTotals(data []byte, t Totals) []byte {
	return appendNumbers(data, t.Files, t.Directories, t.Bytes, t.Allocated)
}

// decoder reads fields in turn. After a fault it returns zeros, so that callers check once, at the end.
type decoder struct {
	rest []byte
	text string // a copy of all the input, which every string is a slice of: one allocation for a whole listing
	bad  bool
}

func newDecoder(data []byte) decoder { return decoder{rest: data, text: string(data)} }

func (d *decoder) require(condition bool) {
	if !condition {
		d.bad, d.rest = true, nil
	}
}

func (d *decoder) finish(what string) error {
	if d.bad || len(d.rest) > 0 {
		return fmt.Errorf("the snapshot is %w: malformed %s", store.ErrDamaged, what)
	}
	return nil
}

var zeros [len(store.ID{})]byte

func (d *decoder) fixed(size int) []byte {
	if d.require(len(d.rest) >= size); d.bad {
		return zeros[:size]
	}
	field := d.rest[:size]
	d.rest = d.rest[size:]
	return field
}

func (d *decoder) byte() byte { return d.fixed(1)[0] }

func (d *decoder) id() store.ID { return store.ID(d.fixed(len(store.ID{}))) }

func (d *decoder) number() uint64 {
	if len(d.rest) > 0 && d.rest[0] < 0x80 { // as most are
		number := uint64(d.rest[0])
		d.rest = d.rest[1:]
		return number
	}
	number, size := binary.Uvarint(d.rest)
	if d.require(size > 0); d.bad {
		return 0
	}
	d.rest = d.rest[size:]
	return number
}

func (d *decoder) upTo(limit uint64) uint64 {
	number := d.number()
	if d.require(number <= limit); d.bad {
		return 0
	}
	return number
}

func (d *decoder) string() string {
	size := d.number()
	if d.require(size <= uint64(len(d.rest))); d.bad {
		return ""
	}
	start := len(d.text) - len(d.rest)
	d.rest = d.rest[size:]
	return d.text[start : start+int(size)]
}

func (d *decoder) time() Time {
	zigzag := d.number()
	return Time{Seconds: int64(zigzag>>1) ^ -int64(zigzag&1), Nanoseconds: binary.LittleEndian.Uint32(d.fixed(4))}
}

func (d *decoder) totals() Totals {
	return Totals{Files: d.number(), Directories: d.number(), Bytes: d.number(), Allocated: d.number()}
}
