package simulator

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/ledger"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/schedule"
	"github.com/holdfast/holdfast/actors/vault"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/bridge/index"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/lifecycle"
	"github.com/holdfast/holdfast/host/repository"
	"github.com/holdfast/holdfast/host/server"
	"github.com/holdfast/holdfast/simulations/simdisk"
)

const (
	journalDir = "/simulated/state/journal"
	storeDir   = "/simulated/store"
	workers    = 3
)

// host is the product, wired as package host wires a daemon, but without its sockets.
type host struct {
	settings *config.Config
	runtime  *entity.Runtime
	server   server.Server
	// Features add to these.
	workflows []job.Definition
	modules   []module.Module
	// handler is nil unless the host takes requests.
	handler func() http.Handler

	stateDisk, storage *simdisk.Disk
}

// main is the life of a process.
func (p *process) main() {
	if !p.alive() {
		return
	}
	m := p.world.machine
	p.stateDisk, p.storage = m.stateDisk, m.storage
	journal, err := p.openJournal()
	if err == nil {
		defer journal.Close() // on a disk that is no longer the machine's, since it waits for Pebble's background work
		err = p.serve(journal)
	}
	if !p.alive() {
		return
	}
	// Only a disk can give a host reason to fail.
	if err != nil && p.ctx.Err() == nil && (journal == nil || journal.Refusal() == nil) && !errors.Is(err, events.ErrFull) {
		m.violate("rule 1: the host cannot start: %v", err)
	}
	m.note("host has stopped")
	m.after(0, func() {
		if m.process == p {
			m.replace(m.stateDisk.Copy(), m.storage.Copy())
		}
	})
	p.idle(context.Background())
}

func (p *process) serve(journal *events.Journal) (err error) {
	if !p.alive() {
		return errKilled
	}
	if p.settings, err = p.world.settings(); err != nil {
		return err
	}
	s, background := &p.server, context.Background()
	p.runtime = entity.NewRuntime(journal, p.environment())
	s.Process, s.Journal, s.Ledgers, s.Scheduler = p, journal, ledger.New(p.runtime), schedule.New(p.runtime, s)
	defer func() { err = errors.Join(err, s.Scheduler.Close(background), s.Ledgers.Close(background)) }()
	s.Workspace = &workspace.Workspace{
		HostID: journal.ID().String(), HostName: p.settings.Host.Name, Workers: 1, Now: p.Now, Random: p, Reclaim: s.Reclaim,
		Custody: workspace.Custody{Needed: s.NeededSnapshots, IsCurrent: s.IsCurrent, RWLocker: p.runtime.NewLock()},
	}
	if s.Repository, err = repository.New(p.settings, journal, s.Ledgers); err != nil {
		return err
	}
	s.Index = index.New(p.runtime, s.Workspace, s.Repository)
	defer func() { err = errors.Join(err, s.Index.Close(background)) }()
	s.Vaults = vault.New(p.runtime, s.Workspace, s)
	defer func() { err = errors.Join(err, s.Vaults.Close(background)) }()
	var kinds job.Registry
	if s.Engine, err = queue.New(p.runtime, &kinds, p.world.queueOptions); err != nil {
		return err
	}
	s.Jobs, s.Index.Engine, p.modules = s.Engine, s.Engine, []module.Module{s.Engine.Module()}
	for _, f := range p.world.features {
		if !p.alive() {
			return errKilled
		}
		if f.wire != nil {
			f.wire(p)
		}
	}
	if err := kinds.Register(p.workflows...); err != nil {
		return err
	}
	modules, err := lifecycle.Start(p.ctx, p.runtime, lifecycle.Options{Queues: s.Engine.Messages()}, p.modules...)
	if err != nil {
		return err
	}
	if p.alive() {
		p.handler = sync.OnceValue(s.Handler)
		p.world.note("host is running")
	}
	if p.idle(p.ctx) {
		p.handler = nil
	}
	return modules.Stop(background)
}

func (w *world) settings() (*config.Config, error) {
	text := []byte("host: {name: simulated}\nstore: " + storeDir + "\n")
	for _, f := range w.features {
		text = append(text, f.settings...)
	}
	return config.LoadText(config.Flags{State: "/simulated/state"}, "/simulated/holdfast.yaml", text)
}

// Describe implements server.Process.
func (*process) Describe() api.Host { return api.Host{Version: "simulated", Daemon: true} }

// Modules implements server.Process.
func (*process) Modules() []api.Module { return nil }

// Health implements server.Process.
func (p *process) Health() error { return p.server.Journal.Refusal() }

// Reload implements server.Process.
func (*process) Reload(context.Context) error { return errors.ErrUnsupported }

// Refused implements server.Process.
func (*process) Refused() error { return nil }
