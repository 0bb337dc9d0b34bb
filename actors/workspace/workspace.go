// Package workspace is what a host lends to the workflows that work on a store.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"strconv"
	"time"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/storage/meter"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

// Workspace is a host's identity, and its means of reaching stores.
type Workspace struct {
	HostID, HostName string
	// State holds the cache and temporary files. Without one there is no cache.
	State string
	// Workers is how many goroutines one job reads or writes files with.
	Workers int

	Now    func() time.Time
	Random io.Reader
	// Backend returns where the files of a store live. Nil means its directory.
	Backend func(Location) store.Backend
	// Sources reads datasets.
	Sources Sources

	Custody Custody
	// Reclaim sees to it that the space of forgotten snapshots is given back.
	Reclaim func(context.Context, Location) error
	// Checkpoint, if not nil, tells whatever follows a dataset that it has a new snapshot. It waits for no server.
	Checkpoint func(ctx context.Context, dataset string) error
}

// Sources are the means to read a dataset's directories.
type Sources interface {
	Check(source scan.Source) error
	Scan(ctx context.Context, into *store.Writer, source scan.Source, options scan.Options) (*store.Record, error)
}

// LocalSources are directories of this machine.
type LocalSources struct{}

// Check says why a source should not be read, if so.
func (LocalSources) Check(source scan.Source) error {
	_, err := scan.Check(source, scan.Options{})
	return err
}

// Scan is scan.Scan.
func (LocalSources) Scan(ctx context.Context, into *store.Writer, source scan.Source, options scan.Options) (*store.Record, error) {
	return scan.Scan(ctx, into, source, options)
}

// Asked is part of the data of each job that a request can start.
type Asked struct {
	// Digest tells a request that is repeated from another that reuses its idempotency key.
	Digest string
}

// Location says which store a job works on. The job keeps it, so that it ends in the store where it began.
type Location struct {
	Path    string
	MinFree *uint64
}

// Open opens a store that exists.
func (w *Workspace) Open(at Location) (*store.Store, error) {
	opened, err := store.Open(w.backend(at), w.options())
	if errors.Is(err, store.ErrNoStore) {
		err = cmp.Or(w.checkMounted(at), err)
	}
	return opened, err
}

// OpenOrCreate opens a store for writing.
func (w *Workspace) OpenOrCreate(at Location) (*store.Store, error) {
	if _, err := w.Open(at); err != nil && !errors.Is(err, store.ErrNoStore) {
		return nil, err
	}
	opened, err := store.OpenOrCreate(w.backend(at), w.options())
	if err == nil {
		w.rememberMount(at)
	}
	return opened, err
}

// Reading is a snapshot, and a reader for its objects that must be closed.
type Reading struct {
	*snapshot.Snapshot
	*store.Reader
}

// Read opens the snapshot that a reference such as NAME@latest means.
func (w *Workspace) Read(ctx context.Context, at Location, reference string) (Reading, error) {
	if _, err := snapshot.ParseReference(reference); err != nil {
		return Reading{}, err
	}
	opened, err := w.Open(at)
	if err != nil {
		return Reading{}, err
	}
	found, err := snapshot.Resolve(opened, reference, time.Local)
	if err != nil {
		return Reading{}, err
	}
	reader, err := opened.NewReader(ctx)
	return Reading{found, reader}, err
}

// Scratch is the directory for tables that outgrow memory, or "" for the system's.
func (w *Workspace) Scratch() string { return w.inState("scratch") }

// Own lists the directories that no backup reads and no restore writes.
func (w *Workspace) Own(at Location) []string {
	if w.State == "" {
		return []string{at.Path}
	}
	return []string{at.Path, w.State}
}

func (w *Workspace) backend(at Location) store.Backend {
	if w.Backend != nil {
		return w.Backend(at)
	}
	return store.Directory{Path: at.Path, MinFree: at.MinFree}
}

func (w *Workspace) options() store.Options {
	return store.Options{CacheDir: w.inState("cache"), Random: w.Random}
}

func (w *Workspace) inState(name string) string {
	if w.State == "" {
		return ""
	}
	return filepath.Join(w.State, name)
}

// Meter returns a meter that shows as a job's progress.
func Meter(run *job.Run) *meter.Meter {
	return meter.New(func(r meter.Reading) {
		run.Progress(job.Progress{
			Files: int64(r.Entries), FilesTotal: int64(r.EntriesTotal), Bytes: int64(r.Bytes), BytesTotal: int64(r.BytesTotal),
		})
	})
}

// Notice adds a line about one path to a job. The path is quoted, which keeps any name exact and on one line.
func Notice(run *job.Run, level slog.Level, path string, err error) {
	run.Message(level, strconv.Quote(path)+": "+err.Error())
}
