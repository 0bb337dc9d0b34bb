package simulator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/simulations/simdisk"
	"github.com/holdfast/holdfast/storage/store"
)

// storeDisk makes each operation on the store a step of its own, which can be slow or fail.
type storeDisk struct {
	*world
	// These are the shares of operations that fail with EIO.
	readPercent, writePercent int
}

func newStoreDisk(w *world) feature {
	d := &storeDisk{world: w}
	mend := func() { d.readPercent, d.writePercent = 0, 0 }
	makeRoom := func() { w.machine.storage.Resize(diskBytes) }
	return feature{
		verbs: []verb{
			{
				name: "store-errors", weight: 2, fault: true,
				invent: func() string { return fmt.Sprint(pick(w, 0, 1, 10), pick(w, 1, 5, 20), " ", w.someTime(time.Minute)) },
				do: func(a *arguments) {
					d.readPercent, d.writePercent = a.number(), a.number()
					w.after(a.duration(), mend)
				},
			},
			{
				name: "fill-store", weight: 1, fault: true,
				invent: func() string { return fmt.Sprint(w.random.IntN(8), " ", w.someTime(3*time.Minute)) },
				do: func(a *arguments) {
					w.machine.storage.Fill(int64(a.number())*simdisk.BlockBytes, false)
					w.after(a.duration(), makeRoom)
				},
			},
		},
		wire: func(p *process) {
			p.storage.Before = func(op simdisk.Op) error { return d.perform(p, op) }
			flock := &lock{process: p}
			p.server.Workspace.Backend = func(at workspace.Location) store.Backend {
				return lockedDirectory{store.Directory{Path: at.Path, MinFree: at.MinFree, FS: p.storage}, flock}
			}
		},
		heal: func() { mend(); makeRoom() },
	}
}

func (d *storeDisk) perform(p *process, op simdisk.Op) error {
	reading := op.Verb == simdisk.Read
	if !p.alive() || reading && !p.sleep(d.upTo(d.machine.slowness/4)) || !reading && !d.machine.write(p) {
		return errKilled
	}
	name := strings.TrimPrefix(op.Path, storeDir+"/")
	if path.Dir(name) == "unfinished" {
		name = "a temporary file" // its name is random
	}
	if reading && d.percent(d.readPercent) || !reading && d.percent(d.writePercent) {
		d.note("store cannot %s %s", op.Verb, name)
		return syscall.EIO
	}
	if !reading {
		d.note("store %s %s", op.Verb, name)
		d.snapshots.willChange(op.Verb, name)
	}
	return nil
}

// lockedDirectory is the real backend, with a lock in place of the kernel's flock.
type lockedDirectory struct {
	store.Directory
	flock *lock
}

func (d lockedDirectory) Lock(ctx context.Context, exclusive bool) (io.Closer, error) {
	if err := d.flock.acquire(ctx, exclusive); err != nil {
		return nil, err
	}
	return d.flock, nil
}

// warmUp has the store's compressor make its channels outside any bubble, since every bubble uses them.
var warmUp = sync.OnceValue(func() error {
	opened, err := store.OpenOrCreate(store.Directory{Path: storeDir, FS: simdisk.New(simdisk.Options{CapacityBytes: diskBytes})}, store.Options{})
	if err != nil {
		return err
	}
	writer, err := opened.NewWriter(context.Background(), 1)
	if err != nil {
		return err
	}
	defer writer.Close()
	id, err := writer.NewLane().Put(store.Content, make([]byte, simdisk.BlockBytes))
	if err := errors.Join(err, writer.Flush()); err != nil {
		return err
	}
	_, err = writer.Get(id)
	return err
})
