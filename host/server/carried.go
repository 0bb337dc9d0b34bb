package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/repository"
	"github.com/holdfast/holdfast/projections"
)

// vaultMemory keeps what every backup would otherwise work out again.
type vaultMemory struct {
	carried atomic.Pointer[carriedView]
	awaited atomic.Pointer[[]events.AwaitedRestore]
}

type carriedView struct {
	of        *repository.View
	carried   config.Carried
	digest    string
	scheduled []string
}

// Settings implements vault.Host.
func (s *Server) Settings() *config.Config { return s.Repository.Current().Config }

// StoreLocation implements vault.Host.
func (s *Server) StoreLocation() workspace.Location { return s.location() }

// ListJobs implements vault.Host.
func (s *Server) ListJobs(filter projections.Filter) (projections.Page, error) {
	return s.Jobs.List(filter)
}

// VaultsOf implements vault.Host.
func (s *Server) VaultsOf(dataset string) (vaults []config.Vault) {
	view := s.Repository.Current()
	for _, name := range view.Datasets[dataset].Effective.Vaults {
		if found, configured := view.Config.Vault(name); configured {
			vaults = append(vaults, found)
		}
	}
	return vaults
}

// SentTo implements vault.Host. The datasets are in the order of their names.
func (s *Server) SentTo(vault string) (keepings []workspace.Keeping) {
	view := s.Repository.Current()
	for _, name := range view.Names() {
		if d := view.Datasets[name]; slices.Contains(d.Effective.Vaults, vault) {
			keepings = append(keepings, d.Keeping())
		}
	}
	return keepings
}

// OtherStores returns the directories of the host's store, of its vaults and of its senders.
func (s *Server) OtherStores() []string { return storeDirectories(s.Settings()) }

func storeDirectories(settings *config.Config) (directories []string) {
	for _, path := range []string{settings.Store, settings.Receive.Path} {
		if path != "" && path[0] == '/' {
			directories = append(directories, path)
		}
	}
	for _, each := range settings.Vaults {
		if each.Path != "" {
			directories = append(directories, each.Path)
		}
	}
	return directories
}

// Carried implements vault.Host.
func (s *Server) Carried(ctx context.Context) (carried config.Carried, digest string, err error) {
	view, known := s.Repository.Current(), s.vaults.carried.Load()
	if known == nil || known.of != view {
		if known, err = carry(view); err != nil {
			return carried, "", err
		}
		s.vaults.carried.Store(known)
	}
	awaited, err := s.awaited()
	if err != nil {
		return carried, "", err
	}
	carried = known.carried
	for _, name := range known.scheduled {
		state, err := s.Scheduler.State(ctx, projections.Subject{Kind: backup.Kind, Dataset: name})
		if err != nil {
			return carried, "", err
		}
		if state.Paused && !slices.ContainsFunc(awaited, func(each events.AwaitedRestore) bool { return each.Dataset == name && each.Resume }) {
			carried.Paused = append(carried.Paused, name)
		}
	}
	return carried, job.DerivedID(known.digest, fmt.Sprintf("%q", carried.Paused)), nil
}

func carry(view *repository.View) (known *carriedView, err error) {
	var made config.Catalog
	for _, name := range slices.Sorted(maps.Keys(view.Profiles)) {
		if profile := view.Profiles[name]; !profile.FromFile {
			made.Profiles = append(made.Profiles, profile.Profile)
		}
	}
	for _, name := range view.Names() {
		if d := view.Datasets[name]; !d.FromFile {
			made.Datasets = append(made.Datasets, d.Definition)
		}
	}
	known = &carriedView{of: view}
	if known.carried, err = config.Carry(view.Config, made); err != nil {
		return nil, err
	}
	for _, name := range view.Names() {
		if *view.Datasets[name].Effective.Schedule != config.Never {
			known.scheduled = append(known.scheduled, name)
		}
		if len(view.ConfinedPieces(view.Datasets[name])) > 0 {
			known.carried.Confined = true
		}
		if view.Datasets[name].Remote {
			known.carried.Remote = append(known.carried.Remote, name)
		}
	}
	known.digest = job.DerivedID(string(known.carried.Encode()))
	return known, nil
}
