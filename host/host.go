// Package host puts a Holdfast together: the journal, the process queue and the API, started and stopped as modules.
//
// The process that has the journal open is the state directory's host, and serves a socket there for other commands.
package host

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"os"
	"runtime"
	"time"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/restore"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/lifecycle"
	"github.com/holdfast/holdfast/host/server"
	"github.com/holdfast/holdfast/projections"
)

// Purpose is what a host is started for. Each takes no more than it needs.
type Purpose int

const (
	// ReadStore opens no journal.
	ReadStore Purpose = iota
	// ReadJobs reads the journal, and writes nothing to it.
	ReadJobs
	// RunAlone runs jobs on a journal in memory, for a store without its state.
	RunAlone
	// RunJobs runs one command's jobs, and those of the commands that attach to it.
	RunJobs
	// ManageJobs is RunJobs for a command that submits none, and so can use a host whatever its settings are.
	ManageJobs
)

// Options say how to start a host.
type Options struct {
	Config  *config.Config
	Purpose Purpose
	Version string
	Log     *slog.Logger
}

// Host is a running host.
type Host struct {
	server  *server.Server
	api     *apiModule
	journal *events.Journal
	modules *lifecycle.Group
}

// Start starts a host. It fails with events.ErrLocked if it needs the journal and another process has that.
func Start(ctx context.Context, options Options) (_ *Host, err error) {
	settings := options.Config
	h := &Host{server: &server.Server{
		Host:   api.Host{Version: options.Version, PID: os.Getpid(), Config: api.Bytes(settings.File), Store: api.Bytes(settings.Store)},
		Config: settings,
	}}
	if h.journal, err = openJournal(options); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil && h.journal != nil {
			err = errors.Join(err, h.journal.Close())
		}
	}()
	h.server.Workspace = &workspace.Workspace{
		HostName: settings.Host.Name, State: ownState(settings.State), Workers: fileWorkers(), Now: time.Now, Random: rand.Reader,
	}
	h.api = newAPIModule(h.server, options.Log)
	switch options.Purpose {
	case ReadJobs:
		folded, err := projections.ReadQueue(h.journal)
		if err != nil {
			return nil, err
		}
		h.server.Jobs = foldedQueue{folded}
	case RunAlone, RunJobs, ManageJobs:
		return h, h.startModules(ctx, options)
	case ReadStore:
	}
	// A host that only reads has no modules, since their phases are events.
	return h, h.api.Start(ctx)
}

// fileWorkers exceeds the processors, so that they have work while some workers wait for the disk.
func fileWorkers() int { return min(max(8, 2*runtime.GOMAXPROCS(0)), 32) }

func (h *Host) startModules(ctx context.Context, options Options) (err error) {
	space := h.server.Workspace
	space.HostID = h.journal.ID().String()
	var kinds job.Registry
	if err := kinds.Register(backup.Workflow(space), restore.Workflow(space)); err != nil {
		return err
	}
	entities := entity.NewRuntime(h.journal, entity.Environment{Log: options.Log})
	engine, err := queue.New(entities, &kinds, queue.Options{Mode: queue.OneCommand, Workers: options.Config.Workers})
	if err != nil {
		return err
	}
	h.server.Jobs, h.server.Engine, h.server.Journal = engine, engine, h.journal
	if options.Purpose != RunAlone {
		h.api.state = options.Config.State
	}
	h.modules, err = lifecycle.Start(ctx, entities, lifecycle.Options{}, engine.Module(), h.api)
	return err
}

type foldedQueue struct{ *projections.Queue }

func (q foldedQueue) List(filter projections.Filter) (projections.Page, error) {
	return q.Queue.List(filter), nil
}

// Dial connects to the host's API from within its own process.
func (h *Host) Dial(ctx context.Context) (net.Conn, error) { return h.api.inProcess.dial(ctx) }

// handOverAfter is how long a command whose own work is done stays for that of others, before one of them takes over.
const handOverAfter = 3 * time.Second

// Drain waits for the jobs that the host still has to run, unless another command is there to take them over.
func (h *Host) Drain(ctx context.Context) error {
	for h.server.Engine != nil {
		patience, cancel := context.WithTimeout(ctx, handOverAfter)
		err := h.server.Engine.Drain(patience)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if h.server.Followers() > 0 {
			break
		}
	}
	return nil
}

// Stop stops the host. Jobs that are running go on from their step under the next one.
func (h *Host) Stop() (err error) {
	if h.modules != nil {
		err = h.modules.Stop(context.Background())
	} else {
		err = h.api.Terminate(context.Background())
	}
	if h.journal != nil {
		err = errors.Join(err, h.journal.Close())
	}
	return err
}
