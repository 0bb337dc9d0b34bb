package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/repository"
	"github.com/holdfast/holdfast/host/revision"
	"github.com/holdfast/holdfast/projections"
)

// edit changes the settings, and has the scheduler look at them again.
func (s *Server) edit(ctx context.Context, prepare func(*repository.Edit) error) error {
	defer s.Scheduler.Wake()
	return s.Repository.Change(ctx, func(e *repository.Edit) error {
		e.Confine = confine(ctx, e.View)
		return prepare(e)
	})
}

func allowProfile(ctx context.Context, permission access.Permission, profile string) error {
	if !callerOf(ctx).Can(permission, profile) {
		return denied(permission, fmt.Sprintf("profile %q", profile))
	}
	return nil
}

func checkSameName(inPath, inBody string) error {
	if inPath != inBody {
		return invalid(fmt.Errorf("the name %q in the body is not the %q of the path", inBody, inPath))
	}
	return nil
}

// RevisionQuery is the query of a request that replaces a definition.
type RevisionQuery struct {
	Revision revision.Seen `query:"revision" pattern:"^(0|[1-9][0-9]*)$" doc:"Refuses the change unless this is still the revision. With 0, it only creates."`
}

type datasetRequest struct {
	Dataset string `path:"dataset"`
	RevisionQuery
	Body config.Dataset
}

func (s *Server) setDataset(ctx context.Context, in *datasetRequest) (api.Dataset, error) {
	if err := checkSameName(in.Dataset, in.Body.Name); err != nil {
		return api.Dataset{}, err
	}
	if _, err := s.define(ctx, config.Catalog{Datasets: []config.Dataset{in.Body}}, func(before *repository.View) error {
		was := before.Datasets[in.Dataset]
		return in.Revision.Check("dataset", in.Dataset, was.Revision, was.Change)
	}); err != nil {
		return api.Dataset{}, err
	}
	if !s.may(ctx, access.View, in.Dataset) {
		return api.Dataset{Dataset: in.Dataset, Configured: true, Origin: api.OriginAPI}, nil
	}
	return s.showDataset(ctx, &datasetPath{in.Dataset})
}

type profileRequest struct {
	Profile string `path:"profile"`
	RevisionQuery
	Body config.Profile
}

func (s *Server) setProfile(ctx context.Context, in *profileRequest) (api.Profile, error) {
	if err := checkSameName(in.Profile, in.Body.Name); err != nil {
		return api.Profile{}, err
	}
	_, err := s.define(ctx, config.Catalog{Profiles: []config.Profile{in.Body}}, func(before *repository.View) error {
		was := before.Profiles[in.Profile]
		return in.Revision.Check("profile", in.Profile, was.Revision, was.Change)
	})
	return describeProfile(s.Repository.Current().Profiles[in.Profile]), err
}

func (s *Server) importCatalog(ctx context.Context, in *body[config.Catalog]) (api.Imported, error) {
	changed, err := s.define(ctx, in.Body, func(*repository.View) error { return nil })
	return api.Imported{Changed: changed}, err
}

// define creates or replaces the profiles and datasets of a catalog, all or none. checkRevision is asked last, of a
// caller who may make the change, and only if there is one: a request is thus safe to repeat.
func (s *Server) define(ctx context.Context, catalog config.Catalog, checkRevision func(*repository.View) error) (changed int, err error) {
	if catalog, err = s.Repository.Current().Config.Flags.CheckCatalog(catalog); err != nil {
		return 0, err
	}
	err = s.edit(ctx, func(e *repository.Edit) error {
		for _, profile := range catalog.Profiles {
			if err := cmp.Or(allowProfile(ctx, access.Configure, profile.Name), e.SetProfile(profile)); err != nil {
				return err
			}
		}
		for _, dataset := range catalog.Datasets {
			// Only a file has defaults, so a dataset takes along those that it inherited where it came from.
			if !reflect.DeepEqual(catalog.Defaults.Hidden(), e.Config.Defaults.Hidden()) {
				dataset.Settings = withDefaults(catalog, dataset)
			}
			if err := s.defineDataset(ctx, e, dataset); err != nil {
				return fmt.Errorf("dataset %q: %w", dataset.Name, err)
			}
		}
		if changed = e.Count(); changed == 0 {
			return nil
		}
		return checkRevision(e.View)
	})
	return changed, err
}

func withDefaults(catalog config.Catalog, dataset config.Dataset) config.Settings {
	profile, _ := catalog.Profile(cmp.Or(dataset.Profile, config.DefaultProfile))
	return config.Overlay(config.Without(catalog.Defaults, profile.Settings), config.Layer{Settings: dataset.Settings})
}

// allowName says whether the caller may give a name to a dataset of a profile. Whoever has the name has its snapshots,
// also one that is still being taken, so it must come from a place where the caller has them already.
func (s *Server) allowName(ctx context.Context, view *repository.View, name, profile string) error {
	overview, err := s.Jobs.Overview()
	if err != nil {
		return err
	}
	_, busy := overview.Active[projections.Subject{Kind: backup.Kind, Dataset: name}]
	if _, configured := view.Datasets[name]; !configured && !busy && !s.isOnSatellite(name) {
		if last, err := s.newest(name); last == nil && err == nil {
			return nil
		}
	}
	if !callerOf(ctx).Can(access.Configure, profileOf(view, name)) {
		return denied(access.Configure, "the profile that has that name now")
	}
	return allowFlow(ctx, profileOf(view, name), profile)
}

func (s *Server) defineDataset(ctx context.Context, e *repository.Edit, dataset config.Dataset) error {
	profile := repository.Dataset{Definition: dataset}.Profile()
	if err := cmp.Or(allowProfile(ctx, access.Configure, profile), s.allowName(ctx, e.View, dataset.Name, profile)); err != nil {
		return err
	}
	was, configured := e.Datasets[dataset.Name]
	// Paths that somebody on the machine chose stay theirs, whatever else is changed.
	if configured && slices.Equal(was.Definition.Paths, dataset.Paths) && !callerOf(ctx).Local {
		return e.SetDataset(dataset, was.Remote)
	}
	if err := allowSource(ctx, e.View, profile, dataset.Paths); err != nil {
		return err
	}
	return e.SetDataset(dataset, !callerOf(ctx).Local || was.Remote && slices.Equal(was.Definition.Paths, dataset.Paths))
}

func (s *Server) deleteDataset(ctx context.Context, in *datasetPath) (api.Deleted, error) {
	return api.Deleted{Deleted: in.Dataset}, s.edit(ctx, func(e *repository.Edit) error {
		return cmp.Or(s.allow(ctx, access.Configure, in.Dataset), e.DeleteDataset(in.Dataset))
	})
}

type profilePath struct {
	Profile string `path:"profile"`
}

func (s *Server) deleteProfile(ctx context.Context, in *profilePath) (api.Deleted, error) {
	return api.Deleted{Deleted: in.Profile}, s.edit(ctx, func(e *repository.Edit) error {
		return cmp.Or(allowProfile(ctx, access.Configure, in.Profile), e.DeleteProfile(in.Profile))
	})
}

func describeProfile(p repository.Profile) api.Profile {
	p.Settings = p.Hidden()
	described := api.Profile{Profile: p.Name, Revision: p.Revision, Definition: p.Profile}
	described.Origin, described.Changed = describeProvenance(p.Provenance)
	return described
}

func (s *Server) listProfiles(ctx context.Context, in *Paging) (api.Page[api.Profile], error) {
	var profiles []api.Profile
	all := s.Repository.Current().Profiles
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if callerOf(ctx).Can(access.View, name) {
			profiles = append(profiles, describeProfile(all[name]))
		}
	}
	return pageOf(profiles, func(p api.Profile) string { return p.Profile }, *in), nil
}

func (s *Server) exportCatalog(context.Context, *none) (config.Catalog, error) {
	view := s.Repository.Current()
	catalog := config.Catalog{Defaults: view.Config.Defaults}
	for _, name := range slices.Sorted(maps.Keys(view.Profiles)) {
		catalog.Profiles = append(catalog.Profiles, view.Profiles[name].Profile)
	}
	for _, name := range view.Names() {
		catalog.Datasets = append(catalog.Datasets, view.Datasets[name].Definition)
	}
	return catalog.Hidden(), nil
}

type settingsQuery struct {
	Dataset string `query:"dataset" doc:"Without one, the host's own keys and those of every dataset."`
	Paging
}

func (s *Server) listSettings(ctx context.Context, in *settingsQuery) (api.Page[api.Setting], error) {
	view := s.Repository.Current()
	var settings []api.Setting
	add := func(dataset string, values []config.Value) {
		slices.SortFunc(values, func(a, b config.Value) int { return cmp.Compare(a.Key, b.Key) })
		for _, value := range values {
			settings = append(settings, api.Setting{Dataset: dataset, Key: value.Key, Value: value.JSON, Origin: api.Printable(value.Origin)})
		}
	}
	names := view.Names()
	if in.Dataset != "" {
		if err := s.allow(ctx, access.View, in.Dataset); err != nil {
			return api.Page[api.Setting]{}, err
		}
		if names = []string{in.Dataset}; view.Datasets[in.Dataset].Layers == nil {
			return api.Page[api.Setting]{}, fmt.Errorf("dataset %q %w", in.Dataset, repository.ErrNotDefined)
		}
	} else if s.may(ctx, access.View, "") {
		add("", view.Config.Explain())
	}
	// Only the datasets that reach into the page are explained. The first may lie wholly before it, and so is not counted.
	lastSeen, _, _ := strings.Cut(in.After, "\t")
	first, _ := slices.BinarySearch(names, lastSeen)
	for i, fresh := first, 0; i < len(names) && fresh <= in.Limit; i++ {
		if d := view.Datasets[names[i]]; s.may(ctx, access.View, names[i]) {
			values := d.Definition.Explain(hiddenLayers(d.Layers)...)
			if add(names[i], values); i > first {
				fresh += len(values)
			}
		}
	}
	// No name has a control character, so this sorts by dataset first.
	return pageOf(settings, func(setting api.Setting) string { return setting.Dataset + "\t" + setting.Key }, in.Paging), nil
}

func (s *Server) reload(ctx context.Context, _ *none) (api.Host, error) {
	if !s.Process.Describe().Daemon {
		return api.Host{}, conflict(errors.New("no daemon is running, and each command reads the file itself"))
	}
	err := s.Process.Reload(ctx)
	return s.Process.Describe(), err
}
