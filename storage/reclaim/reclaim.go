// Package reclaim gives back the space of objects that no snapshot needs.
//
// It marks and rewrites beside running backups, and holds them off only while it deletes. It deletes nothing unless it
// could read every record and listing, reads each distinct one once, and can be stopped at any point: until a pack is
// deleted, all that it has done is to write copies.
package reclaim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/storage/meter"
	"github.com/holdfast/holdfast/storage/store"
)

const (
	// Packs are rewritten, the emptiest first, until no more than this share of the store is waste. A pack that is half
	// waste, or damaged, is always rewritten.
	wasteShareMax = 0.01
	// Packs under smallPackBytes are merged once there are smallPacksMax of them: each backup leaves one or two.
	smallPackBytes = 1 << 20
	smallPacksMax  = 512
	// batchBytesMax bounds the room that copies take before their originals go.
	batchBytesMax = 512 << 20
)

// ErrBusy means that readers or writers did not let go of the store in time. Trying again later is all it takes.
var ErrBusy = errors.New("a backup, restore or other reader is using the store")

// Options say how to reclaim.
type Options struct {
	// Patience is how long to wait, each time, for the store to be free.
	Patience time.Duration
	Meter    *meter.Meter
}

// Result says what was done, also beside an error.
type Result struct {
	DeletedPacks, DeletedBytes, WrittenBytes uint64
	// NoRoom says that some waste is left because the disk is too full to rewrite its packs.
	NoRoom bool
}

// FreedBytes returns what the store has shrunk by.
func (r Result) FreedBytes() uint64 { return r.DeletedBytes - min(r.WrittenBytes, r.DeletedBytes) }

type reclaimer struct {
	Options
	marker
	result Result
}

// Run reclaims the space in a store.
func Run(ctx context.Context, from *store.Store, options Options) (Result, error) {
	r := &reclaimer{Options: options, marker: marker{ctx: ctx, store: from, marked: map[string]bool{}}}
	// Snapshots are listed before the index is read, so that it has the packs of each.
	datasets, err := from.Datasets()
	if err != nil {
		return r.result, unreadable(err)
	}
	if r.collector, err = from.NewCollector(ctx); err != nil {
		return r.result, err
	}
	defer r.collector.Close()
	if err := r.markAll(datasets); err != nil {
		return r.result, err
	}
	dead, wasteful := plan(r.collector.Packs())
	r.Meter.Expect(uint64(len(dead)+len(wasteful)), 0)
	// The dead go first, which makes room for the copies.
	if err = r.delete(dead); err == nil {
		err = r.rewrite(wasteful)
	}
	if err == nil {
		r.collector.Finish()
	}
	return r.result, err
}

func wasteShare(use store.PackUse) float64 {
	return 1 - float64(use.LiveBytes)/float64(use.ObjectBytes)
}

func liveSize(use store.PackUse) uint64 { return uint64(float64(use.Size) * (1 - wasteShare(use))) }

// isSmall leaves out a pack that is full of tiny objects, which merging would only write again.
func isSmall(use store.PackUse) bool { return use.Size < smallPackBytes && use.HasRoom() }

// plan picks the packs to delete, and those to rewrite with the cheapest first.
func plan(packs []store.PackUse) (dead []store.PackID, wasteful []store.PackUse) {
	var (
		partial      []store.PackUse
		total, waste uint64
		small        int
	)
	for _, use := range packs {
		if use.LiveBytes == 0 {
			dead = append(dead, use.ID)
			continue
		}
		partial, total, waste = append(partial, use), total+use.Size, waste+use.Size-liveSize(use)
		if isSmall(use) {
			small++
		}
	}
	slices.SortStableFunc(partial, func(a, b store.PackUse) int { return cmp.Compare(wasteShare(b), wasteShare(a)) })
	for _, use := range partial {
		if use.Damaged || wasteShare(use) >= 0.5 || float64(waste) > wasteShareMax*float64(total) || small >= smallPacksMax && isSmall(use) {
			wasteful, waste = append(wasteful, use), waste-(use.Size-liveSize(use))
		}
	}
	slices.SortStableFunc(wasteful, func(a, b store.PackUse) int { return cmp.Compare(liveSize(a), liveSize(b)) })
	return dead, wasteful
}

// rewrite works in batches that fit the room on the disk, down to a pack at a time, and grows them as room is freed.
func (r *reclaimer) rewrite(packs []store.PackUse) error {
	for len(packs) > 0 {
		room := min(r.store.Room()/2, batchBytesMax)
		batch, size := []store.PackID{packs[0].ID}, liveSize(packs[0])
		for _, next := range packs[1:] {
			if size += liveSize(next); size > room {
				break
			}
			batch = append(batch, next.ID)
		}
		emptied, err := r.collector.Evacuate(r.ctx, batch)
		r.result.WrittenBytes += r.collector.Written()
		if errors.Is(err, store.ErrFull) {
			r.result.NoRoom = true
			return nil
		}
		if err == nil {
			err = r.delete(emptied)
		}
		if err != nil {
			return err
		}
		packs = packs[len(batch):]
	}
	return nil
}

func (r *reclaimer) delete(packs []store.PackID) error {
	if len(packs) == 0 {
		return nil
	}
	patience, cancel := context.WithTimeoutCause(r.ctx, r.Patience, ErrBusy)
	defer cancel()
	deleted, err := r.collector.Delete(r.ctx, patience, packs, func() error {
		datasets, err := r.store.Datasets()
		if err != nil {
			return unreadable(err)
		}
		return r.markAll(datasets)
	})
	for _, use := range deleted {
		r.result.DeletedPacks++
		r.result.DeletedBytes += use.Size
	}
	r.Meter.Add(uint64(len(packs)), 0)
	if errors.Is(err, store.ErrSuperseded) {
		return fmt.Errorf("%w: %w", ErrBusy, err)
	}
	return err
}
