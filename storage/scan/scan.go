// Package scan reads directories into a store, as the tree of a snapshot.
//
// It works in parallel and relative to directory descriptors, follows no link and opens no FIFO or device. It reads
// only what may have changed since the previous snapshot and, given a change feed, looks at nothing else. What it cannot
// read, it carries over from there: unreadable is not deleted, and unmounted is not empty.
//
// Scan reads the live files, or frozen images of them. For a volume that has no image, Ahead reads it while the
// application runs and Held reads what has changed since while the application is held. Attach adds files afterwards.
package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/holdfast/holdfast/storage/chunk"
	"github.com/holdfast/holdfast/storage/crew"
	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/exclude"
	"github.com/holdfast/holdfast/storage/feed"
	"github.com/holdfast/holdfast/storage/metadata"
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

	// Omit is what plug-ins leave out of this run. Unlike Excludes, it is not recorded.
	Omit []Omission
	// Required are the absolute paths that an application needs whole: Excludes drop nothing below them, and a volume
	// there that is not entered counts as unreadable.
	Required []string
	// Live are the absolute paths at and below which a change inside the window does no harm, and gets no notice.
	Live []string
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
	// Images take the place of the live volumes.
	Images []Image
	// Draft is what an earlier pass read. Scan takes it as it is, and a further pass reads what has changed since.
	Draft *Draft
	// Feed, if not nil, is told what the scan finds. Where it knows the changes since Previous, nothing else is looked at.
	Feed *feed.Round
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
	roots    roots
	tools    []*tools
	excludes *exclude.Rules
	skip     []dirfd.Identity
	limiter  *rate.Limiter
	volumes  volumes
	// links holds the content of each file with several names that has been read.
	links *spill.Table
	// previousIsWhole spares a lookup for each unchanged file.
	previousIsWhole bool
	unreadable      atomic.Uint64
	// held is nil except inside the window.
	held *hold
	// cut asks the feed for its changes, once for the pass.
	cut func() []*feed.Changes
}

// tools belong to one worker.
type tools struct {
	lane   *store.Lane
	leaves tree.LeafWriter
	buffer []byte
}

type worker = crew.Worker[*tools]

func newScanner(objects *store.Writer, source Source, options Options) (_ *scanner, err error) {
	s := &scanner{Source: source, Options: options, objects: objects, skip: dirfd.Identities(options.Skip), links: spill.New(options.Scratch)}
	if s.excludes, err = exclude.Compile(source.Excludes); err != nil {
		return nil, err
	}
	if s.cut = sync.OnceValue(options.Feed.Cut); s.Clock == nil {
		s.Clock = metadata.StampClock
	}
	if source.ReadLimit > 0 {
		s.limiter = rate.NewLimiter(rate.Limit(source.ReadLimit), int(min(max(source.ReadLimit/10, 4096), bufferSize)))
	}
	if s.Previous != nil {
		s.previousIsWhole = objects.IsWhole(s.Previous.Record)
	}
	if s.Draft != nil {
		s.tools = s.Draft.tools
	}
	for len(s.tools) < max(options.Workers, 1) {
		s.tools = append(s.tools, &tools{lane: objects.NewLane(), buffer: make([]byte, chunk.SizeMax)})
	}
	return s, s.layOut()
}

// run does the scanner's one piece of work.
func (s *scanner) run(ctx context.Context, work crew.Task[*tools]) error {
	defer s.links.Close()
	if err := s.nameRoots(); err != nil {
		return err
	}
	return crew.Run(ctx, s.tools, work)
}

// Scan stores the source's tree. It returns a record that lacks only what the caller knows: who, when and why.
func Scan(ctx context.Context, objects *store.Writer, source Source, options Options) (*store.Record, error) {
	roots, err := Check(source, options)
	if err != nil {
		return nil, err
	}
	s, err := newScanner(objects, source, options)
	if err != nil {
		return nil, err
	}
	record := &store.Record{
		Roots: roots, Excludes: source.Excludes, OneFileSystem: source.OneFileSystem, MetadataOnly: source.MetadataOnly, Atime: source.Atime,
	}
	if len(source.Excludes) > 0 {
		record.Unexcluded = s.roots.inTree(source.Required)
	}
	if s.Previous != nil {
		record.Parent = s.Previous.Number
	}
	s.expect()
	if err := s.takeDraft(); err != nil {
		return nil, err
	}
	var top tree.Entry
	if err := s.run(ctx, func(w *worker) error {
		if err := s.top(w, &top); err != nil || s.Draft == nil {
			return err
		}
		return s.finishDraft(w, &top)
	}); err != nil {
		return nil, err
	}
	if err := checkStillThere(roots); err != nil {
		return nil, err
	}
	record.Tree, record.Unreadable = top.Encode(), s.unreadable.Load()
	return record, nil
}

// expect tells the meter how much there is to do, in the first pass alone.
func (s *scanner) expect() {
	if s.Previous != nil && s.Draft == nil {
		s.Meter.Expect(s.Previous.Top.Totals.Entries(), s.Previous.Top.Totals.Bytes)
	}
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
	if len(s.roots) == 1 {
		return s.root(w, s.roots[0], s.previousAt(s.roots[0], ""), top)
	}
	entries := make([]tree.Entry, len(s.roots))
	for i, root := range s.roots {
		if err := s.root(w, root, s.previousAt(root, ""), &entries[i]); err != nil {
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
func (s *scanner) root(w *worker, r *root, previous, entry *tree.Entry) error {
	if r.place.drafted != nil {
		*entry = *r.place.drafted
		return nil
	}
	d, err := s.openRoot(r)
	if err != nil {
		return err
	}
	defer d.Close()
	entry.Name, d.previous = r.name, previous
	if err := s.directory(w, d, entry); err != nil {
		return fmt.Errorf("%s: %w", r.path, err)
	}
	if err := volume.Probe(d.Dir); err != nil {
		return fmt.Errorf("%s failed during the backup: %w", r.path, err)
	}
	return nil
}

func (s *scanner) notice(path string, err error, unreadable bool) {
	if unreadable {
		s.unreadable.Add(1)
	}
	if s.held != nil {
		s.held.note(Notice{Path: path, Err: err, Unreadable: unreadable})
	} else if s.Notice != nil {
		s.Notice(Notice{Path: path, Err: err, Unreadable: unreadable})
	}
}
