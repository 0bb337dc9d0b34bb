// Package watch follows the changes in directory trees, and keeps the paths that have changed in bounded memory.
//
// A watcher is a hint. It promises that whatever is done to a name in a watched directory is reported, either by that
// name or by a Tree above it, and that Incomplete says so while some directory has no watch. It cannot see a write
// through a mapping or an outside hard link, a change that another machine makes, or a mount: only a scan finds those.
package watch

import (
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/volume"
)

// Kind says what may have happened at a path.
type Kind uint8

const (
	// Altered is a change to an entry's content or attributes.
	Altered Kind = iota
	// Appeared is a new name. A directory's is followed by a Tree, once all in it has a watch.
	Appeared
	// Vanished is a name that was removed or moved away, with all below it.
	Vanished
	// Tree is a directory in which anything may have changed: it is new, or events were lost.
	Tree
)

// A Root is a directory to watch, and the path by which it is reported. That is empty for the only root of a dataset.
type Root struct{ Dir, Path string }

// RootsOf returns the roots of a dataset's directories.
func RootsOf(dirs []string) []Root {
	roots := make([]Root, len(dirs))
	for i, dir := range dirs {
		if roots[i].Dir = dir; len(dirs) > 1 {
			roots[i].Path = snapshot.RootName(dir)
		}
	}
	return roots
}

// Options say what to watch.
type Options struct {
	Roots []Root
	// Excluded, if not nil, is asked about paths relative to their root. An excluded directory takes no watch.
	Excluded func(path string, isDir bool) bool
	// Own are directories that are left out, wherever they are met.
	Own           []string
	OneFileSystem bool
	// WatchesMax, unless it is zero, limits the watches below what the kernel allows.
	WatchesMax int
	// Notifier, if not nil, takes the place of inotify. The watcher closes it.
	Notifier Notifier
	// Report is called for each change, from one goroutine. While it runs, the kernel's queue fills.
	Report func(path string, kind Kind)
}

// ErrExhausted means that there are more directories than watches.
var ErrExhausted = errors.New("there are no inotify watches left; raise fs.inotify.max_user_watches")

// A Watcher watches directory trees. Its memory follows the number of directories, as the kernel's does.
type Watcher struct {
	options Options
	notify  Notifier
	rewatch chan struct{}
	ended   chan struct{}
	closing atomic.Bool
	lacking atomic.Pointer[error]

	// These belong to the goroutine that runs.
	roots      []*root
	own        []dirfd.Identity
	byIdentity map[dirfd.Identity]*directory
	failure    error // the first since the last walk of all roots
}

// Start begins to watch, and reports each root as a Tree once all its directories have their watches.
func Start(options Options) (*Watcher, error) {
	notify := options.Notifier
	if notify == nil {
		started, err := NewInotify()
		if err != nil {
			return nil, err
		}
		notify = inotify{started}
	}
	w := &Watcher{
		options: options, notify: notify, rewatch: make(chan struct{}, 1), ended: make(chan struct{}),
		byIdentity: map[dirfd.Identity]*directory{},
	}
	for _, each := range options.Roots {
		w.roots = append(w.roots, &root{Root: each})
	}
	go w.run()
	return w, nil
}

// Incomplete says why some directory has no watch, or is nil.
func (w *Watcher) Incomplete() error {
	if cause := w.lacking.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Rewatch has the watcher look for directories that lack a watch, and report those that it gains as Trees. It is for
// after a scan has found what the watcher missed: a mount, or a root that was replaced.
func (w *Watcher) Rewatch() {
	select {
	case w.rewatch <- struct{}{}:
	default:
	}
}

// Close returns when nothing more will be reported.
func (w *Watcher) Close() error {
	w.closing.Store(true)
	err := w.notify.Close()
	<-w.ended
	return err
}

func (w *Watcher) run() {
	defer close(w.ended)
	w.watchRoots(true)
	events, failures := w.notify.Channels()
	for {
		select {
		case event, open := <-events:
			if !open {
				return
			}
			w.handle(event)
		case err, open := <-failures:
			if !open {
				return
			}
			// EINVAL is from dropping the watch of a directory that was moved and then deleted, and loses nothing.
			if !errors.Is(err, unix.EINVAL) {
				w.watchRoots(true)
			}
		case <-w.rewatch:
			w.watchRoots(false)
		}
	}
}

// watchRoots brings the watches in line with the directories as they are now.
func (w *Watcher) watchRoots(eventsLost bool) {
	w.own, w.failure = dirfd.Identities(w.options.Own), nil
	for _, r := range w.roots {
		gained := w.watchRoot(r)
		if eventsLost {
			gained = []string{""}
		}
		for _, path := range gained {
			w.report(r, path, Tree)
		}
	}
	w.lacking.Store(new(w.failure))
}

func (w *Watcher) handle(event fsnotify.Event) {
	r, path := w.locate(event.Name)
	if r == nil {
		return
	}
	if !event.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename) {
		if path == "" || !w.excluded(path, r.find(path) != nil) {
			w.report(r, path, Altered)
		}
		return
	}
	if path == "" {
		w.watchRoots(true)
		return
	}
	parent := r.find(parentOf(path))
	if parent == nil {
		return // a late event from a directory that has been reported as gone
	}
	// fsnotify would go on reporting what lies in a moved directory by its old path, so those watches go first. Then
	// the name is looked at whatever the event was: an exchange of two directories ends with a move away from one.
	name := filepath.Base(path)
	wasDir := parent.children[name] != nil
	w.forget(parent.children[name])
	var status unix.Stat_t
	exists := !errors.Is(unix.Lstat(event.Name, &status), unix.ENOENT)
	isDir := status.Mode&unix.S_IFMT == unix.S_IFDIR
	switch {
	case w.excluded(path, isDir || !exists && wasDir):
		w.report(r, parentOf(path), Altered) // its times have changed all the same
	case isDir:
		// The walk can take seconds. If this is a rename, the old name has been reported and must not pass for removed.
		w.report(r, path, Appeared)
		w.watch(r, parent, name, path, new([]string))
		w.lacking.Store(new(w.failure))
		w.report(r, path, Tree)
	case exists:
		w.report(r, path, Appeared)
	default:
		w.report(r, path, Vanished)
	}
}

func (w *Watcher) locate(name string) (*root, string) {
	for _, r := range w.roots {
		if name == r.resolved {
			return r, ""
		}
		if path, inside := strings.CutPrefix(name, strings.TrimSuffix(r.resolved, "/")+"/"); inside && r.resolved != "" {
			return r, strings.TrimPrefix(path, "/")
		}
	}
	return nil, ""
}

func (w *Watcher) excluded(path string, isDir bool) bool {
	return volume.HoldsViews(filepath.Base(path), isDir) || w.options.Excluded != nil && w.options.Excluded(path, isDir)
}

func (w *Watcher) report(r *root, path string, kind Kind) {
	if !w.closing.Load() {
		w.options.Report(join(r.Path, path), kind)
	}
}

func join(dir, name string) string {
	if dir == "" || name == "" {
		return dir + name
	}
	return dir + "/" + name
}

func parentOf(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }
