package feed

import (
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/watch"
)

// Watch is watch.Start, with the hub's groups in place of inotify watches on the file systems that have one. A report may
// be 50 ms late.
func (h *Hub) Watch(options watch.Options) (*watch.Watcher, error) { return h.watch(options, 0) }

// WatchPromptly is Watch without the delay, which costs more on a busy file system.
func (h *Hub) WatchPromptly(options watch.Options) (*watch.Watcher, error) {
	return h.watch(options, 1)
}

func (h *Hub) watch(options watch.Options, prompt int) (*watch.Watcher, error) {
	if h != nil {
		n := &hints{
			hub: h, prompt: prompt, byDevice: map[uint64]*ear{}, byPath: map[string]watched{},
			events: make(chan fsnotify.Event), errors: make(chan error), news: make(chan struct{}, 1), closing: make(chan struct{}),
		}
		n.running.Go(n.deliver)
		options.Notifier = n
	}
	return watch.Start(options)
}

// hints implements watch.Notifier.
type hints struct {
	hub           *Hub
	events        chan fsnotify.Event
	errors        chan error
	news, closing chan struct{}
	running       sync.WaitGroup
	// prompt is what each ear adds to its group's count.
	prompt int

	// mu is held by each method, and comes before the hub's lock.
	mu     sync.Mutex
	closed bool
	// byDevice has nil for a volume that is left to inotify, which is started for the first of those.
	byDevice map[uint64]*ear
	byPath   map[string]watched
	inotify  *fsnotify.Watcher

	// These are under the hub's lock.
	queue []fsnotify.Event
	lost  bool
}

// hintsQueuedMax is the kernel's default for inotify.
const hintsQueuedMax = 16384

// An ear hears the watched directories of one volume. It is under the hub's lock.
type ear struct {
	*hints
	group *group
	paths map[inode]string
}

type watched struct {
	ear *ear
	dir inode
}

func (n *hints) Channels() (<-chan fsnotify.Event, <-chan error) { return n.events, n.errors }

func (n *hints) Add(path string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return fsnotify.ErrClosed
	}
	if e := n.earFor(path); e != nil {
		if dir, err := identify(unix.AT_FDCWD, path); err == nil {
			n.hub.mu.Lock()
			defer n.hub.mu.Unlock()
			e.paths[dir], n.byPath[path] = path, watched{e, dir}
			return nil
		}
	}
	if n.inotify == nil {
		started, err := watch.NewInotify()
		if err != nil {
			return err
		}
		n.inotify = started
		n.running.Go(func() { forward(started.Events, n.events, n.closing) })
		n.running.Go(func() { forward(started.Errors, n.errors, n.closing) })
	}
	return n.inotify.Add(path)
}

// earFor returns nil where fanotify cannot be had.
func (n *hints) earFor(path string) *ear {
	found := dirfd.Identities([]string{path})
	if len(found) == 0 {
		return nil
	}
	old, known := n.byDevice[found[0].Device]
	if known && (old == nil || old.group.isMarked()) {
		return old
	}
	e := &ear{hints: n, paths: map[inode]string{}}
	sites, err := survey([]string{path})
	if err != nil || n.hub.join(sites[0], e, func(g *group) { e.group, g.prompt = g, g.prompt+n.prompt }) != nil {
		e = nil
	}
	old.leave()
	n.byDevice[found[0].Device] = e
	return e
}

func (e *ear) leave() {
	if e != nil {
		e.hub.mu.Lock()
		defer e.hub.mu.Unlock()
		e.group.prompt -= e.prompt
		e.hub.leave(e.group, e)
	}
}

func (n *hints) Remove(path string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	w, known := n.byPath[path]
	if !known && n.inotify != nil {
		return n.inotify.Remove(path)
	}
	n.hub.mu.Lock()
	defer n.hub.mu.Unlock()
	if delete(n.byPath, path); known && w.ear.paths[w.dir] == path {
		delete(w.ear.paths, w.dir)
	}
	return nil
}

func (n *hints) Close() (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil
	}
	for _, e := range n.byDevice {
		e.leave()
	}
	if n.closed = true; n.inotify != nil {
		err = n.inotify.Close()
	}
	close(n.closing)
	n.running.Wait()
	close(n.events)
	return err
}

func (e *ear) hear(heard *event) {
	// A directory that is moved is told of by its parent, which a watcher's root need not have.
	path, isWatched := e.paths[heard.dir]
	op := fsnotify.Write
	switch moved, wasWatched := e.paths[heard.file]; {
	case !isWatched && wasWatched && heard.has(unix.FAN_MOVED_FROM|unix.FAN_DELETE):
		e.add(fsnotify.Event{Name: moved, Op: fsnotify.Rename})
		return
	case !isWatched || heard.has(unix.FAN_DELETE_SELF):
		return
	case heard.has(nameEvents):
		op = fsnotify.Create // the watcher looks at the name, whichever it was
	}
	e.add(fsnotify.Event{Name: filepath.Join(path, string(heard.name)), Op: op})
}

func (n *hints) add(e fsnotify.Event) {
	if len(n.queue) == hintsQueuedMax {
		n.lose(errOverflow)
		return
	}
	n.queue = append(n.queue, e)
	n.wake()
}

func (n *hints) lose(error) {
	n.queue, n.lost = nil, true
	n.wake()
}

func (n *hints) wake() {
	select {
	case n.news <- struct{}{}:
	default:
	}
}

func (n *hints) deliver() {
	for {
		select {
		case <-n.closing:
			return
		case <-n.news:
		}
		n.hub.mu.Lock()
		queue, lost := n.queue, n.lost
		n.queue, n.lost = nil, false
		n.hub.mu.Unlock()
		if lost {
			send(fsnotify.ErrEventOverflow, n.errors, n.closing)
		}
		for _, e := range queue {
			send(e, n.events, n.closing)
		}
	}
}

func forward[T any](from <-chan T, to chan<- T, closing <-chan struct{}) {
	for each := range from {
		send(each, to, closing)
	}
}

func send[T any](value T, to chan<- T, closing <-chan struct{}) {
	select {
	case to <- value:
	case <-closing:
	}
}
