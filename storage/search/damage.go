package search

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/storage/store"
)

// damage lets a walk go on past what cannot be read, and say so at its end.
type damage struct {
	first error
	more  bool
}

// pass notes an error if it is damage, and returns any other.
func (d *damage) pass(where string, err error) error {
	if !errors.Is(err, store.ErrDamaged) {
		return err
	}
	if d.more = d.first != nil; !d.more {
		d.first = fmt.Errorf("%q: %w", cmp.Or(where, "."), err)
	}
	return nil
}

// or returns the error that ended the walk or, if there was none, the damage that it passed.
func (d *damage) or(err error) error {
	if errors.Is(err, ErrEnough) {
		err = nil
	}
	if err != nil || d.first == nil {
		return err
	}
	where := "there"
	if d.more {
		where = "there and elsewhere"
	}
	return fmt.Errorf("%w; the answer lacks what could not be read %s, which \"holdfast verify\" lists", d.first, where)
}
