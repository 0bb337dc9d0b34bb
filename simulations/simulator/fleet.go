package simulator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/actors/failover"
	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/events"
)

// A fleet is two systems, each a server and a satellite, beside the simulated host. They run the real topology, courier
// and failover on journals of their own. The verb "fleet" starts and pairs them; member.go is one of them, and
// fleetwork.go has their work and its rules.
type fleet struct {
	*world
	members []*member
	// cut holds, for a pair of hosts, when they can reach each other again.
	cut map[[2]*member]time.Duration
	// commands are under way.
	commands int
	fleetWork
}

var memberNames = []string{"a", "a1", "b", "b1"}

func newFleet(w *world) feature {
	f := &fleet{world: w, cut: map[[2]*member]time.Duration{}}
	on := func(do func(*member, *arguments)) func(*arguments) {
		return func(a *arguments) {
			if name := a.oneOf(memberNames...); f.members == nil {
				w.violate("script: there is no fleet")
			} else {
				do(f.member(name), a)
			}
		}
	}
	return feature{
		verbs: []verb{
			{name: "fleet", do: func(*arguments) { f.assemble() }},
			{name: "fleet-explore", do: func(a *arguments) { f.explore(a.duration()) }},
			{name: "promote", do: on(func(m *member, _ *arguments) { f.promote(m) })},
			{name: "demote", do: on(func(m *member, _ *arguments) { f.command(m, "demote", failover.DemoteSystem) })},
			{name: "rejoin", do: on(func(m *member, _ *arguments) { f.command(m, "rejoin", failover.RejoinSystem) })},
			{name: "serve", do: on(func(m *member, _ *arguments) { f.write(m) })},
			{name: "send", do: on(func(m *member, _ *arguments) { f.post(m) })},
			{name: "send-each-second", do: on(func(m *member, a *arguments) {
				for range a.number() {
					f.post(m)
					w.pass(time.Second)
				}
			})},
			{name: "crash", do: on(func(m *member, a *arguments) { m.crash(a.duration()) })},
			{name: "crash-at-write", do: on(func(m *member, a *arguments) { m.writesLeft = a.number() })},
			{name: "copy-journal", do: on(func(m *member, _ *arguments) { m.journalCopy = m.disk.PowerCut(0) })},
			{name: "lose-journal", do: on(func(m *member, _ *arguments) { m.loseJournal() })},
			{name: "cut", do: on(func(m *member, a *arguments) {
				other, until := f.member(a.oneOf(memberNames...)), w.elapsed+a.duration()
				f.cut[[2]*member{m, other}], f.cut[[2]*member{other, m}] = until, until
			})},
		},
		check: f.check,
		heal: func() {
			clear(f.cut)
			for _, m := range f.members {
				w.report.Outlasted, m.writesLeft = w.report.Outlasted || m.writesLeft > 0, 0
			}
		},
		owed:     f.owed,
		conclude: f.conclude,
		scrap: func() {
			for _, m := range f.members {
				m.abandon()
			}
		},
	}
}

func (f *fleet) member(name string) *member { return f.members[slices.Index(memberNames, name)] }

func (f *fleet) reaches(from, to *member) bool { return f.elapsed >= f.cut[[2]*member{from, to}] }

// assemble places the two datasets differently in each system.
func (f *fleet) assemble() {
	for i, dataset := range []string{"mail", "projects", "projects", "mail"} {
		f.members = append(f.members, newMember(f, memberNames[i], dataset))
	}
	f.member("a").serving, f.member("a1").serving = true, true
	f.pair(f.member("a"), f.member("a1"), topology.Satellite)
	f.pair(f.member("b"), f.member("b1"), topology.Satellite)
	f.pair(f.member("a"), f.member("b"), topology.Counterpart)
	f.after(0, f.replicate)
	f.settle()
	f.note("fleet is assembled")
}

func (f *fleet) pair(inviter, joiner *member, as topology.Relation) {
	var token topology.Token
	f.insist(inviter, "invite", func(ctx context.Context, t *topology.Topology) (err error) {
		token, err = t.Invite(ctx, topology.Offer{Relation: as})
		return err
	})
	f.insist(joiner, "join", func(ctx context.Context, t *topology.Topology) error {
		_, err := t.Join(ctx, token)
		return err
	})
}

// insist repeats a command until it succeeds.
func (f *fleet) insist(m *member, name string, do func(context.Context, *topology.Topology) error) {
	const attemptsMax = 100
	succeeded := false
	for attempt := 0; !succeeded && !f.failed(); attempt++ {
		f.runUntil(time.Hour, func() bool { return m.running() != nil })
		f.commandThen(m, name, do, func(err error) { succeeded = err == nil })
		if f.runUntil(time.Hour, func() bool { return f.commands == 0 }); attempt == attemptsMax {
			f.violate("rule 6: %s on %s fails again and again", name, m.name)
		}
	}
}

func (f *fleet) command(m *member, name string, do func(context.Context, *topology.Topology) error) {
	f.commandThen(m, name, do, func(error) {})
}

// commandThen runs an administrator's command on a host, if that is up.
func (f *fleet) commandThen(m *member, name string, do func(context.Context, *topology.Topology) error, then func(error)) {
	life := m.running()
	if life == nil {
		return
	}
	f.commands, life.commands = f.commands+1, life.commands+1
	life.task(func() {
		if err := do(life.ctx, life.topology); life.alive() {
			f.commands, life.commands = f.commands-1, life.commands-1
			f.note("%s on %s: %v", name, m.name, outcomeOf(err))
			then(err)
		}
	})
}

func outcomeOf(err error) string {
	if err == nil {
		return "done"
	}
	return strings.ReplaceAll(err.Error(), "\n", "; ")
}

func promoteSystem(ctx context.Context, t *topology.Topology) error {
	_, err := failover.PromoteSystem(ctx, t, false)
	return err
}

func (f *fleet) promote(m *member) { f.command(m, "promote", promoteSystem) }

// explore makes up commands and faults, with no regard for what is wise.
func (f *fleet) explore(length time.Duration) {
	for end := f.elapsed + length; f.elapsed < end && !f.failed(); {
		host, server := pick(f.world, memberNames...), pick(f.world, "a", "b")
		f.play(pick(f.world,
			"serve "+host, "serve "+host, "serve "+host, "send "+host, "send "+host, "send "+host,
			"promote "+server, "demote "+server, "rejoin "+server, "rejoin "+server,
			"crash "+host+" "+f.someTime(20*time.Second), fmt.Sprint("crash-at-write ", host, " ", 1+f.random.IntN(12)),
			"cut "+host+" "+pick(f.world, memberNames...)+" "+f.someTime(time.Minute),
			pick(f.world, "copy-journal ", "copy-journal ", "lose-journal ")+host,
			pick(f.world, "bad-network 20 30 "+f.someTime(20*time.Second)+" 20s", "serve "+host, "send "+host),
		))
		f.pass(f.upTo(pick(f.world, 20*time.Millisecond, 300*time.Millisecond, 2*time.Second, 10*time.Second)))
	}
}

// owed waits for every host to have the same view, and no job left.
func (f *fleet) owed() string {
	if f.commands > 0 {
		return "a command has not ended"
	}
	for _, m := range f.members {
		life := m.running()
		if life == nil {
			return m.name + " is not running"
		}
		view := life.topology.View()
		for _, other := range f.members {
			if other.running() == nil {
				continue
			}
			theirs, key := other.running().topology.View(), other.key
			if view.Report(key).Version != theirs.Report(key).Version || view.Report(key).Version == 0 || view.Epoch.Event != theirs.Epoch.Event ||
				view.Systems[key].Event.Version != theirs.Systems[key].Event.Version {
				return fmt.Sprintf("the replica views of %s and %s differ", m.name, other.name)
			}
		}
		overview, _ := life.engine.Overview() // only a stopped engine has none
		if overview.Unfinished() > 0 || view.Standing().Doubtful {
			return m.name + " has jobs left, or doubts its epoch"
		}
		if end, _ := view.ReplicaOn(m.key, m.dataset); end.Progress.Whole != m.whole {
			return m.name + " has not reported its replica"
		}
	}
	return f.workOwed()
}

// conclude does what "status" would tell an administrator to, until one system serves and the other stands by.
func (f *fleet) conclude() {
	const roundsMax = 8
	for round := 0; f.members != nil && !f.failed(); round++ {
		f.pass(topology.Heartbeat)
		f.settle()
		if f.failed() || !f.administer() {
			break
		}
		if round == roundsMax {
			f.violate("rule 6: the fleet still needs a person")
		}
	}
	if f.members != nil && !f.failed() {
		f.checkOutcome()
	}
	// The features after this one would only have it idle for hours.
	for _, m := range f.members {
		m.abandon()
	}
	f.members = nil
}

func (f *fleet) administer() (needed bool) {
	for _, m := range f.members {
		life := m.running()
		view := life.topology.View()
		found, err := life.engine.Get(failover.JobID(view))
		switch isServer := !view.IsSatellite(); {
		case isServer && view.Standing().Role == events.RoleDeposed:
			f.insist(m, "rejoin", failover.RejoinSystem)
		case err == nil && failover.IsStuck(found.Status):
			f.insist(m, "retry", func(ctx context.Context, _ *topology.Topology) error { return life.engine.Retry(ctx, found.ID) })
		case isServer && view.Epoch.Event.Yielded && view.Epoch.Event.System == m.key:
			f.insist(m, "promote", promoteSystem)
		default:
			continue
		}
		return true
	}
	return false
}

var errRefusedConnection = errors.New("connection refused")
