package module

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/events"
)

// A Set is the module entities of one host. An entity's id is its module's name.
type Set = entity.Set[State, Command, Effect]

// NewSet returns a host's module entities. find returns the module of a name, and
// the Host to give it.
func NewSet(runtime *entity.Runtime, find func(name string) (Module, Host)) *Set {
	return entity.NewSet(runtime, entity.Kind[State, Command, Effect]{
		StreamPrefix: events.ModuleStreamPrefix,
		StateVersion: StateVersion,
		Decide:       Decide,
		Evolve:       Evolve,
		Perform: func(ctx context.Context, name string, effect Effect) (result Command) {
			defer func() {
				if reason := recover(); reason != nil {
					runtime.Log.Error("module panicked", "module", name, "reason", reason, "stack", string(debug.Stack()))
					result = Result{effect, fmt.Errorf("panic: %v", reason)}
				}
			}()
			module, host := find(name)
			return Result{effect, call(ctx, module, host, effect.Phase)}
		},
	})
}

func call(ctx context.Context, module Module, host Host, phase events.Phase) error {
	switch phase {
	case events.PhaseConfigured:
		return module.Configure(ctx, host)
	case events.PhaseRegistered:
		return module.Register(ctx)
	case events.PhaseInitialised:
		return module.Initialise(ctx)
	case events.PhaseConnected:
		return module.Connect(ctx)
	case events.PhaseRunning:
		return module.Start(ctx)
	case events.PhaseShuttingDown:
		return module.ShutDown(ctx)
	case events.PhaseTerminated:
		return module.Terminate(ctx)
	case events.PhaseDestroyed:
		return module.Destroy(ctx)
	default:
		return fmt.Errorf("a module has no method for %q", phase)
	}
}
