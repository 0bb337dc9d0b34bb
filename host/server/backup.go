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
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/repository"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/exclude"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

func (s *Server) startBackup(ctx context.Context, in *submission[api.BackupRequest]) (api.Job, error) {
	request := in.Body
	if err := cmp.Or(config.CheckDatasetName(request.Dataset), s.allow(ctx, access.Backup, request.Dataset)); err != nil {
		return api.Job{}, err
	}
	// A snapshot that leaves things out pushes a whole one out of retention, as a change of settings would.
	if request.Directory != "" || len(request.Excludes) > 0 || request.OneFileSystem || request.MetadataOnly != nil || request.AcceptVolume {
		if err := s.allow(ctx, access.Configure, request.Dataset); err != nil {
			return api.Job{}, err
		}
	}
	return once(ctx, s, in, request.Job, func(id string, asked workspace.Asked) error {
		data, err := s.planBackup(ctx, request)
		if err == nil {
			err = s.checkRestored(data)
		}
		if err != nil {
			return fmt.Errorf("dataset %q: %w", request.Dataset, err)
		}
		data.Asked = asked
		return s.submitBackup(ctx, id, data)
	})
}

func (s *Server) submitBackup(ctx context.Context, id string, data backup.Job) error {
	return submit(ctx, s, queue.Request{ID: id, Kind: backup.Kind, Dataset: data.Dataset, Key: backup.Key(data.Dataset)}, data)
}

type snapshotRequest struct {
	Dataset string `path:"dataset"`
	Idempotency
}

// takeSnapshot is for a script that wants only the outcome.
func (s *Server) takeSnapshot(ctx context.Context, in *snapshotRequest) (api.JobDetail, error) {
	started, err := s.startBackup(ctx, &submission[api.BackupRequest]{Idempotency: in.Idempotency, Body: api.BackupRequest{Dataset: in.Dataset}})
	if err != nil {
		return api.JobDetail{}, err
	}
	ended, err := s.awaitDone(ctx, started.Job)
	return detailJob(ended), err
}

func backupOf(view *repository.View, d repository.Dataset) backup.Job {
	return backup.Job{
		Dataset: d.Definition.Name, Source: d.Source(), Store: view.Location(), Guard: *d.Effective.Guard, Keeping: d.Keeping(),
		HasPlugins: len(d.Effective.Plugins) > 0,
	}
}

func (s *Server) planBackup(ctx context.Context, request api.BackupRequest) (data backup.Job, err error) {
	view, directory := s.Repository.Current(), string(request.Directory)
	if directory != "" && !filepath.IsAbs(directory) {
		return data, invalid(fmt.Errorf("%q is not an absolute path", directory))
	}
	if d, configured := view.Datasets[request.Dataset]; configured {
		data, err = backupOf(view, d), cmp.Or(checkStillAllowed(view, d), checkSameDirectory(d.Definition.Paths, directory))
	} else {
		data, err = s.planUnconfigured(ctx, view, request.Dataset, directory)
	}
	if err != nil {
		return data, err
	}
	source := &data.Source
	source.Excludes = addExcludes(source.Excludes, api.Convert[string](request.Excludes))
	source.OneFileSystem = source.OneFileSystem || request.OneFileSystem
	source.MetadataOnly = *cmp.Or(request.MetadataOnly, &source.MetadataOnly)
	source.ReadLimit = cmp.Or(request.ReadLimit, source.ReadLimit)
	data.Rescan, data.Reread, data.AcceptVolume = request.Rescan, request.Reread, request.AcceptVolume
	_, err = exclude.Compile(source.Excludes)
	return data, invalid(err)
}

// planUnconfigured backs up a directory as it is given or, with none, whatever the dataset's last snapshot read.
func (s *Server) planUnconfigured(ctx context.Context, view *repository.View, name, directory string) (backup.Job, error) {
	data := backupOf(view, view.Directory(name, filepath.Clean(directory)))
	data.FromDirectory, data.Source.Exact = true, !callerOf(ctx).Local
	last, err := s.newest(name)
	switch {
	case err != nil:
		return data, err
	case last == nil && directory == "":
		return data, errUnknownDataset
	case last != nil:
		data.Source.Paths, err = last.Paths(), checkSameDirectory(last.Paths(), directory)
	}
	if last != nil {
		err = cmp.Or(s.checkNotArchive(name), err)
	}
	if directory == "" {
		source := &data.Source
		source.Excludes, source.OneFileSystem, source.MetadataOnly, source.Atime = last.Excludes, last.OneFileSystem, last.MetadataOnly, last.Atime
	}
	return data, cmp.Or(allowSource(ctx, view, access.Everywhere, data.Source.Paths), err)
}

var errUnknownDataset = fmt.Errorf("%w in the configuration or the store", snapshot.ErrNotFound)

// newest returns a dataset's newest snapshot, or nil.
func (s *Server) newest(name string) (*snapshot.Snapshot, error) {
	opened, err := s.Workspace.Open(s.location())
	if errors.Is(err, store.ErrNoStore) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return snapshot.NewestIntact(opened, name)
}

// allowBackupAgain keeps a remote caller from repeating a backup of paths that are not the dataset's now.
func (s *Server) allowBackupAgain(ctx context.Context, j projections.Job) error {
	data, err := job.Decode[backup.Job](j)
	if err != nil {
		return err
	}
	view := s.Repository.Current()
	if d, configured := view.Datasets[j.Dataset]; configured && slices.Equal(d.Definition.Paths, data.Source.Paths) {
		return checkStillAllowed(view, d)
	}
	if !data.Source.Exact {
		return fmt.Errorf("%w: job %s was started on the host itself, and can be retried only there", access.ErrDenied, j.ID)
	}
	return allowSource(ctx, view, profileOf(view, j.Dataset), data.Source.Paths)
}

// addExcludes keeps a command that is run every hour from adding the same patterns every hour. Dropping the earlier
// copy changes nothing, since the last pattern that matches decides.
func addExcludes(known, added []string) []string {
	kept := slices.DeleteFunc(slices.Clone(known), func(pattern string) bool { return slices.Contains(added, pattern) })
	return append(kept, added...)
}

// checkSameDirectory sees through links, since a shell's working directory may be spelled either way.
func checkSameDirectory(paths []string, directory string) error {
	known, _ := os.Stat(paths[0])
	given, _ := os.Stat(directory)
	if directory == "" || len(paths) == 1 && (paths[0] == filepath.Clean(directory) || os.SameFile(known, given)) {
		return nil
	}
	return invalid(backup.NameTaken(paths))
}

func describeBackup(j projections.Job) (*api.BackupResult, *api.BackupSettings) {
	data, err := job.Decode[backup.Job](j)
	if err != nil {
		return nil, nil
	}
	source, policy, made := data.Source, data.Keeping.Policy, data.Result
	settings := &api.BackupSettings{
		Paths: api.Convert[api.Bytes](source.Paths), Exclude: api.Convert[api.Bytes](source.Excludes), Store: api.Bytes(data.Store.Path),
		OneFileSystem: source.OneFileSystem, MetadataOnly: source.MetadataOnly, Atime: source.Atime, ReadLimit: source.ReadLimit, Guard: data.Guard,
		Keep: config.Keep{
			Last: policy.Last, Hourly: policy.Hourly, Daily: policy.Daily, Weekly: policy.Weekly, Monthly: policy.Monthly, Yearly: policy.Yearly,
			Within: config.Duration(policy.Within),
		},
	}
	if made.Number == 0 {
		return nil, settings
	}
	result := &api.BackupResult{
		Snapshot: store.SnapshotName(data.Dataset, made.Number), Job: j.ID, Consistency: string(made.Consistency),
		Added: made.Changes.Added, Modified: made.Changes.Modified, Removed: made.Changes.Removed, Renamed: made.Changes.Renamed,
		Unreadable: made.Unreadable, Totals: describeTotals(made.Totals), StoredBytes: made.StoredBytes, Store: settings.Store,
		MetadataOnly: source.MetadataOnly, Forgotten: made.Forgotten, Volume: made.Driver, WindowSeconds: made.Window.Seconds(),
		ScanReason: made.WhyFull, Unchanged: made.Unchanged,
	}
	if made.FromFeed {
		result.Scan = api.ScanChanges
	} else if made.WhyFull != "" {
		result.Scan = api.ScanFull
	}
	if made.Held {
		result.Held = store.SnapshotName(data.Dataset, cmp.Or(made.HeldNumber, made.Parent))
	}
	return result, settings
}
