package module

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/events"
)

func TestDecide(t *testing.T) {
	loaded := State{Run: 2, Phase: events.PhaseLoaded}
	registered := State{Run: 2, Phase: events.PhaseRegistered, Configured: true}
	initialise := Effect{Run: 2, Phase: events.PhaseInitialised}
	type payloads = []events.Payload
	for _, c := range []struct {
		name    string
		state   State
		command Command
		events  payloads
		effects []Effect
		fails   bool
	}{
		{name: "first run", command: Enter{events.PhaseLoaded}, events: payloads{&events.ModuleLoaded{Run: 1}}},
		{name: "run after a crash", state: registered, command: Enter{events.PhaseLoaded},
			events: payloads{&events.ModuleLoaded{Run: 3, Unclean: true}}},
		{name: "next phase", state: registered, command: Enter{events.PhaseInitialised}, effects: []Effect{initialise}},
		{name: "phase skipped", state: registered, command: Enter{events.PhaseConnected}, fails: true},
		{name: "phase repeated", state: registered, command: Enter{events.PhaseRegistered}, fails: true},
		{name: "success", state: registered, command: Result{Effect: initialise},
			events: payloads{&events.ModuleEntered{Phase: events.PhaseInitialised}}},
		{name: "failure", state: registered, command: Result{initialise, errors.New("broken")},
			events: payloads{&events.ModuleFailed{Phase: events.PhaseInitialised, Error: "broken"}}, fails: true},
		{name: "result of an earlier run", state: registered, command: Result{Effect: Effect{1, events.PhaseInitialised}}},
		{name: "stopped half started", state: registered, command: Enter{events.PhaseShuttingDown},
			effects: []Effect{{2, events.PhaseShuttingDown}}},
		{name: "stopped before it was configured", state: loaded, command: Enter{events.PhaseShuttingDown},
			events: payloads{&events.ModuleEntered{Phase: events.PhaseShuttingDown}}},
	} {
		got := Decide(c.state, c.command, time.Time{})
		if diff := cmp.Diff(c.events, got.Events) + cmp.Diff(c.effects, got.Effects); diff != "" || (got.Err != nil) != c.fails {
			t.Errorf("%s: error %v\n%s", c.name, got.Err, diff)
		}
	}
}
