package watch

import (
	"errors"
	"fmt"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

// A Notifier reports what is done in the directories that have been added to it, as fsnotify does. An error means that
// events were lost, and Close closes at least one of the channels.
type Notifier interface {
	Add(dir string) error
	Remove(dir string) error
	Channels() (<-chan fsnotify.Event, <-chan error)
	Close() error
}

// NewInotify returns an inotify instance.
func NewInotify() (*fsnotify.Watcher, error) {
	notify, err := fsnotify.NewWatcher()
	if errors.Is(err, unix.EMFILE) {
		err = fmt.Errorf("%w; raise fs.inotify.max_user_instances", err)
	}
	return notify, err
}

type inotify struct{ *fsnotify.Watcher }

func (i inotify) Channels() (<-chan fsnotify.Event, <-chan error) { return i.Events, i.Errors }
