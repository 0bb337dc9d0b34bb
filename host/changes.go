package host

import (
	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/lookout"
	"github.com/holdfast/holdfast/actors/replica"
	"github.com/holdfast/holdfast/storage/feed"
	"github.com/holdfast/holdfast/storage/watch"
)

// followChanges gives a daemon its change feeds, and the lookout for datasets that are backed up on change.
func (h *Host) followChanges(entities *entity.Runtime) {
	s := h.server
	if h.files = (&lookout.Files{Workspace: s.Workspace, Dataset: s.DatasetSource}); h.options.Purpose == Serve {
		h.files.Feeds = feed.NewHub()
		s.Lookout = lookout.New(entities, s, h.files, s.Scheduler.Wake)
		h.files.Hinted = s.Lookout.Wake
	}
}

func (h *Host) watchReplica(options watch.Options) (replica.Watcher, error) {
	return h.files.Feeds.WatchPromptly(options)
}
