package events

import "fmt"

// ModuleStreamPrefix and a module's name together name the module's stream.
const ModuleStreamPrefix = "module/"

// Phase is a stage in the life of a module.
type Phase uint8

// The phases, in order. The numbers are stored.
const (
	PhaseLoaded Phase = iota + 1
	PhaseConfigured
	PhaseRegistered
	PhaseInitialised
	PhaseConnected
	PhaseRunning
	PhaseShuttingDown
	PhaseTerminated
	PhaseDestroyed
)

var phaseNames = [...]string{
	"loaded", "configured", "registered", "initialised", "connected",
	"running", "shutting down", "terminated", "destroyed",
}

func (p Phase) String() string {
	if p < PhaseLoaded || p > PhaseDestroyed {
		return fmt.Sprintf("phase %d", uint8(p))
	}
	return phaseNames[p-PhaseLoaded]
}

// ModuleLoaded begins a run of a module, whatever became of the run before.
type ModuleLoaded struct {
	Run     int
	Unclean bool // the run before never reached PhaseDestroyed
}

// ModuleEntered says that a module has done what a later phase asks of it.
type ModuleEntered struct{ Phase Phase }

// ModuleFailed says that a module could not do what a phase asks of it.
type ModuleFailed struct {
	Phase Phase
	Error string
}

// Type implements Payload.
func (*ModuleLoaded) Type() Type { return TypeModuleLoaded }

func (e *ModuleLoaded) fields(c *coder) {
	integer(c, &e.Run)
	c.bool(&e.Unclean)
}

// Type implements Payload.
func (*ModuleEntered) Type() Type { return TypeModuleEntered }

func (e *ModuleEntered) fields(c *coder) {
	integer(c, &e.Phase)
}

// Type implements Payload.
func (*ModuleFailed) Type() Type { return TypeModuleFailed }

func (e *ModuleFailed) fields(c *coder) {
	integer(c, &e.Phase)
	c.string(&e.Error)
}
