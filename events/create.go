package events

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Create makes a journal in dir from a source's base and events, under a new id.
// The events keep their ids, positions and versions.
//
// The journal appears whole or not at all: it is built beside dir, and renamed.
// Before that, amend, if not nil, may append to it. Create fails with
// fs.ErrExist if dir holds anything. It does not close the source.
func Create(dir string, source Source, options Options, amend func(*Journal) error) error {
	options.FS = cmp.Or(options.FS, vfs.Default)
	disk, staging := options.FS, dir+".new"
	if names, err := disk.List(dir); len(names) > 0 {
		return fmt.Errorf("journal %s: %w", dir, fs.ErrExist)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The lock is on the outer directory, so that it lasts through the rename.
	if err := makeDirectory(disk, staging); err != nil {
		return err
	}
	lock, err := lockDirectory(disk, staging)
	if err != nil {
		return fmt.Errorf("journal %s: %w", staging, err)
	}
	built := disk.PathJoin(staging, "journal")
	if err = disk.RemoveAll(built); err == nil { // what a crash left
		err = build(built, source, options, amend)
	}
	if err == nil {
		_ = disk.Remove(dir) // it is empty or absent; if not, the rename fails
		if err = disk.Rename(built, dir); err == nil {
			err = syncDirectory(disk, disk.PathDir(dir))
		}
	}
	return errors.Join(err, disk.RemoveAll(staging), lock.Close())
}

func build(dir string, source Source, options Options, amend func(*Journal) error) error {
	j, err := Open(dir, options)
	if err != nil {
		return err
	}
	if err = j.fill(source); err == nil && amend != nil {
		err = amend(j)
	}
	return errors.Join(err, j.Close())
}

// fill copies a source into an empty journal that nobody else has.
func (j *Journal) fill(source Source) error {
	if err := j.Refusal(); err != nil {
		return err
	}
	f := filler{journal: j, batch: j.db.NewBatch(), base: source.Extent().Base}
	for event, err := range Checked(source) {
		if err == nil {
			err = f.add(event)
		}
		if err != nil {
			return err
		}
	}
	setBase(f.batch, f.base)
	if err := f.flush(); err != nil {
		return err
	}
	j.base.Store(&f.base)
	j.head.Store(source.Extent().Head)
	return nil
}

type filler struct {
	journal *Journal
	batch   *pebble.Batch
	base    Base
}

func (f *filler) add(event Event) error {
	record := Encode(event)
	if event.Stream == "" || len(event.Stream) > StreamBytesMax || len(record) > EventBytesMax || event.Version == math.MaxUint64 {
		return fmt.Errorf("event at position %d is outside the journal's limits: %w", event.Position, ErrDamaged)
	}
	streams := seeker{journal: f.journal}
	version, err := streams.versionOf(event.Stream)
	streams.close()
	switch inBase := event.Position <= f.base.Position; {
	case err != nil:
		return err
	case event.Version == version+1 || inBase && event.Version > version:
	case event.Payload.Type() == TypeJobSubmitted && event.Version == 1 && !inBase:
		if err := f.dropEarlierJob(event, version); err != nil {
			return err
		}
	default:
		return fmt.Errorf("event at position %d has version %d of stream %q, after %d: %w", event.Position, event.Version, event.Stream, version, ErrDamaged)
	}
	setEvent(f.batch, event, record)
	f.journal.versions[event.Stream] = event.Version
	if f.batch.Len() < groupBytesMax {
		return nil
	}
	return f.flush()
}

// dropEarlierJob repeats a trim. A copy that is never trimmed still has a job whose
// id the journal forgot, and gave out again.
func (f *filler) dropEarlierJob(again Event, last uint64) error {
	if err := f.flush(); err != nil {
		return err
	}
	streams := seeker{journal: f.journal}
	defer streams.close()
	places, err := streams.placesOf(Drop{Stream: again.Stream, Last: last})
	removeEvents(f.batch, again.Stream, places)
	f.base = Base{Position: again.Position, Events: f.base.Events + again.Position - f.base.Position - uint64(len(places))}
	return err
}

func (f *filler) flush() error {
	err := f.journal.write(f.batch)
	f.batch = f.journal.db.NewBatch()
	f.journal.boundVersions()
	return f.journal.wrap(err)
}
