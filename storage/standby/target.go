// Package standby is the receiving side of a replica: it keeps a directory of plain files equal to a sender's.
//
// After any crash, each file there is a whole version. A new copy is built out of sight, and renamed over the old one once
// it is durable. An update is made durable first and applied afterwards, which Open finishes if it was cut off. What a
// commit acknowledges outlasts a power cut.
//
// It trusts nothing that it is sent. It follows no link, crosses no mount point, and never writes through a hard link.
package standby

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/pages/index"
	"github.com/holdfast/holdfast/storage/pages/source"
	"github.com/holdfast/holdfast/storage/pages/wire"
	"github.com/holdfast/holdfast/storage/tree"
)

// PrivateName is the standby's own directory, at the top of its target.
const PrivateName = wire.PrivateName

// Reasons not to write to a target.
var (
	ErrForeign   = errors.New("it is not empty, and is not a replica of this dataset that Holdfast made")
	ErrUnmounted = source.ErrVolume
)

// Options are those of one dataset's target.
type Options struct {
	// Path is the target, which is created if it has never been there. It lies within one file system.
	Path string
	// State is a directory of the target's own, elsewhere. Scratch is one for tables that outgrow memory.
	State, Scratch string
	Dataset        string
	// Skip are Holdfast's own directories, which are left alone if they lie within the target.
	Skip []string
	// Adopt takes the directory as it is, on whichever file system it is. Only what differs will be sent.
	Adopt bool
	// SetAside keeps each file that would be deleted, or overwritten by anything but a later version of what the sender has
	// had. That lasts until EndSetAside, through restarts.
	SetAside bool
	// Sent, unless nil, says that a file is known to have reached the other side.
	Sent func(path string, entry *tree.Entry) bool
	// MinFree is the room that is left on the disk. Nil means 1% of the file system, at most 2 GiB.
	MinFree *uint64
	// Workers hash one large file. With one, no goroutine is started.
	Workers int
	// Now and IndexDisk stand in for the real clock and the disk under the index, unless they are nil.
	Now       func() time.Time
	IndexDisk vfs.FS
}

// Target is an open target. It is safe for concurrent use, and holds no lock while it waits for a connection.
type Target struct {
	options Options
	index   *index.Index
	volume  *source.Volume
	files   source.Source
	skip    []dirfd.Identity
	// instance changes whenever the target may differ from what a sender was last told.
	instance atomic.Uint64
	// names numbers staged files, and scanned is one more than the index's losses at the last scan.
	names, scanned atomic.Uint64
	leases         leases

	// mu is held while names in the target change, and their rows with them.
	mu           sync.Mutex
	settingAside bool
	wasUnmarked  bool
	// updating has the paths that are being changed in place, and owed the updates that failed half way.
	updating map[string]bool
	owed     []string
}

// Open checks that the directory is the dataset's replica, or makes it so, and finishes the updates that were cut off.
func Open(options Options) (t *Target, err error) {
	t = &Target{
		options: options, updating: map[string]bool{}, skip: dirfd.Identities(options.Skip),
		volume: &source.Volume{Path: options.Path, State: options.State, Accept: options.Adopt},
		files:  source.NewLive(source.Live{Paths: []string{options.Path}, Skip: options.Skip, OneFileSystem: true}),
	}
	if options.Now == nil {
		t.options.Now = time.Now
	}
	t.instance.Store(rand.Uint64())
	if t.index, err = index.Open(filepath.Join(options.State, "held"), options.IndexDisk); err != nil {
		return nil, err
	}
	if err := t.recover(); err != nil {
		return nil, errors.Join(err, t.index.Close())
	}
	return t, nil
}

func (t *Target) recover() error {
	if err := t.create(); err != nil {
		return err
	}
	home, err := t.openHome(t.options.Adopt)
	if err != nil {
		return err
	}
	defer home.close()
	if t.owed, err = home.stagedUpdates(); err != nil {
		return err
	}
	if err := t.finishOwed(home); err != nil {
		return err
	}
	if err := errors.Join(clearDirectory(home.updates), clearDirectory(home.staging)); err != nil {
		return fmt.Errorf("clear up in %s: %w", t.privatePath(), err)
	}
	return t.startSettingAside(home)
}

// IsNew says that the directory was no replica until this Target made it one, whatever it may have been before that.
func (t *Target) IsNew() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.wasUnmarked
}

func (t *Target) privatePath() string { return filepath.Join(t.options.Path, PrivateName) }

// Close saves the index. No call may be running. It fails if a file is left half updated, which the next Open finishes.
func (t *Target) Close() (err error) {
	if len(t.owed) > 0 {
		var home *home
		if home, err = t.openHome(false); err == nil {
			err = t.finishOwed(home)
			home.close()
		}
	}
	return errors.Join(err, t.index.Close())
}
