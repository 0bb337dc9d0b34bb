package tree

import (
	"errors"
	"fmt"
	"io"

	"github.com/holdfast/holdfast/storage/store"
)

// ErrContentAbsent means that a snapshot lists a file but does not have its bytes.
var ErrContentAbsent = errors.New("its contents are not in the snapshot")

// EachExtent visits a file's chunks and holes in order.
func EachExtent(objects Getter, file *Entry, visit func(Extent) error) error {
	return EachExtentVia(objects, file, func(_ Extent, _ int, descend func() error) error { return descend() }, visit)
}

// A Descent is told of a list of extents and its level, and calls descend unless it knows what is below already.
type Descent func(list Extent, level int, descend func() error) error

// EachExtentVia is EachExtent, with a say in which of the lists below the top are read.
func EachExtentVia(objects Getter, file *Entry, via Descent, visit func(Extent) error) error {
	whole := Extent{Length: file.Size, ID: file.Content.ID}
	switch {
	case file.Has(ContentAbsent):
		return ErrContentAbsent
	case file.Size == 0:
		return nil
	case whole.IsHole():
		return fmt.Errorf("the snapshot is %w: a file has no content", store.ErrDamaged)
	case file.Content.Extents:
		return eachExtent(objects, whole, levelUnknown, via, visit)
	default:
		return visit(whole)
	}
}

func eachExtent(objects Getter, list Extent, levelAbove int, via Descent, visit func(Extent) error) error {
	data, err := objects.Get(list.ID)
	if err != nil {
		return err
	}
	level, extents, err := decodeExtents(data, list.Length)
	if err != nil {
		return err
	}
	if level >= levelAbove {
		return fmt.Errorf("the snapshot is %w: lists of extents are out of order", store.ErrDamaged)
	}
	for _, extent := range extents {
		if level == 0 {
			err = visit(extent)
		} else {
			err = via(extent, level-1, func() error { return eachExtent(objects, extent, level, via, visit) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Read returns the bytes of an extent that is not a hole.
func (e Extent) Read(objects Getter) ([]byte, error) {
	chunk, err := objects.Get(e.ID)
	if err == nil && uint64(len(chunk)) != e.Length {
		return nil, fmt.Errorf("the snapshot is %w: a chunk has the wrong length", store.ErrDamaged)
	}
	return chunk, err
}

var hole [64 << 10]byte

// WriteContent writes out a file's bytes, with zeros for its holes.
func WriteContent(out io.Writer, objects Getter, file *Entry) error {
	return EachExtent(objects, file, func(extent Extent) error {
		if !extent.IsHole() {
			chunk, err := extent.Read(objects)
			if err == nil {
				_, err = out.Write(chunk)
			}
			return err
		}
		for left := extent.Length; left > 0; left -= min(left, uint64(len(hole))) {
			if _, err := out.Write(hole[:min(left, uint64(len(hole)))]); err != nil {
				return err
			}
		}
		return nil
	})
}
