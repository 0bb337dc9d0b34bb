package replay_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/actors/schedule"
	"github.com/holdfast/holdfast/bridge/index"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

// A madeUpHost writes events at random. Its jobs follow the real decider.
type madeUpHost struct {
	random   *rand.Rand
	now      time.Time
	all      []events.Event
	versions map[string]uint64
	jobs     []job.State
	slots    uint64
}

func newMadeUpHost(seed uint64) *madeUpHost {
	return &madeUpHost{random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0).UTC(), versions: map[string]uint64{}}
}

func (h *madeUpHost) add(stream string, payload events.Payload) events.Event {
	h.versions[stream]++
	h.all = append(h.all, events.Event{Position: uint64(len(h.all) + 1), Stream: stream, Version: h.versions[stream], Time: h.now, Payload: payload})
	return h.all[len(h.all)-1]
}

func (h *madeUpHost) tell(n int, message job.Message) {
	for _, payload := range job.Decide(h.jobs[n], message, h.now).Events {
		h.jobs[n] = job.Evolve(h.jobs[n], h.add(fmt.Sprint("job/", n), payload))
	}
}

func (h *madeUpHost) submit(kind, dataset string) int {
	h.jobs = append(h.jobs, job.State{})
	h.tell(len(h.jobs)-1, job.Submit{Plan: job.Plan{Kind: kind, Steps: []events.JobStep{{Name: "a", Undoable: true}, {Name: "b"}}}, Dataset: dataset})
	return len(h.jobs) - 1
}

func (h *madeUpHost) attempt(n int, verdict job.Verdict) {
	h.tell(n, job.Start{Plan: &h.jobs[n].Plan})
	h.tell(n, job.Result{Attempt: h.jobs[n].Attempt, Verdict: verdict, Data: []byte{byte(len(h.all))}})
}

func oneOf[T any](h *madeUpHost, choices ...T) T { return choices[h.random.IntN(len(choices))] }

func (h *madeUpHost) step() {
	h.now = h.now.Add(time.Minute)
	name := oneOf(h, "x", "y", "z")
	if len(h.jobs) == 0 || h.random.IntN(12) == 0 {
		h.submit(oneOf(h, "backup", "prune"), name)
	}
	n := len(h.jobs) - 1 - h.random.IntN(min(len(h.jobs), 4))
	switch h.random.IntN(12) {
	case 0:
		h.tell(n, oneOf[job.Message](h, job.Abort{}, job.Retry{}, job.Start{}))
	case 1:
		for range h.random.IntN(30) {
			h.attempt(n, job.Postponed)
		}
	case 2:
		h.add("module/"+name, oneOf[events.Payload](h, &events.ModuleLoaded{Run: len(h.all)}, &events.ModuleEntered{Phase: events.PhaseConfigured},
			&events.ModuleFailed{Phase: events.PhaseTerminated}))
	case 3:
		h.add("schedule/s", oneOf[events.Payload](h, &events.ScheduleAnchored{From: h.now}, &events.SchedulePaused{}, &events.ScheduleResumed{From: h.now}))
		for range h.random.IntN(20) {
			fired := &events.ScheduleFired{Slot: h.now.AddDate(0, 0, -h.random.IntN(3)), From: h.now}
			if h.slots++; h.slots > 300 { // those before are of schema 1
				fired.Number = h.slots
			}
			h.add("schedule/s", fired)
		}
	case 4, 5:
		h.add(events.AccessStream, oneOf[events.Payload](h, &events.UserSet{Name: name}, &events.UserDeleted{Name: name}, &events.RoleSet{Name: name},
			&events.RoleDeleted{Name: name}, &events.TokenIssued{ID: name, User: oneOf(h, "x", "y")}, &events.TokenRevoked{ID: name}))
	case 6:
		h.add(events.RepositoryStream, oneOf[events.Payload](h, &events.ProfileSet{Name: name}, &events.ProfileDeleted{Name: name},
			&events.DatasetSet{Name: name}, &events.DatasetDeleted{Name: name}, &events.SettingsLoaded{}))
	case 7:
		number := uint64(len(h.all))
		h.add("feed/f", oneOf[events.Payload](h, &events.FeedReset{Version: number}, &events.CheckpointRecorded{Pending: []uint64{number}, OwedSince: h.now},
			&events.TransferStarted{Snapshot: number, Version: number}, &events.TransferProgressed{Acknowledged: number, InDoubt: true, Rejected: number},
			&events.CheckpointReleased{Snapshot: number}))
	default:
		h.attempt(n, oneOf(h, job.Succeeded, job.Succeeded, job.Errored))
	}
}

// world is everything that is folded from events.
type world struct {
	Jobs       map[string]job.State
	Details    map[string]*projections.Job
	Modules    map[string]module.State
	Schedule   schedule.State
	Feed       index.State
	Versions   map[string]uint64
	Streaks    map[projections.Subject]projections.Streak
	Access     *projections.Access
	Repository *projections.Repository
}

func worldOf(all []events.Event) world {
	queue, w := projections.NewQueue(nil), world{
		Jobs: map[string]job.State{}, Details: map[string]*projections.Job{}, Modules: map[string]module.State{}, Versions: map[string]uint64{},
		Access: projections.NewAccess(), Repository: projections.NewRepository(),
	}
	for _, event := range all {
		stream := event.Stream
		w.Versions[stream], w.Schedule = event.Version, schedule.Evolve(w.Schedule, event)
		w.Feed = index.Evolve(w.Feed, event)
		w.Access.Apply(event)
		w.Repository.Apply(event)
		if strings.HasPrefix(stream, events.ModuleStreamPrefix) {
			w.Modules[stream] = module.Evolve(w.Modules[stream], event)
		} else if queue.Apply(event) != nil {
			if w.Jobs[stream] = job.Evolve(w.Jobs[stream], event); w.Details[stream] == nil {
				w.Details[stream] = new(projections.Job)
			}
			w.Details[stream].Apply(event)
		}
	}
	w.Streaks = queue.Overview().Streaks
	return w
}

// trim applies the first so many drops, counted by version, as a trim that stops there would.
func trim(t *testing.T, all []events.Event, keep projections.Keep, budget int) []events.Event {
	t.Helper()
	drops, err := projections.Unneeded(func(yield func(events.Event, error) bool) {
		for _, event := range all {
			if !yield(event, nil) {
				return
			}
		}
	}, all[len(all)-1].Position, keep)
	if err != nil {
		t.Fatal(err)
	}
	dropped := map[string][]uint64{}
	for _, drop := range drops {
		if budget > 0 {
			dropped[drop.Stream] = drop.Versions[:min(budget, len(drop.Versions))]
			budget -= max(len(drop.Versions), 1)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(event events.Event) bool {
		versions, named := dropped[event.Stream]
		return named && (len(versions) == 0 || slices.Contains(versions, event.Version))
	})
}

const wholeTrim = 1 << 30

func TestBaseFoldsToTheSameStateWhereverATrimStops(t *testing.T) {
	keep := projections.Keep{Jobs: 1, Recent: time.Hour, RecentMax: 3}
	for seed := range uint64(8) {
		h, kept := newMadeUpHost(seed), []events.Event(nil)
		for round := range 8 {
			before, budget := len(h.all), wholeTrim
			for range 120 {
				h.step()
			}
			if round%2 == 0 {
				budget = h.random.IntN(100)
			}
			kept = trim(t, append(kept, h.all[before:]...), keep, budget)
			want, got := worldOf(h.all), worldOf(kept)
			for stream, state := range maps.Clone(want.Jobs) {
				if _, stays := got.Jobs[stream]; !stays && state.Status.Ended() {
					delete(want.Jobs, stream)
					delete(want.Details, stream)
					delete(want.Versions, stream)
				}
			}
			if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(projections.Access{}, projections.Repository{})); diff != "" {
				t.Fatalf("seed %d, round %d:\n%s", seed, round, diff)
			}
			for range 4 { // nobody retries a job that is gone
				h.submit("backup", "x")
			}
			kept = append(kept, h.all[len(h.all)-4:]...)
		}
	}
}

func TestFinishedJobsStayByCountAndAgeForEachKind(t *testing.T) {
	h := newMadeUpHost(1)
	finish := func(kind string, count int) {
		for range count {
			h.tell(h.submit(kind, ""), job.Abort{})
		}
	}
	finish("old", 5)
	h.submit("unfinished", "")
	h.now = h.now.Add(2 * time.Hour)
	finish("recent", 3)
	finish("storm", 9)
	got := map[string]int{}
	for _, state := range worldOf(trim(t, h.all, projections.Keep{Jobs: 2, Recent: time.Hour, RecentMax: 4}, wholeTrim)).Jobs {
		got[state.Plan.Kind]++
	}
	if want := map[string]int{"old": 2, "unfinished": 1, "recent": 3, "storm": 4}; !maps.Equal(got, want) {
		t.Errorf("kept %v, want %v", got, want)
	}
}

func TestBaseDoesNotGrowWithUptime(t *testing.T) {
	sizeAfter := func(days uint64) int {
		h := newMadeUpHost(1)
		owed := h.submit("vault", "x")
		for day := range days {
			h.attempt(owed, job.Postponed)
			h.add("schedule/s", &events.ScheduleFired{Number: day + 1})
			h.add("schedule/s", &events.SchedulePaused{})
			h.add("feed/f", &events.TransferProgressed{})
			h.add("module/m", &events.ModuleLoaded{})
			h.add(events.AccessStream, &events.TokenIssued{ID: fmt.Sprint(day)})
			h.add(events.AccessStream, &events.TokenRevoked{ID: fmt.Sprint(day)})
			h.add(events.RepositoryStream, &events.SettingsLoaded{})
			h.add(events.SnapshotsStream, &events.SnapshotForgotten{})
		}
		return len(trim(t, h.all, projections.Keep{}, wholeTrim))
	}
	if early, late := sizeAfter(1000), sizeAfter(2000); early != late {
		t.Errorf("%d events, and later %d", early, late)
	}
}

func TestLedgerThatMissedATrimmedDeletionStartsAgain(t *testing.T) {
	journal, err := events.OpenMemory()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	defer journal.Close()
	access := projections.NewAccess()
	for i, payload := range []events.Payload{&events.UserSet{Name: "gone"}, &events.UserDeleted{Name: "gone"}, &events.UserSet{Name: "here"}} {
		must(journal.Append(events.Write{Stream: events.AccessStream, Expected: uint64(i), Events: []events.Event{{Payload: payload}}}))
		if i == 0 {
			must(access.CatchUp(journal))
		}
	}
	drops, err := projections.Unneeded(journal.Read(0), 3, projections.Keep{})
	must(err)
	_, err = journal.Trim(3, drops)
	must(err)
	must(access.CatchUp(journal))
	if users := slices.Collect(maps.Keys(access.Users)); !slices.Equal(users, []string{"here"}) || journal.Base().Events != 1 {
		t.Errorf("users %q, from a base of %+v", users, journal.Base())
	}
}
