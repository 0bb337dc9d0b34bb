package api

import "time"

// EventStore is how far the copy of the journal in EventStoreDB has got.
type EventStore struct {
	URL    string `json:"url" doc:"Without credentials."`
	Stream string `json:"stream"`
	State  string `json:"state" enum:"stopped,connecting,copying,waiting,blocked"`
	Copied uint64 `json:"copied" doc:"The position up to which the journal is known to be copied."`
	Lag    uint64 `json:"lag" doc:"The number of events after that."`
	// The gap is that before the stream's last base.
	GapFirst uint64    `json:"gap_first,omitempty" doc:"The first position that was given up for the last base."`
	GapLast  uint64    `json:"gap_last,omitempty"`
	Error    string    `json:"error,omitempty"`
	Since    time.Time `json:"since,omitzero" doc:"When it began to fail."`
}
