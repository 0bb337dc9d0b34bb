package vault

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/store"
)

const (
	// Glance is how soon a disk that is plugged in, or a change of settings, is noticed. It costs a stat for each vault that
	// is a directory, and does not wake a sleeping disk.
	Glance = 2 * time.Second
	// auditEvery is how often each vault is compared with the journal, unless its max_age is shorter.
	auditEvery = time.Minute
	// failedPause is how long a failed update is left to a person, or to the next backup.
	failedPause = time.Hour
)

// Module returns the module with which a daemon looks after its vaults between backups, glancing at them so often.
func (s *Service) Module(every time.Duration) module.Module {
	return &lookout{Service: s, every: every, seen: map[string]*sighting{}, pruned: map[string]submitted{}}
}

type lookout struct {
	module.Base
	*Service
	every    time.Duration
	timers   module.Host
	seen     map[string]*sighting // by vault
	settings string               // their digest
	reviewed time.Time
	pruned   map[string]submitted // by sender

	running context.Context
	stop    context.CancelFunc
}

type sighting struct {
	mount          string
	audited, woken time.Time
}

func (*lookout) Name() string { return "vaults" }

func (l *lookout) Configure(_ context.Context, host module.Host) error {
	l.timers = host
	l.running, l.stop = context.WithCancel(entity.WithCaller(context.Background(), l.Name()))
	return nil
}

func (l *lookout) Start(context.Context) error { return l.timers.Post(l.Name(), module.Message{}) }

func (l *lookout) ShutDown(context.Context) error {
	l.stop()
	return nil
}

func (l *lookout) Receive(context.Context, module.Message) {
	if err := l.glance(l.running); err != nil && l.running.Err() == nil {
		l.runtime.Log.Warn("the vaults could not be looked after", "error", err)
	}
	_, _ = l.timers.After(l.runtime.UntilBeat(l.every), module.Message{}) // fails only once the host has terminated
}

func (l *lookout) glance(ctx context.Context) error {
	_, digest, err := l.host.Carried(ctx)
	changed := digest != l.settings
	if l.settings = digest; changed {
		if source, _ := l.openSource(); source != nil { // the store's faults are for backups and status to report
			err = errors.Join(err, l.carrySettings(ctx, source))
		}
	}
	err = errors.Join(err, l.host.ReleaseRestored(ctx), l.reviewSenders(ctx))
	for _, to := range l.host.Settings().Vaults {
		if l.seen[to.Name] == nil {
			l.seen[to.Name] = &sighting{}
		}
		seen, mount, now := l.seen[to.Name], l.MountOf(to.Path), l.space.Now()
		moved := changed || mount != seen.mount
		if moved || now.Sub(seen.audited).Abs() >= min(auditEvery, to.Patience()) {
			seen.mount, seen.audited = mount, now
			err = errors.Join(err, l.audit(ctx, to, seen, moved), l.assess(ctx, to))
		}
	}
	return err
}

// audit starts an update if a vault is behind. Moved says that its disk or the settings have changed since the last look.
func (l *lookout) audit(ctx context.Context, to config.Vault, seen *sighting, moved bool) error {
	at, err := l.look(ctx, to)
	if err == nil && at.Absent {
		_, err = l.condition(ctx, to.Name, Eject{Vault: to.Name})
	}
	source, _ := l.openSource()
	if err != nil || source == nil {
		return err
	}
	behind, err := l.isBehind(ctx, source, to, at)
	if err != nil {
		return err
	}
	active, err := l.updates(to.Name, projections.Queued, projections.Running, projections.Waiting)
	now := l.space.Now()
	switch {
	case err != nil:
		return err
	case len(active) > 0:
		if moved && active[0].Status == projections.Waiting {
			return l.Engine.Hurry(ctx, active[0])
		}
		return nil
	case !behind || at.IsAway() || at.Failure != "" && !moved && now.Sub(seen.woken).Abs() < failedPause:
		return nil
	default:
		seen.woken = now
		return l.wake(ctx, to.Name)
	}
}

// isBehind also makes up for any checkpoint that was missed.
func (l *lookout) isBehind(ctx context.Context, source *store.Store, to config.Vault, at Presence) (behind bool, err error) {
	visit, used := at.Visit(at.Disk), false
	for _, keeping := range l.host.SentTo(to.Name) {
		here, err := list(source, to, keeping)
		if err != nil || len(here.Numbers) == 0 {
			continue
		}
		delivery, err := l.owe(ctx, to, here.Dataset)
		if err != nil {
			return false, err
		}
		used, behind = true, behind || delivery.Progress(at.Disk).Listing != here.digest
	}
	return behind || used && (visit.Settings != l.settings || isFreeingDue(visit, l.space.Now())), nil
}
