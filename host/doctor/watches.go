package doctor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/storage/census"
	"github.com/holdfast/holdfast/storage/exclude"
)

// The limits of the whole machine, and of this user namespace. The lower one holds.
var watchLimitFiles = []string{"/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"}

// checkWatches sees whether each directory can have an inotify watch, where changes are followed without the change feed.
func (e *examination) checkWatches(ctx context.Context) {
	for _, replica := range e.status.Replicas {
		if replica.Unwatched != "" {
			e.warn("mend that; until then, scans find the changes", "the daemon does not watch all of %q: %s", replica.Dataset, replica.Unwatched)
		}
	}
	watched := slices.DeleteFunc(e.datasets(), func(d config.Dataset) bool {
		return !*d.Replicate && !d.Schedule.IsOnChange() || e.whyNoFeed(d) == nil
	})
	if len(watched) == 0 {
		e.otherwiseOK("no dataset needs inotify watches")
		return
	}
	limit, err := watchLimit()
	if err != nil {
		e.add(Skipped, "mount /proc", "the limit on inotify watches cannot be read: %v", err)
		return
	}
	var needed uint64
	for _, d := range watched {
		needed += e.directoriesOf(ctx, d)
	}
	fix := fmt.Sprintf("echo fs.inotify.max_user_watches=%d >/etc/sysctl.d/60-holdfast.conf && sysctl --system", 2*max(needed, limit))
	switch {
	case needed > limit:
		e.fail(fix, "%d directories need an inotify watch and only %d can have one, so changes in the others wait for a scan", needed, limit)
	case needed > limit/5*4:
		e.warn(fix, "%d directories need an inotify watch, which is most of the user's %d", needed, limit)
	default:
		e.ok("%d directories need an inotify watch, and %d can have one", needed, limit)
	}
}

func watchLimit() (uint64, error) {
	var limits []uint64
	for _, file := range watchLimitFiles {
		text, err := os.ReadFile(file)
		if err != nil {
			return 0, err
		}
		limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
		if err != nil {
			return 0, err
		}
		limits = append(limits, limit)
	}
	return slices.Min(limits), nil
}

// directoriesOf takes the newest snapshot's word for it, and walks only a dataset that has none.
func (e *examination) directoriesOf(ctx context.Context, d config.Dataset) (count uint64) {
	if i := slices.IndexFunc(e.status.Datasets, func(known api.Dataset) bool { return known.Dataset == d.Name && known.Snapshots > 0 }); i >= 0 {
		return e.status.Datasets[i].Directories
	}
	rules, _ := exclude.Compile(d.Exclude) // they were checked when they were set
	for _, root := range d.Paths {
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			count++
		}
		// What cannot be read is not watched either, and has a check of its own.
		for entry := range census.Below(root, func(path string) bool { return rules.Match(path, true) }) {
			if ctx.Err() != nil {
				return count
			}
			if entry.IsDir() {
				count++
			}
		}
	}
	return count
}
