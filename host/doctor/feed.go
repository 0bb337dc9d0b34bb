package doctor

import (
	"context"

	"github.com/holdfast/holdfast/config"
)

// checkFeed only warns: without the feed, a backup is slower and just as complete.
func (e *examination) checkFeed(context.Context) {
	datasets := e.datasets()
	if len(datasets) == 0 {
		e.ok("no dataset is configured, so none needs the change feed")
	}
	for _, d := range datasets {
		switch err := e.whyNoFeed(d); {
		case err != nil:
			e.warn("if its backups take too long, run the daemon as root, outside a container, with the dataset on ext4, XFS or btrfs; docs/change-feed.md has the conditions",
				"each backup of %q looks at every file: %v", d.Name, err)
		case *d.TrackAtime:
			e.warn("if its backups take too long, do without atime", "each backup of %q looks at every file, since it records access times", d.Name)
		case *d.Volume == config.VolumeExec:
			e.warn("if its backups take too long, use another volume driver", "each backup of %q looks at every file, since its volume driver is exec", d.Name)
		default:
			e.ok("a daemon can hear every change to %q, so that backups look only at those", d.Name)
		}
	}
}

func (e *examination) whyNoFeed(d config.Dataset) error {
	for _, path := range d.Paths {
		if err := e.feeds.Check(path); err != nil {
			return err
		}
	}
	return nil
}
