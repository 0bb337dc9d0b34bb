package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

type snapshotQuery struct {
	VaultQuery
	Dataset string `query:"dataset"`
	Order   string `query:"order" enum:"oldest,newest" default:"oldest" doc:"Which of a dataset's snapshots come first."`
	Held    bool   `query:"held" doc:"Lists only those with a hold."`
	Paging
}

// listSnapshots lists by dataset, and then by number.
func (s *Server) listSnapshots(ctx context.Context, in *snapshotQuery) (api.Page[api.Snapshot], error) {
	page := api.Page[api.Snapshot]{Items: []api.Snapshot{}}
	afterText, afterDataset, _ := strings.Cut(in.After, "@")
	afterNumber, err := strconv.ParseUint(afterText, 10, 64)
	if err != nil && in.After != "" {
		return page, notAPage(in.After)
	}
	if err := s.allow(ctx, access.View, in.Dataset); err != nil && in.Dataset != "" {
		return page, err
	}
	opened, datasets, vault, err := s.listedDatasets(in.Vault, in.Dataset)
	if opened == nil {
		return page, err
	}
	if err != nil && in.After == "" && s.may(ctx, access.View, "") {
		page.Items = append(page.Items, api.Snapshot{Error: api.Printable(err.Error())})
	}
	isListed := func(number uint64) bool { return number <= afterNumber }
	if in.Order == "newest" {
		isListed = func(number uint64) bool { return number >= afterNumber }
	}
	var last string
	for _, dataset := range datasets {
		if dataset.Name < afterDataset || !s.may(ctx, access.View, dataset.Name) {
			continue
		}
		holds, err := opened.Holds(dataset.Name)
		if err != nil {
			return page, err
		}
		if in.Order == "newest" {
			slices.Reverse(dataset.Numbers)
		}
		for _, number := range dataset.Numbers {
			if dataset.Name == afterDataset && isListed(number) || in.Held && describeHold(holds, number) == nil {
				continue
			}
			if len(page.Items) >= in.Limit && last != "" {
				page.Next = last
				return page, nil
			}
			last = fmt.Sprintf("%d@%s", number, dataset.Name)
			if described, exists := describeSnapshot(opened, dataset.Name, number); exists {
				described.Hold, described.Vault = describeHold(holds, number), vault
				page.Items = append(page.Items, described)
			}
		}
	}
	return page, nil
}

// storedDatasets returns one dataset of the store, or all. With a store and an error, the list is what could be read.
func (s *Server) storedDatasets(only string) (*store.Store, []store.Dataset, error) {
	view := s.Repository.Current()
	_, configured := view.Datasets[only]
	opened, err := s.Workspace.Open(s.location())
	if errors.Is(err, store.ErrNoStore) && (configured || only == "" && (view.Config.Flags.Store == "" || s.Process.Describe().Daemon)) {
		return nil, nil, nil // no backup has run yet
	}
	if err != nil {
		return nil, nil, err
	}
	if only == "" {
		datasets, err := opened.Datasets()
		return opened, datasets, err
	}
	dataset, err := snapshot.FindDataset(opened, only)
	if err != nil && (!configured || !errors.Is(err, snapshot.ErrNotFound)) {
		return nil, nil, err
	}
	return opened, []store.Dataset{dataset}, nil
}

func describeSnapshot(opened *store.Store, dataset string, number uint64) (described api.Snapshot, exists bool) {
	loaded, err := snapshot.Load(opened, dataset, number)
	if err != nil {
		described = api.Snapshot{Snapshot: store.SnapshotName(dataset, number), Dataset: dataset, Error: api.Printable(err.Error())}
		return described, !errors.Is(err, snapshot.ErrNotFound)
	}
	return describeLoaded(loaded), true
}

func describeLoaded(loaded *snapshot.Snapshot) api.Snapshot {
	return api.Snapshot{
		Snapshot: loaded.Name(), Dataset: loaded.Dataset, Time: loaded.Time, Consistency: string(loaded.Consistency), Totals: describeTotals(loaded.Top.Totals),
		Unreadable: loaded.Unreadable, MetadataOnly: loaded.MetadataOnly, Paths: api.Convert[api.Bytes](loaded.Paths()), Host: loaded.HostName, Job: loaded.Job,
	}
}

func describeHold(holds []store.Hold, number uint64) *api.Hold {
	for _, hold := range holds {
		if hold.Number == number {
			return &api.Hold{Time: hold.Time, By: hold.By, Reason: api.Printable(hold.Reason), Guard: hold.Guard}
		}
	}
	return nil
}

func describeTotals(t tree.Totals) api.Totals {
	return api.Totals{Files: t.Files, Directories: t.Directories, Bytes: t.Bytes}
}
