package simulator

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast/holdfast/actors/courier"
	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/failover"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/ledger"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/recovery"
	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/lifecycle"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/simulations/simdisk"
)

// A member is a machine of the fleet.
type member struct {
	fleet     *fleet
	name, key string
	life      *life // nil while it is down
	disk      *simdisk.Disk
	secrets   *memberSecrets
	// writesLeft counts down to a power cut.
	writesLeft int
	// With recovering, the next start makes its journal from journalCopy.
	journalCopy *simdisk.Disk
	recovering  bool
	memberWork
}

// A life is one run of a member's daemon.
type life struct {
	*process
	member   *member
	topology *topology.Topology
	courier  *courier.Courier
	engine   *queue.Engine
	stub     module.Stub
	started  bool
	commands int
}

func newStateDisk() *simdisk.Disk {
	return simdisk.New(simdisk.Options{CapacityBytes: diskBytes, ReservationsOnly: true})
}

func newMember(f *fleet, name, dataset string) *member {
	m := &member{fleet: f, name: name, key: fmt.Sprintf("%x", sha256.Sum256([]byte(name))), disk: newStateDisk()}
	m.secrets, m.dataset = &memberSecrets{files: map[string][]byte{}}, dataset
	m.start()
	return m
}

func (m *member) running() *life {
	if m.life == nil || !m.life.started {
		return nil
	}
	return m.life
}

func (m *member) start() {
	if m.life != nil || m.gone {
		return
	}
	l := &life{process: newProcess(m.fleet.world), member: m}
	m.life = l
	l.task(l.run)
}

// task runs work in the daemon, unless that has died by then.
func (l *life) task(work func()) {
	l.spawn(func() {
		if l.alive() {
			work()
		}
	})
}

func (m *member) crash(down time.Duration) {
	if m.life == nil {
		return
	}
	m.fleet.note("%s loses power", m.name)
	m.fleet.report.Crashes++
	m.disk = m.disk.PowerCut(pick(m.fleet.world, 0, m.fleet.random.Uint64()))
	m.secrets = &memberSecrets{files: maps.Clone(m.secrets.files)}
	m.kill()
	m.fleet.after(restartPause+down, m.start)
}

// loseJournal leaves the host its private files, and the last copy of its journal.
func (m *member) loseJournal() {
	if m.running() != nil && m.journalCopy != nil {
		m.crash(0)
		m.recovering = true
		m.fleet.forgive(m)
	}
}

func (m *member) kill() {
	if l := m.life; l != nil {
		m.life, m.fleet.commands = nil, m.fleet.commands-l.commands
		l.dead.Store(true)
		l.stop()
		m.fleet.disown(l.process)
	}
}

func (m *member) abandon() {
	m.gone = true
	m.kill()
}

func (l *life) run() {
	m := l.member
	if err := l.serve(m.secrets); err != nil && l.alive() {
		m.fleet.violate("rule 1: %s cannot start: %v", m.name, err)
	}
}

func (l *life) recoverJournal() error {
	m, made := l.member, vfs.NewMem() // a simulated disk moves nothing between directories
	copied, err := events.Open(journalDir, events.Options{FS: m.journalCopy.Copy(), Random: l.process})
	if err != nil {
		return err
	}
	defer copied.Close()
	view, err := copied.View()
	if err != nil {
		return err
	}
	defer view.Close()
	if _, err := recovery.Recover(l.ctx, journalDir, view, recovery.Options{Journal: events.Options{FS: made, Random: l.process}, Now: l.Now()}); err != nil {
		return err
	}
	m.disk, m.recovering = newStateDisk(), false
	m.fleet.note("%s recovers its journal", m.name)
	_, err = vfs.Clone(made, m.disk, "/", "/", vfs.CloneSync, vfs.CloneSkip(func(name string) bool { return strings.Contains(name, "reserve") }))
	return err
}

// openJournal makes the sync of each commit a step, as the simulated host's does.
func (l *life) openJournal() (*events.Journal, error) {
	m := l.member
	if m.recovering {
		if err := l.recoverJournal(); err != nil {
			return nil, err
		}
	}
	var opened atomic.Bool
	defer opened.Store(true)
	m.disk.Before = func(op simdisk.Op) error {
		if !opened.Load() || !l.alive() || !isCommit(op) {
			return nil
		}
		if m.writesLeft--; m.writesLeft == 0 {
			m.fleet.after(0, func() { m.crash(0) })
			l.idle(context.Background())
		} else {
			l.sleep(m.fleet.upTo(slownessNormal))
		}
		return nil
	}
	return events.Open(journalDir, events.Options{
		FS: m.disk, Random: l.process, Await: func(turn <-chan struct{}) { _ = l.await(context.Background(), turn) },
	})
}

// serve wires the parts as package host does.
func (l *life) serve(secrets *memberSecrets) error {
	m, background := l.member, context.Background()
	journal, err := l.openJournal()
	if err != nil {
		return err
	}
	defer journal.Close()
	runtime := entity.NewRuntime(journal, l.environment())
	ledgers := ledger.New(runtime)
	defer ledgers.Close(background)
	if l.topology, err = topology.New(topology.Options{
		Runtime: runtime, Ledgers: ledgers, Secrets: secrets, Transport: l, Name: m.name,
		Key: func() (string, error) { return m.key, nil }, Addresses: func() ([]string, error) { return []string{m.name + ":7420"}, nil },
	}); err != nil {
		return err
	}
	if err := l.topology.Open(l.ctx); err != nil {
		return err
	}
	l.courier = courier.New(runtime, ledgers, l.topology, l)
	roles := &failover.Failover{Runtime: runtime, Topology: l.topology, Datasets: memberDatasets{l}, Execute: l.execute}
	var kinds job.Registry
	if err := kinds.Register(append(roles.Workflows(), l.courier.Workflow())...); err != nil {
		return err
	}
	// Finished jobs are dropped at once, so that no id is left to stop a message which comes again.
	options := queue.Options{Workers: workers, TrimInterval: 40, Keep: projections.Keep{Jobs: 1, Recent: time.Nanosecond}}
	if l.engine, err = queue.New(runtime, &kinds, options); err != nil {
		return err
	}
	l.courier.Engine, roles.Engine = l.engine, l.engine
	queues := l.courier.Queues()
	modules, err := lifecycle.Start(l.ctx, runtime, lifecycle.Options{Queues: queues},
		l.engine.Module(), &letterbox{life: l}, roles.Module(), l.topology.Module(func(context.Context) (topology.Inventory, error) {
			return l.inventory(queues.Names())
		}))
	if err != nil {
		return err
	}
	if l.alive() {
		l.started = true
		m.fleet.note("%s is running", m.name)
	}
	l.idle(l.ctx)
	return modules.Stop(background)
}

// callMember has another member answer, across the network.
func callMember[T any](ctx context.Context, l *life, to topology.Peer, what string, handle func(*life) (T, error)) (none T, _ error) {
	if !l.alive() {
		return none, errKilled
	}
	type reply struct {
		value T
		err   error
	}
	f, from, answered, replies := l.member.fleet, l.member, make(chan struct{}), make(chan reply, 1)
	other := f.member(to.Name)
	answer := func(value T, err error) {
		f.network.send(other.name+"'s answer", func() {
			if !isClosed(answered) && f.reaches(other, from) {
				replies <- reply{value, err}
				close(answered)
			}
		})
	}
	f.network.send(from.name+"'s "+what, func() {
		switch theirs := other.running(); {
		case !f.reaches(from, other):
		case theirs == nil:
			answer(none, errRefusedConnection)
		default:
			theirs.task(func() {
				if value, err := handle(theirs); theirs.alive() {
					answer(value, err)
				}
			})
		}
	})
	ctx, cancel := context.WithTimeoutCause(ctx, callPatience, errNoAnswer)
	defer cancel()
	if err := l.await(ctx, answered); err != nil {
		return none, err
	}
	got := <-replies
	return got.value, got.err
}

// Join implements topology.Transport.
func (l *life) Join(ctx context.Context, to topology.Peer, request topology.JoinRequest) (topology.Welcome, error) {
	return callMember(ctx, l, to, "request to join", func(theirs *life) (topology.Welcome, error) {
		return theirs.topology.Welcome(theirs.ctx, l.member.key, request)
	})
}

// Exchange implements topology.Transport.
func (l *life) Exchange(ctx context.Context, to topology.Peer, news topology.News) (topology.News, error) {
	return callMember(ctx, l, to, "news", func(theirs *life) (topology.News, error) {
		return theirs.topology.Answer(theirs.ctx, l.member.key, news)
	})
}

// Hand implements courier.Transport.
func (l *life) Hand(ctx context.Context, to topology.Peer, envelope courier.Envelope) error {
	_, err := callMember(ctx, l, to, "job", func(theirs *life) (none struct{}, _ error) {
		from, known := theirs.topology.View().WithKey(l.member.key, topology.InSystem()...)
		if !known {
			return none, topology.ErrStranger
		}
		return none, theirs.courier.Accept(theirs.ctx, from, envelope)
	})
	return err
}

// memberSecrets are private files, each of which is written durably and whole.
type memberSecrets struct {
	mu    sync.Mutex // for when its process is dead
	files map[string][]byte
}

func (s *memberSecrets) Read(name string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if value, exists := s.files[name]; exists {
		return value, nil
	}
	return nil, fs.ErrNotExist
}

func (s *memberSecrets) Write(name string, value []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[name] = value
	return nil
}

func (s *memberSecrets) Remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.files, name)
}
