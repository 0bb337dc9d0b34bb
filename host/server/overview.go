package server

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

const (
	backupGrace     = time.Hour
	growthPointsMax = 30
	// sizesKeptMax is enough for 1,000 datasets, in about 6 MB.
	sizesKeptMax = 1000 * growthPointsMax
)

// overviews answers a request that an open console repeats every few seconds. A record never changes, so each is read once.
type overviews struct {
	*Server
	sizes *lru.Cache[snapshotID, api.Size]
}

type snapshotID struct {
	dataset uuid.UUID
	number  uint64
}

func newOverviews(s *Server) overviews {
	sizes, _ := lru.New[snapshotID, api.Size](sizesKeptMax) // fails only for a size below one
	return overviews{s, sizes}
}

func (o overviews) show(ctx context.Context, _ *none) (api.Overview, error) {
	queue, err := o.Jobs.Overview()
	if err != nil {
		return api.Overview{}, err
	}
	found := o.survey(ctx, "")
	overview := api.Overview{Protection: []api.Protection{}}
	if overview.Status, err = o.assess(ctx, queue, found); err != nil {
		return overview, err
	}
	for _, one := range found.datasets {
		protection := api.Protection{Dataset: one.stored.Name, Growth: o.growth(found.store, one.stored)}
		active, has := queue.Active[projections.Subject{Kind: backup.Kind, Dataset: one.stored.Name}]
		if has {
			protection.Backup = new(o.describeLiveJob(ctx, active))
		}
		if one.newest != nil {
			protection.Consistency, protection.MetadataOnly = string(one.newest.Consistency), one.newest.MetadataOnly
			if d, configured := o.Repository.Current().Datasets[one.stored.Name]; configured {
				protection.Uncovered = uncovered(one)
				protection.Late = isLate(one.Dataset, *d.Effective.TimeZone, active.Status == projections.Running, o.Workspace.Now())
			}
		}
		overview.Protection = append(overview.Protection, protection)
	}
	if o.Topology != nil && o.may(ctx, access.View, "") {
		for _, satellite := range o.Topology.View().Peers(topology.Satellite) {
			overview.Satellites = append(overview.Satellites, satellite.Name)
		}
	}
	return overview, nil
}

func uncovered(one surveyed) []api.Bytes {
	covered := one.newest.Paths()
	return slices.DeleteFunc(slices.Clone(one.Paths), func(path api.Bytes) bool { return slices.Contains(covered, string(path)) })
}

// isLate goes by the newest snapshot, since a run that was aborted, or that waits, has used up its slot and is no failure.
// One that is running has until the next slot.
func isLate(d api.Dataset, zone config.Zone, running bool, now time.Time) bool {
	due := d.NextRun
	if when := config.Schedule(d.Schedule); !due.IsZero() && !running && !when.IsOnChange() {
		due = when.Next(d.LastSuccess, zone)
	}
	return !due.IsZero() && now.Sub(due) > backupGrace
}

// growth passes over a record that cannot be read: reporting that is for the status, and for verify.
func (o overviews) growth(from *store.Store, dataset store.Dataset) []api.Size {
	count := min(len(dataset.Numbers), growthPointsMax)
	sizes := make([]api.Size, 0, count)
	for i := range count {
		id := snapshotID{dataset.ID, dataset.Numbers[i*(len(dataset.Numbers)-1)/max(count-1, 1)]}
		size, known := o.sizes.Get(id)
		if !known {
			loaded, err := snapshot.Load(from, dataset.Name, id.number)
			if err != nil {
				continue
			}
			size = api.Size{Number: id.number, Time: loaded.Time, Bytes: loaded.Top.Totals.Bytes}
			o.sizes.Add(id, size)
		}
		sizes = append(sizes, size)
	}
	return sizes
}
