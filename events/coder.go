package events

import (
	"bytes"
	"encoding/binary"
	"time"
)

// A coder writes or reads fields, so that one list of them serves both ways
// and the two cannot drift apart. It uses no reflection, because every start
// decodes the whole journal.
//
// Reading never panics and never allocates out of proportion to its input.
// After the first bad field it sets damaged and yields zero values.
type coder struct {
	buffer  []byte // the output so far, or the input that is left
	reading bool
	damaged bool
	schema  uint8 // of the payload in hand
}

func (c *coder) fail() { c.buffer, c.damaged = nil, true }

// take consumes n bytes of input.
func (c *coder) take(n uint64) []byte {
	if n > uint64(len(c.buffer)) {
		c.fail()
		return nil
	}
	taken := c.buffer[:n]
	c.buffer = c.buffer[n:]
	return taken
}

func (c *coder) unsigned(v *uint64) {
	if !c.reading {
		c.buffer = binary.AppendUvarint(c.buffer, *v)
		return
	}
	value, size := binary.Uvarint(c.buffer)
	if size <= 0 {
		c.fail()
		return
	}
	*v, c.buffer = value, c.buffer[size:]
}

func integer[T ~int | ~int64 | ~uint8](c *coder, v *T) {
	if !c.reading {
		c.buffer = binary.AppendVarint(c.buffer, int64(*v))
		return
	}
	value, size := binary.Varint(c.buffer)
	if size <= 0 || int64(T(value)) != value {
		c.fail()
		return
	}
	*v, c.buffer = T(value), c.buffer[size:]
}

func (c *coder) bool(v *bool) {
	var bit uint64
	if *v {
		bit = 1
	}
	c.unsigned(&bit)
	if c.reading {
		*v = bit != 0
	}
}

func (c *coder) string(v *string) {
	size := uint64(len(*v))
	c.unsigned(&size)
	if c.reading {
		*v = string(c.take(size))
	} else {
		c.buffer = append(c.buffer, *v...)
	}
}

func (c *coder) bytes(v *[]byte) {
	size := uint64(len(*v))
	c.unsigned(&size)
	if !c.reading {
		c.buffer = append(c.buffer, *v...)
	} else if size > 0 {
		*v = bytes.Clone(c.take(size))
	}
}

// fixed codes bytes whose number both sides know.
func (c *coder) fixed(v []byte) {
	if c.reading {
		copy(v, c.take(uint64(len(v))))
	} else {
		c.buffer = append(c.buffer, v...)
	}
}

// time keeps seconds and nanoseconds apart: one int64 of nanoseconds would
// hold neither the zero time nor any after 2262.
func (c *coder) time(v *time.Time) {
	seconds, nanoseconds := v.Unix(), uint64(v.Nanosecond())
	integer(c, &seconds)
	c.unsigned(&nanoseconds)
	if nanoseconds >= uint64(time.Second) {
		c.fail()
	} else if c.reading {
		*v = time.Unix(seconds, int64(nanoseconds)).UTC()
	}
}

// list codes a slice whose elements each take at least one byte.
func list[T any](c *coder, v *[]T, element func(*T)) {
	count := uint64(len(*v))
	c.unsigned(&count)
	if c.reading && count > 0 {
		if count > uint64(len(c.buffer)) {
			c.fail()
			return
		}
		*v = make([]T, count)
	}
	for i := range *v {
		element(&(*v)[i])
	}
}
