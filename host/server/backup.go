package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/exclude"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

func (s *Server) startBackup(ctx context.Context, in *body[api.BackupRequest]) (api.Job, error) {
	request := in.Body
	if earlier, found := s.submitted(request.Job, backup.Kind); found {
		return earlier, nil
	}
	if err := config.CheckDatasetName(request.Dataset); err != nil {
		return api.Job{}, invalid(err)
	}
	source, configured, err := s.source(request.Dataset, string(request.Directory))
	if err != nil {
		return api.Job{}, fmt.Errorf("dataset %q: %w", request.Dataset, err)
	}
	source.Excludes = addExcludes(source.Excludes, api.Convert[string](request.Excludes))
	source.OneFileSystem = source.OneFileSystem || request.OneFileSystem
	source.MetadataOnly = *cmp.Or(request.MetadataOnly, &source.MetadataOnly)
	source.ReadLimit = cmp.Or(request.ReadLimit, source.ReadLimit)
	if _, err := exclude.Compile(source.Excludes); err != nil {
		return api.Job{}, invalid(fmt.Errorf("dataset %q: %w", request.Dataset, err))
	}
	data, err := job.Encode(backup.Job{
		Dataset: request.Dataset, Source: source, Store: s.location(),
		FromDirectory: !configured, Reread: request.Reread, AcceptVolume: request.AcceptVolume,
	})
	if err != nil {
		return api.Job{}, invalid(err)
	}
	return s.submit(ctx, queue.Request{ID: request.Job, Kind: backup.Kind, Dataset: request.Dataset, Key: backup.Key(request.Dataset), Data: data})
}

// addExcludes keeps a command that is run every hour from adding the same patterns every hour. Dropping the earlier
// copy changes nothing, since the last pattern that matches decides.
func addExcludes(known, added []string) []string {
	kept := slices.DeleteFunc(slices.Clone(known), func(pattern string) bool { return slices.Contains(added, pattern) })
	return append(kept, added...)
}

// source works out what a name means, with or without a directory: a configured dataset, that directory, or else
// whatever the dataset's last snapshot read.
func (s *Server) source(name, directory string) (source scan.Source, configured bool, err error) {
	if directory != "" && !filepath.IsAbs(directory) {
		return source, false, invalid(fmt.Errorf("%q is not an absolute path", directory))
	}
	source, configured, err = s.knownSource(name)
	switch {
	case directory == "":
		return source, configured, err
	case errors.Is(err, snapshot.ErrNotFound):
		return scan.Source{Paths: []string{filepath.Clean(directory)}}, false, nil
	case err != nil:
		return source, false, err
	case len(source.Paths) != 1 || !sameDirectory(source.Paths[0], directory):
		return source, false, invalid(backup.NameTaken(source.Paths))
	case configured:
		return source, true, nil
	default:
		return scan.Source{Paths: source.Paths}, false, nil
	}
}

func (s *Server) knownSource(name string) (source scan.Source, configured bool, err error) {
	if d, configured := s.Config.Dataset(name); configured {
		return scan.Source{
			Paths: d.Paths, Excludes: d.Exclude, OneFileSystem: d.OneFileSystem,
			MetadataOnly: d.Content == config.ContentNone, Atime: d.TrackAtime, ReadLimit: uint64(d.ReadLimit),
		}, true, nil
	}
	var last *snapshot.Snapshot
	opened, err := s.Workspace.Open(s.location())
	if err == nil {
		last, err = snapshot.NewestIntact(opened, name)
	}
	if errors.Is(err, store.ErrNoStore) || err == nil && last == nil {
		return source, false, fmt.Errorf("%w in the configuration or the store", snapshot.ErrNotFound)
	}
	if err != nil {
		return source, false, err
	}
	return scan.Source{
		Paths: last.Paths(), Excludes: last.Excludes, OneFileSystem: last.OneFileSystem, MetadataOnly: last.MetadataOnly, Atime: last.Atime,
	}, false, nil
}

// sameDirectory sees through links, since a shell's working directory may be spelled either way.
func sameDirectory(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return a == filepath.Clean(b) || os.SameFile(first, second)
}

func backupResult(j projections.Job) *api.BackupResult {
	data, err := job.Decode[backup.Job](j)
	made := data.Result
	if err != nil || made.Number == 0 {
		return nil
	}
	return &api.BackupResult{
		Snapshot: store.SnapshotName(data.Dataset, made.Number), Job: j.ID, Consistency: string(made.Consistency),
		Added: made.Changes.Added, Modified: made.Changes.Modified, Removed: made.Changes.Removed, Renamed: made.Changes.Renamed,
		Unreadable: made.Unreadable, Totals: describeTotals(made.Totals), StoredBytes: made.StoredBytes, Store: api.Bytes(data.Store.Path),
		MetadataOnly: data.Source.MetadataOnly,
	}
}
