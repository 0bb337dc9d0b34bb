// Package spill holds working tables that stay in memory while they are small and move to disk when they are not.
package spill

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

const (
	memoryBytesMax = 8 << 20
	rowOverhead    = 80 // what a row costs in a map, beside its key and value
)

// Table maps keys to values. It is safe for concurrent use.
type Table struct {
	scratch string

	mu          sync.Mutex
	recent      map[string]string
	recentBytes int
	disk        *database // nil until the first spill
}

// New returns an empty table that spills below the directory scratch, or the system's temporary directory if that is "".
func New(scratch string) *Table {
	return &Table{scratch: scratch, recent: map[string]string{}}
}

// Set adds or replaces a row.
func (t *Table) Set(key, value string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent[key] = value
	t.recentBytes += len(key) + len(value) + rowOverhead
	if t.recentBytes < memoryBytesMax {
		return nil
	}
	return t.spill()
}

// Get looks up a row.
func (t *Table) Get(key string) (value string, found bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if value, found = t.recent[key]; found || t.disk == nil {
		return value, found, nil
	}
	stored, closer, err := t.disk.Get([]byte(key))
	if errors.Is(err, pebble.ErrNotFound) {
		return "", false, nil
	}
	if err != nil {
		return "", false, fmt.Errorf("read a temporary table: %w", err)
	}
	return string(stored), true, closer.Close()
}

// Each visits the rows in the order of their keys. The visitor must not use the table.
func (t *Table) Each(visit func(key, value string) error) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.disk == nil {
		for _, key := range slices.Sorted(maps.Keys(t.recent)) {
			if err := visit(key, t.recent[key]); err != nil {
				return err
			}
		}
		return nil
	}
	if err := t.spill(); err != nil {
		return err
	}
	rows, err := t.disk.NewIter(nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.First(); rows.Valid(); rows.Next() {
		if err := visit(string(rows.Key()), string(rows.Value())); err != nil {
			return err
		}
	}
	return nil
}

// Close frees the table's disk space.
func (t *Table) Close() {
	if t.disk != nil {
		t.disk.discard()
	}
}

func (t *Table) spill() (err error) {
	if t.disk == nil {
		if t.disk, err = createDatabase(t.scratch); err != nil {
			return fmt.Errorf("create a temporary table: %w", err)
		}
	}
	if err := t.disk.add(t.recent); err != nil {
		return fmt.Errorf("write a temporary table in %s: %w", t.disk.dir.Name(), err)
	}
	clear(t.recent)
	t.recentBytes = 0
	return nil
}
