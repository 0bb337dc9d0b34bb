package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/google/uuid"
)

// ErrConflict means that two stores disagree about what a name or number stands for.
var ErrConflict = errors.New("belongs to another history")

// Receives says whether another store's snapshot has yet to be copied to this one. If it is here, it is made durable.
func (s *Store) Receives(record *Record) (bool, error) {
	dataset, err := s.checkSameDataset(record.Dataset, record.DatasetID)
	if err != nil {
		return false, err
	}
	own, err := s.Record(record.Dataset, record.Number)
	if err != nil {
		if isLost(err) {
			return true, nil
		}
		return false, err
	}
	if own.Job != record.Job || !own.Time.Equal(record.Time) || !bytes.Equal(own.Tree, record.Tree) {
		return false, fmt.Errorf("%s in %s %w: it is a different snapshot, taken by %s", own.Name(), s, ErrConflict, own.HostName)
	}
	if dataset.Highest == record.Number {
		s.raiseHighest(record)
	}
	return false, s.backend.Sync(snapshotsDir + "/" + s.nameKey(record.Dataset))
}

func (s *Store) checkSameDataset(name string, id uuid.UUID) (Dataset, error) {
	dataset, err := s.Dataset(name)
	if err == nil && dataset.ID != uuid.Nil && dataset.ID != id {
		err = fmt.Errorf("dataset %q in %s %w: it has the same name, but was started in another store; "+
			"give one of them another name, or use another vault", name, s, ErrConflict)
	}
	return dataset, err
}

// ReservableMax is the highest number that is taken over from another store. There it is only a file's name, which takes
// no key to make up, and numbers that went on from a far higher one would soon be too long to be listed.
const ReservableMax = 1e15

// ReserveNumbers has the dataset's next snapshot take its id, and a number above its highest.
func (s *Store) ReserveNumbers(dataset Dataset) error {
	if dataset.Highest > ReservableMax {
		return fmt.Errorf("the numbering of dataset %q is %w: no backup wrote the file named %d, under %s/ or %s/; remove it",
			dataset.Name, ErrDamaged, dataset.Highest, snapshotsDir, datasetsDir)
	}
	own, err := s.checkSameDataset(dataset.Name, dataset.ID)
	if err != nil || own.Highest > dataset.Highest || dataset.Highest == 0 {
		return err
	}
	if err := s.keepHighest(dataset); err != nil {
		return err
	}
	s.deleteBelow(datasetsDir, s.nameKey(dataset.Name), dataset.Highest)
	return nil
}

// Commit makes what was wanted durable, and then writes the other store's record under its own number, in place of a
// damaged one if need be. Dropped goes into the next copy's Base.
func (c *Copier) Commit(original *Record, listNeeds bool, dropped uint64) (err error) {
	if err := c.Flush(); err != nil {
		return err
	}
	s, record := c.store, *original
	record.Store, record.Needs = s.id, nil
	if listNeeds {
		if record.Needs, err = s.putNeeds(c.needed.ordered); err != nil {
			return err
		}
	}
	name := numberedFile(snapshotsDir, s.nameKey(record.Dataset), record.Number)
	if err = s.putRecord(name, &record); errors.Is(err, fs.ErrExist) {
		var damaged bool
		if damaged, err = s.Receives(&record); damaged {
			s.raiseHighest(&record) // so that the number stays taken while it has no record
			if err = s.backend.Delete(name); err == nil {
				err = s.putRecord(name, &record)
			}
		}
	}
	if err != nil {
		return err
	}
	c.remember(&record, dropped)
	s.raiseHighest(&record)
	c.growReserve()
	return nil
}

// AmendNeeds tells a keeper of the packs that one of the store's own snapshots has come to need. It follows a Flush.
func (c *Copier) AmendNeeds(record *Record) error {
	if record.Needs == nil {
		return nil
	}
	s, named := c.store, newPackSet()
	if err := record.Needs.visit(s.backend, map[string]bool{}, named.add); !isLost(err) {
		return err
	}
	more := slices.DeleteFunc(slices.Clone(c.needed.ordered), func(pack PackID) bool { return named.has[pack] })
	slices.SortFunc(more, func(a, b PackID) int { return bytes.Compare(a[:], b[:]) })
	for packs := range slices.Chunk(more, needsListPacks) {
		if _, err := s.putList(needsList{packs, numberedFile(snapshotsDir, s.nameKey(record.Dataset), record.Number)}, nil); err != nil {
			return err
		}
	}
	return nil
}

// MendFormat writes the format file again if it is damaged or missing, with the id that the records have. It returns the
// store as it is afterwards, and the file's name if it was written.
func (s *Store) MendFormat() (mended *Store, name string, err error) {
	if s.formatErr == nil {
		return s, "", nil
	}
	id, err := s.recordedID()
	if err == nil {
		err = s.backend.Delete(formatFile)
	}
	if err == nil {
		err = putDocument(s.backend, formatFile, kindFormat, format{Store: id})
	}
	if err != nil {
		return nil, "", fmt.Errorf("write the format file of %s again: %w", s, err)
	}
	mended = new(*s)
	mended.id, mended.formatErr = id, nil
	return mended, formatFile, nil
}

func (s *Store) recordedID() (uuid.UUID, error) {
	datasets, _ := s.Datasets()
	for _, dataset := range datasets {
		for _, number := range slices.Backward(dataset.Numbers) {
			if record, err := s.Record(dataset.Name, number); err == nil && record.Store != uuid.Nil {
				return record.Store, nil
			} else if !isLost(err) {
				return uuid.Nil, err
			}
		}
	}
	return uuid.NewRandomFromReader(s.random)
}

// MendDataset writes a dataset's own file again if it is damaged and a record has its id, and then returns its name.
func (s *Store) MendDataset(name string) (file string, err error) {
	key := s.nameKey(name)
	dataset, err := s.Dataset(name)
	if err != nil || dataset.Fault == nil || dataset.ID == uuid.Nil {
		return "", err
	}
	heads, err := s.listNumbers(datasetsDir, key)
	if err != nil || len(heads) == 0 {
		return "", err
	}
	file = numberedFile(datasetsDir, key, slices.Max(heads))
	if err := s.backend.Delete(file); err != nil {
		return "", err
	}
	return file, s.keepHighest(dataset)
}
