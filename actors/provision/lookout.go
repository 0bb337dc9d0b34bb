package provision

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/home"
)

const (
	// Glance is how soon a daemon notices that a host or a file system is back.
	Glance = 2 * time.Second
	// At each glance a host is asked for at most accountsMax accounts, and for each less and less often.
	accountsMax     = 200
	accountPauseMax = 5 * time.Minute
	// sweepEvery is how often a removal that has failed is queued again.
	sweepEvery = time.Hour
	// tombstoneLife is how long a deleted identity without a home is remembered, against events that come late.
	tombstoneLife = 30 * 24 * time.Hour
)

// Module returns the module with which a daemon watches what its jobs wait for, glancing at that so often.
func (s *Service) Module(every time.Duration) module.Module {
	return &lookout{Service: s, every: every, probing: map[string]bool{}}
}

type lookout struct {
	module.Base
	*Service
	every   time.Duration
	timers  module.Host
	running context.Context
	stop    context.CancelFunc
	// reviewed are the policies under which all jobs are known to be queued.
	reviewed *policies

	probingMu sync.Mutex
	probing   map[string]bool // by host
}

func (*lookout) Name() string { return "policies" }

func (l *lookout) Configure(_ context.Context, host module.Host) error {
	l.timers = host
	l.running, l.stop = context.WithCancel(entity.WithCaller(context.Background(), l.Name()))
	return nil
}

// Start queues what is owed before the API opens, so that "holdfast wait" does not miss it.
func (l *lookout) Start(context.Context) error {
	l.review()
	return l.timers.Post(l.Name(), module.Message{})
}

func (l *lookout) ShutDown(context.Context) error {
	l.stop()
	return nil
}

func (l *lookout) Receive(_ context.Context, message module.Message) {
	if l.running.Err() != nil {
		return
	}
	l.review()
	if !l.IsStandby() {
		l.wake(condition{kind: forPromotion})
	}
	l.probe()
	if err := l.sweepIfDue(l.running); err != nil && l.running.Err() == nil {
		l.Runtime.Log.Warn("the homes that are due for removal could not be queued", "error", err)
	}
	_, _ = l.timers.After(l.Runtime.UntilBeat(l.every), message) // fails only once the host has terminated
}

func (l *lookout) review() {
	current := l.currentPolicies()
	if l.reviewed == current {
		return
	}
	if err := l.Review(l.running); err != nil {
		l.Runtime.Log.Warn("the policies could not be applied yet", "error", err)
		return
	}
	if l.reviewed == nil {
		l.rouse(l.identities()...)
	}
	l.reviewed = current
	// A file system that is unmounted before its first home is made is then known to be missing.
	for _, policy := range current.settings.Policies {
		base, _ := policy.Split()
		at := events.HomePlace{Host: current.hostOf(policy), Base: base}
		l.Runtime.Go(func() {
			if reply, err := l.Site(at.Host).Do(l.running, Request{Operation: OpSurvey, Order: home.Order{To: l.placeFor(at)}}); err == nil {
				_ = l.noteVolume(projections.BaseOf(at), reply.Report.Volume) // or else its first job does
			}
		})
	}
}

// probe looks at each host's conditions apart from the others', since any host may hang.
func (l *lookout) probe() {
	doubtful := l.doubtfulHosts()
	hosts := slices.Clone(doubtful)
	l.waits.mu.Lock()
	for on := range l.waits.byCondition {
		if !slices.Contains(hosts, on.host) {
			hosts = append(hosts, on.host)
		}
	}
	l.waits.mu.Unlock()
	slices.Sort(hosts)
	l.probingMu.Lock()
	defer l.probingMu.Unlock()
	for _, host := range hosts {
		if l.probing[host] {
			continue
		}
		l.probing[host] = true
		l.Runtime.Go(func() {
			if !slices.Contains(doubtful, host) || l.ping(l.running, host) {
				l.probeHost(host)
			}
			l.probingMu.Lock()
			defer l.probingMu.Unlock()
			delete(l.probing, host)
		})
	}
}

type probe struct {
	condition
	*waiters
}

func (l *lookout) probeHost(host string) {
	l.wake(condition{kind: forHost, host: host})
	l.wakeFirst(condition{kind: forTurn, host: host}, l.freeTurns(host)) // the job that was woken for one may have been aborted
	ctx, cancel := l.Runtime.WithTimeout(l.running, answerPatience, nil)
	defer cancel()
	for _, base := range l.due(host, forBase, false) {
		operation := OpInspect
		if base.order.To.Base == "" {
			operation = OpLocate
		}
		_, err := l.call(ctx, host, Request{Operation: operation, Order: base.order})
		if obstacle, _ := errors.AsType[*home.Obstacle](err); ctx.Err() == nil && (obstacle == nil || obstacle.Text != base.name) {
			l.wake(base.condition)
		}
	}
	// Accounts tend to arrive together, so after a hit all are asked for, for as long as there are more.
	for hit := false; ctx.Err() == nil; {
		request := Request{Operation: OpFindAccounts}
		for _, account := range l.due(host, forAccount, hit) {
			request.Accounts = append(request.Accounts, home.Who{IsGroup: account.isGroup, Name: account.name})
		}
		if len(request.Accounts) == 0 {
			return
		}
		reply, _ := l.call(ctx, host, request) // they are asked for again
		for _, who := range reply.Known {
			l.wake(condition{kind: forAccount, host: host, name: who.Name, isGroup: who.IsGroup})
		}
		if hit = len(reply.Known) > 0; !hit {
			return
		}
	}
}

func (l *lookout) freeTurns(host string) int {
	l.waits.mu.Lock()
	defer l.waits.mu.Unlock()
	return turnsMax - l.waits.turns[host]
}

// due returns the conditions of a kind to look at now, those that have had the fewest looks first.
func (l *lookout) due(host string, kind conditionKind, early bool) (probes []probe) {
	w, now := &l.waits, l.Runtime.Clock.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	worst := math.MaxInt
	cutDown := func() {
		slices.SortFunc(probes, func(a, b probe) int { return cmp.Or(a.probes-b.probes, cmp.Compare(a.name, b.name)) })
		if len(probes) > accountsMax {
			probes, worst = probes[:accountsMax], probes[accountsMax-1].probes
		}
	}
	for on, waiting := range w.byCondition {
		isDue := early || !waiting.probeAt.After(now) || waiting.probeAt.Sub(now) > accountPauseMax
		if on.kind == kind && on.host == host && isDue && waiting.probes < worst {
			// Sorting all of ten thousand at each glance would not be idle.
			if probes = append(probes, probe{on, waiting}); len(probes) == 2*accountsMax {
				cutDown()
			}
		}
	}
	cutDown()
	for _, waiting := range probes {
		if waiting.probes++; kind == forAccount && len(w.byCondition) > accountsFew {
			waiting.probeAt = now.Add(min(l.every<<min(waiting.probes, 16), accountPauseMax))
		}
	}
	return probes
}

// accountsFew is how many accounts are cheap enough to ask for at every glance.
const accountsFew = 20

// sweepIfDue queues the removals whose time has come, and forgets what has long been deleted.
func (s *Service) sweepIfDue(ctx context.Context) error {
	w, now := &s.waits, s.Runtime.Clock.Now()
	w.mu.Lock()
	due := !now.Before(w.sweepAt) || w.sweepAt.Sub(now) > sweepEvery
	if due {
		w.sweepAt = now.Add(sweepEvery)
	}
	w.mu.Unlock()
	if !due {
		return nil
	}
	s.intake.Lock()
	defer s.intake.Unlock()
	var forgotten []events.Payload
	for _, id := range s.identities() {
		standing := s.Standing(id)
		if !standing.IsDeleted() {
			continue
		}
		line, err := s.Engine.Line(Key(id))
		switch {
		case err != nil:
			return err
		case standing.RemoveAt.After(now):
			w.mu.Lock()
			if standing.RemoveAt.Before(w.sweepAt) {
				w.sweepAt = standing.RemoveAt
			}
			w.mu.Unlock()
		case line.Length > 0 && line.First.Status != projections.Running:
		case standing.Action == Remove:
			if _, err := s.ensureJob(ctx, Job{ID: id}); err != nil {
				return err
			}
		case line.Length == 0 && standing.Action == None && !standing.hasHome() && now.Sub(standing.Identity.Deleted) > tombstoneLife:
			forgotten = append(forgotten, &events.IdentityForgotten{ID: id})
		}
	}
	return s.recordAs(ctx, forgotten...)
}
