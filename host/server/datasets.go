package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/repository"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

type datasetPath struct {
	Dataset string `path:"dataset"`
}

// survey is the datasets that a caller may see, by name, as settings and store have them.
type survey struct {
	// store is nil if there is none yet, and fault what could not be read of it.
	store    *store.Store
	fault    error
	datasets []surveyed
}

type surveyed struct {
	api.Dataset
	stored store.Dataset
	// newest is nil if there is no snapshot, or its record is damaged, which fault then says.
	newest *snapshot.Snapshot
	fault  error
}

// survey looks at one dataset or, with "", at all.
func (s *Server) survey(ctx context.Context, only string) (found survey) {
	var stored []store.Dataset
	found.store, stored, found.fault = s.storedDatasets(only)
	view := s.Repository.Current()
	stored = slices.DeleteFunc(stored, func(d store.Dataset) bool { return len(d.Numbers) == 0 })
	inStore := len(stored)
	for name := range view.Datasets {
		_, has := slices.BinarySearchFunc(stored[:inStore], name, func(d store.Dataset, name string) int { return cmp.Compare(d.Name, name) })
		if !has && (only == "" || name == only) {
			stored = append(stored, store.Dataset{Name: name})
		}
	}
	slices.SortFunc(stored, func(a, b store.Dataset) int { return cmp.Compare(a.Name, b.Name) })
	for _, dataset := range stored {
		if s.may(ctx, access.View, dataset.Name) {
			found.datasets = append(found.datasets, s.surveyOne(ctx, view, found.store, dataset))
		}
	}
	return found
}

func (s *Server) surveyOne(ctx context.Context, view *repository.View, opened *store.Store, stored store.Dataset) surveyed {
	one := surveyed{stored: stored, Dataset: api.Dataset{Dataset: stored.Name, Origin: api.OriginStore, Snapshots: len(stored.Numbers)}}
	if len(stored.Numbers) > 0 {
		one.newest, one.fault = snapshot.Load(opened, stored.Name, slices.Max(stored.Numbers))
	}
	if last := one.newest; last != nil {
		one.LastSnapshot, one.LastSuccess, one.Totals = last.Name(), last.Time, describeTotals(last.Top.Totals)
		one.Paths = api.Convert[api.Bytes](last.Paths())
	}
	d, configured := view.Datasets[stored.Name]
	if !configured {
		return one
	}
	one.Configured, one.Profile, one.Paths = true, d.Profile(), api.Convert[api.Bytes](d.Definition.Paths)
	one.Origin, one.Changed = describeProvenance(d.Provenance)
	one.Revision = d.Revision
	if timing, scheduled := s.timingOf(d); scheduled && s.Scheduler != nil && !s.isStandingBy(d) {
		described, _ := s.describeSchedule(ctx, projections.Subject{Kind: backup.Kind, Dataset: stored.Name}, timing)
		one.CurrentAsOf = s.Lookout.CurrentAsOf(stored.Name)
		one.Schedule, one.Paused, one.NextRun = string(timing.Schedule), described.Paused, described.NextRun
	}
	return one
}

func describeProvenance(p repository.Provenance) (origin string, changed api.Changed) {
	if p.FromFile {
		return api.OriginFile, changed
	}
	return api.OriginAPI, describeChange(p.Change)
}

func describeChange(change projections.Change) api.Changed {
	return api.Changed{ChangedBy: change.By, ChangedAt: change.Time}
}

func (found survey) described() []api.Dataset {
	described := make([]api.Dataset, len(found.datasets))
	for i, one := range found.datasets {
		described[i] = one.Dataset
	}
	return described
}

func (s *Server) listDatasets(ctx context.Context, in *Paging) (api.Page[api.Dataset], error) {
	found := s.survey(ctx, "")
	if found.store == nil && found.fault != nil {
		return api.Page[api.Dataset]{}, found.fault
	}
	return pageOf(found.described(), func(d api.Dataset) string { return d.Dataset }, *in), nil
}

func (s *Server) showDataset(ctx context.Context, in *datasetPath) (api.Dataset, error) {
	if err := s.allow(ctx, access.View, in.Dataset); err != nil {
		return api.Dataset{}, err
	}
	found := s.survey(ctx, in.Dataset)
	if len(found.datasets) == 0 {
		if found.fault == nil || statusOf(found.fault) == statusOf(errUnknownDataset) {
			found.fault = errUnknownDataset
		}
		return api.Dataset{}, fmt.Errorf("dataset %q: %w", in.Dataset, found.fault)
	}
	described := found.datasets[0].Dataset
	if d, configured := s.Repository.Current().Datasets[in.Dataset]; configured {
		d.Definition.Settings = d.Definition.Hidden()
		described.Definition, described.Revision = &d.Definition, d.Revision // of one moment, which the survey need not be
	}
	return described, nil
}
