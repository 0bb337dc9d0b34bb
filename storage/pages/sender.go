// Package pages is the sending side of a replica. It compares a source with what the standby is known to have, and sends
// the difference.
//
// It decides nothing about when: its caller does. Every call is synchronous, and no lock is held while one waits. A file
// is sent only as a version that it really had, and counts as sent only once the standby has it durable. What cannot be
// read is left as it is on the standby.
package pages

import (
	"context"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/time/rate"

	"github.com/holdfast/holdfast/storage/exclude"
	"github.com/holdfast/holdfast/storage/pages/index"
	"github.com/holdfast/holdfast/storage/pages/source"
	"github.com/holdfast/holdfast/storage/pages/wire"
	"github.com/holdfast/holdfast/storage/tree"
)

// Compression says how frames are packed.
type Compression = wire.Compression

// The kinds of compression. Fast is the default.
const (
	Fast = wire.Fast
	None = wire.None
)

// ErrFull is the class of failures that mean the standby lacks the room.
var ErrFull = wire.ErrFull

// Options are those of one dataset's sender.
type Options struct {
	// State is a directory of the sender's own, and Scratch one for tables that outgrow memory.
	State, Scratch string
	// Excludes are gitignore patterns, relative to each of the dataset's directories. What they match is neither sent
	// nor removed.
	Excludes []string
	// AcceptVolume takes a directory as it is, although a file system was mounted on it before.
	AcceptVolume bool
	Compression  Compression
	// OnlyIfSlow leaves frames unpacked while the standby says that the link holds nothing up.
	OnlyIfSlow bool
	// BytesPerSecond limits what all lanes together put on the wire, unless it is 0.
	BytesPerSecond uint64
	// Workers hash one large file. With one, no goroutine is started.
	Workers int

	// Now, Sleep and IndexDisk stand in for the real things, unless they are nil.
	Now       func() time.Time
	Sleep     func(context.Context, time.Duration) error
	IndexDisk vfs.FS
}

// Sender keeps one dataset's index. It is safe for concurrent use.
type Sender struct {
	options  Options
	index    *index.Index
	excludes *exclude.Rules
	limiter  *rate.Limiter
	claims   claims

	sent, received atomic.Uint64
	// instance is the standby's. doubts counts the reasons so far to audit the index, and audited those that an audit has met.
	instance, doubts, audited atomic.Uint64
}

// OpenSender opens the index, or starts one.
func OpenSender(options Options) (s *Sender, err error) {
	s = &Sender{options: options}
	if options.Now == nil {
		s.options.Now = time.Now
	}
	if options.Sleep == nil {
		s.options.Sleep = sleep
	}
	if limit := options.BytesPerSecond; limit > 0 {
		s.limiter = rate.NewLimiter(rate.Limit(limit), int(min(max(limit/50, 1<<10), 1<<20)))
	}
	if s.excludes, err = exclude.Compile(options.Excludes); err != nil {
		return nil, err
	}
	if s.index, err = index.Open(filepath.Join(options.State, "sent"), options.IndexDisk); err != nil {
		return nil, err
	}
	s.doubts.Add(1)
	return s, nil
}

func sleep(ctx context.Context, delay time.Duration) error {
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close saves the index. No call may be running.
func (s *Sender) Close() error { return s.index.Close() }

// NeedsAudit says that the index may disagree with the standby: since the start, a broken Send, or the standby's restart.
func (s *Sender) NeedsAudit() bool { return s.audited.Load() < s.doubts.Load()+s.index.Losses() }

// Count returns how many entries the standby has that are not directories. It reads the whole index.
func (s *Sender) Count() (uint64, error) { return s.index.Files("") }

// SetNote leaves something of the caller's in the index. Like a row, it can be lost.
func (s *Sender) SetNote(note []byte) error { return s.index.SetNote(note) }

// Note returns what SetNote has left, or nil.
func (s *Sender) Note() ([]byte, error) { return s.index.Note() }

// Traffic returns the bytes that all lanes have put on the wire and taken from it.
func (s *Sender) Traffic() (sent, received uint64) { return s.sent.Load(), s.received.Load() }

// Sent says that an entry of the live source is sure to have reached the standby as it is.
func (s *Sender) Sent(path string, entry *tree.Entry) bool {
	row, err := s.index.Get(path)
	return err == nil && row.Proves(entry)
}

// view is one pass over a source.
type view struct {
	*Sender
	from  source.Source
	trail *source.Trail[source.Directory]
	// gathering says that each path begins with the name of one of the dataset's directories.
	gathering bool
}

// newView fails if the source is missing. Its trail does not enter a mount point that has lost its file system.
func (s *Sender) newView(from source.Source) (*view, error) {
	v := &view{Sender: s, from: from, trail: source.NewTrail(from)}
	v.trail.Child = func(parent source.Directory, path, name string) (source.Directory, error) {
		row, err := s.index.Get(path)
		if err == nil && row.Mounted {
			entry, statErr := parent.Stat(name)
			err = s.checkMount(&row, &entry, statErr)
		}
		if err != nil {
			return nil, err
		}
		return parent.Child(name)
	}
	top, err := v.trail.To("")
	if err != nil {
		return nil, err
	}
	entry, err := top.Entry()
	if v.gathering = entry.Has(tree.Gathering); err != nil {
		v.trail.Close()
		return nil, err
	}
	return v, nil
}

// checkMount returns the error of a Stat, or one of its own if the entry is no longer the mount point that it was. An
// automounter even removes the directory.
func (s *Sender) checkMount(row *index.Row, entry *tree.Entry, err error) error {
	if row.Mounted && !s.options.AcceptVolume && (source.IsGone(err) || err == nil && !entry.Has(tree.MountPoint)) {
		return source.ErrVolume
	}
	return err
}

// stat returns the entry at a path other than the top, and its directory.
func (v *view) stat(path string) (dir source.Directory, entry tree.Entry, err error) {
	parent, name := wire.Split(path)
	if dir, err = v.trail.To(parent); err == nil {
		entry, err = dir.Stat(name)
	}
	return dir, entry, err
}

func (v *view) isExcluded(path string, isDir bool) bool {
	if v.excludes.Empty() {
		return false
	}
	inRoot := path
	if v.gathering {
		_, inRoot, _ = strings.Cut(path, "/")
	}
	return inRoot != "" && v.excludes.Match(inRoot, isDir) && !source.Overrules(v.from, path)
}

// formerName returns the path that the index has for a file which is now at another, or "".
func (v *view) formerName(path string, entry *tree.Entry) (from string, err error) {
	key := source.Key(entry)
	err = v.index.Names(key, false, func(name string) error {
		if !wire.Unrelated(name, path) {
			return nil
		}
		if _, there, err := v.stat(name); source.IsGone(err) || err == nil && source.Key(&there) != key {
			from = name
		}
		return nil
	})
	return from, err
}
