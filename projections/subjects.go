package projections

import (
	"cmp"
	"maps"
	"slices"
)

// Subjects returns the keys of a map in order, so that work which falls due
// together joins the queue in the same order every time.
func Subjects[V any](bySubject map[Subject]V) []Subject {
	return slices.SortedFunc(maps.Keys(bySubject), func(a, b Subject) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Dataset, b.Dataset))
	})
}
