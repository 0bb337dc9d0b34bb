package server

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
)

func (s *Server) storageRoutes(routes huma.API) {
	binary := &huma.Schema{Type: huma.TypeString, Format: "binary"}
	answer(routes, route{"GET /v1/datasets/{dataset}", "repository", "Show a dataset"}, s.showDataset)
	answer(routes, route{"GET /v1/snapshots", "storage", "List snapshots"}, s.listSnapshots)
	answerLines(routes, route{"GET /v1/snapshots/{snapshot}/walk", "storage", "Walk a directory"}, s.walk)
	answerLines(routes, route{"GET /v1/snapshots/{snapshot}/changes", "storage", "Compare two snapshots"}, s.changes)
	answerStream(routes, route{"GET /v1/snapshots/{snapshot}/content", "storage", "Download a file"}, "application/octet-stream", binary, s.content)
	answerStream(routes, route{"GET /v1/snapshots/{snapshot}/archive", "storage", "Download a tar stream"}, "application/x-tar", binary, s.archive)
	answerLines(routes, route{"POST /v1/restores/preview", "storage", "Preview a restore"}, s.previewRestore)
	answerLines(routes, route{"POST /v1/verifications", "storage", "Verify the store"}, s.verify)
}

type datasetPath struct {
	Dataset string `path:"dataset"`
}

func (s *Server) showDataset(_ context.Context, in *datasetPath) (api.Dataset, error) {
	source, configured, err := s.knownSource(in.Dataset)
	if err != nil {
		return api.Dataset{}, fmt.Errorf("dataset %q: %w", in.Dataset, err)
	}
	return api.Dataset{Dataset: in.Dataset, Paths: api.Convert[api.Bytes](source.Paths), Configured: configured}, nil
}

type snapshotQuery struct {
	Dataset string `query:"dataset"`
	Paging
}

// listSnapshots lists by dataset, and then oldest first.
func (s *Server) listSnapshots(_ context.Context, in *snapshotQuery) (api.Page[api.Snapshot], error) {
	page := api.Page[api.Snapshot]{Items: []api.Snapshot{}}
	afterText, afterDataset, _ := strings.Cut(in.After, "@")
	afterNumber, _ := strconv.ParseUint(afterText, 10, 64)

	opened, datasets, err := s.datasets(in.Dataset)
	if opened == nil {
		return page, err
	}
	if err != nil && in.After == "" {
		page.Items = append(page.Items, api.Snapshot{Error: api.Printable(err.Error())})
	}
	var last string
	for _, dataset := range datasets {
		for _, number := range dataset.Numbers {
			if dataset.Name < afterDataset || dataset.Name == afterDataset && number <= afterNumber {
				continue
			}
			if len(page.Items) >= in.Limit && last != "" {
				page.Next = last
				return page, nil
			}
			last = fmt.Sprintf("%d@%s", number, dataset.Name)
			if described, exists := describeSnapshot(opened, dataset.Name, number); exists {
				page.Items = append(page.Items, described)
			}
		}
	}
	return page, nil
}

// datasets returns one dataset of the store, or all. With a store and an error, the list is what could be read.
func (s *Server) datasets(only string) (*store.Store, []store.Dataset, error) {
	_, configured := s.Config.Dataset(only)
	opened, err := s.Workspace.Open(s.location())
	if errors.Is(err, store.ErrNoStore) && (configured || only == "" && !s.Config.StoreFlagged) {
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
	described = api.Snapshot{Snapshot: store.SnapshotName(dataset, number), Dataset: dataset}
	loaded, err := snapshot.Load(opened, dataset, number)
	if err != nil {
		described.Error = api.Printable(err.Error())
		return described, !errors.Is(err, snapshot.ErrNotFound)
	}
	described.Time, described.Consistency, described.Totals = loaded.Time, string(loaded.Consistency), describeTotals(loaded.Top.Totals)
	described.Unreadable, described.MetadataOnly = loaded.Unreadable, loaded.MetadataOnly
	described.Paths, described.Host, described.Job = api.Convert[api.Bytes](loaded.Paths()), loaded.HostName, loaded.Job
	return described, true
}

func describeTotals(t tree.Totals) api.Totals {
	return api.Totals{Files: t.Files, Directories: t.Directories, Bytes: t.Bytes}
}
