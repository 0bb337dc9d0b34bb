package spill

import "slices"

// keysInMemoryMax keys are sorted in memory, and more than that on disk.
const keysInMemoryMax = 1 << 17

// Sorter sorts keys, each once. It is not safe for concurrent use.
type Sorter struct {
	scratch string
	keys    []string
	table   *Table
	err     error
}

// NewSorter returns an empty sorter that spills where New would.
func NewSorter(scratch string) *Sorter { return &Sorter{scratch: scratch} }

// Add takes over some keys. An error is kept for Each.
func (s *Sorter) Add(keys []string) {
	if s.keys == nil {
		s.keys = keys
	} else {
		s.keys = append(s.keys, keys...)
	}
	if s.table == nil && len(s.keys) > keysInMemoryMax {
		s.table = New(s.scratch)
	}
	if s.table == nil {
		return
	}
	for _, key := range s.keys {
		if s.err == nil {
			s.err = s.table.Set(key, "")
		}
	}
	s.keys = nil
}

// Each visits the keys in order.
func (s *Sorter) Each(visit func(key string) error) error {
	if s.err != nil {
		return s.err
	}
	if s.table != nil {
		return s.table.Each(func(key, _ string) error { return visit(key) })
	}
	slices.Sort(s.keys)
	for _, key := range slices.Compact(s.keys) {
		if err := visit(key); err != nil {
			return err
		}
	}
	return nil
}

// Close frees the sorter's disk space.
func (s *Sorter) Close() {
	if s.table != nil {
		s.table.Close()
	}
}
