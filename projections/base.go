package projections

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/holdfast/holdfast/events"
)

// Keep says how much history a base holds beyond what live state needs. A field
// left zero has its default.
type Keep struct {
	// Jobs is how many of each kind's finished jobs stay, whatever their age.
	Jobs int
	// More stay while they are younger than Recent, up to RecentMax of a kind. A
	// job's id is what stops a notice or a request from being repeated, so Recent
	// must outlast both.
	Recent    time.Duration
	RecentMax int
}

// The defaults of Keep.
const (
	KeepJobs      = 1000
	KeepRecent    = 7 * 24 * time.Hour
	KeepRecentMax = 10_000
)

// WaitsKept is how many waits in a row a job counts: by then its back-off is at
// its longest. Of further ones, a base has only the last.
const WaitsKept = 20

// snapshotRecordsKept is how many holds, releases and removals stay on record.
const snapshotRecordsKept = 1000

// Unneeded reads a journal's events up to a position, and returns those that a
// base there can do without. Folding the rest gives every entity the same state,
// and every projection too, but for the finished jobs that are dropped whole.
//
// That also holds after any first part of the drops, and of each one's versions,
// so a trim may stop anywhere. Streams and types with no rule here are kept.
func Unneeded(all iter.Seq2[events.Event, error], position uint64, keep Keep) ([]events.Drop, error) {
	p := planner{
		queue: NewQueue(nil), access: NewAccess(), repository: NewRepository(), hosts: NewHosts(), arrivals: NewArrivals(), roster: NewRoster(),
		jobs: map[*Summary]*jobTrail{}, others: map[string][]mark{},
	}
	for event, err := range all {
		if err != nil {
			return nil, err
		}
		if event.Position > position {
			break
		}
		if !p.files.apply(event, position) {
			p.apply(event)
		}
	}
	drops := p.jobDrops(Keep{cmp.Or(keep.Jobs, KeepJobs), cmp.Or(keep.Recent, KeepRecent), cmp.Or(keep.RecentMax, KeepRecentMax)})
	for _, stream := range slices.Sorted(maps.Keys(p.others)) {
		marks := p.others[stream]
		drop, needed := events.Drop{Stream: stream, Last: marks[len(marks)-1].version}, p.ruleOf(stream)
		for _, m := range slices.Backward(marks) {
			if !needed(m) && m.version != drop.Last {
				drop.Versions = append(drop.Versions, m.version)
			}
		}
		if slices.Reverse(drop.Versions); len(drop.Versions) > 0 {
			drops = append(drops, drop)
		}
	}
	drops = append(drops, p.watchdogs.drops()...)
	return append(drops, p.files.drops()...), nil
}

type planner struct {
	queue      *Queue
	access     *Access
	repository *Repository
	hosts      *Hosts
	arrivals   *Arrivals
	roster     *Roster
	jobs       map[*Summary]*jobTrail
	files      fileTrails
	watchdogs  endedWatchdogs
	others     map[string][]mark
	now        time.Time // of the last event
}

// A mark is what the rules need to know of an event that is not a job's.
type mark struct {
	version  uint64
	kind     events.Type
	numbered bool // a slot that says how many came before it
	timely   bool // a slot that its schedule remembers
}

func (p *planner) apply(event events.Event) {
	p.now = event.Time
	if job := p.queue.Apply(event); job != nil {
		if p.jobs[job] == nil {
			p.jobs[job] = new(jobTrail)
		}
		p.jobs[job].apply(event)
		return
	}
	p.watchdogs.apply(event)
	p.access.Apply(event)
	p.repository.Apply(event)
	p.hosts.Apply(event)
	p.arrivals.Apply(event)
	p.roster.Apply(event)
	m := mark{version: event.Version, kind: event.Payload.Type()}
	if fired, isSlot := event.Payload.(*events.ScheduleFired); isSlot {
		m.numbered, m.timely = fired.Number > 0, !fired.Late()
	}
	p.others[event.Stream] = append(p.others[event.Stream], m)
}

// ruleOf returns a function that is asked about each of a stream's events, newest
// first, whether it is needed.
func (p *planner) ruleOf(stream string) func(mark) bool {
	var later [256]int // events of each type so far
	var counted bool   // a later slot has counted the earlier ones
	var timely int     // slots so far
	live := p.liveVersions(stream)
	return func(m mark) bool {
		defer func() { later[m.kind], counted = later[m.kind]+1, counted || m.numbered }()
		switch m.kind {
		case events.TypeModuleLoaded, events.TypeModuleEntered, events.TypeModuleFailed:
			return later[events.TypeModuleLoaded] == 0
		case events.TypeScheduleFired:
			if m.timely {
				timely++
			}
			return !counted || m.timely && timely <= events.ScheduleSlotsKept
		case events.TypeScheduleAnchored, events.TypeSchedulePaused, events.TypeScheduleResumed, events.TypeSettingsLoaded,
			events.TypeFeedReset, events.TypeCheckpointRecorded, events.TypeTransferStarted, events.TypeTransferProgressed, events.TypeCheckpointReleased:
			return later[m.kind] == 0
		case events.TypeDeliveryChanged, events.TypeVaultUpdated, events.TypeVaultEjected, events.TypeVaultAlarmed, events.TypeRestoresAwaited:
			return later[m.kind] == 0
		case events.TypeReplicaPaused, events.TypeReplicaResumed, events.TypeReplicaHeld, events.TypeReplicaApproved,
			events.TypeReplicaProgressed, events.TypeReplicaRejoined, events.TypeReplicaCounted:
			return later[m.kind] == 0
		case events.TypeUserSet, events.TypeRoleSet, events.TypeTokenIssued, events.TypeProfileSet, events.TypeDatasetSet:
			return live[m.version]
		case events.TypeUserDeleted, events.TypeRoleDeleted, events.TypeTokenRevoked, events.TypeProfileDeleted, events.TypeDatasetDeleted:
			return false // what it ended is dropped before it
		case events.TypeHostIdentified, events.TypeInvitationIssued, events.TypeHostPaired, events.TypeHostReported, events.TypeSystemListed,
			events.TypeEpochEntered, events.TypeHostTurned, events.TypeSentJobAccepted:
			return live[m.version]
		case events.TypeIdentityChanged, events.TypeHomeChanged, events.TypeHomePermitted, events.TypeBaseSeen, events.TypeJobsQueued, events.TypeDirectoryRead:
			return live[m.version]
		case events.TypeIdentityForgotten, events.TypeInvitationEnded, events.TypeHostUnpaired, events.TypeHostForgotten:
			return false
		case events.TypeSnapshotHeld, events.TypeSnapshotReleased, events.TypeSnapshotForgotten:
			return later[m.kind] < snapshotRecordsKept
		default:
			return true
		}
	}
}

// liveVersions returns the events of a ledger that set what still stands.
func (p *planner) liveVersions(stream string) map[uint64]bool {
	live := map[uint64]bool{}
	switch stream {
	case events.AccessStream:
		addVersions(live, p.access.Users)
		addVersions(live, p.access.Roles)
		addVersions(live, p.access.Tokens)
	case events.HostsStream:
		p.hosts.addLiveVersions(live)
	case events.RosterStream:
		p.roster.addLiveVersions(live)
	case events.ArrivalsStream:
		addVersions(live, p.arrivals.Latest)
	case events.RepositoryStream:
		addVersions(live, p.repository.Profiles)
		addVersions(live, p.repository.Datasets)
	}
	return live
}

func addVersions[K comparable, E any](versions map[uint64]bool, entries map[K]Made[E]) {
	for _, entry := range entries {
		versions[entry.Version] = true
	}
}

func (p *planner) jobDrops(keep Keep) (drops []events.Drop) {
	// A streak is the same with any other jobs left out.
	inStreak := map[string]bool{}
	for _, streak := range p.queue.streaks {
		inStreak[streak.Before], inStreak[streak.First.ID], inStreak[streak.Last.ID] = true, true, true
	}
	newestFirst := slices.SortedFunc(slices.Values(p.queue.jobs), func(a, b *Summary) int {
		return cmp.Compare(b.Position, a.Position)
	})
	finished := map[string]int{} // by kind
	for _, job := range newestFirst {
		drop, stays := events.Drop{Stream: events.JobStreamPrefix + job.ID, Last: job.Version}, true
		if job.Status.Ended() {
			finished[job.Kind]++
			rank := finished[job.Kind]
			stays = rank <= keep.Jobs || rank <= keep.RecentMax && p.now.Sub(job.Ended) < keep.Recent || inStreak[job.ID]
		}
		if stays {
			drop.Versions = p.jobs[job].superseded
		}
		if !stays || len(drop.Versions) > 0 {
			drops = append(drops, drop)
		}
	}
	slices.Reverse(drops)
	return drops
}

// A jobTrail finds the attempts of a job that only waited again. A job whose
// target is down for a year would otherwise grow for a year.
type jobTrail struct {
	start      uint64   // the version of the last attempt's start, until it waits
	waits      int      // in a row
	latest     []uint64 // the last wait past WaitsKept, and its start
	superseded []uint64
}

func (t *jobTrail) apply(event events.Event) {
	switch event.Payload.(type) {
	case *events.JobStepStarted, *events.JobUndoStarted:
		t.start = event.Version
	case *events.JobWaiting:
		t.superseded, t.latest = append(t.superseded, t.latest...), nil
		if t.waits++; t.waits > WaitsKept {
			if t.start != 0 { // unless a trim has stopped between the two
				t.latest = append(t.latest, t.start)
			}
			t.latest = append(t.latest, event.Version)
		}
		t.start = 0
	case *events.JobStepDone, *events.JobStepFailed, *events.JobUndone, *events.JobAbortRequested, *events.JobRetried:
		t.waits, t.latest = 0, nil
	}
}
