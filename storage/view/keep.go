package view

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/durable"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/volume"
)

// A kept view stays where it was made. The state directory has views/DATASET/N, which leads to it, and a ledger with
// what it takes to remove it. The view has a link to its ledger, and is kept for as long as that link leads somewhere:
// so writing the ledger keeps all of a job's views at once, and those of a state directory that is gone are swept.
const keptName = "kept"

const ledgerVersion = 1

type ledger struct {
	Version int
	Job     string
	Time    time.Time
	Plan    Plan
	// Store has the snapshot of a kept view.
	Store uuid.UUID

	// path is the ledger's own.
	path   string
	number uint64
}

// Paths need not be UTF-8.
var ledgerDecoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()

func isKept(view *dirfd.Dir) bool {
	var status unix.Stat_t
	return !errors.Is(unix.Fstatat(view.Fd(), keptName, &status, 0), fs.ErrNotExist)
}

func keptDir(state, dataset string) string {
	return filepath.Join(state, "views", url.PathEscape(dataset))
}

func keptPath(state, dataset string, number uint64) string {
	return filepath.Join(keptDir(state, dataset), strconv.FormatUint(number, 10))
}

// Kept returns the directory that shows a snapshot's kept view, or "" if there is none.
func Kept(state string, record *store.Record) string {
	path := keptPath(state, record.Dataset, record.Number)
	if _, err := os.Stat(path); state == "" || err != nil {
		return ""
	}
	return path
}

// ErrNothingToKeep means that the drivers made no view that could stay.
var ErrNothingToKeep = errors.New("keep_native has no effect: only the btrfs and exec drivers make views that can stay")

// Keep makes the views stay, as those of a record that has been committed.
func (c *Capture) Keep(record *store.Record) error {
	state := c.plan.Settings.State
	if len(c.images) == 0 || state == "" {
		return ErrNothingToKeep
	}
	if err := os.MkdirAll(keptDir(state, record.Dataset), 0o700); err != nil {
		return err
	}
	if err := c.nestImages(); err != nil {
		return err
	}
	l := &ledger{
		Version: ledgerVersion, Job: c.id, Time: record.Time, Plan: c.plan, Store: record.Store,
		path: filepath.Join(keptDir(state, record.Dataset), fmt.Sprintf(".%d-%s", record.Number, plain(c.id))),
	}
	for _, view := range c.views {
		if err := errors.Join(unix.Symlinkat(l.path, view.Fd(), keptName), unix.Fsync(view.Fd())); err != nil {
			return fmt.Errorf("keep %s: %w", view.path, err)
		}
	}
	if err := l.write(); err != nil {
		return err
	}
	return c.link(keptPath(state, record.Dataset, record.Number))
}

// nestImages puts each nested subvolume where it was. The innermost go first, while those around them have not moved.
func (c *Capture) nestImages() error {
	for _, v := range slices.Backward(c.plan.Volumes) {
		if v.Path == "" || v.Driver != Btrfs || v.Top != v.Dir {
			continue
		}
		around := c.plan.Volumes[c.plan.around(filepath.Dir(v.Dir))]
		if around.Driver != Btrfs || around.Home != v.Home {
			continue
		}
		at, _ := volume.Below(around.Top, v.Dir)
		// A mount point may hide files, which then stay.
		if err := nest(c.imageOf(v), c.imageOf(around), at); err != nil && !errors.Is(err, unix.ENOTEMPTY) {
			return fmt.Errorf("keep the view of %s: %w", v.Dir, err)
		}
	}
	return nil
}

// link makes a path lead to the dataset's directory in the view, or hold a link to each if there are several.
func (c *Capture) link(path string) error {
	if err := os.RemoveAll(path); err != nil { // another store's snapshot of that number; only links are there
		return err
	}
	for i, v := range c.plan.Volumes {
		if v.Path != "" || !v.Driver.makesImage() {
			continue
		}
		target, err := c.pathOf(i)
		name := path
		if len(c.source.Paths) > 1 {
			name, err = filepath.Join(path, snapshot.RootName(c.source.Paths[v.Root])), errors.Join(err, os.MkdirAll(path, 0o700))
		}
		if err == nil {
			err = os.Symlink(target, name)
		}
		if err != nil {
			return err
		}
	}
	return durable.Sync(filepath.Dir(path))
}

func (l *ledger) write() error {
	data, err := cbor.Marshal(l)
	if err != nil {
		return err
	}
	views := filepath.Dir(filepath.Dir(l.path))
	return errors.Join(durable.Replace(l.path, data), durable.Sync(views, filepath.Dir(views)))
}

// readLedgers returns those that can be read, the latest snapshot's first.
func readLedgers(dir string) (ledgers []*ledger, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		l := &ledger{path: filepath.Join(dir, entry.Name())}
		if _, notOne := fmt.Sscanf(entry.Name(), ".%d-", &l.number); notOne != nil {
			continue
		}
		data, failure := os.ReadFile(l.path)
		if failure == nil {
			failure = ledgerDecoding.Unmarshal(data, l)
		}
		if failure == nil && l.Version != ledgerVersion {
			failure = fmt.Errorf("it has format %d; upgrade Holdfast", l.Version)
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("read %s: %w", l.path, failure))
			continue
		}
		ledgers = append(ledgers, l)
	}
	slices.SortFunc(ledgers, func(a, b *ledger) int { return cmp.Or(cmp.Compare(b.number, a.number), b.Time.Compare(a.Time)) })
	return ledgers, err
}
