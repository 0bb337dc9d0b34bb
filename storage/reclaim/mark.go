package reclaim

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

// marker marks the objects of snapshots as live.
type marker struct {
	ctx       context.Context
	store     *store.Store
	collector *store.Collector
	marked    map[string]bool // by snapshot
}

func unreadable(err error) error {
	return fmt.Errorf("no space can be freed until it is known what is still needed: %w; "+
		"\"holdfast verify\" names what is damaged, and \"holdfast forget\" gives up a snapshot", err)
}

func (m *marker) markAll(datasets []store.Dataset) error {
	for _, dataset := range datasets {
		for _, number := range dataset.Numbers {
			name := store.SnapshotName(dataset.Name, number)
			if m.marked[name] {
				continue
			}
			if err := m.markSnapshot(dataset.Name, number); m.ctx.Err() != nil {
				return context.Cause(m.ctx)
			} else if err != nil {
				return unreadable(fmt.Errorf("%s: %w", name, err))
			}
		}
	}
	return nil
}

func (m *marker) markSnapshot(dataset string, number uint64) error {
	loaded, err := snapshot.Load(m.store, dataset, number)
	if errors.Is(err, snapshot.ErrNotFound) {
		return nil // forgotten since it was listed; should it be listed again, it is looked for again
	}
	if err != nil {
		return err
	}
	err = tree.EachObject(m.collector, &loaded.Top, func(class store.Class, id store.ID) bool {
		return m.collector.Mark(class, id) && m.ctx.Err() == nil
	})
	if err != nil {
		return err
	}
	m.marked[loaded.Name()] = true
	m.collector.NoteMarked(loaded.Record)
	return nil
}
