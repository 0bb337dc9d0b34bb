package simulator

import (
	"github.com/holdfast/holdfast/actors/verify"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/api"
)

// timetable has one schedule of each sort. The store is verified every ten minutes.
var timetable = map[string]string{"docs": "*/5 * * * *", "mail": "@every 7m"}

// schedules holds the scheduler to its promises: a slot starts one job at most, and slots go on firing.
type schedules struct {
	*world
	fired map[slot]bool
	// unclaimed counts the scheduler's jobs, by their ordering key, that no firing has claimed yet.
	unclaimed map[string]int
	// lastJob is the latest that each schedule has started.
	lastJob map[string]*trackedJob
}

type slot struct {
	stream string
	time   int64
}

func newSchedules(w *world) feature {
	s := &schedules{world: w, fired: map[slot]bool{}, unclaimed: map[string]int{}, lastJob: map[string]*trackedJob{}}
	change := func(route string) func(*arguments) {
		return func(a *arguments) { request(w, route, api.ScheduleName{Dataset: a.dataset()}, nil) }
	}
	return feature{
		settings: "verify: {schedule: '*/10 * * * *', parts: 1}\n",
		verbs: []verb{
			{name: "pause", weight: 1, fault: true, invent: w.someDataset, do: change("POST /v1/schedules/pause")},
			{name: "resume", weight: 2, invent: w.someDataset, do: change("POST /v1/schedules/resume")},
		},
		wire: func(p *process) {
			register(p, verify.Workflow(p.server.Workspace))
			p.modules = append(p.modules, p.server.Scheduler)
		},
		observe:  s.observe,
		conclude: s.conclude,
	}
}

func (s *schedules) observe(event events.Event) {
	switch e := event.Payload.(type) {
	case *events.JobSubmitted:
		if event.Caller != "scheduler" || e.Kind != verify.Kind && e.Dataset == "" {
			return
		}
		if s.unclaimed[e.Key]++; s.unclaimed[e.Key] > 1 {
			s.violate("a slot of %q has started a second job, %s", e.Key, event.Stream)
		}
	case *events.ScheduleFired:
		t, fired := s.jobs.byID[e.Job], slot{event.Stream, e.Slot.UnixNano()}
		if t == nil || s.fired[fired] || s.lastJob[event.Stream] == t {
			s.violate("the slot at %v of %s has fired twice, or has no job of its own", e.Slot, event.Stream)
			return
		}
		s.fired[fired], s.lastJob[event.Stream], s.unclaimed[t.Key] = true, t, 0
	}
}

// conclude waits for each schedule to run once more, and so also has the whole store verified.
func (s *schedules) conclude() {
	const subjects = 3
	for _, dataset := range datasets {
		s.play("resume " + dataset)
	}
	s.settle()
	before := len(s.jobs.all)
	fresh := func() (count int) {
		for _, t := range s.jobs.all[before:] {
			for _, last := range s.lastJob {
				if last == t {
					count++
				}
			}
		}
		return count
	}
	if !s.runUntil(settleMax, func() bool { return fresh() == subjects }) {
		s.violate("rule 6: only %d of %d schedules still run", fresh(), subjects)
	}
	for _, t := range s.jobs.all[before:] {
		s.jobs.mustSucceed(t.id)
	}
}
