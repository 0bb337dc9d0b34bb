package api

import "time"

// Overview is the Status, and what else it takes to see at a glance whether everything is protected.
type Overview struct {
	Status
	Protection []Protection `json:"protection" doc:"One for each of the datasets, in their order."`
	Satellites []string     `json:"satellites,omitempty" doc:"Each has an overview of its own."`
}

// Protection is how a dataset stands.
type Protection struct {
	Dataset      string   `json:"dataset"`
	Consistency  string   `json:"consistency,omitempty" enum:"application,crash,none" doc:"Of the newest snapshot."`
	MetadataOnly bool     `json:"metadata_only,omitempty"`
	Uncovered    []Bytes  `json:"uncovered,omitempty" doc:"Its directories that the newest snapshot does not have."`
	Late         bool     `json:"late,omitempty" doc:"A scheduled backup is over an hour late, whatever kept it."`
	Backup       *LiveJob `json:"backup,omitempty" doc:"The oldest that has not ended."`
	Growth       []Size   `json:"growth" doc:"Up to 30 of the snapshots, evenly spread, from the oldest to the newest."`
}

// Size is how large a snapshot is.
type Size struct {
	Number uint64    `json:"number"`
	Time   time.Time `json:"time"`
	Bytes  uint64    `json:"bytes"`
}
