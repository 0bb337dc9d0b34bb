// Package restore writes a snapshot back as files.
//
// It writes nowhere outside its target and follows no link inside it. A file that exists is replaced only by a whole
// one, and a file that is damaged in the store is reported and not written. Running it again finishes an interrupted
// restore, and everything is durable when it returns.
package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/crew"
	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/exclude"
	"github.com/holdfast/holdfast/storage/meter"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/volume"
)

// Request says what to restore, and where.
type Request struct {
	// Target is an absolute path, which takes the place of the dataset's directory.
	Target string
	// Paths choose parts of the snapshot. With none, all of it is restored.
	Paths []string
	// Overwrite allows a target that is not empty.
	Overwrite bool
	// Delete removes from the chosen directories what the snapshot does not have, apart from what it excluded.
	Delete bool
	// Exact refuses a target that leads through a link, which could take it outside where its author may write.
	Exact bool
}

// openTarget opens the target. With a mode other than 0 it first creates what is missing of it.
func (r Request) openTarget(mode uint32) (*dirfd.Dir, error) {
	if r.Exact {
		return dirfd.OpenExact(r.Target, mode)
	}
	if mode != 0 {
		if err := os.MkdirAll(filepath.Dir(r.Target), 0o777); err != nil {
			return nil, err
		}
		if err := unix.Mkdir(r.Target, mode); err != nil && !errors.Is(err, unix.EEXIST) {
			return nil, fmt.Errorf("create %s: %w", r.Target, err)
		}
	}
	return dirfd.Open(r.Target)
}

// Options say how.
type Options struct {
	// Protect are Holdfast's own directories, in which nothing is written or deleted.
	Protect []string
	// Native is a kept view of the snapshot, or "". What it has of a file is taken from there, once it is found to be
	// what the snapshot names, and all else from the store.
	Native  string
	Scratch string
	Workers int
	Meter   *meter.Meter
	// Notice is told of each entry that was not restored exactly, possibly by several goroutines at once.
	Notice func(path string, err error)
}

// Result counts entries.
type Result struct {
	Restored, Deleted uint64
	// Failed were not restored, or not exactly.
	Failed uint64
	// Absent were unreadable at the backup, so that the snapshot lacks their contents.
	Absent uint64
	// Unprivileged lack an owner or attribute that only root can give.
	Unprivileged uint64
	// NativeBytes were read from a kept view, and not from the store.
	NativeBytes uint64
}

// ErrNotEmpty means that the target has files, and the request does not allow that.
var ErrNotEmpty = errors.New("is not empty; choose another directory, or add --overwrite")

// restorer is what the workers of one restore share.
type restorer struct {
	Request
	Options
	objects   *store.Reader
	snapshot  *snapshot.Snapshot
	selection selection
	excludes  *exclude.Rules
	protected []dirfd.Identity
	uid       uint32
	links     *links

	restored, deleted, failed, absent, unprivileged, nativeBytes atomic.Uint64
}

// tools belong to one worker.
type tools struct{ buffer []byte }

type worker = crew.Worker[*tools]

// Check says why a restore should not begin. It writes nothing.
func Check(objects *store.Reader, from *snapshot.Snapshot, request Request, options Options) error {
	if _, err := newRestorer(objects, from, request, options); err != nil {
		return err
	}
	dir, err := request.openTarget(0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	if request.Overwrite {
		return nil
	}
	occupied := false
	err = dir.Names(func(names []string) {
		occupied = occupied || slices.ContainsFunc(names, func(name string) bool { return name != lostAndFound && name != volume.ViewsName })
	})
	if err == nil && occupied {
		err = ErrNotEmpty
	}
	if err != nil {
		return fmt.Errorf("%s %w", request.Target, err)
	}
	return nil
}

// lostAndFound is in every new ext4 file system, and belongs to it.
const lostAndFound = "lost+found"

func newRestorer(objects *store.Reader, from *snapshot.Snapshot, request Request, options Options) (_ *restorer, err error) {
	if from.MetadataOnly {
		return nil, fmt.Errorf("%s was taken with content: none, so it lists files but cannot restore them", from.Name())
	}
	r := &restorer{
		Request: request, Options: options, objects: objects, snapshot: from,
		protected: dirfd.Identities(options.Protect), uid: uint32(os.Geteuid()),
	}
	if r.excludes, err = exclude.Compile(from.Excludes); err != nil {
		return nil, err
	}
	if r.selection, err = r.choose(); err != nil {
		return nil, err
	}
	return r, r.checkOutsideProtected()
}

func (r *restorer) checkOutsideProtected() error {
	for path := r.Target; path != filepath.Dir(path); path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if slices.ContainsFunc(dirfd.Identities([]string{path}), r.isProtected) {
			return fmt.Errorf("%s is inside Holdfast's own store or state; choose another directory", r.Target)
		}
	}
	return nil
}

func (r *restorer) isProtected(identity dirfd.Identity) bool {
	return slices.Contains(r.protected, identity)
}

// selection holds, by name, what is chosen in a directory. Nil means all of it.
type selection map[string]selection

func (r *restorer) choose() (selection, error) {
	chosen := make([]string, len(r.Paths))
	for i, typed := range r.Paths {
		var err error
		if chosen[i], _, err = r.snapshot.Find(r.objects, typed); err != nil {
			return nil, err
		}
	}
	if len(chosen) == 0 || slices.Contains(chosen, "") {
		return nil, nil
	}
	top := selection{}
	for _, path := range chosen {
		top.add(path)
	}
	return top, nil
}

func (s selection) add(path string) {
	name, rest, deeper := strings.Cut(path, "/")
	below, known := s[name]
	switch {
	case !deeper:
		s[name] = nil
	case !known:
		s[name] = selection{}
		s[name].add(rest)
	case below != nil:
		below.add(rest)
	}
}

// Run restores, after Check has agreed. It goes on past an entry that fails, and ends early only when the target or
// the whole store does.
func Run(ctx context.Context, objects *store.Reader, from *snapshot.Snapshot, request Request, options Options) (Result, error) {
	r, err := newRestorer(objects, from, request, options)
	if err != nil {
		return Result{}, err
	}
	r.expect(&from.Top, r.selection)
	mode := uint32(unfinishedMode)
	if from.Top.Has(tree.Gathering) {
		mode = 0o777
	}
	top, err := r.openTarget(mode)
	if err != nil {
		return Result{}, err
	}
	defer top.Close()
	if errors.Is(unix.Flock(top.Fd(), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return Result{}, fmt.Errorf("another restore is writing to %s; wait for it, or abort it", r.Target)
	}
	r.links = newLinks(top, r.Scratch)
	defer r.links.close()

	sets := make([]*tools, max(r.Workers, 1))
	for i := range sets {
		sets[i] = &tools{}
	}
	if r.Workers > 1 {
		defer crew.SpareProcessors()()
	}
	stop := writeBehind(top, r.Workers)
	err = crew.Run(ctx, sets, func(w *worker) error {
		d := &directory{Dir: top, entry: &from.Top, selection: r.selection, kept: r.keptAt("")}
		defer d.closeKept()
		return r.settle(d, "", r.fill(w, d))
	})
	stop()
	if err == nil {
		if err = unix.Syncfs(top.Fd()); err != nil {
			err = fmt.Errorf("sync %s: %w", r.Target, err)
		}
	}
	return Result{r.restored.Load(), r.deleted.Load(), r.failed.Load(), r.absent.Load(), r.unprivileged.Load(), r.nativeBytes.Load()}, err
}

func (r *restorer) expect(entry *tree.Entry, chosen selection) {
	if chosen == nil {
		r.Meter.Expect(entry.Totals.Entries(), entry.Weight().Bytes)
	}
	for name, below := range chosen {
		if child, _ := tree.Find(r.objects, entry, name); child != nil {
			r.Meter.Expect(1, 0)
			r.expect(child, below)
		}
	}
}

// targetError is a failure that the next entry would meet too, and so ends the restore.
type targetError struct{ error }

func (e targetError) Unwrap() error { return e.error }

// writing classifies an error from creating or writing an entry.
func writing(err error) error {
	if err != nil && slices.ContainsFunc([]error{unix.ENOSPC, unix.EDQUOT, unix.EROFS, unix.EIO}, func(fatal error) bool { return errors.Is(err, fatal) }) {
		return targetError{err}
	}
	return err
}

// settle reports what went wrong with an entry, and returns only errors that end the restore.
func (r *restorer) settle(d *directory, name string, err error) error {
	var fatal targetError
	switch {
	case err == nil || errors.Is(err, errStopped):
		return nil
	case errors.As(err, &fatal):
		return fmt.Errorf("write %s: %w", filepath.Join(r.Target, d.Path(name)), fatal.error)
	case store.IsInconclusive(err): // the store has gone away, and every further entry would wait for it in vain
		return fmt.Errorf("restore %s: %w", filepath.Join(r.Target, d.Path(name)), err)
	case errors.Is(err, tree.ErrContentAbsent):
		r.absent.Add(1)
		err = errors.New("could not be read when the snapshot was taken")
	default:
		r.failed.Add(1)
	}
	if r.Notice != nil {
		path := d.Path(name)
		if path == "" {
			path = "."
		}
		r.Notice(path, err)
	}
	return nil
}

// errStopped unwinds a task whose crew has stopped. The crew has the reason.
var errStopped = errors.New("stopped")

func stopped(err error) error {
	if err != nil {
		return errStopped
	}
	return nil
}
