package store

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// Consistency says what held the source still while it was read.
type Consistency string

// The consistencies, strongest first.
const (
	ConsistencyApplication Consistency = "application"
	ConsistencyCrash       Consistency = "crash"
	ConsistencyNone        Consistency = "none"
)

// Record makes a tree a snapshot.
type Record struct {
	// The first four are set by Commit, from the dataset's name.
	Store     uuid.UUID `cbor:"1,keyasint"`
	DatasetID uuid.UUID `cbor:"2,keyasint"`
	Number    uint64    `cbor:"3,keyasint"`
	Dataset   string    `cbor:"4,keyasint"`

	HostID   string `cbor:"5,keyasint"`
	HostName string `cbor:"6,keyasint"`
	Job      string `cbor:"7,keyasint"`
	// Parent is the number of the snapshot that the scan compared with, or 0.
	Parent      uint64      `cbor:"8,keyasint"`
	Time        time.Time   `cbor:"9,keyasint"`
	Consistency Consistency `cbor:"10,keyasint"`

	Roots         []Root   `cbor:"11,keyasint"`
	Excludes      []string `cbor:"12,keyasint,omitempty"`
	OneFileSystem bool     `cbor:"13,keyasint,omitempty"`
	MetadataOnly  bool     `cbor:"14,keyasint,omitempty"`
	Atime         bool     `cbor:"15,keyasint,omitempty"`
	// Unreadable counts the entries that could not be read.
	Unreadable uint64 `cbor:"16,keyasint,omitempty"`

	// Tree is the encoded entry of the top directory.
	Tree    []byte       `cbor:"17,keyasint"`
	Plugins []PluginNote `cbor:"19,keyasint,omitempty"`
	// Unexcluded are the paths in the tree below which Excludes dropped nothing, because an application needs them whole.
	Unexcluded []string `cbor:"20,keyasint,omitempty"`
	// AtRest says that the dataset's services had been stopped, so its files fit together without any plug-in.
	AtRest bool `cbor:"21,keyasint,omitempty"`

	// Needs are there only in a store that a Keeper looks after.
	Needs *Needs `cbor:"30,keyasint,omitempty"`
}

// PluginNote is what a plug-in has to say about a snapshot, for whoever restores it.
type PluginNote struct {
	Type     string `cbor:"1,keyasint"`
	Name     string `cbor:"2,keyasint,omitempty"`
	Metadata []byte `cbor:"3,keyasint,omitempty"`
}

// Root is one of a dataset's directories, and the identity of the volume that it was on.
type Root struct {
	Path       string `cbor:"1,keyasint"`
	MountPoint string `cbor:"2,keyasint"`
	// VolumeType is the file system's magic number, and VolumeID its lasting id, where it has one.
	VolumeType uint32 `cbor:"3,keyasint"`
	VolumeID   string `cbor:"4,keyasint,omitempty"`
	// Driver made the view that the directory was read from. It is no part of the volume's identity.
	Driver string `cbor:"5,keyasint,omitempty"`
}

// Name returns NAME@N.
func (r *Record) Name() string { return SnapshotName(r.Dataset, r.Number) }

// SnapshotName returns NAME@N.
func SnapshotName(dataset string, number uint64) string {
	return dataset + "@" + strconv.FormatUint(number, 10)
}

// Paths returns the dataset's directories.
func (r *Record) Paths() []string {
	paths := make([]string, len(r.Roots))
	for i, root := range r.Roots {
		paths[i] = root.Path
	}
	return paths
}

// Record reads one snapshot's record. It fails with fs.ErrNotExist if there is none.
func (s *Store) Record(dataset string, number uint64) (*Record, error) {
	record, err := s.readRecord(s.nameKey(dataset), number)
	if err != nil {
		return nil, fmt.Errorf("snapshot %s: %w", SnapshotName(dataset, number), err)
	}
	return record, nil
}

func (s *Store) readRecord(key string, number uint64) (*Record, error) {
	name := numberedFile(snapshotsDir, key, number)
	record, err := getDocument[Record](s.backend, name, kindRecord)
	if err != nil {
		return nil, err
	}
	if s.nameKey(record.Dataset) != key || record.Number != number {
		return nil, fmt.Errorf("file %s is %w: it holds the record of %s", name, ErrDamaged, record.Name())
	}
	return &record, nil
}

func (s *Store) putRecord(name string, record *Record) error {
	return putShowing(s.backend, name, kindRecord, record, record.Needs)
}

// Commit makes the writer's objects durable, and then writes the record under its dataset's next number.
func (w *Writer) Commit(record *Record) error {
	if err := w.Flush(); err != nil {
		return err
	}
	s, key := w.store, w.store.nameKey(record.Dataset)
	dataset, err := s.readDataset(key)
	if err != nil {
		return err
	}
	if dataset.ID == uuid.Nil {
		if dataset.ID, err = uuid.NewRandomFromReader(s.random); err != nil {
			return err
		}
	}
	record.Store, record.DatasetID = s.id, dataset.ID
	for record.Number = dataset.Highest + 1; ; record.Number++ {
		err := s.putRecord(numberedFile(snapshotsDir, key, record.Number), record)
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrExist) { // or else another host that shares the store took the number
			return err
		}
	}
	if record.Unreadable == 0 {
		w.vouchFor(record)
	}
	s.raiseHighest(record)
	w.growReserve()
	return nil
}

// Adopt returns the record that a job wrote before it was interrupted, made durable, or nil if it wrote none. Only
// numbers above after are looked at.
func (s *Store) Adopt(dataset, job string, after uint64) (*Record, error) {
	key := s.nameKey(dataset)
	numbers, err := s.listNumbers(snapshotsDir, key)
	if err != nil {
		return nil, err
	}
	for _, number := range numbers {
		if number <= after {
			continue
		}
		record, err := s.readRecord(key, number)
		if err != nil && !errors.Is(err, ErrDamaged) {
			return nil, err
		}
		if err == nil && record.Job == job {
			s.raiseHighest(record)
			return record, s.backend.Sync(snapshotsDir + "/" + key)
		}
	}
	return nil, nil
}
