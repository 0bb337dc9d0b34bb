package repository

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/secret"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/retention"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/standby"
)

// View is a host's settings at one moment. It never changes.
type View struct {
	Config   *config.Config
	Profiles map[string]Profile
	Datasets map[string]Dataset
}

// Provenance says where a definition comes from: the file, or else a change through the API.
type Provenance struct {
	FromFile bool
	projections.Change
	// Revision is 0 for the file.
	Revision uint64
	notes    notes
}

// Profile is a profile as it was defined.
type Profile struct {
	config.Profile
	Provenance
}

// Dataset is a dataset as it was defined, and the settings that follow from that.
type Dataset struct {
	Definition config.Dataset
	Provenance
	// Remote says that a remote caller chose its paths, so that the host's file must allow them.
	Remote    bool
	Layers    []config.Layer
	Effective config.Settings
	// Fault says that its index or its profile has gone. Without a profile it keeps every snapshot, since nobody knows what it should keep.
	Fault error
	// ofStandby is the pattern that excludes a standby's private directory, if that may be among the files.
	ofStandby string
}

func newView(settings *config.Config, made *projections.Repository) (*View, error) {
	v := &View{Config: settings, Profiles: map[string]Profile{}, Datasets: map[string]Dataset{}}
	for name, set := range made.Profiles {
		profile := Profile{Provenance: Provenance{Change: set.Change, Revision: set.Version}}
		if err := decode(set.Event.Definition, &profile.Profile, &profile.Settings, &profile.notes, secret.In(settings.State)); err != nil {
			return nil, fmt.Errorf("profile %q in the journal: %w", name, err)
		}
		v.Profiles[name] = profile
	}
	for _, profile := range settings.Profiles {
		v.Profiles[profile.Name] = Profile{profile, Provenance{FromFile: true}}
	}
	for name, set := range made.Datasets {
		dataset := Dataset{Provenance: Provenance{Change: set.Change, Revision: set.Version}, Remote: set.Event.Remote}
		if err := decode(set.Event.Definition, &dataset.Definition, &dataset.Definition.Settings, &dataset.notes, secret.In(settings.State)); err != nil {
			return nil, fmt.Errorf("dataset %q in the journal: %w", name, err)
		}
		v.Datasets[name] = v.resolve(dataset)
	}
	for _, dataset := range settings.Datasets {
		v.Datasets[dataset.Name] = v.resolve(Dataset{Definition: dataset, Provenance: Provenance{FromFile: true}})
	}
	return v, nil
}

func (v *View) resolve(d Dataset) Dataset {
	profile, defined := v.Profiles[d.Profile()]
	d.Layers = []config.Layer{
		{Origin: "defaults", Settings: v.Config.Defaults},
		{Origin: "profile " + d.Profile(), Settings: profile.Settings},
		{Origin: config.OriginDataset, Settings: d.Definition.Settings},
	}
	if !defined && d.Profile() != config.DefaultProfile {
		d.Fault = fmt.Errorf("its profile %q is no longer defined, so it keeps every snapshot; define that, or give it another", d.Profile())
		d.Layers = append(d.Layers, config.Layer{Origin: "its profile is missing", Settings: config.Settings{Keep: &config.Keep{}}})
	}
	d.Effective = config.Resolve(d.Layers...)
	d.ofStandby = v.standbyPattern(d)
	if v.Config.CheckIndex(d.Effective) != nil && d.Fault == nil {
		d.Fault = fmt.Errorf("its index %q is no longer defined; define that, or give it another", *d.Effective.Index)
	}
	if err := v.Config.CheckVaults(d.Effective); err != nil && d.Fault == nil {
		d.Fault = fmt.Errorf("its vaults: %w", err)
	}
	return d
}

// Names returns the names of the datasets, in order.
func (v *View) Names() []string { return slices.Sorted(maps.Keys(v.Datasets)) }

// Location returns the host's store.
func (v *View) Location() workspace.Location {
	at, bucket := workspace.ParseLocation(v.Config.Store), v.Config.Bucket
	if at.KeyFile = v.Config.KeyFile; at.IsS3() {
		at.Endpoint, at.Region, at.CredentialsFile, at.CAFile = bucket.Endpoint, bucket.Region, bucket.CredentialsFile, bucket.CAFile
	}
	if v.Config.MinFree != nil {
		at.MinFree = new(uint64(*v.Config.MinFree))
	}
	return at
}

// standbyPattern looks for replicas in a dataset's directories. One that is replicated may itself become a replica.
func (v *View) standbyPattern(d Dataset) string {
	atTop := *d.Effective.Replicate
	for _, replica := range v.Config.Replicas {
		for _, path := range d.Definition.Paths {
			if path == replica.Path {
				atTop = true
			} else if strings.HasPrefix(replica.Path, strings.TrimSuffix(path, "/")+"/") {
				return standby.PrivateName + "/"
			}
		}
	}
	if atTop {
		return "/" + standby.PrivateName + "/"
	}
	return ""
}

// Directory returns a dataset that has only a name and a directory of this host.
func (v *View) Directory(name, path string) Dataset {
	d := Dataset{Definition: config.Dataset{Name: name, Paths: []string{path}}, Effective: config.Resolve()}
	d.ofStandby = v.standbyPattern(d)
	return d
}

// Profile returns the name of the dataset's profile.
func (d Dataset) Profile() string { return cmp.Or(d.Definition.Profile, config.DefaultProfile) }

// Source returns what a backup of the dataset reads.
func (d Dataset) Source() scan.Source {
	e := d.Effective
	if d.ofStandby != "" {
		e.Exclude = append(slices.Clone(e.Exclude), d.ofStandby)
	}
	return scan.Source{
		Paths: d.Definition.Paths, Excludes: e.Exclude, OneFileSystem: *e.OneFileSystem,
		MetadataOnly: *e.Content == config.ContentNone, Atime: *e.TrackAtime, ReadLimit: uint64(*e.ReadLimit), Exact: d.Remote,
	}
}

// Keeping returns how the dataset's snapshots are kept.
func (d Dataset) Keeping() workspace.Keeping {
	k := d.Effective.Keep
	if *k == (config.Keep{}) && *d.Effective.Content == config.ContentNone && *d.Effective.Index != config.NoIndex && d.Fault == nil {
		// Such snapshots are taken only to be indexed.
		return workspace.Keeping{Dataset: d.Definition.Name, Zone: *d.Effective.TimeZone, Policy: retention.Policy{Last: 1, SparesContents: true}}
	}
	return workspace.Keeping{Dataset: d.Definition.Name, Zone: *d.Effective.TimeZone, Policy: retention.Policy{
		Last: k.Last, Hourly: k.Hourly, Daily: k.Daily, Weekly: k.Weekly, Monthly: k.Monthly, Yearly: k.Yearly, Within: time.Duration(k.Within),
	}}
}
