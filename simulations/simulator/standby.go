package simulator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/replica"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/lifecycle"
	"github.com/holdfast/holdfast/simulations/simdisk"
	"github.com/holdfast/holdfast/storage/scan"
)

const liveDataset = "live"

// A standbyHost is a second machine, which runs only the receiving side of replication.
type standbyHost struct {
	*world
	copy    string
	process *process
	service *replica.Service // nil unless it takes connections
	disk    *simdisk.Disk
	indexes indexDisk
	// lingering counts the dead processes that may still touch the copy.
	lingering atomic.Int32
	// epoch is the standby's. The primary's is 0.
	epoch atomic.Uint64
	// stirred says that it has answered since the copy was last looked at.
	stirred bool
}

// An indexDisk holds a replica's index, which no crash leaves as it was.
type indexDisk struct{ current, atStart *simdisk.Disk }

func newIndexDisk() *simdisk.Disk { return simdisk.New(simdisk.Options{CapacityBytes: diskBytes}) }

func (d *indexDisk) open() *simdisk.Disk {
	if d.current == nil {
		d.current = newIndexDisk()
	}
	d.atStart = d.current.Copy()
	return d.current
}

// crash leaves the index stale, or loses it.
func (d *indexDisk) crash(w *world) {
	if d.current = nil; d.atStart != nil && w.percent(70) {
		d.current = d.atStart.Copy()
	}
}

func (s *standbyHost) start() {
	if s.lingering.Load() > 0 {
		s.after(restartPause, s.start)
		return
	}
	p, disk, indexes := newProcess(s.world), s.disk, s.indexes.open()
	s.process = p
	s.machine.others = append(s.machine.others, p)
	s.lingering.Add(1)
	p.spawn(func() {
		defer s.lingering.Add(-1)
		if err := s.serve(p, disk, indexes); p.alive() {
			s.violate("rule 1: the standby has stopped: %v", err)
		}
	})
}

func (s *standbyHost) serve(p *process, disk, indexes *simdisk.Disk) error {
	background := context.Background()
	journal, err := events.Open(journalDir, events.Options{FS: disk, Random: p, Await: func(turn <-chan struct{}) { _ = p.await(background, turn) }})
	if err != nil {
		return err
	}
	defer journal.Close()
	runtime := entity.NewRuntime(journal, p.environment())
	service := replica.New(replica.Options{
		Runtime: runtime, Workspace: &workspace.Workspace{Workers: 1}, Settings: standbySettings{s.copy}, Peers: standbyPeers{s},
		State: filepath.Join(s.scratch, "standby-state"), IndexDisk: indexes,
	})
	defer service.Close(background)
	modules, err := lifecycle.Start(p.ctx, runtime, lifecycle.Options{}, service.Modules()...)
	if err != nil {
		return err
	}
	if p.alive() {
		s.service, s.stirred = service, true
		s.note("standby is running")
	}
	p.idle(p.ctx)
	return modules.Stop(background)
}

// crash takes the journal through a power cut. The copy is real files, and is as a kill leaves it.
func (s *standbyHost) crash() {
	p := s.process
	if p == nil {
		return
	}
	s.note("standby is killed")
	s.disk, s.process, s.service = s.disk.PowerCut(s.random.Uint64()), nil, nil
	s.indexes.crash(s.world)
	s.machine.end(p)
	s.after(restartPause+s.upTo(pick(s.world, time.Second, time.Minute)), s.start)
}

type standbySettings struct{ path string }

func (standbySettings) Plans() []replica.Plan { return nil }

func (s standbySettings) Replicas() []config.Replica {
	return []config.Replica{{Dataset: liveDataset, Path: s.path}}
}

func (standbySettings) Store() workspace.Location {
	return workspace.Location{Path: storeDir, MinFree: new(uint64(0))}
}

type standbyPeers struct{ *standbyHost }

func (s standbyPeers) Standing() replica.Standing {
	return replica.Standing{Receives: true, Paired: true, Epoch: s.epoch.Load()}
}

func (standbyPeers) Receiver(string) (replica.Host, bool) { return replica.Host{}, false }

func (standbyPeers) Dial(context.Context, replica.Host) (io.ReadWriteCloser, error) {
	return nil, errors.ErrUnsupported
}

func (s standbyPeers) Admit(_ replica.Host, _ string, epoch uint64) error {
	if epoch < s.epoch.Load() {
		return fmt.Errorf("epoch %d is over", epoch)
	}
	return nil
}

// primarySide is the settings and the network of the simulated host's replication.
type primarySide struct {
	*replication
	process *process
}

func (s primarySide) Plans() []replica.Plan {
	if !s.sending.Load() {
		return nil
	}
	return []replica.Plan{{
		Dataset: liveDataset, Source: scan.Source{Paths: []string{s.files.root}}, Store: s.Store(),
		Guard: config.Guard{MinFiles: 4, Percent: 60, MaxFiles: 1000}, Replication: config.Replication{Compress: new(false)},
	}}
}

func (primarySide) Replicas() []config.Replica { return nil }

func (primarySide) Store() workspace.Location { return workspace.Location{Path: storeDir} }

func (primarySide) Standing() replica.Standing { return replica.Standing{Sends: true, Paired: true} }

func (primarySide) Receiver(string) (replica.Host, bool) {
	return replica.Host{Key: "standby", Name: "standby"}, true
}

func (primarySide) Admit(replica.Host, string, uint64) error { return errors.ErrUnsupported }

func (s primarySide) Dial(context.Context, replica.Host) (io.ReadWriteCloser, error) {
	if !s.process.sleep(delayNormal) {
		return nil, errKilled
	}
	standby := s.standby
	if standby.service == nil || s.elapsed < s.network.partitionEnds {
		return nil, errNoAnswer
	}
	p, service := standby.process, standby.service
	near, far := connect(s.process, p)
	far.wrote = func() { standby.stirred = true }
	p.spawn(func() { service.Accept(p.ctx, far, replica.Host{Key: "primary", Name: "primary"}) })
	return near, nil
}
