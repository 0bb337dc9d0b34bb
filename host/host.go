// Package host puts a Holdfast together: the journal, the process queue, the scheduler and the API, started and stopped
// as modules.
//
// The process that has the journal open is the state directory's host, and serves a socket there for other commands.
package host

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/ledger"
	"github.com/holdfast/holdfast/actors/lookout"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/actors/notify"
	"github.com/holdfast/holdfast/actors/provision"
	"github.com/holdfast/holdfast/actors/prune"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/schedule"
	"github.com/holdfast/holdfast/actors/vault"
	"github.com/holdfast/holdfast/actors/verify"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/bridge/index"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/lifecycle"
	"github.com/holdfast/holdfast/host/monitor"
	"github.com/holdfast/holdfast/host/repository"
	"github.com/holdfast/holdfast/host/secret"
	"github.com/holdfast/holdfast/host/server"
	"github.com/holdfast/holdfast/projections"
)

// Purpose is what a host is started for. Each takes no more than it needs.
type Purpose int

const (
	// ReadStore opens no journal.
	ReadStore Purpose = iota
	// ReadJournal reads the journal, and writes nothing to it.
	ReadJournal
	// RunAlone runs jobs on a journal in memory, for a store without its state.
	RunAlone
	// RunJobs runs one command's jobs, and those of the commands that attach to it.
	RunJobs
	// Manage is RunJobs for a command that submits none, and so can use a host whatever its settings are.
	Manage
	// Serve is a daemon.
	Serve
)

// Options say how to start a host.
type Options struct {
	Config  *config.Config
	Purpose Purpose
	Version string
	Log     *slog.Logger

	// A daemon also runs Modules, and tells InForce of its settings once it has started and after each reload.
	Modules *module.Registry
	InForce func(settings *config.Config, refusal error)
	// Refused is why an earlier host of this daemon kept Config in place of the file.
	Refused error
}

// Host is a running host.
type Host struct {
	options Options
	started time.Time
	server  *server.Server
	api     *apiModule
	monitor *monitor.Monitor
	files   *lookout.Files

	reloading sync.Mutex

	mu      sync.Mutex
	modules *lifecycle.Group
	refused error
}

// Start starts a host. It fails with events.ErrLocked if it needs the journal and another process has that.
func Start(ctx context.Context, options Options) (*Host, error) {
	journal, err := openJournal(options)
	if err != nil {
		rescue(options, err)
		return nil, err
	}
	h := &Host{options: options, started: time.Now(), refused: options.Refused}
	h.server = &server.Server{Process: h, Journal: journal, Workspace: &workspace.Workspace{
		HostName: options.Config.Host.Name, State: ownState(options.Config.State), Workers: fileWorkers(), Now: time.Now, Random: rand.Reader,
		Custody: workspace.Custody{RWLocker: new(sync.RWMutex)},
	}}
	h.reachVaults()
	h.api = newAPIModule(h.server, options)
	err = h.start(ctx)
	if rescue(options, err); err != nil {
		return nil, errors.Join(err, h.close())
	}
	h.reloading.Lock() // the API is open already
	defer h.reloading.Unlock()
	h.reportInForce()
	return h, nil
}

// fileWorkers exceeds the processors, so that they have work while some workers wait for the disk.
func fileWorkers() int { return min(max(8, 2*runtime.GOMAXPROCS(0)), 32) }

// start gives a host that only reads no modules, since their phases are events.
func (h *Host) start(ctx context.Context) (err error) {
	s, settings := h.server, h.options.Config
	if s.Journal == nil {
		if s.Repository, err = repository.New(settings, nil, nil); err != nil {
			return err
		}
		return h.api.Start(ctx)
	}
	entities := entity.NewRuntime(s.Journal, entity.Environment{Log: h.options.Log})
	s.Ledgers, s.Scheduler = ledger.New(entities), schedule.New(entities, s)
	s.Workspace.HostID, s.Workspace.Reclaim = s.Journal.ID().String(), s.Reclaim
	s.Workspace.Custody.Needed, s.Workspace.Custody.IsCurrent = s.NeededSnapshots, s.IsCurrent
	if s.Repository, err = repository.New(settings, s.Journal, s.Ledgers); err != nil {
		return err
	}
	s.Index = index.New(entities, s.Workspace, s.Repository)
	s.Vaults = vault.New(entities, s.Workspace, s)
	if s.Access, err = access.New(s.Journal, s.Ledgers, secret.In(settings.State), time.Now); err != nil {
		return err
	}
	if err := h.openTopology(ctx, entities); err != nil {
		return err
	}
	if err := h.openPolicies(entities); err != nil {
		return err
	}
	if h.options.Purpose != ReadJournal {
		return h.startModules(ctx, entities)
	}
	folded, err := projections.ReadQueue(s.Journal)
	if err != nil {
		return err
	}
	s.Jobs = foldedQueue{folded}
	return h.api.Start(ctx)
}

func (h *Host) startModules(ctx context.Context, entities *entity.Runtime) (err error) {
	s, space := h.server, h.server.Workspace
	s.Agent = h.newAgent(entities)
	h.followChanges(entities)
	var kinds job.Registry
	recipients := func() []config.Notify { return h.settings().Notify }
	if err := kinds.Register(
		h.backupWorkflow(), h.restoreWorkflow(), prune.Workflow(space, h.trimForgottenViews), verify.Workflow(space),
		notify.Workflow(recipients, space.Now, http.DefaultTransport), s.Index.Workflow(), s.Vaults.Workflow(), s.Vaults.PruneWorkflow(), s.Policies.Workflow(),
	); err != nil {
		return err
	}
	if err := kinds.Register(h.hostWorkflows(entities)...); err != nil {
		return err
	}
	mode := queue.OneCommand
	if h.options.Purpose == Serve {
		mode, s.Metrics = queue.Daemon, monitor.NewMetrics()
		if err := s.Repository.Adopt(ctx, h.options.Config); err != nil {
			return err
		}
	}
	pools := queue.Options{Mode: mode, Workers: h.options.Config.Agent.Workers, Outside: []string{index.Kind, notify.Kind, vault.Kind}}
	pools.Outside, pools.Batched = append(pools.Outside, hostKinds()...), []string{provision.Kind}
	if s.Engine, err = queue.New(entities, &kinds, pools); err != nil {
		return err
	}
	s.Jobs, s.Index.Engine, space.Checkpoint = s.Engine, s.Engine, s.Index.Checkpoint
	h.monitor = &monitor.Monitor{Runtime: entities, Engine: s.Engine, Settings: h.settings, Metrics: s.Metrics}
	s.Policies.Engine = s.Engine
	h.startVaults()

	// The API starts last and stops first, so that it never leads to a module that is not running.
	modules := []module.Module{s.Engine.Module(), s.Agent, h.monitor}
	if h.options.Purpose == Serve {
		modules = slices.Concat(append(modules, s.Scheduler, s.Lookout, s.Index.Module(), s.Vaults.Module(vault.Glance)), h.eventStoreModules(entities), h.replicaModules(entities), h.policyModules(), h.options.Modules.Modules())
	}
	modules, queues := h.withHostModules(modules)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.modules, err = lifecycle.Start(ctx, entities, lifecycle.Options{Queues: queues}, append(modules, h.api)...)
	return err
}

func (h *Host) settings() *config.Config { return h.server.Repository.Current().Config }

type foldedQueue struct{ *projections.Queue }

func (q foldedQueue) List(filter projections.Filter) (projections.Page, error) {
	return q.Queue.List(filter), nil
}

func (q foldedQueue) Overview() (projections.Overview, error) { return q.Queue.Overview(), nil }

// Dial connects to the host's API from within its own process.
func (h *Host) Dial(ctx context.Context) (net.Conn, error) { return h.api.inProcess.dial(ctx) }

// handOverAfter is how long a command whose own work is done stays for that of others, before one of them takes over.
const handOverAfter = 3 * time.Second

// Drain waits for the jobs that the host still has to run, and for the notices of how they went, unless another command
// is there to take them over.
func (h *Host) Drain(ctx context.Context) error {
	for engine := h.server.Engine; engine != nil; {
		patience, cancel := context.WithTimeout(ctx, handOverAfter)
		err := engine.Drain(patience)
		cancel()
		switch {
		case errors.Is(err, context.DeadlineExceeded) && h.server.Followers() > 0:
			return nil
		case errors.Is(err, context.DeadlineExceeded):
		case err != nil:
			return err
		default:
			if err := errors.Join(h.monitor.Announce(ctx), h.server.ReleaseRestored(ctx)); err != nil || engine.Idle() {
				return err
			}
		}
	}
	return nil
}

// Stop stops the host. Jobs that are running go on from their step under the next one.
func (h *Host) Stop() error {
	if h.modules == nil {
		return errors.Join(h.api.Terminate(context.Background()), h.close())
	}
	return errors.Join(h.modules.Stop(context.Background()), h.close())
}

func (h *Host) close() error {
	s := h.server
	if s.Journal == nil {
		return nil
	}
	if s.Peers != nil {
		s.Peers.Close()
	}
	if h.files != nil {
		defer h.files.Feeds.Close()
	}
	var err error
	if s.Index != nil {
		err = errors.Join(s.Index.Close(context.Background()), s.Vaults.Close(context.Background()))
	}
	if s.Replicas != nil {
		err = errors.Join(err, s.Replicas.Close(context.Background()))
	}
	return errors.Join(err, s.Scheduler.Close(context.Background()), s.Ledgers.Close(context.Background()), s.Journal.Close())
}
