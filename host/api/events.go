package api

import (
	"encoding/json"
	"time"
)

// Journal says which events a journal has: those of its base, and every one from there to the head.
type Journal struct {
	ID     string `json:"id"`
	Base   uint64 `json:"base" doc:"Up to this position, only the events that are still needed are kept."`
	Head   uint64 `json:"head"`
	Events uint64 `json:"events" doc:"How many are kept."`
}

// EventFilter selects events. The zero value selects a whole export.
type EventFilter struct {
	Stream  string    `query:"stream" doc:"A stream, or a kind of them such as module."`
	Job     string    `query:"job" doc:"A job's id, or the start of it."`
	Types   []string  `query:"type" doc:"Types, or kinds of them such as job."`
	After   uint64    `query:"after" doc:"A position, which is 0 or not below the base."`
	Through uint64    `query:"through" doc:"The last position."`
	Since   time.Time `query:"since"`
	Until   time.Time `query:"until"`
}

// ReplayRequest asks for the queue or one entity as it was. With neither a position nor a time, that is now.
type ReplayRequest struct {
	Position uint64    `query:"position" doc:"Stops after this event."`
	Time     time.Time `query:"time" doc:"Stops before the first event that is later."`
	Entity   string    `query:"entity" doc:"A stream or a job's id, or the start of either. Without it, the queue."`
}

// Replayed is a job of the queue, or the one entity that was asked for.
type Replayed struct {
	Position uint64 `json:"position" doc:"Of the stream's last event so far."`
	Stream   Bytes  `json:"stream"`
	Type     string `json:"type" doc:"Of that event."`
	Until    uint64 `json:"until" doc:"The position at which the replay stopped."`
	*Job

	Detail   *JobDetail     `json:"detail,omitempty"`
	Module   *ModuleState   `json:"module,omitempty"`
	Schedule *ScheduleState `json:"schedule,omitempty"`
	Feed     *IndexStatus   `json:"feed,omitempty"`
	Entries  []LedgerEntry  `json:"entries,omitempty"`
}

// ModuleState is where a module stood.
type ModuleState struct {
	Run   int    `json:"run"`
	Phase string `json:"phase"`
}

// ScheduleState is how far a schedule had got.
type ScheduleState struct {
	Runs   uint64    `json:"runs"`
	Paused bool      `json:"paused"`
	From   time.Time `json:"from,omitzero" doc:"Slots count from here."`
}

// LedgerEntry is something that stood in a ledger, as the event that put it there.
type LedgerEntry struct {
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
	Changed
}

// DifferencesMax is the most differences that a ReplayCheck lists.
const DifferencesMax = 100

// ReplayCheck is the outcome of comparing what a host keeps with a fresh fold.
type ReplayCheck struct {
	Position    uint64       `json:"position"`
	Events      uint64       `json:"events" doc:"How many were read and folded."`
	Live        bool         `json:"live" doc:"Whether a running host's projections were compared."`
	Snapshots   int          `json:"snapshots" doc:"How many entities' saved states were compared."`
	Different   int          `json:"different"`
	Differences []Difference `json:"differences,omitempty" doc:"The first 100."`
}

// Difference is one thing that a fresh fold does not bear out.
type Difference struct {
	Subject string `json:"subject"`
	Field   string `json:"field,omitempty"`
	Live    string `json:"live"`
	Folded  string `json:"folded"`
}
