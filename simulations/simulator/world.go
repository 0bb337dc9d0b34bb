package simulator

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/events"
)

// features is everything that is simulated. Each may use those before it.
var features = []func(*world) feature{
	newMachine, newNetwork, newJournalRules, newJobs, newSources, newOnChange, newStoreDisk, newApplication, newSnapshots, newRestores,
	newSchedules, newNotices, newErrands, newMailbox, newTrimming, newEventStore, newIndexing, newReplication, newVaults, newFleet,
	newPolicies,
}

// A feature is one part of the simulation. Any field may be left out.
type feature struct {
	// settings are lines of the host's configuration file.
	settings string
	// verbs are what scripts can say, and what seeds choose from.
	verbs []verb
	// wire adds workflows and modules to a process that is starting.
	wire func(*process)
	// observe is given each durable event once, in order.
	observe func(events.Event)
	// check looks at the rules after every step.
	check func()
	// heal ends the feature's faults.
	heal func()
	// owed names work that has yet to finish, or is "".
	owed func() string
	// conclude runs once faults have stopped and nothing is owed. It may run the world further.
	conclude func()
	// scrap ends the processes of its own, however the run has ended.
	scrap func()
}

// A world is one run of the simulation.
type world struct {
	scheduler
	ids      *rand.ChaCha8
	features []feature
	report   *Report
	// queueOptions are those of every process. A feature's constructor may change them.
	queueOptions queue.Options
	// scratch is a real directory, for what the product does with real system calls.
	scratch string
	// heartbeat is called after every step.
	heartbeat func()

	machine     *machine
	network     *network
	journal     *journalRules
	jobs        *jobs
	sources     *sources
	snapshots   *snapshots
	application *application
}

func newWorld(report *Report, scratch string, heartbeat func()) *world {
	w := &world{
		scheduler: scheduler{random: rand.New(rand.NewPCG(report.Seed, 0))},
		ids:       rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, report.Seed))),
		report:    report, scratch: scratch, heartbeat: heartbeat,
		queueOptions: queue.Options{Workers: workers},
	}
	for _, build := range features {
		w.features = append(w.features, build(w))
	}
	return w
}

// note adds a line to the trace.
func (w *world) note(format string, arguments ...any) {
	if !w.failed() {
		w.report.Trace = append(w.report.Trace, Line{w.elapsed, fmt.Sprintf(format, arguments...)})
	}
}

// violate ends the run. Only the first violation is reported, since the rest follow from it.
func (w *world) violate(format string, arguments ...any) {
	if !w.failed() {
		w.report.Violation = fmt.Sprintf(format, arguments...)
	}
}

func (w *world) failed() bool { return w.report.Violation != "" }

// runUntil runs tasks, and checks the rules after each, until a condition holds or the time is up.
func (w *world) runUntil(patience time.Duration, holds func() bool) bool {
	limit := w.elapsed + patience
	for !w.failed() && !holds() {
		if !w.runNext(limit) {
			return false
		}
		w.report.Steps++
		w.heartbeat()
		for _, f := range w.features {
			if f.check != nil {
				f.check()
			}
		}
	}
	return !w.failed()
}

// pass runs tasks for a while.
func (w *world) pass(length time.Duration) { w.runUntil(length, func() bool { return false }) }

// converge lets time pass until there is no difference, which costs too much to look for after each step.
func (w *world) converge(patience time.Duration, difference func() string) {
	const look = 20 * time.Second
	for waited := time.Duration(0); !w.failed(); waited += look {
		found := difference()
		if found == "" {
			return
		}
		if waited >= patience {
			w.violate("rule 6: after %v, %s", patience, found)
		}
		w.pass(look)
	}
}

// settleMax is far more than any back-off, even after the clock has been set back.
const settleMax = 12 * time.Hour

// settle runs until nothing is owed.
func (w *world) settle() {
	var owed string
	if !w.runUntil(settleMax, func() bool {
		for _, f := range w.features {
			if f.owed != nil {
				if owed = f.owed(); owed != "" {
					return false
				}
			}
		}
		return true
	}) {
		w.violate("rule 6: after %v, %s", settleMax, owed)
	}
}

func (w *world) heal() {
	for _, f := range w.features {
		if f.heal != nil {
			f.heal()
		}
	}
}

// conclude ends every run: the faults stop, everything finishes, and each feature shows that it still works.
func (w *world) conclude() {
	w.note("faults stop")
	w.heal()
	w.settle()
	for _, f := range w.features {
		if f.conclude != nil && !w.failed() {
			f.conclude()
			w.settle()
		}
	}
}

// scrap returns once no process is left.
func (w *world) scrap() {
	for _, f := range w.features {
		if f.scrap != nil {
			f.scrap()
		}
	}
	w.machine.scrap()
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }
