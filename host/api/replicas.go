package api

import "time"

// Replica is this host's end of a replicated dataset.
type Replica struct {
	Dataset string `json:"dataset"`
	Role    string `json:"role" enum:"primary,standby"`
	// Path is where a standby keeps the copy.
	Path  Bytes  `json:"path,omitempty"`
	Peer  string `json:"peer,omitempty" doc:"The host at the other end."`
	State string `json:"state" enum:"paused,held,disconnected,copying,updating,current"`

	Whole       bool      `json:"whole" doc:"The first copy has finished, and a replica of snapshots is not between two."`
	CurrentAsOf time.Time `json:"current_as_of,omitzero" doc:"All that was changed before this time, on the primary's clock, is on the standby's disk."`
	Snapshot    string    `json:"snapshot,omitempty" doc:"The snapshot that it last equalled, if it is replicated from snapshots."`
	LagSeconds  float64   `json:"lag_seconds" doc:"How long the oldest change has been owed."`
	Pending     int       `json:"pending" doc:"About how many files are owed."`
	// The bytes on the wire are counted from when the dataset's settings were last loaded.
	SentBytes     uint64 `json:"sent_bytes"`
	ReceivedBytes uint64 `json:"received_bytes"`

	Error     string           `json:"error,omitempty" doc:"Why nothing can be sent."`
	Unwatched string           `json:"unwatched,omitempty" doc:"Why scans stand in for the watcher."`
	Problems  []ReplicaProblem `json:"problems,omitempty" doc:"Up to 100 files of each kind that the standby lacks as they are."`
	Held      *ReplicaHold     `json:"held,omitempty" doc:"What made the guard hold it."`
	Approved  *uint64          `json:"approved,omitempty" doc:"In the answer to an approval: how many files it removes or rewrites."`
}

// ReplicaHold is a change as the guard counted it.
type ReplicaHold struct {
	Displaced uint64 `json:"displaced" doc:"The files that it would remove or rewrite."`
	Files     uint64 `json:"files" doc:"Those that the standby has."`
}

// ReplicaProblem is a file that has not got to the standby.
type ReplicaProblem struct {
	Path
	Problem string    `json:"problem" enum:"unreadable,unsettled,failed"`
	Reason  string    `json:"reason"`
	Since   time.Time `json:"since"`
}

// ReplicaApproval says what a person approves.
type ReplicaApproval struct {
	AcceptVolume bool `json:"accept_volume,omitempty" doc:"Take the directories on whichever file systems they are now, in place of ending the guard's hold."`
}

// ReplicaWait limits a wait for the replicas.
type ReplicaWait struct {
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty" minimum:"0" maximum:"1000000000" doc:"Fail after so long, and say what is in the way."`
}

// ReplicasWaited names the datasets whose replicas have all that was changed before the request.
type ReplicasWaited struct {
	Datasets []string `json:"datasets"`
}
