package simulator

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/holdfast/holdfast/simulations/simdisk"
)

const (
	diskBytes = 1 << 30
	// restartPause is the least that the supervisor, or the firmware, takes.
	restartPause = time.Second
	// pingInterval is how often the supervisor asks whether the host is healthy.
	pingInterval = 10 * time.Second
)

// A machine has two disks, a wall clock, and a supervisor that keeps a process running.
type machine struct {
	*world
	process            *process // nil while none runs
	stateDisk, storage *simdisk.Disk
	clockError         time.Duration
	// slowness is the longest that an operation on a disk takes.
	slowness time.Duration
	// stall holds up one write, so that other work meets whatever that has left half done.
	stall armedStall

	armed *armedCrash
	// startCrash is how many writes the next start gets to make while it opens the journal, if not 0.
	startCrash int
	// hasCrashed are told of each crash, once the disks are as it left them.
	hasCrashed []func()
	// others are the processes of further machines, which end with the run.
	others  []*process
	running sync.WaitGroup
}

type armedCrash struct {
	writesLeft int
	powerCut   bool
}

type armedStall struct {
	writesLeft int
	delay      time.Duration
}

const slownessNormal = 2 * time.Millisecond

func newMachine(w *world) feature {
	m := &machine{
		world: w, slowness: slownessNormal,
		stateDisk: simdisk.New(simdisk.Options{CapacityBytes: diskBytes, ReservationsOnly: true}),
		storage:   simdisk.New(simdisk.Options{CapacityBytes: diskBytes}),
	}
	w.machine = m
	when := func() string {
		return pick(w, "", fmt.Sprint("at-write ", 1+w.random.IntN(20)), fmt.Sprint("at-write ", 1+w.random.IntN(200)))
	}
	return feature{
		verbs: []verb{
			{name: "power-cut", weight: 5, fault: true, invent: when, do: func(a *arguments) { m.arrange(a, true) }},
			{name: "kill", weight: 3, fault: true, invent: when, do: func(a *arguments) { m.arrange(a, false) }},
			{
				name: "power-cut-while-starting", weight: 1, fault: true,
				invent: func() string { return strconv.Itoa(1 + w.random.IntN(30)) },
				do:     func(a *arguments) { m.startCrash = a.number() },
			},
			{name: "restart", weight: 1, fault: true, do: func(*arguments) { m.restart() }},
			{
				name: "slow-disk", weight: 1, fault: true,
				invent: func() string {
					return w.someTime(pick(w, 200*time.Millisecond, 2*time.Second)) + " " + w.someTime(2*time.Minute)
				},
				do: func(a *arguments) {
					m.slowness = max(a.duration(), slownessNormal)
					w.after(a.duration(), func() { m.slowness = slownessNormal })
				},
			},
			{
				name: "stall-write", weight: 6, fault: true,
				invent: func() string { return fmt.Sprint(1+w.random.IntN(60), " ", w.someTime(2*time.Minute)) },
				do:     func(a *arguments) { m.stall = armedStall{a.number(), a.duration()} },
			},
			{
				name: "clock", weight: 1, fault: true,
				invent: func() string {
					return pick(w, "+", "-") + w.someTime(pick(w, 10*time.Second, 10*time.Minute, time.Hour))
				},
				do: func(a *arguments) { m.clockError += a.duration() },
			},
		},
		heal: func() { m.armed, m.stall, m.startCrash, m.slowness = nil, armedStall{}, 0, slownessNormal },
		owed: func() string {
			if m.serving() == nil || m.process.ctx.Err() != nil || m.process.server.Journal.Refusal() != nil {
				return "the host is not running"
			}
			return ""
		},
	}
}

// now has no monotonic reading, so a jump of the clock reaches even what is safe from it on a real machine.
func (m *machine) now() time.Time {
	return time.Date(2030, time.March, 1, 12, 0, 0, 0, time.UTC).Add(m.elapsed + m.clockError)
}

// serving returns the process if it answers requests.
func (m *machine) serving() *process {
	if m.process == nil || m.process.handler == nil {
		return nil
	}
	return m.process
}

func (m *machine) start() {
	p := newProcess(m.world)
	m.process = p
	m.note("host starts")
	p.spawn(p.main)
	m.ping(p)
}

func (m *machine) ping(p *process) {
	m.after(pingInterval, func() {
		switch {
		case m.process != p:
		case p.handler != nil && p.Health() != nil:
			m.note("host is not healthy")
			m.crash(false)
		default:
			m.ping(p)
		}
	})
}

// restart is SIGTERM, and a start once the process has ended.
func (m *machine) restart() {
	if m.process != nil {
		m.process.stop()
	}
}

func (m *machine) arrange(a *arguments, powerCut bool) {
	if a.has("at-write") {
		m.armed = &armedCrash{a.number(), powerCut}
	} else {
		m.crash(powerCut)
	}
}

// write stands for the time that a write takes, in which an armed crash may come.
func (m *machine) write(p *process) (alive bool) {
	if armed := m.armed; armed != nil {
		if armed.writesLeft--; armed.writesLeft <= 0 {
			m.armed = nil
			m.after(0, func() { m.crash(armed.powerCut) })
			return p.idle(context.Background())
		}
	}
	if m.stall.writesLeft--; m.stall.writesLeft == 0 {
		return p.sleep(m.stall.delay)
	}
	return p.sleep(m.upTo(m.slowness))
}

func (m *machine) crash(powerCut bool) {
	m.report.Crashes++
	if powerCut {
		// A third of the cuts are the worst there can be.
		luck := pick(m.world, 0, m.random.Uint64(), m.random.Uint64())
		m.note("power is cut")
		m.replace(m.stateDisk.PowerCut(luck), m.storage.PowerCut(luck))
	} else {
		m.note("host is killed")
		m.replace(m.stateDisk.Copy(), m.storage.Copy())
	}
	for _, tell := range m.hasCrashed {
		tell()
	}
}

// replace ends the process, which keeps the old disks to wind down on, and starts another.
func (m *machine) replace(stateDisk, storage *simdisk.Disk) {
	m.stateDisk, m.storage = stateDisk, storage
	if m.abandon() {
		m.after(restartPause+m.upTo(pick(m.world, time.Second, time.Second, time.Minute)), m.start)
	}
}

func (m *machine) abandon() (wasRunning bool) {
	p := m.process
	if p == nil {
		return false
	}
	m.process = nil
	m.end(p)
	return true
}

func (m *machine) end(p *process) {
	p.dead.Store(true)
	p.stop()
	m.disown(p)
}

// scrap returns once no process is left.
func (m *machine) scrap() {
	m.abandon()
	for _, p := range m.others {
		m.end(p)
	}
	m.running.Wait()
}
