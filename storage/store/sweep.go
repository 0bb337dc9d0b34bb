package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
)

// ErrSuperseded means that another process has deleted packs since the collector began, which voids what it knows.
var ErrSuperseded = errors.New("another process has pruned the store meanwhile")

// Packs returns the use of the packs that were there at the start and still are, less any that may hold an object
// which was not found.
func (c *Collector) Packs() []PackUse {
	var uses []PackUse
	marked := c.damage.packs()
	for _, use := range c.packs {
		use.Damaged = marked[use.ID]
		if !c.missing || !c.damage.covers(location{pack: use.ID}) {
			uses = append(uses, *use)
		}
	}
	slices.SortFunc(uses, func(a, b PackUse) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	return uses
}

// Evacuate durably copies the live objects of some packs into new ones, and returns the packs that Delete may then be
// given. A pack with a live object that cannot be read is not among them.
func (c *Collector) Evacuate(ctx context.Context, packs []PackID) (emptied []PackID, err error) {
	err = c.store.withReserve(func() error {
		c.Writer, emptied = newWriter(c.Reader, 1), nil
		lane := c.NewLane()
		for _, pack := range packs {
			if err := cmp.Or(context.Cause(ctx), c.err()); err != nil {
				return err
			}
			if c.evacuate(lane, pack) {
				emptied = append(emptied, pack)
			}
		}
		return c.Flush()
	})
	if err != nil {
		return nil, err
	}
	for _, pack := range emptied {
		c.packs[pack].evacuatedAt = c.packs[pack].LiveBytes
	}
	return emptied, nil
}

func (c *Collector) evacuate(lane *Lane, pack PackID) (whole bool) {
	entries, _ := readPackIndex(c.store.backend, pack)
	var moved uint64
	for _, entry := range entries {
		class, live := c.liveIn(pack, entry)
		if !live {
			continue
		}
		object, err := c.read(location{indexEntry: entry, pack: pack}, nil)
		if err != nil {
			c.damage.mark(place{pack, entry.frame.offset}, err)
			return false
		}
		lane.add(class, entry.id, object)
		moved += uint64(len(object))
	}
	return moved == c.packs[pack].LiveBytes
}

// Delete deletes packs that hold nothing live, or have been evacuated, and returns those that it has deleted.
//
// It waits for the exclusive lock until patience ends. Backups may have run since the marking, and relied on any
// object, so it then has markNew mark the snapshots that they added, and spares the packs in which that finds anything.
func (c *Collector) Delete(ctx, patience context.Context, packs []PackID, markNew func() error) (deleted []PackUse, err error) {
	if err := c.relock(patience, true); err != nil {
		return nil, err
	}
	if err := c.catchUp(ctx); err != nil {
		return nil, err
	}
	if err := markNew(); err != nil {
		return nil, err
	}
	if err := c.settleMarks(); err != nil {
		return nil, err
	}
	if err := c.store.raiseGeneration(c.generation); err != nil {
		return nil, err
	}
	c.generation++
	whole := c.wholeAndMarked()
	for _, id := range packs {
		use := c.packs[id]
		if use.LiveBytes != use.evacuatedAt || c.missing && c.damage.covers(location{pack: id}) {
			continue
		}
		if err := c.store.backend.Delete(id.file()); err != nil {
			return deleted, err
		}
		delete(c.index.present, id)
		delete(c.packs, id)
		deleted = append(deleted, *use)
	}
	if err := c.store.backend.Sync(packsDir); err != nil {
		return deleted, err
	}
	c.damage.forget(func(pack PackID) bool { return !c.index.present[pack] })
	c.vouchAgain(whole)
	return deleted, c.relock(ctx, false)
}

// relock lets go of the lock before it asks for the other kind, since two holders that both wait would wait for ever.
func (c *Collector) relock(ctx context.Context, exclusive bool) error {
	_ = c.lock.Close()
	c.lock = io.NopCloser(nil)
	lock, err := c.store.backend.Lock(ctx, exclusive)
	if err != nil {
		return err
	}
	c.lock = lock
	if generation, err := c.store.readGeneration(); err != nil || generation == c.generation {
		return err
	}
	return ErrSuperseded
}

// catchUp indexes the packs that others have written.
func (c *Collector) catchUp(ctx context.Context) error {
	packs, err := listPacks(c.store.backend)
	if err != nil {
		return err
	}
	return c.index.cover(ctx, slices.DeleteFunc(packs, func(pack PackID) bool { return c.index.present[pack] }))
}

// settleMarks makes sure that the marks can be acted on. No lookup may have failed, and what others have left unsynced
// must be durable: a record that was found gone must not come back, and a copy that is relied on must not vanish. It
// comes after the marking, because forgetting takes no lock.
func (c *Collector) settleMarks() error {
	for _, s := range c.index.segments {
		if failure := s.failure.Load(); failure != nil {
			return fmt.Errorf("read the object index: %w", *failure)
		}
	}
	return errors.Join(c.store.syncRecords(), c.store.backend.Sync(packsDir))
}

func (s *Store) syncRecords() error {
	keys, err := s.listKeys(snapshotsDir)
	for _, key := range keys {
		err = errors.Join(err, s.backend.Sync(snapshotsDir+"/"+key))
	}
	return err
}

// Finish fits the store's reserve to what is left.
func (c *Collector) Finish() { c.store.keepReserve(true) }

// The generation counts the times that packs were deleted. It is the name of an otherwise empty document.
func (s *Store) readGeneration() (uint64, error) {
	generations, err := s.listNumbers(".", generationDir)
	return slices.Max(append(generations, 0)), err
}

func (s *Store) raiseGeneration(from uint64) error {
	name := func(generation uint64) string { return generationDir + "/" + strconv.FormatUint(generation, 10) }
	if err := s.withReserve(func() error { return putDocument(s.backend, name(from+1), kindGeneration, struct{}{}) }); err != nil {
		return fmt.Errorf("raise the store's generation: %w", err)
	}
	return s.backend.Delete(name(from))
}
