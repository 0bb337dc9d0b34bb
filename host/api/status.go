package api

// Status is the health of a host, as far as the caller may see it.
type Status struct {
	Healthy bool `json:"healthy" doc:"Nothing needs a person."`
	// The process is the daemon's host, if one is running.
	Daemon  bool   `json:"daemon"`
	PID     int    `json:"pid,omitempty"`
	Version string `json:"version"`
	URL     string `json:"url,omitempty"`

	Modules        []Module      `json:"modules"`
	Datasets       []Dataset     `json:"datasets"`
	Indexes        []IndexStatus `json:"indexes,omitempty"`
	Replicas       []Replica     `json:"replicas,omitempty"`
	Vaults         []Vault       `json:"vaults,omitempty"`
	EventStore     *EventStore   `json:"eventstore,omitempty"`
	System         *System       `json:"system,omitempty"`
	Queue          Queue         `json:"queue"`
	StoreFreeBytes *uint64       `json:"store_free_bytes,omitempty"`
	Attention      []Attention   `json:"attention"`
}

// Module is a running module.
type Module struct {
	Module string `json:"module"`
	Phase  string `json:"phase"`
}

// Queue counts the jobs that have not ended.
type Queue struct {
	Queued  int `json:"queued"`
	Running int `json:"running"`
	Waiting int `json:"waiting"`
	Paused  int `json:"paused"`
	// Attended is false where the queue was only read.
	Attended bool `json:"attended" doc:"A host is there to run jobs."`
}

// Attention is something that needs a person.
type Attention struct {
	Kind     string `json:"kind" enum:"daemon,config,store,failed,unreadable,held,stuck,overdue,index,vault,recovery,eventstore,replica,host,failover,policy"`
	Dataset  string `json:"dataset,omitempty"`
	Snapshot string `json:"snapshot,omitempty"`
	Vault    string `json:"vault,omitempty"`
	Job      string `json:"job,omitempty"`
	Text     string `json:"text" doc:"What is wrong, and what to do."`
}

// Health says only that the host answers, and can record what it does.
type Health struct {
	OK bool `json:"ok"`
}
