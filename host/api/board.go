package api

import "time"

// Live is what a job's events do not say.
type Live struct {
	Progress  Progress `json:"progress,omitzero"`
	MayChange bool     `json:"may_change" doc:"The caller has the permission that retrying or aborting it takes."`
}

// LiveJob is a job on a Board.
type LiveJob struct {
	Job
	Live
}

// Board is the queue as a person watches it. It knows only the jobs that the caller may view.
type Board struct {
	Items   []LiveJob      `json:"items" doc:"Newest first."`
	Next    string         `json:"next,omitempty" doc:"Pass this as \"after\" for the next page. The last page has none."`
	Running []LiveJob      `json:"running" doc:"Up to 20, oldest first, whichever statuses were asked for."`
	Counts  map[string]int `json:"counts" doc:"The jobs of the kind and dataset, by status."`
	// What there is to filter by.
	Kinds    []string `json:"kinds"`
	Datasets []string `json:"datasets"`
}

// TimelineEventsMax is the most events that a Timeline has.
const TimelineEventsMax = 500

// Timeline is a job with its history.
type Timeline struct {
	JobDetail
	Live
	Events  []JobEvent `json:"events" doc:"The last 500, apart from messages."`
	Earlier int        `json:"earlier,omitempty" doc:"How many more came before them."`
}

// JobEvent is an event of a job, without the job's data.
type JobEvent struct {
	Position uint64    `json:"position"`
	Time     time.Time `json:"time"`
	Type     string    `json:"type"`
	Caller   string    `json:"caller,omitempty"`
	Step     *int      `json:"step,omitempty" doc:"An index into the job's steps."`
	Text     string    `json:"text,omitempty" doc:"An error, a reason or an outcome."`
}
