package simulator

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/actors/replica"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/simulations/simdisk"
	"github.com/holdfast/holdfast/storage/watch"
)

// replication has the host send a dataset of real files to a standby. Its beats cost steps, so it runs only for the
// times that "replicate TIME" gives, and to conclude.
type replication struct {
	*world
	files   *liveFiles
	standby *standbyHost
	indexes indexDisk
	// service is that of the process sender.
	service *replica.Service
	sender  *process

	begun   bool
	sending atomic.Bool
	until   time.Duration
	// approving says that a person approves whatever the guard holds, sooner or later.
	approving bool
	// drifted are the paths that were changed on the standby since a wait last began, and drifts counts such changes.
	drifted map[string]int
	drifts  int
	// fenced is what the copy held when the standby entered a later epoch.
	fenced map[string]liveVersion
	// clockSet says that the times of edits are no longer in order.
	clockSet bool
}

func newReplication(w *world) feature {
	r := &replication{
		world: w, approving: true, drifted: map[string]int{},
		files:   &liveFiles{world: w, root: filepath.Join(w.scratch, "live"), history: map[string][]liveEdit{}},
		standby: &standbyHost{world: w, copy: filepath.Join(w.scratch, "replica"), disk: simdisk.New(simdisk.Options{CapacityBytes: diskBytes, ReservationsOnly: true})},
	}
	w.machine.hasCrashed = append(w.machine.hasCrashed, func() { r.indexes.crash(w) })
	somePath := func() string { return pick(w, livePaths...) }
	path := func(a *arguments) string { return a.oneOf(livePaths...) }
	verbs := []verb{
		{name: "live-write", invent: somePath, do: func(a *arguments) { r.files.write(path(a), false) }},
		{name: "live-write-unseen", invent: somePath, do: func(a *arguments) { r.files.write(path(a), true) }},
		{name: "live-remove", invent: somePath, do: func(a *arguments) { r.files.remove(path(a)) }},
		{name: "live-rename", invent: func() string { return somePath() + " " + somePath() }, do: func(a *arguments) { r.files.rename(path(a), path(a)) }},
		{name: "live-write-synced", do: func(*arguments) { r.writeSynced() }},
		{name: "replica-wait", do: func(*arguments) { r.wait() }},
		{name: "replica-pause", invent: func() string { return w.someTime(20 * time.Second) }, do: func(a *arguments) { r.pause(a.duration()) }},
		{name: "standby-kill", do: func(*arguments) { r.standby.crash() }},
		{name: "standby-drift", invent: somePath, do: func(a *arguments) { r.drift(path(a)) }},
		{name: "standby-epoch", invent: func() string { return w.someTime(20 * time.Second) }, do: func(a *arguments) { r.fence(a.duration()) }},
	}
	busy := append([]verb{verbs[0], verbs[0], verbs[0], verbs[0], verbs[5]}, verbs...)
	return feature{
		verbs: append(verbs,
			verb{name: "replicate", do: func(a *arguments) { r.replicate(a.duration()) }},
			verb{name: "replica-approve", do: func(*arguments) { r.approve() }},
			verb{name: "nobody-approves", do: func(*arguments) { r.approving = false }},
			verb{name: "standby-has", do: func(a *arguments) { r.requireFiles(a.number()) }},
			verb{
				name: "replicate-busily", weight: 1, fault: true, invent: func() string { return w.someTime(time.Minute) },
				do: func(a *arguments) { r.replicate(a.duration()); r.keepBusy(busy) },
			},
		),
		wire: r.wire, check: r.check, conclude: r.conclude,
		observe: func(event events.Event) {
			if event.Payload.Type() == events.TypeReplicaHeld && r.approving {
				w.after(w.upTo(5*time.Second), r.approve)
			}
		},
		heal: func() { r.until = min(r.until, w.elapsed) },
	}
}

func (r *replication) wire(p *process) {
	if !r.begun {
		return
	}
	if version, _ := readLive(r.files.root, largePath); version != r.files.current(largePath) {
		r.files.record(largePath, watch.Altered, true) // the last process wrote it as it died
	}
	side := primarySide{r, p}
	r.sender, r.service = p, replica.New(replica.Options{
		Runtime: p.runtime, Workspace: &workspace.Workspace{Workers: 1}, Settings: side, Peers: side, Tidy: p.server.Engine.Nudge,
		State: filepath.Join(r.scratch, "primary-state"), IndexDisk: r.indexes.open(), StampClock: func() time.Time { return time.Time{} },
		Watch: func(options watch.Options) (replica.Watcher, error) {
			if !p.alive() {
				return nil, errKilled
			}
			r.files.watcher, r.files.report = p, options.Report
			options.Report("", watch.Tree)
			return r.files, nil
		},
	})
	p.modules = append(p.modules, r.service.Modules()...)
}

func (r *replication) replicate(length time.Duration) {
	if !r.begun {
		r.begun = true
		r.files.must(os.MkdirAll(filepath.Join(r.files.root, "dir"), 0o700))
		for _, path := range livePaths {
			r.files.write(path, false)
		}
		r.standby.start()
		r.machine.restart()
	}
	r.until = max(r.until, r.elapsed+length)
	r.setSending(true)
	r.after(length, r.stopIfDue)
}

func (r *replication) stopIfDue() {
	if r.elapsed >= r.until {
		r.setSending(false)
	}
}

func (r *replication) setSending(sending bool) {
	if r.sending.Store(sending); r.sender != nil && r.sender.alive() {
		r.service.RefreshSoon()
	}
}

// keepBusy says verbs of its own beside the script's, since those come too seldom to meet a transfer.
func (r *replication) keepBusy(verbs []verb) {
	if r.elapsed >= r.until {
		return
	}
	v := pick(r.world, verbs...)
	line := v.name
	if v.invent != nil {
		line += " " + v.invent()
	}
	r.play(line)
	r.after(r.upTo(pick(r.world, 5*time.Millisecond, 50*time.Millisecond, time.Second, 3*time.Second)), func() { r.keepBusy(verbs) })
}

// call makes a request of the host's service, once and if that is running. Only a process that lives reports back.
func (r *replication) call(act func(context.Context, *replica.Service) error, done func(error)) {
	p, service := r.sender, r.service
	if p == nil || r.machine.serving() != p {
		done(errKilled)
		return
	}
	p.spawn(func() {
		if !p.alive() {
			return
		}
		if err := act(p.ctx, service); p.alive() {
			done(err)
		}
	})
}

func (r *replication) approve() {
	r.call(func(ctx context.Context, s *replica.Service) error { _, err := s.Approve(ctx, liveDataset); return err }, func(error) {})
}

func (r *replication) setPaused(paused bool) {
	r.call(func(ctx context.Context, s *replica.Service) error { return s.SetPaused(ctx, liveDataset, paused) }, func(error) {})
}

func (r *replication) pause(length time.Duration) {
	r.setPaused(true)
	r.after(length, func() { r.setPaused(false) })
}

func (r *replication) edits() map[string]int {
	counts := map[string]int{}
	for path, edits := range r.files.history {
		counts[path] = len(edits)
	}
	return counts
}

func (r *replication) copyOf(path string) liveVersion {
	version, err := readLive(r.standby.copy, path)
	if err != nil || !r.files.existed(version) {
		r.violate("the standby's %s is %v, which is no version that a file has had (%v)", path, version, err)
	}
	return version
}

func (r *replication) requireSince(path string, edit int, claim string) {
	if version := r.copyOf(path); r.drifted[path] == 0 && !r.files.hasHad(path, version, edit) {
		r.violate("rule 1: %s, but the standby's %s is %v, from before edit %d of %v", claim, path, version, edit, r.files.history[path])
	}
}

func (r *replication) wait() {
	edits, drifts := r.edits(), r.drifts
	r.call(func(ctx context.Context, s *replica.Service) error { return s.Drain(ctx, liveDataset) }, func(err error) {
		if err != nil {
			r.note("wait fails")
			return
		}
		r.note("wait returns")
		maps.DeleteFunc(r.drifted, func(_ string, drift int) bool { return drift <= drifts && r.drifts == drifts })
		for _, path := range livePaths {
			r.requireSince(path, edits[path], "wait has returned")
		}
	})
}

// writeSynced is a module's write to the large file.
func (r *replication) writeSynced() {
	p, edit := r.sender, 0
	r.call(func(ctx context.Context, s *replica.Service) error {
		if r.files.current(largePath) == (liveVersion{}) {
			return os.ErrNotExist
		}
		number, at := r.files.nextNumber(), pick(r.world, 0, tailOffset(largePath))
		file, err := s.Open(liveDataset, largePath, 0o600)
		if err != nil {
			return err
		}
		defer file.Close()
		if !p.alive() {
			return errKilled
		}
		if _, err := file.WriteAt(number, at); err != nil || !p.alive() {
			return errKilled
		}
		edit = r.files.record(largePath, watch.Altered, false)
		return file.Sync(ctx, replica.OnStandby)
	}, func(err error) {
		if err == nil {
			r.note("a write is synced")
			r.requireSince(largePath, edit, "Sync has returned")
		}
	})
}

// drift deletes a file on the standby. A rename there could take the gap to any path.
func (r *replication) drift(path string) {
	if r.fenced != nil || r.standby.process == nil {
		return
	}
	if err := os.Remove(filepath.Join(r.standby.copy, path)); err == nil {
		r.drifts++
		for _, each := range livePaths {
			r.drifted[each] = r.drifts
		}
	}
}

func (r *replication) copied() map[string]liveVersion {
	versions := map[string]liveVersion{}
	for _, path := range livePaths {
		if version := r.copyOf(path); version != (liveVersion{}) {
			versions[path] = version
		}
	}
	return versions
}

func (r *replication) requireFiles(count int) {
	if got := len(r.copied()); got != count {
		r.violate("script: the standby has %d files, not %d", got, count)
	}
}

// fence has the standby in a later epoch than the primary for a time.
func (r *replication) fence(length time.Duration) {
	p, service := r.standby.process, r.standby.service
	if service == nil || r.standby.epoch.Swap(1) == 1 {
		return
	}
	over := false
	p.AfterFunc(0, func() {
		if err := service.Refresh(p.ctx); p.alive() && err == nil && !over {
			r.note("standby is in a later epoch")
			r.fenced = r.copied()
		}
	})
	r.after(length, func() { r.standby.epoch.Store(0); r.fenced, over = nil, true })
}

func (r *replication) check() {
	r.clockSet = r.clockSet || r.machine.clockError != 0
	if !r.standby.stirred || r.standby.service == nil {
		return
	}
	r.standby.stirred = false
	if copied := r.copied(); r.fenced != nil && !maps.Equal(copied, r.fenced) {
		r.violate("a primary of an earlier epoch has changed the copy from %v to %v", r.fenced, copied)
	}
	for _, status := range r.standby.service.Status() {
		for _, path := range livePaths {
			if !r.clockSet && status.Whole {
				r.requireSince(path, r.files.editsBefore(path, status.CurrentAsOf), fmt.Sprint("it is current as of ", status.CurrentAsOf))
			}
		}
	}
}

// conclude asks for no wait until the copy is right, so that the scans have to get there by themselves.
func (r *replication) conclude() {
	if !r.begun {
		return
	}
	r.replicate(settleMax)
	inStep := func() bool {
		copied := r.copied()
		return !slices.ContainsFunc(livePaths, func(path string) bool { return copied[path] != r.files.current(path) })
	}
	idle := func() bool { return false }
	for round := 0; !r.failed() && (round < 3 || !inStep()); round++ {
		if round == 60 {
			r.violate("rule 6: the replica has not converged: it has %v", r.copied())
		}
		r.setPaused(false)
		r.approve()
		r.runUntil(10*time.Second, idle)
	}
	r.play("replica-wait\nawait wait")
	r.until = 0
	r.setSending(false)
}
