package api

import (
	"encoding/json"
	"time"

	"github.com/holdfast/holdfast/config"
)

// Changed says who last changed something through the API, and when.
type Changed struct {
	ChangedBy string    `json:"changed_by,omitempty"`
	ChangedAt time.Time `json:"changed_at,omitzero"`
}

// Where a dataset or profile is defined.
const (
	OriginFile  = "file"
	OriginAPI   = "api"
	OriginStore = "store"
)

// Dataset is a dataset that is configured, or that the store has snapshots of.
type Dataset struct {
	// Host is set by a command that lists the datasets of satellites too.
	Host       string  `json:"host,omitempty" hidden:"true"`
	Dataset    string  `json:"dataset"`
	Paths      []Bytes `json:"paths"`
	Configured bool    `json:"configured"`
	Origin     string  `json:"origin" enum:"file,api,store" doc:"One from the file is read-only. One that only the store has is not configured."`
	Profile    string  `json:"profile,omitempty"`
	Changed
	Revision   uint64          `json:"revision,omitempty" doc:"Send this back with a change, to have that refused if another has come between."`
	Definition *config.Dataset `json:"definition,omitempty" doc:"Only where one dataset is shown."`

	Snapshots    int       `json:"snapshots"`
	LastSnapshot string    `json:"last_snapshot,omitempty"`
	LastSuccess  time.Time `json:"last_success,omitzero"`
	CurrentAsOf  time.Time `json:"current_as_of,omitzero" doc:"When a dataset that is backed up on change was last found unchanged."`
	Totals
	Schedule string    `json:"schedule,omitempty"`
	Paused   bool      `json:"paused,omitempty"`
	NextRun  time.Time `json:"next_run,omitzero"`
}

// Profile is a profile as it was defined.
type Profile struct {
	Profile string `json:"profile"`
	Origin  string `json:"origin" enum:"file,api"`
	Changed
	Revision   uint64         `json:"revision,omitempty" doc:"Send this back with a change, to have that refused if another has come between."`
	Definition config.Profile `json:"definition"`
}

// Setting is one key in effect, of the host or of a dataset.
type Setting struct {
	Dataset string          `json:"dataset,omitempty"`
	Key     string          `json:"key"`
	Value   json.RawMessage `json:"value"`
	Origin  string          `json:"origin" doc:"A flag, a variable, a line of the file, \"defaults\", a profile, \"dataset\" or \"built-in\"."`
}

// Imported counts the profiles and datasets that an import has created or changed.
type Imported struct {
	Changed int `json:"changed"`
}

// ScheduleName names a dataset's backups, or the store's verification.
type ScheduleName struct {
	Kind    string `json:"kind,omitempty" enum:"backup,verify" default:"backup"`
	Dataset string `json:"dataset,omitempty"`
}

// Timing is when a dataset is backed up.
type Timing struct {
	Schedule config.Schedule `json:"schedule"`
	TimeZone config.Zone     `json:"time_zone,omitempty"`
}

// Schedule is something that runs by itself.
type Schedule struct {
	ScheduleName
	Timing
	Paused  bool      `json:"paused"`
	NextRun time.Time `json:"next_run,omitzero" doc:"In the past while a run is owed."`
}
