// Package verify reads a store back, and names the snapshots and files that would not restore.
//
// It first checks the packs, from end to end and in parallel, and then walks each distinct tree once to see what any
// damage costs. What it finds is noted in the store, so that the next backup stores it again.
package verify

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/storage/crew"
	"github.com/holdfast/holdfast/storage/meter"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/spill"
	"github.com/holdfast/holdfast/storage/store"
)

// Options say what to check.
type Options struct {
	// Only limits the check to one snapshot and the packs that it needs.
	Only *snapshot.Snapshot
	// Quick checks listings, and that contents are present, but does not read those back.
	Quick bool
	// Part reads back only some packs, and checks the others as Quick does.
	Part    Part
	Scratch string
	Workers int
	Meter   *meter.Meter
}

// Finding is damage: to a file of a snapshot, to a snapshot, or to a file of the store if Snapshot is empty.
type Finding struct {
	Snapshot, Path string
	Err            error
}

// Result sums up a check.
type Result struct {
	Snapshots, Packs int
	BytesRead        uint64
	// DamagedSnapshots would not restore whole.
	DamagedSnapshots []string
	// DamagedFiles are files of the store, less packs whose damage was known. Once a backup has stored their objects
	// again, those harm nothing.
	DamagedFiles int
}

// IsSound says that nothing needs attention.
func (r Result) IsSound() bool { return len(r.DamagedSnapshots) == 0 && r.DamagedFiles == 0 }

type verifier struct {
	Options
	checker *store.Checker
	result  Result

	mu     sync.Mutex
	report func(Finding) error
}

// Run checks a store. It calls report for each finding, one at a time.
func Run(ctx context.Context, checked *store.Store, options Options, report func(Finding) error) (Result, error) {
	v := &verifier{Options: options, report: report}
	// Snapshots are listed before the index is read, so that it has the packs of each.
	snapshots, err := v.listSnapshots(checked)
	if err != nil {
		return v.result, err
	}
	if v.checker, err = checked.NewChecker(ctx); err != nil {
		return v.result, err
	}
	defer v.checker.Close()
	if err := v.storeFile(v.checker.CheckFormat(), true); err != nil {
		return v.result, err
	}
	packs, err := v.choosePacks(ctx)
	if err == nil {
		err = v.checkPacks(ctx, packs)
	}
	if err == nil {
		err = v.checkSnapshots(ctx, snapshots)
	}
	v.result.BytesRead = v.checker.BytesRead()
	return v.result, err
}

func (v *verifier) storeFile(fault error, counts bool) error {
	if fault == nil {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if counts {
		v.result.DamagedFiles++
	}
	return v.report(Finding{Err: fault})
}

// listed is a snapshot that is yet to be loaded.
type listed struct {
	name string
	load func() (*snapshot.Snapshot, error)
}

func (v *verifier) listSnapshots(checked *store.Store) (snapshots []listed, err error) {
	if v.Only != nil {
		return []listed{{v.Only.Name(), func() (*snapshot.Snapshot, error) { return v.Only, nil }}}, nil
	}
	datasets, err := checked.Datasets()
	if errors.Is(err, store.ErrDamaged) {
		err = v.storeFile(err, true)
	}
	for _, dataset := range datasets {
		if err == nil {
			err = v.storeFile(dataset.Fault, true)
		}
		for _, number := range dataset.Numbers {
			snapshots = append(snapshots, listed{store.SnapshotName(dataset.Name, number), func() (*snapshot.Snapshot, error) {
				return snapshot.Load(checked, dataset.Name, number)
			}})
		}
	}
	return snapshots, err
}

func (v *verifier) choosePacks(ctx context.Context) ([]store.PackID, error) {
	packs, err := v.checker.Packs()
	if err != nil || v.Only == nil {
		return packs, err
	}
	needed := map[store.PackID]bool{}
	w := v.newWalker(ctx, func(id store.ID) error {
		v.checker.EachPackOf(id, func(pack store.PackID) { needed[pack] = true })
		return nil
	})
	defer w.sound.Close()
	err = w.snapshot(v.Only, func(string, error) error { return nil })
	return slices.DeleteFunc(packs, func(pack store.PackID) bool { return !needed[pack] }), err
}

func (v *verifier) checkPacks(ctx context.Context, packs []store.PackID) error {
	v.Meter.Expect(uint64(len(packs)), 0)
	// Each worker holds a whole pack, and needs a processor except while it reads the next.
	buffers := make([]*store.CheckBuffers, min(max(v.Workers, 1), runtime.GOMAXPROCS(0)+2))
	for i := range buffers {
		buffers[i] = &store.CheckBuffers{}
	}
	return crew.Run(ctx, buffers, func(w *crew.Worker[*store.CheckBuffers]) error {
		group := w.Group(false)
		for _, pack := range packs {
			quick := v.Quick || !v.Part.has(pack)
			if !quick {
				v.result.Packs++
			}
			group.Go(func(w *crew.Worker[*store.CheckBuffers]) error {
				defer v.Meter.Add(1, 0)
				if fault := v.checker.CheckPack(pack, quick, w.Tools); fault != nil && fault.Unanswered {
					return fault.Err
				} else if fault != nil {
					return v.storeFile(fault.Err, !fault.Known)
				}
				return nil
			})
		}
		return group.Wait()
	})
}

func (v *verifier) checkSnapshots(ctx context.Context, snapshots []listed) error {
	w := v.newWalker(ctx, v.checker.CheckObject)
	defer w.sound.Close()
	for _, next := range snapshots {
		damaged := false
		found := func(path string, err error) error {
			damaged = true
			return v.report(Finding{Snapshot: next.name, Path: path, Err: err})
		}
		loaded, err := next.load()
		switch {
		case errors.Is(err, snapshot.ErrNotFound):
			continue // forgotten since it was listed
		case store.IsInconclusive(err):
			return err
		case err != nil:
			err = found("", err)
		default:
			err = w.snapshot(loaded, found)
		}
		if err != nil {
			return err
		}
		if v.result.Snapshots++; damaged {
			v.result.DamagedSnapshots = append(v.result.DamagedSnapshots, next.name)
		}
	}
	return nil
}

func (v *verifier) newWalker(ctx context.Context, check func(store.ID) error) *walker {
	return &walker{ctx: ctx, objects: v.checker, check: check, sound: spill.New(v.Scratch)}
}
