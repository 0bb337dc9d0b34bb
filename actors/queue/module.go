package queue

import (
	"context"

	"github.com/holdfast/holdfast/actors/module"
)

// Module returns the engine as a module named "queue", for a host to start and
// stop. Recovery begins when it is connected: by then every module has
// registered its kinds of job and is initialised.
func (e *Engine) Module() module.Module { return engineModule{engine: e} }

type engineModule struct {
	module.Base
	engine *Engine
}

func (engineModule) Name() string { return "queue" }

func (m engineModule) Connect(context.Context) error { return m.engine.Start() }

func (m engineModule) ShutDown(context.Context) error {
	m.engine.beginStop()
	return nil
}

func (m engineModule) Ready() bool { return m.engine.Idle() }

// Terminate does not wait for a step that has outlasted the shutdown, which the
// lifecycle has reported. Its job is left as a crash would leave it.
func (m engineModule) Terminate(ctx context.Context) error {
	if m.Ready() {
		return m.engine.Stop(ctx)
	}
	expired, cancel := context.WithCancel(ctx)
	cancel()
	_ = m.engine.Stop(expired)
	return nil
}
