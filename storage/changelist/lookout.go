package changelist

import (
	"context"
	"errors"

	"github.com/holdfast/holdfast/storage/tree"
)

// lookout stops at the first difference of some kinds. It looks for no renames, and so keeps nothing.
type lookout struct {
	ctx                                  context.Context
	objects                              tree.Getter
	forLeavers, forArrivers, forModified bool
}

var errSighted = errors.New("a difference has been found")

// between says whether two directories have such a difference.
func (l lookout) between(before, after located) (bool, error) {
	err := pair(l.ctx, l.objects, before, after, l)
	if errors.Is(err, errSighted) {
		return true, nil
	}
	return false, err
}

func sighted(wanted bool) error {
	if wanted {
		return errSighted
	}
	return nil
}

func (l lookout) left(located) error { return sighted(l.forLeavers) }

func (l lookout) arrived(located) error { return sighted(l.forArrivers) }

func (l lookout) stayed(before, after located) error {
	if err := sighted(l.forModified && isModified(before.entry, after.entry)); err != nil || !after.entry.IsDir() {
		return err
	}
	return pair(l.ctx, l.objects, before, after, l)
}
