package api

import (
	"time"

	"github.com/holdfast/holdfast/config"
)

// Host describes the process that answers.
type Host struct {
	Name    string    `json:"name"`
	Version string    `json:"version"`
	PID     int       `json:"pid"`
	Daemon  bool      `json:"daemon" doc:"False for a host that was started for one command."`
	Config  Bytes     `json:"config"`
	Store   Bytes     `json:"store"`
	KeyFile Bytes     `json:"key_file,omitempty" doc:"The file that has the key of an encrypted store."`
	URL     string    `json:"url,omitempty" doc:"Where the daemon's HTTPS API listens."`
	Started time.Time `json:"started"`
}

// BackupRequest asks for a snapshot.
type BackupRequest struct {
	Job       string `json:"job,omitempty" pattern:"^[0-9a-f]{16}$" doc:"An id for the job. Repeating the request with it starts no second job."`
	Dataset   string `json:"dataset"`
	Directory Bytes  `json:"directory,omitempty" doc:"Makes a dataset of this directory, which is an absolute path."`

	Excludes      []Bytes `json:"excludes,omitempty" maxItems:"10000"`
	OneFileSystem bool    `json:"one_file_system,omitempty"`
	MetadataOnly  *bool   `json:"metadata_only,omitempty" doc:"If absent, the dataset's own setting holds."`
	ReadLimit     uint64  `json:"read_limit,omitempty" doc:"Bytes a second."`
	Rescan        bool    `json:"rescan,omitempty" doc:"Looks at every file, although the change feed knows which have changed."`
	Reread        bool    `json:"reread,omitempty" doc:"Reads every file, whatever its stamps say."`
	AcceptVolume  bool    `json:"accept_volume,omitempty" doc:"Goes on although a volume has gone or changed."`
}

// RestoreRequest asks for a snapshot to be written back.
type RestoreRequest struct {
	Job       string  `json:"job,omitempty" pattern:"^[0-9a-f]{16}$" doc:"An id for the job. Repeating the request with it starts no second job."`
	Snapshot  string  `json:"snapshot"`
	Paths     []Bytes `json:"paths,omitempty" maxItems:"10000"`
	To        Bytes   `json:"to"`
	Overwrite bool    `json:"overwrite,omitempty"`
	Delete    bool    `json:"delete,omitempty"`
	NoHooks   bool    `json:"no_hooks,omitempty" doc:"Runs none of the hooks and plug-ins that are configured. Only on the local socket."`
	Vault     string  `json:"vault,omitempty" doc:"Reads this vault, and not the store."`
}

// RestoreAction is one line of a restore's dry run.
type RestoreAction struct {
	Action string `json:"action" enum:"create,overwrite,delete,skip"`
	Path
	Reason string `json:"reason,omitempty"`
}

// Job is a job as lists show it.
type Job struct {
	// Host is set by a command that lists the jobs of satellites too.
	Host    string    `json:"host,omitempty" hidden:"true"`
	Job     string    `json:"job"`
	Kind    string    `json:"kind"`
	Status  string    `json:"status" enum:"queued,running,waiting,paused,done,failed,aborted"`
	Dataset string    `json:"dataset,omitempty"`
	Caller  string    `json:"caller,omitempty"`
	Step    string    `json:"step,omitempty"`
	Reason  string    `json:"reason,omitempty" doc:"Why it is waiting, paused, or queued again."`
	Error   string    `json:"error,omitempty"`
	Created time.Time `json:"created"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	RetryAt time.Time `json:"retry_at,omitzero"`
}

// JobDetail is all that is known of a job.
type JobDetail struct {
	Job
	Failover []Turned        `json:"failover,omitempty"`
	Steps    []Step          `json:"steps"`
	Messages []Message       `json:"messages"`
	Backup   *BackupResult   `json:"backup,omitempty"`
	Restore  *RestoreResult  `json:"restore,omitempty"`
	Prune    *PruneResult    `json:"prune,omitempty"`
	Index    *IndexResult    `json:"index,omitempty"`
	Vault    *VaultResult    `json:"vault,omitempty"`
	Settings *BackupSettings `json:"settings,omitempty" doc:"What a backup was submitted with."`
}

// Step is the history of one of a job's steps.
type Step struct {
	Name     string    `json:"name"`
	Attempts int       `json:"attempts"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	Undone   time.Time `json:"undone,omitzero"`
	Error    string    `json:"error,omitempty"`
}

// Message is a line that a job wrote.
type Message struct {
	Position uint64    `json:"position" doc:"Orders and identifies the messages of a host."`
	Time     time.Time `json:"time"`
	Level    string    `json:"level" enum:"debug,info,warn,error"`
	Text     string    `json:"text"`
}

// BackupResult is what a backup made. The counts of changes are those of the lines in its changelist.
type BackupResult struct {
	Snapshot      string  `json:"snapshot"`
	Job           string  `json:"job"`
	Added         uint64  `json:"added"`
	Modified      uint64  `json:"modified"`
	Removed       uint64  `json:"removed"`
	Renamed       uint64  `json:"renamed"`
	Unreadable    uint64  `json:"unreadable"`
	Consistency   string  `json:"consistency" enum:"application,crash,none"`
	Volume        string  `json:"volume,omitempty" doc:"The volume drivers that it was read through."`
	WindowSeconds float64 `json:"window_seconds,omitempty" doc:"From the first quiesce to the last unquiesce."`
	Totals
	StoredBytes uint64 `json:"stored_bytes" doc:"What the store grew by."`
	Store       Bytes  `json:"store"`

	MetadataOnly bool   `json:"metadata_only,omitempty" doc:"No contents were stored."`
	Held         string `json:"held,omitempty" doc:"The snapshot before, if the guard has held it."`
	Forgotten    int    `json:"forgotten" doc:"Snapshots that retention removed afterwards."`

	Scan       string `json:"scan,omitempty" enum:"changes,full" doc:"Whether only what the change feed gave was looked at, or every file."`
	ScanReason string `json:"scan_reason,omitempty" doc:"Why the scan was a full one."`
	Unchanged  bool   `json:"unchanged,omitempty" doc:"An on-change run found nothing, and added no snapshot. The one named is the latest."`
}

// How a backup found what to read.
const (
	ScanChanges = "changes"
	ScanFull    = "full"
)

// BackupSettings are the settings that a backup job keeps.
type BackupSettings struct {
	Paths         []Bytes      `json:"paths"`
	Exclude       []Bytes      `json:"exclude,omitempty"`
	OneFileSystem bool         `json:"one_file_system"`
	MetadataOnly  bool         `json:"metadata_only"`
	Atime         bool         `json:"atime"`
	ReadLimit     uint64       `json:"read_limit"`
	Keep          config.Keep  `json:"keep"`
	Guard         config.Guard `json:"guard"`
	Store         Bytes        `json:"store"`
}

// RestoreResult counts what a restore did.
type RestoreResult struct {
	Job      string `json:"job"`
	Snapshot string `json:"snapshot"`
	To       Bytes  `json:"to"`
	Restored uint64 `json:"restored"`
	Deleted  uint64 `json:"deleted"`
	Failed   uint64 `json:"failed" doc:"Entries that were not restored, or not exactly."`
	Absent   uint64 `json:"absent" doc:"Entries that the backup could not read."`
}

// Progress is how far some work has got. A total is 0 while unknown, and may be an estimate.
type Progress struct {
	Entries      uint64 `json:"entries"`
	EntriesTotal uint64 `json:"entries_total"`
	Bytes        uint64 `json:"bytes"`
	BytesTotal   uint64 `json:"bytes_total"`
}

// JobUpdate is a job as it stands after something happened to it.
type JobUpdate struct {
	Job
	Progress Progress   `json:"progress"`
	Message  *Message   `json:"message,omitempty"`
	Final    *JobDetail `json:"final,omitempty" doc:"In the last update, when the job has ended or is paused."`
}

// JobFilter selects jobs. An empty field selects all.
type JobFilter struct {
	Statuses []string `json:"status,omitempty" query:"status" enum:"queued,running,waiting,paused,done,failed,aborted"`
	Kind     string   `json:"kind,omitempty" query:"kind"`
	Dataset  string   `json:"dataset,omitempty" query:"dataset"`
}

// JobIDs names jobs, each by its id or a unique start of it.
type JobIDs struct {
	Jobs []string `json:"jobs" minItems:"1" maxItems:"1000"`
}

// JobIDsMax is the limit on JobIDs.
const JobIDsMax = 1000

// JobOutcomes is how jobs stand after a request to retry or abort them.
type JobOutcomes struct {
	Jobs []Job `json:"jobs" doc:"Those that accepted it."`
	// Position divides the messages from before the request from those after it.
	Position uint64 `json:"position"`
	Refused  string `json:"refused,omitempty" doc:"A line for each job that the request does not apply to."`
}

// Page is part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"Pass this as \"after\" for the next page. The last page has none."`
}
