package module

import (
	"fmt"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/events"
)

// StateVersion rises whenever State or Evolve changes.
const StateVersion = 1

// errorBytesMax is where an error is cut in the journal.
const errorBytesMax = 8 << 10

// State is where a module stands in its latest run.
type State struct {
	Run        int          // counts from 1
	Phase      events.Phase // the last that it finished, or failed while stopping
	Configured bool         // if not, it has nothing to stop
}

// A Command is one of the types below that a module's entity can be sent.
type Command interface{ isCommand() }

// Enter takes the module into a phase. PhaseLoaded begins a new run.
type Enter struct{ Phase events.Phase }

// Result reports how an Effect ended.
type Result struct {
	Effect
	Err error
}

// Overdue says that the module was still not ready when time was up.
type Overdue struct{ Err error }

// An Effect is the order to call the module's method for a phase. A phase is
// attempted once in a run, so the two together are its attempt number.
type Effect struct {
	Run   int
	Phase events.Phase
}

func (Enter) isCommand()   {}
func (Result) isCommand()  {}
func (Overdue) isCommand() {}

// A Decision is what a module's entity does about a command.
type Decision = entity.Decision[Effect]

// Decide answers a command.
//
// No event comes before a phase's method is called, only after. A phase changes
// nothing that outlasts the process, so a crash leaves nothing owed; and a module
// can be stopped even when the journal takes no more.
func Decide(s State, command Command, _ time.Time) Decision {
	switch c := command.(type) {
	case Enter:
		return enter(s, c.Phase)
	case Result:
		if c.Run != s.Run || c.Phase <= s.Phase {
			return Decision{}
		}
		if c.Err != nil {
			return fail(c.Phase, c.Err)
		}
		return record(&events.ModuleEntered{Phase: c.Phase})
	case Overdue:
		return fail(events.PhaseShuttingDown, c.Err)
	default:
		return Decision{Err: fmt.Errorf("unknown command %T", c)}
	}
}

func enter(s State, phase events.Phase) Decision {
	stopping := phase >= events.PhaseShuttingDown
	switch {
	case phase == events.PhaseLoaded:
		return record(&events.ModuleLoaded{Run: s.Run + 1, Unclean: s.Run > 0 && s.Phase != events.PhaseDestroyed})
	case s.Run == 0 || phase <= s.Phase || !stopping && phase != s.Phase+1:
		return Decision{Err: fmt.Errorf("%q cannot follow %q", phase, s.Phase)}
	case stopping && !s.Configured:
		return record(&events.ModuleEntered{Phase: phase})
	default:
		return Decision{Effects: []Effect{{Run: s.Run, Phase: phase}}}
	}
}

func record(payload events.Payload) Decision { return Decision{Events: []events.Payload{payload}} }

func fail(phase events.Phase, err error) Decision {
	text := err.Error()
	decision := record(&events.ModuleFailed{Phase: phase, Error: text[:min(len(text), errorBytesMax)]})
	decision.Err = err
	return decision
}

// Evolve returns the state after an event.
func Evolve(s State, event events.Event) State {
	switch e := event.Payload.(type) {
	case *events.ModuleLoaded:
		s = State{Run: e.Run, Phase: events.PhaseLoaded}
	case *events.ModuleEntered:
		s.Phase = e.Phase
		s.Configured = s.Configured || e.Phase == events.PhaseConfigured
	case *events.ModuleFailed:
		// Stopping goes on past a failure. Starting does not.
		if e.Phase >= events.PhaseShuttingDown {
			s.Phase = e.Phase
		}
	}
	return s
}
