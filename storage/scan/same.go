package scan

import (
	"bytes"
	"errors"
	"slices"

	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

var errDiffers = errors.New("the trees differ")

// AddsNothing says that a record would restore just as an earlier one does, and is no more consistent. It overlooks only
// what moves while no file is touched: the flag to read again, and the space that the file system has set aside.
func AddsNothing(objects tree.Getter, before, after *store.Record) bool {
	if before.Consistency != after.Consistency || before.Unreadable != after.Unreadable || !slices.Equal(before.Excludes, after.Excludes) ||
		!slices.Equal(before.Paths(), after.Paths()) {
		return false
	}
	old, oldErr := tree.DecodeEntry(before.Tree)
	now, nowErr := tree.DecodeEntry(after.Tree)
	return oldErr == nil && nowErr == nil && requireSame(objects, &old, &now) == nil
}

func requireSame(objects tree.Getter, before, after *tree.Entry) error {
	switch {
	case before == nil || after == nil || !bytes.Equal(essenceOf(*before), essenceOf(*after)):
		return errDiffers
	case !before.IsDir():
		return nil
	}
	return tree.Pair(objects, before, after, func(before, after *tree.Entry) error { return requireSame(objects, before, after) })
}

func essenceOf(entry tree.Entry) []byte {
	if entry.Flags, entry.Allocated = entry.Flags&^tree.ReadAgain, 0; entry.IsDir() {
		entry.Content, entry.Totals = tree.Content{}, tree.Totals{}
	}
	return entry.Encode()
}
