package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/restore"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/plugins"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/census"
	"github.com/holdfast/holdfast/storage/store"
)

// A rebuilt host has its schedules back before its files. A backup of the empty directory would become the newest snapshot,
// and push the good ones out of every retention. So those schedules are paused until the dataset has been restored in
// place, or a person has backed it up.

// awaited returns the datasets that the journal lists as not restored.
func (s *Server) awaited() ([]events.AwaitedRestore, error) {
	if known := s.vaults.awaited.Load(); known != nil {
		return *known, nil
	}
	var datasets []events.AwaitedRestore
	for event, err := range s.Journal.ReadStream(events.RebuildStream, 0) {
		if err != nil {
			return nil, err
		}
		if listed, is := event.Payload.(*events.RestoresAwaited); is {
			datasets = listed.Datasets
		}
	}
	s.vaults.awaited.CompareAndSwap(nil, &datasets)
	return datasets, nil
}

func (s *Server) setAwaited(ctx context.Context, datasets []events.AwaitedRestore) error {
	err := s.Ledgers.Record(context.WithoutCancel(ctx), events.RebuildStream, &events.RestoresAwaited{Datasets: datasets})
	if err == nil {
		s.vaults.awaited.Store(&datasets)
	}
	return err
}

// AwaitRestores holds back the backups of some datasets, beside any that it holds back already.
func (s *Server) AwaitRestores(ctx context.Context, added []events.AwaitedRestore) error {
	known, err := s.awaited()
	if err != nil || len(added) == 0 {
		return err
	}
	known = slices.DeleteFunc(slices.Clone(known), func(old events.AwaitedRestore) bool {
		return slices.ContainsFunc(added, func(each events.AwaitedRestore) bool { return each.Dataset == old.Dataset })
	})
	err = s.setAwaited(ctx, append(known, added...))
	for _, each := range added {
		if each.Resume && err == nil {
			err = s.Scheduler.SetPaused(ctx, projections.Subject{Kind: backup.Kind, Dataset: each.Dataset}, true)
		}
	}
	return err
}

// stillAwaited is awaited, less the datasets whose files have come back since.
func (s *Server) stillAwaited() ([]events.AwaitedRestore, error) {
	awaited, err := s.awaited()
	return slices.DeleteFunc(slices.Clone(awaited), s.isBack), err
}

func (s *Server) isBack(awaited events.AwaitedRestore) bool {
	d, configured := s.Repository.Current().Datasets[awaited.Dataset]
	// A newer snapshot may also be one of the lost host's, which a repair has fetched.
	if last, _ := s.newest(awaited.Dataset); !configured || last != nil && last.Number > awaited.Highest && last.HostID == s.Journal.ID().String() {
		return true
	}
	done := projections.Filter{Kind: restore.Kind, Dataset: awaited.Dataset, Statuses: []projections.Status{projections.Done}}
	restored := map[string]bool{}
	whole, _ := s.anyJob(done, func(j projections.Job) bool {
		data, _ := job.Decode[restore.Job](j) // one that cannot be read has restored nothing
		paths, request := d.Definition.Paths, data.Request
		for _, path := range paths {
			// With several directories, each lands under its last element.
			if len(paths) == 1 && len(request.Paths) == 0 && plugins.Resolved(request.Target) == plugins.Resolved(path) ||
				len(paths) > 1 && plugins.Resolved(filepath.Join(request.Target, filepath.Base(path))) == plugins.Resolved(path) &&
					(len(request.Paths) == 0 || slices.Contains(request.Paths, path) || slices.Contains(request.Paths, filepath.Base(path))) {
				restored[path] = true
			}
		}
		return len(restored) == len(paths)
	})
	return whole
}

// ReleaseRestored implements vault.Host.
func (s *Server) ReleaseRestored(ctx context.Context) error {
	awaited, err := s.awaited()
	var left []events.AwaitedRestore
	for _, each := range awaited {
		if !s.isBack(each) {
			left = append(left, each)
		} else if each.Resume {
			err = errors.Join(err, s.Scheduler.SetPaused(ctx, projections.Subject{Kind: backup.Kind, Dataset: each.Dataset}, false))
		}
	}
	if err != nil || len(left) == len(awaited) {
		return err
	}
	return s.setAwaited(ctx, left)
}

func errNotRestored(awaited events.AwaitedRestore) error {
	return fmt.Errorf("its backups wait for its files since the host was rebuilt; \"holdfast restore %s\" to its own directory or, "+
		"if they are back by other means, back it up once by hand", store.SnapshotName(awaited.Dataset, awaited.Highest))
}

// checkRestored keeps a script's backup, too, from taking a directory that is still empty for the dataset.
func (s *Server) checkRestored(data backup.Job) error {
	awaited, err := s.awaited()
	for _, each := range awaited {
		if each.Dataset == data.Dataset && !data.AcceptVolume && !HoldsEntries(data.Source.Paths, (each.Entries+1)/2) && !s.isBack(each) {
			return conflict(fmt.Errorf("the host was rebuilt, and most of the files of %s are not back; restore it first or, "+
				"if that is meant, run the backup with --accept-volume", store.SnapshotName(each.Dataset, each.Highest)))
		}
	}
	return err
}

// HoldsEntries says whether there are at least so many entries in some directories, counted as in a snapshot.
func HoldsEntries(directories []string, wanted uint64) bool {
	var found uint64
	for _, directory := range directories {
		if _, err := os.Stat(directory); err == nil && len(directories) > 1 {
			found++ // it is an entry of the snapshot's top
		}
		for entry := range census.Below(directory, nil) { // what cannot be read is not back
			if found >= wanted {
				return true
			}
			if entry.Name() != "lost+found" {
				found++
			}
		}
	}
	return found >= wanted
}
