// Package scan reads directories into a store, as the tree of a snapshot.
//
// It works in parallel and relative to directory descriptors, follows no link and opens no FIFO or device. It reads
// only what may have changed since the previous snapshot. What it cannot read, it carries over from there: unreadable
// is not deleted, and unmounted is not empty.
package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/holdfast/holdfast/storage/crew"
	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/exclude"
	"github.com/holdfast/holdfast/storage/meter"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/spill"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/volume"
)

// Source says what to read.
type Source struct {
	// Paths are absolute, and differ in their last element.
	Paths []string
	// Excludes are gitignore patterns, relative to each path.
	Excludes      []string
	OneFileSystem bool
	MetadataOnly  bool
	Atime         bool
	// ReadLimit is in bytes a second, or 0.
	ReadLimit uint64
	// Exact refuses a path that leads through a link, which could take it outside what its author may read.
	Exact bool
}

// Options say how to read it.
type Options struct {
	// Previous is the snapshot to compare with, if any.
	Previous *snapshot.Snapshot
	// Reread reads every file, whatever its stamps say.
	Reread bool
	// AcceptVolume takes the directories as they are, although a volume has gone or changed since Previous.
	AcceptVolume bool
	// Skip are Holdfast's own directories, which are left out wherever they are met.
	Skip    []string
	Scratch string
	Workers int
	// Clock is the clock that stamps files, by default the kernel's.
	Clock func() time.Time
	Meter *meter.Meter
	// Notice is told of each entry that was not read cleanly, possibly by several goroutines at once.
	Notice func(Notice)
}

// Notice is about an entry that was not read cleanly.
type Notice struct {
	Path string
	Err  error
	// Unreadable says that the snapshot does not have the entry as it is now.
	Unreadable bool
}

// Causes of notices.
var (
	ErrVanished  = errors.New("vanished during the backup")
	ErrChanged   = errors.New("changed while it was read, so this copy may be torn; the next backup reads it again")
	ErrUnmounted = errors.New("is no longer a mount point; mount it, or back up with --accept-volume")
)

// ErrVolume is the class of errors that mean a directory is not on the volume that it was on.
var ErrVolume = errors.New("volume changed")

// Check returns the volumes of the source's directories, or says why they should not be read.
func Check(source Source, options Options) ([]store.Root, error) {
	roots := make([]store.Root, len(source.Paths))
	for i, path := range source.Paths {
		var err error
		if roots[i], err = volume.Identify(path); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s does not exist; if it is on a disk that is not mounted, mount it", path)
		} else if errors.Is(err, unix.ENOTDIR) {
			return nil, fmt.Errorf("%s is not a directory", path)
		} else if err != nil {
			return nil, err
		}
		if options.Previous == nil || options.AcceptVolume {
			continue
		}
		for _, before := range options.Previous.Roots {
			if err := volume.Same(before, roots[i]); before.Path == path && err != nil {
				return nil, volumeError{err}
			}
		}
	}
	return roots, nil
}

type volumeError struct{ error }

func (volumeError) Is(target error) bool { return target == ErrVolume }

// scanner is what the workers of one scan share.
type scanner struct {
	Source
	Options
	objects  *store.Writer
	excludes *exclude.Rules
	skip     []dirfd.Identity
	limiter  *rate.Limiter
	volumes  volumes
	// links holds the content of each file with several names that has been read.
	links *spill.Table
	// previousIsWhole spares a lookup for each unchanged file.
	previousIsWhole bool
	unreadable      atomic.Uint64
}

// tools belong to one worker.
type tools struct {
	lane   *store.Lane
	leaves tree.LeafWriter
	buffer []byte
}

type worker = crew.Worker[*tools]

// Scan stores the source's tree. It returns a record that lacks only what the caller knows: who, when and why.
func Scan(ctx context.Context, objects *store.Writer, source Source, options Options) (*store.Record, error) {
	roots, err := Check(source, options)
	if err != nil {
		return nil, err
	}
	s := &scanner{Source: source, Options: options, objects: objects, skip: dirfd.Identities(options.Skip), links: spill.New(options.Scratch)}
	defer s.links.Close()
	if s.excludes, err = exclude.Compile(source.Excludes); err != nil {
		return nil, err
	}
	if s.Clock == nil {
		s.Clock = stampClock
	}
	if source.ReadLimit > 0 {
		s.limiter = rate.NewLimiter(rate.Limit(source.ReadLimit), int(min(max(source.ReadLimit/10, 4096), bufferSize)))
	}
	record := &store.Record{
		Roots: roots, Excludes: source.Excludes, OneFileSystem: source.OneFileSystem, MetadataOnly: source.MetadataOnly, Atime: source.Atime,
	}
	if s.Previous != nil {
		record.Parent, s.previousIsWhole = s.Previous.Number, objects.IsWhole(s.Previous.Record)
		s.Meter.Expect(s.Previous.Top.Totals.Entries(), s.Previous.Top.Totals.Bytes)
	}

	crewTools := make([]*tools, max(options.Workers, 1))
	for i := range crewTools {
		crewTools[i] = &tools{lane: objects.NewLane(), buffer: make([]byte, bufferSize)}
	}
	var top tree.Entry
	if err := crew.Run(ctx, crewTools, func(w *worker) error { return s.top(w, &top) }); err != nil {
		return nil, err
	}
	if err := checkStillThere(roots); err != nil {
		return nil, err
	}
	record.Tree, record.Unreadable = top.Encode(), s.unreadable.Load()
	return record, nil
}

// checkStillThere catches a volume that was detached or failed during the scan, and so seemed empty or unreadable.
func checkStillThere(roots []store.Root) error {
	for _, before := range roots {
		now, err := volume.Identify(before.Path)
		if err == nil {
			err = volume.Same(before, now)
		}
		if err != nil {
			return fmt.Errorf("%s went away during the backup: %w", before.Path, err)
		}
	}
	return nil
}

func (s *scanner) top(w *worker, top *tree.Entry) error {
	if len(s.Paths) == 1 {
		return s.root(w, s.Paths[0], top)
	}
	entries := make([]tree.Entry, len(s.Paths))
	for i, path := range s.Paths {
		entries[i].Name = snapshot.RootName(path)
		if err := s.root(w, path, &entries[i]); err != nil {
			return err
		}
	}
	slices.SortFunc(entries, func(a, b tree.Entry) int { return cmp.Compare(a.Name, b.Name) })
	if len(slices.CompactFunc(slices.Clone(entries), func(a, b tree.Entry) bool { return a.Name == b.Name })) < len(entries) {
		return errors.New("two of the dataset's directories have the same last element")
	}
	*top = tree.Entry{Type: tree.Directory, Flags: tree.Gathering, Mode: 0o755}
	var listing tree.ListingBuilder
	leaves, err := w.Tools.leaves.Write(w.Tools.lane, entries)
	if err == nil {
		err = listing.Add(w.Tools.lane, leaves)
	}
	return errors.Join(err, listing.Finish(w.Tools.lane, top))
}

// root reads one of the dataset's directories. Unlike one further down, it fails the scan if it cannot be read.
func (s *scanner) root(w *worker, path string, entry *tree.Entry) error {
	open := dirfd.Open
	if s.Exact {
		open = func(path string) (*dirfd.Dir, error) { return dirfd.OpenExact(path, 0) }
	}
	dir, err := open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if slices.Contains(s.skip, dir.Identity()) {
		return fmt.Errorf("%s is Holdfast's own store or state, which it does not back up", path)
	}
	d := &directory{Dir: dir, rootName: entry.Name}
	if d.volume, err = s.volumes.of(dir, entry.Name); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if s.Previous != nil {
		d.previous, _ = s.Previous.Root(s.objects, path) // if that is damaged, everything is read
	}
	if err := s.directory(w, d, entry); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := volume.Probe(dir); err != nil {
		return fmt.Errorf("%s failed during the backup: %w", path, err)
	}
	return nil
}

func (s *scanner) notice(d *directory, name string, err error, unreadable bool) {
	if unreadable {
		s.unreadable.Add(1)
	}
	if s.Notice != nil {
		s.Notice(Notice{Path: d.path(name), Err: err, Unreadable: unreadable})
	}
}
