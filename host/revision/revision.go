// Package revision keeps two people who edit one definition from overwriting each other.
//
// A revision is the version of the event that last set a dataset, profile, user or role, so none is used twice. What has
// not been set through the API has revision 0.
package revision

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/holdfast/holdfast/projections"
)

// ErrStale marks a change that was made from a definition which is no longer in force.
var ErrStale = errors.New("nothing was saved")

// Seen is the revision from which a change was made, in decimal. With "", the change replaces whatever is there.
type Seen string

// Of returns a revision as a request gives it.
func Of(number uint64) Seen { return Seen(strconv.FormatUint(number, 10)) }

// Check compares it with the current revision, which last has made.
func (s Seen) Check(kind, name string, current uint64, last projections.Change) error {
	switch {
	case s == "" || s == Of(current):
		return nil
	case current == 0:
		return fmt.Errorf("%s %q has been deleted since you opened it, so %w", kind, name, ErrStale)
	case s == Of(0):
		return fmt.Errorf("the name %q is taken by a %s, so %w; choose another, or edit that one", name, kind, ErrStale)
	default:
		return fmt.Errorf("%s %q has been changed by %s since you opened it, so %w; open it again, and make your change there", kind, name, last.By, ErrStale)
	}
}
