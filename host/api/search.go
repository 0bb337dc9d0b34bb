package api

import "time"

// FindQuery asks for a stream of entries.
type FindQuery struct {
	FindFilters
	Limit int `query:"limit" minimum:"0"`
}

// FindFilters say which entries are wanted. An empty field wants all.
type FindFilters struct {
	Pattern  string   `query:"pattern" doc:"Matches names or, with a slash in it, paths."`
	Syntax   string   `query:"syntax" enum:"substring,glob,regex" doc:"By default a substring, or a glob if it has *, ? or [."`
	Case     string   `query:"case" enum:"sensitive,insensitive" doc:"By default case matters only if the pattern has a capital."`
	Dataset  string   `query:"dataset"`
	Snapshot string   `query:"snapshot" doc:"By default the newest of each dataset."`
	Deleted  bool     `query:"deleted" doc:"Looks among the paths that an older snapshot has and the newest does not."`
	Types    []string `query:"type" enum:"file,directory,symlink,fifo,socket,char-device,block-device"`
	Owner    string   `query:"owner" doc:"A name or a uid."`
	Larger   string   `query:"larger" example:"100MB"`
	Smaller  string   `query:"smaller"`
	Older    string   `query:"older" example:"365d" doc:"Modified longer ago than this."`
	Newer    string   `query:"newer"`
	Path     string   `query:"path" doc:"Looks only in this directory of the snapshot."`
	Vault    string   `query:"vault" doc:"Reads this vault, and not the store."`
}

// Found is an entry, and a snapshot that it can be restored from.
type Found struct {
	Dataset  string `json:"dataset"`
	Snapshot string `json:"snapshot"`
	Entry
	Deleted bool `json:"deleted,omitempty"`
}

// Version is a state of a path, with the first snapshot that has it or, for a removal, the first that does not.
type Version struct {
	Found
	Change string    `json:"change" enum:"added,modified,removed"`
	Time   time.Time `json:"time" doc:"Of the snapshot."`
}

// Usage is the space that a directory takes, or the share of one owner, extension or age in that.
type Usage struct {
	Dataset  string `json:"dataset"`
	Snapshot string `json:"snapshot"`
	Path
	Owner       *string `json:"owner,omitempty"`
	Extension   *string `json:"extension,omitempty"`
	Age         string  `json:"age,omitempty"`
	Total       bool    `json:"total,omitempty" doc:"The last line, for all of the directory that was asked about."`
	Size        uint64  `json:"size"`
	Allocated   uint64  `json:"allocated"`
	Files       uint64  `json:"files"`
	Directories uint64  `json:"directories"`
}

// IndexStatus says how far a dataset has got into its index.
type IndexStatus struct {
	Dataset   string `json:"dataset"`
	Index     string `json:"index"`
	IndexName string `json:"index_name"`
	Snapshot  string `json:"snapshot,omitempty" doc:"The one that the index has."`
	Documents uint64 `json:"documents"`
	// LagSeconds is how long the index has been owed a snapshot.
	LagSeconds  float64      `json:"lag_seconds"`
	Checkpoints []Checkpoint `json:"checkpoints"`
	Rejected    uint64       `json:"rejected" doc:"Since every document was last compared."`
	Rejections  []Rejection  `json:"rejections,omitempty" doc:"The last ten."`
	Job         string       `json:"job,omitempty"`
	Error       string       `json:"error,omitempty" doc:"Why its transfer is waiting."`
}

// Checkpoint is a changelist that an index is owed.
type Checkpoint struct {
	From         string `json:"from,omitempty"`
	To           string `json:"to"`
	Acknowledged uint64 `json:"acknowledged"`
}

// Rejection is a document that the index refused.
type Rejection struct {
	Path
	Reason string `json:"reason"`
}

// IndexRequest asks for a dataset's documents to be compared with its newest snapshot.
type IndexRequest struct {
	Job     string `json:"job,omitempty" pattern:"^[0-9a-f]{16}$" doc:"An id for the job. Repeating the request with it starts no second job."`
	Dataset string `json:"dataset"`
	Rebuild bool   `json:"rebuild,omitempty" doc:"Writes every document, and not only those that differ."`
}

// IndexResult counts what a transfer did.
type IndexResult struct {
	Job       string `json:"job"`
	Dataset   string `json:"dataset"`
	Snapshot  string `json:"snapshot,omitempty"`
	Documents uint64 `json:"documents"`
	Sent      uint64 `json:"sent"`
	Rejected  uint64 `json:"rejected"`
	Missing   uint64 `json:"missing"`
	Different uint64 `json:"different"`
	Stray     uint64 `json:"stray"`
}
