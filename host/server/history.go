package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/search"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

// HistoryQuery names a path of a dataset.
type HistoryQuery struct {
	VaultQuery
	Dataset string `path:"dataset"`
	Path    string `query:"path" required:"true" doc:"Relative to the dataset, or absolute."`
}

func describeVersion(v search.Version) api.Version {
	return api.Version{
		Found:  describeFound(v.Snapshot, cmp.Or(v.Path, "."), v.Entry, v.Change == changelist.Removed),
		Change: string(v.Change), Time: v.Snapshot.Time,
	}
}

func (s *Server) history(ctx context.Context, in *HistoryQuery, out lines[api.Version]) error {
	versions := 0
	err := s.eachSearched(ctx, searchScope{vault: in.Vault, only: in.Dataset, all: true}, func(objects *store.Reader, snapshots []*snapshot.Snapshot) error {
		return search.History(ctx, objects, snapshots, in.Path, func(v search.Version) error {
			versions++
			return out.send(describeVersion(v))
		})
	})
	if err == nil && versions == 0 {
		return fmt.Errorf("%q was %w in any snapshot of %q; \"holdfast find\" looks for a name", in.Path, snapshot.ErrNotFound, in.Dataset)
	}
	return err
}

// A page of versions reads snapshots a window at a time, until it is full or has read versionSnapshotsMax.
const (
	versionWindow       = 64
	versionSnapshotsMax = 1024
)

type versionsQuery struct {
	HistoryQuery
	Paging
}

// listVersions lists the newest first.
func (s *Server) listVersions(ctx context.Context, in *versionsQuery) (out api.Results[api.Version], err error) {
	out.Items = []api.Version{}
	below, err := strconv.ParseUint(in.After, 10, 64)
	if err != nil && in.After != "" {
		return out, notAPage(in.After)
	}
	if err := s.allow(ctx, access.View, in.Dataset); err != nil {
		return out, err
	}
	opened, datasets, _, err := s.listedDatasets(in.Vault, in.Dataset)
	if opened == nil || err != nil {
		return out, err
	}
	left := datasets[0].Numbers
	if end, _ := slices.BinarySearch(left, below); in.After != "" {
		left = left[:end]
	}
	objects, err := opened.NewReader(ctx)
	if err != nil {
		return out, err
	}
	defer objects.Close()
	for read := 0; len(left) > 0 && len(out.Items) < in.Limit && read < versionSnapshotsMax; read += versionWindow {
		start := max(len(left)-versionWindow, 0)
		versions, err := versionsIn(ctx, objects, in.Dataset, in.Path, left, start)
		damage, err := apartFromDamage(err)
		if out.Damage = cmp.Or(out.Damage, damage); err != nil {
			return out, err
		}
		for _, version := range slices.Backward(versions) {
			if out.Items = append(out.Items, describeVersion(version)); len(out.Items) == in.Limit {
				start, _ = slices.BinarySearch(left, version.Snapshot.Number)
				break
			}
		}
		if out.Next = ""; start > 0 {
			out.Next = strconv.FormatUint(left[start], 10)
		}
		left = left[:start]
	}
	return out, nil
}

// versionsIn returns the versions that begin in the snapshots from numbers[start] on, oldest first.
func versionsIn(ctx context.Context, objects *store.Reader, dataset, path string, numbers []uint64, start int) (versions []search.Version, err error) {
	snapshots, failures := loadSnapshots(objects.Store(), dataset, numbers[start:])
	// The first of them is compared with the nearest before it in which the path can be looked up.
	for _, number := range slices.Backward(numbers[:start]) {
		before, err := snapshot.Load(objects.Store(), dataset, number)
		if err == nil {
			if _, _, err = before.Find(objects, path); err == nil || errors.Is(err, snapshot.ErrNotFound) {
				snapshots = slices.Insert(snapshots, 0, before)
				break
			}
		}
		if !errors.Is(err, store.ErrDamaged) && !errors.Is(err, snapshot.ErrNotFound) {
			return nil, err
		}
	}
	err = search.History(ctx, objects, snapshots, path, func(v search.Version) error {
		if v.Snapshot.Number >= numbers[start] {
			versions = append(versions, v)
		}
		return nil
	})
	return versions, cmp.Or(err, failures)
}
