package config

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
)

// Settings are what a dataset can inherit. A nil field is not set here. The
// nearest layer that sets a key decides all of it, also for a list or a section.
type Settings struct {
	Exclude       []string `json:"exclude,omitzero" doc:"Gitignore patterns of what is left out."`
	Content       *Content `json:"content,omitempty" doc:"full, or none to record metadata only, so that contents cannot be restored."`
	OneFileSystem *bool    `json:"one_file_system,omitempty" doc:"Do not cross into nested mounts."`
	// ReadLimit is zero where there is no limit.
	ReadLimit  *Rate     `json:"read_limit,omitempty" unset:"no limit" doc:"How fast a backup may read file contents."`
	TrackAtime *bool     `json:"atime,omitempty" doc:"Record access times."`
	Schedule   *Schedule `json:"schedule,omitempty" doc:"When the daemon backs it up."`
	TimeZone   *Zone     `json:"time_zone,omitempty" doc:"The zone of schedule, and of the hours and days of keep."`
	Keep       *Keep     `json:"keep,omitempty" unset:"all" doc:"Which snapshots stay."`
	Guard      *Guard    `json:"guard,omitempty" doc:"When a change is so large that the snapshot before it is held."`
	// Index is the name of one of the host's indexes, or NoIndex.
	Index          *string         `json:"index,omitempty" check:"name" doc:"The one of indexes in which its files are kept searchable, or none."`
	Vaults         []string        `json:"vaults,omitzero" check:"name" doc:"Those of vaults that get its snapshots."`
	Plugins        []Plugin        `json:"plugins,omitzero" doc:"What holds its applications while its files are frozen; quiesced in order, and released in reverse."`
	Hooks          []Hook          `json:"hooks,omitzero" doc:"Commands around the stages of its jobs."`
	Consistency    *Consistency    `json:"consistency,omitempty" doc:"application, crash or none: the weakest that a backup may go on with when a plug-in fails."`
	Volume         *Volume         `json:"volume,omitempty" doc:"auto, direct, btrfs, reflink or exec: the driver that freezes its volumes."`
	VolumeCommands *VolumeCommands `json:"volume_commands,omitempty" doc:"What the driver exec runs for each volume."`
	KeepNative     *int            `json:"keep_native,omitempty" minimum:"0" maximum:"1000" unset:"0" doc:"How many of the latest views stay, as directories."`
	Replicate      *bool           `json:"replicate,omitempty" doc:"Keep a live copy on the standby."`
	Replication    *Replication    `json:"replication,omitempty" doc:"How that copy is kept."`
}

// Content says how much of each file a snapshot holds.
type Content string

// The values of Content.
const (
	ContentFull Content = "full"
	ContentNone Content = "none" // metadata only
)

// UnmarshalText accepts only the values above.
func (c *Content) UnmarshalText(text []byte) error {
	*c = Content(text)
	return checkOneOf(string(text), string(ContentFull), string(ContentNone))
}

// Keep says which snapshots stay. With nothing set, all do.
type Keep struct {
	Last    int      `json:"last,omitempty" minimum:"0" maximum:"1000000" doc:"So many of the newest."`
	Hourly  int      `json:"hourly,omitempty" minimum:"0" maximum:"1000000" doc:"The newest in each of the last so many hours that have one."`
	Daily   int      `json:"daily,omitempty" minimum:"0" maximum:"1000000" doc:"The newest in each of the last so many days that have one."`
	Weekly  int      `json:"weekly,omitempty" minimum:"0" maximum:"1000000" doc:"The newest in each of the last so many weeks that have one."`
	Monthly int      `json:"monthly,omitempty" minimum:"0" maximum:"1000000" doc:"The newest in each of the last so many months that have one."`
	Yearly  int      `json:"yearly,omitempty" minimum:"0" maximum:"1000000" doc:"The newest in each of the last so many years that have one."`
	Within  Duration `json:"within,omitempty" doc:"All that are this recent."`
}

// Guard says when a change is so large that the snapshot before it is held: over
// MinFiles files removed or rewritten, and either Percent of all or MaxFiles. A
// number left out has its default.
type Guard struct {
	Disabled bool `json:"disabled,omitempty" doc:"Never hold a snapshot."`
	MinFiles int  `json:"min_files,omitempty" minimum:"1" maximum:"2000000000" doc:"It trips when over this many files are removed or rewritten, and percent or max_files is reached too."`
	Percent  int  `json:"percent,omitempty" minimum:"1" maximum:"100" doc:"That share of all files."`
	MaxFiles int  `json:"max_files,omitempty" minimum:"1" maximum:"2000000000" doc:"That number of files."`
}

var builtInGuard = Guard{MinFiles: 1000, Percent: 50, MaxFiles: 50_000}

func builtInSettings() Settings {
	return Settings{
		Exclude: []string{}, Content: new(ContentFull), OneFileSystem: new(false), ReadLimit: new(Rate(0)), TrackAtime: new(false),
		Schedule: new(Never), TimeZone: new(LocalZone), Keep: &Keep{}, Guard: new(builtInGuard), Index: new(NoIndex),
		Plugins: []Plugin{}, Vaults: []string{}, Hooks: []Hook{}, Consistency: new(ConsistencyApplication),
		Volume: new(VolumeAuto), VolumeCommands: &VolumeCommands{}, KeepNative: new(0),
		Replicate: new(false), Replication: &Replication{},
	}
}

// A Layer is settings, and the name of where they come from.
type Layer struct {
	Origin string
	Settings
}

// The origins of a value that nobody has set, and of a dataset's own.
const (
	OriginBuiltIn = "built-in"
	OriginDataset = "dataset"
)

// A Value is one key in effect, as JSON, and where it came from.
type Value struct {
	Key    string
	JSON   json.RawMessage
	Origin string
}

// Resolve lays settings over the built-in ones, the nearest last. Every field of
// the result is set.
func Resolve(layers ...Layer) Settings {
	effective := Overlay(builtInSettings(), layers...)
	guard := *effective.Guard
	guard.MinFiles, guard.Percent = cmp.Or(guard.MinFiles, builtInGuard.MinFiles), cmp.Or(guard.Percent, builtInGuard.Percent)
	guard.MaxFiles = cmp.Or(guard.MaxFiles, builtInGuard.MaxFiles)
	effective.Guard = &guard
	return effective
}

// Overlay returns base with the fields that the layers set, the nearest last.
func Overlay(base Settings, layers ...Layer) Settings {
	into := reflect.ValueOf(&base).Elem()
	for _, layer := range layers {
		for f, value := range reflect.ValueOf(layer.Settings).Fields() {
			if !value.IsNil() {
				into.FieldByIndex(f.Index).Set(value)
			}
		}
	}
	return base
}

// Without returns base less the fields that other sets.
func Without(base, other Settings) Settings {
	for f, value := range reflect.ValueOf(other).Fields() {
		if !value.IsNil() {
			reflect.ValueOf(&base).Elem().FieldByIndex(f.Index).SetZero()
		}
	}
	return base
}

// Explain lists the dataset's keys as Resolve has them, with the origin of each.
func (d Dataset) Explain(layers ...Layer) []Value {
	values := []Value{{"paths", encode(d.Paths), OriginDataset}, {"profile", encode(d.Profile), OriginDataset}}
	if d.Profile == "" {
		values[1] = Value{"profile", encode(DefaultProfile), OriginBuiltIn}
	}
	for f, value := range reflect.ValueOf(Resolve(layers...)).Fields() {
		explained := Value{Key: keyOf(f), JSON: encode(value.Interface()), Origin: OriginBuiltIn}
		for _, layer := range slices.Backward(layers) {
			if !reflect.ValueOf(layer.Settings).FieldByIndex(f.Index).IsNil() {
				explained.Origin = layer.Origin
				break
			}
		}
		values = append(values, explained)
	}
	return values
}
