package simulator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/actors/provision"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/api"
)

// policies is people who join, swap names, move between two satellites and leave. The network repeats and reorders the
// events about them. Nobody's files are ever lost or handed over, and in the end everybody's are where they belong.
type policies struct {
	*world
	people   map[string]*person
	present  []*person
	hosts    map[string]*homeHost
	built    map[string]bool
	sequence int64
}

type person struct {
	id, name, host string
	deleted        bool
}

var (
	personNames   = []string{"ann", "bob", "cat"}
	homeHostNames = []string{"near", "far"}
)

func newPolicies(w *world) feature {
	f := &policies{world: w, people: map[string]*person{}, hosts: map[string]*homeHost{}, built: map[string]bool{}}
	w.queueOptions.Outside = append(w.queueOptions.Outside, provision.Kind) // so that they lack workers too
	settings := []byte("policies:\n")
	for _, name := range homeHostNames {
		f.hosts[name] = &homeHost{f, map[string]*simulatedHome{}, map[string]uint64{}}
		settings = fmt.Appendf(settings, "  - {name: %s, match: {group: %[1]s}, host: %[1]s, home: '/home/{name}', on_delete: {remove_after: 5m}}\n", name)
	}
	return feature{
		settings: string(settings),
		verbs:    []verb{{name: "provision", weight: 4, do: func(*arguments) { f.invent() }}},
		wire:     f.wire,
		observe: func(event events.Event) {
			if waiting, is := event.Payload.(*events.JobWaiting); is && strings.Contains(waiting.Reason, "policies approve") {
				request(w, "POST /v1/homes/approvals", api.HomeApproval{}, nil)
			}
		},
		check:    f.check,
		conclude: f.conclude,
	}
}

func (f *policies) wire(p *process) {
	service, err := provision.New(provision.Options{
		Runtime: p.runtime, Ledgers: p.server.Ledgers, Settings: func() *config.Config { return p.settings },
		Site: func(host string) provision.Site { return homeSite{f.hosts[host], p} }, IsStandby: func() bool { return false },
	})
	if err != nil {
		if p.alive() {
			f.violate("the roster cannot be read: %v", err)
		}
		return
	}
	service.Engine, p.server.Policies = p.server.Engine, service
	register(p, service.Workflow())
	p.modules = append(p.modules, service.Module(30*time.Second))
}

func (f *policies) invent() {
	name := pick(f.world, personNames...)
	at := slices.IndexFunc(f.present, func(p *person) bool { return p.name == name })
	if at < 0 {
		joiner := &person{id: fmt.Sprint("id", len(f.people)), name: name, host: pick(f.world, homeHostNames...)}
		f.people[joiner.id], f.present = joiner, append(f.present, joiner)
		f.announce(joiner)
		return
	}
	switch one, other := f.present[at], pick(f.world, f.present...); pick(f.world, "swap", "move", "leave") {
	case "swap":
		one.name, other.name = other.name, one.name
		f.announce(other)
		f.announce(one)
	case "move":
		one.host = pick(f.world, homeHostNames...)
		f.announce(one)
	default:
		one.deleted, f.present = true, slices.Delete(f.present, at, at+1)
		f.announce(one)
	}
}

func (f *policies) announce(p *person) {
	f.sequence++
	event := api.IdentityEvent{ID: p.id, Name: p.name, UID: 2001, GID: 2001, Groups: &[]string{p.host}, Sequence: f.sequence}
	if p.deleted {
		event.Event = provision.EventDelete
	}
	f.note("person %+v", *p)
	request(f.world, "POST /v1/provisions", api.ProvisionRequest{Events: []api.IdentityEvent{event}}, nil)
}

// copiesOf returns where a person's files are, as HOST:PATH.
func (f *policies) copiesOf(p *person) (places []string) {
	for _, host := range homeHostNames {
		for path, found := range f.hosts[host].homes {
			if found.id == p.id && found.contents == "files of "+p.id {
				places = append(places, host+":"+path)
			}
		}
	}
	slices.Sort(places)
	return places
}

func (f *policies) check() {
	for _, p := range f.present {
		if f.built[p.id] && len(f.copiesOf(p)) == 0 {
			f.violate("rule 5: the files of %s are lost", p.id)
		}
	}
}

// conclude first repairs, since a seed may have aborted any job.
func (f *policies) conclude() {
	if len(f.people) == 0 {
		return
	}
	if slices.ContainsFunc(f.jobs.all, func(t *trackedJob) bool { return t.Kind == provision.Kind && t.outcome != events.OutcomeDone }) {
		f.note("homes are repaired")
		for _, id := range slices.Sorted(maps.Keys(f.people)) {
			f.announce(f.people[id])
		}
		f.settle()
	}
	var wrong string
	if !f.runUntil(2*time.Hour, func() bool {
		wrong = ""
		for _, id := range slices.Sorted(maps.Keys(f.people)) {
			p := f.people[id]
			if places := f.copiesOf(p); p.deleted && len(places) > 0 || !p.deleted && !slices.Equal(places, []string{p.host + ":" + p.name}) {
				wrong = fmt.Sprintf("the files of %+v are at %q", *p, places)
			}
		}
		return wrong == ""
	}) {
		f.violate("rule 6: %s", wrong)
	}
}
