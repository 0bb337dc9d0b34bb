package store

import (
	"errors"
	"fmt"
	"io/fs"
	"time"
)

// Hold keeps a snapshot from being forgotten until somebody releases it.
type Hold struct {
	Number uint64    `cbor:"-"`
	Time   time.Time `cbor:"1,keyasint"`
	By     string    `cbor:"2,keyasint"`
	Reason string    `cbor:"3,keyasint"`
	// Guard says that Holdfast placed it because of a large change, which a person should look at.
	Guard bool `cbor:"4,keyasint,omitempty"`
}

// ErrHeld means that a snapshot has a hold.
var ErrHeld = errors.New("is held")

// Hold places a hold, durably. A hold that is there already stays as it is.
func (s *Store) Hold(dataset string, hold Hold) error {
	key := datasetKey(dataset)
	if err := putDocument(s.backend, numberedFile(holdsDir, key, hold.Number), kindHold, hold); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.backend.Sync(holdsDir + "/" + key)
}

// Release takes a hold away, if there is one.
func (s *Store) Release(dataset string, number uint64) error {
	key := datasetKey(dataset)
	if err := s.backend.Delete(numberedFile(holdsDir, key, number)); err != nil {
		return err
	}
	return s.backend.Sync(holdsDir + "/" + key)
}

// Holds lists a dataset's holds, oldest snapshot first. It is the file's name that holds: one that cannot be read counts.
func (s *Store) Holds(dataset string) ([]Hold, error) {
	key := datasetKey(dataset)
	numbers, err := s.listNumbers(holdsDir, key)
	holds := make([]Hold, len(numbers))
	for i, number := range numbers {
		var readErr error
		if holds[i], readErr = getDocument[Hold](s.backend, numberedFile(holdsDir, key, number), kindHold); readErr != nil {
			holds[i] = Hold{Reason: readErr.Error()}
		}
		holds[i].Number = number
	}
	return holds, err
}

// Forget durably removes the records of snapshots that are not held. Their objects stay until the space is reclaimed.
func (s *Store) Forget(name string, numbers []uint64) error {
	key := datasetKey(name)
	dataset, err := s.Dataset(name)
	if err != nil {
		return err
	}
	for _, number := range numbers {
		if _, err := s.backend.Size(numberedFile(holdsDir, key, number)); err == nil {
			return fmt.Errorf("%s %w; release it first", SnapshotName(name, number), ErrHeld)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if number == dataset.Highest {
			if err := s.keepHighest(dataset); err != nil {
				return err
			}
		}
		if err := s.backend.Delete(numberedFile(snapshotsDir, key, number)); err != nil {
			return err
		}
	}
	return s.backend.Sync(snapshotsDir + "/" + key)
}

// keepHighest makes sure that the dataset's own file has its highest number, before the record that says so goes.
func (s *Store) keepHighest(dataset Dataset) error {
	key := datasetKey(dataset.Name)
	name := numberedFile(datasetsDir, key, dataset.Highest)
	if _, err := s.backend.Size(name); err == nil {
		return s.backend.Sync(datasetsDir + "/" + key)
	}
	return s.withReserve(func() error { return putDocument(s.backend, name, kindDataset, dataset) })
}
