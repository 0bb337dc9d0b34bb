package provision

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/home"
)

// Job is what a job remembers. How far it has got is in the roster, since the identity's next job must know that too.
type Job struct {
	ID string
	// Repair has it look at a home that the roster takes to be right.
	Repair bool
}

// Workflow has one step, so that a job which has waited long starts from what is true by then, and so that thousands of
// jobs cost few commits.
func (s *Service) Workflow() job.Workflow[Job] {
	return job.Workflow[Job]{Kind: Kind, Version: 1, Steps: []job.Step[Job]{
		{Name: "converge", Do: s.step((*attempt).converge), Undo: s.step((*attempt).settle)},
	}}
}

// An attempt is one run of a job.
type attempt struct {
	*Service
	Standing
	job *Job
	run *job.Run
}

func (s *Service) step(do func(*attempt, context.Context) error) func(context.Context, *job.Run, *Job) error {
	return func(ctx context.Context, run *job.Run, j *Job) error {
		s.waits.leave(j.ID)
		a := &attempt{Service: s, Standing: s.Standing(j.ID), job: j, run: run}
		if err := do(a, ctx); err != nil {
			return fmt.Errorf("%s: %w", a.Who(), s.postpone(j.ID, err))
		}
		return nil
	}
}

func (a *attempt) converge(ctx context.Context) error {
	if a.IsStandby() {
		return awaited{condition{kind: forPromotion}, "this host is the standby"}
	}
	if err := a.settle(ctx); err != nil {
		return err
	}
	for {
		var next func(context.Context) error
		switch a.refresh(); {
		case a.Home.Original.Base != "":
			next = a.finishMove
		case a.needsLock():
			next = a.lock
		case a.yields() && a.waits.isAwaited(condition{kind: forHolder, name: a.job.ID}):
			next = a.giveWay
		case a.Action == Archive:
			next = a.archive
		case a.Action == Remove:
			next = a.remove
		case a.Action == Refuse:
			return &home.Obstacle{Kind: home.Refused, Text: a.Refusal.Error()}
		case a.Action != None || a.job.Repair && a.To.Base != "":
			next = a.bringToGoal
		default:
			return nil
		}
		if err := next(ctx); err != nil {
			return err
		}
	}
}

func (a *attempt) needsLock() bool {
	return a.Action == Lock || a.job.Repair && a.IsDeleted() && a.hasHome()
}

func (a *attempt) refresh() { a.Standing = a.Service.Standing(a.job.ID) }

// save records the home as the attempt has changed it, and wakes whoever waits for a place that it has left.
func (a *attempt) save() error {
	var before events.HomeChanged
	a.read(func(r *projections.Roster) { before = r.Homes[a.job.ID].Event })
	err := a.record(new(a.Home))
	for _, held := range []events.HomePlace{before.At, before.Intent} {
		if held.Path != "" && held != a.Home.At && held != a.Home.Intent {
			a.wake(condition{kind: forHolder, name: a.job.ID})
		}
	}
	return err
}

// onHome carries out an operation on the home where it is.
func (a *attempt) onHome(ctx context.Context, operation Operation) (Reply, error) {
	request := Request{Operation: operation, Order: a.orderOf(a.Standing, a.Home.At, events.HomePlace{}), Archives: a.Policy.OnDelete.Archives()}
	return a.call(ctx, a.Home.At.Host, request)
}

func (a *attempt) towardsGoal(ctx context.Context, operation Operation) (home.Report, error) {
	reply, err := a.call(ctx, a.To.Host, Request{Operation: operation, Order: a.orderOf(a.Standing, a.Home.At, a.To)})
	a.tell(reply.Report)
	return reply.Report, err
}

func (a *attempt) tell(report home.Report) {
	for _, note := range report.Notes {
		a.run.Message(slog.LevelWarn, note)
	}
}

// bringToGoal does nothing that would need undoing until the host is there, knows the accounts, and has the place free.
func (a *attempt) bringToGoal(ctx context.Context) error {
	release, err := a.reserve()
	if err != nil {
		return err
	}
	defer release()
	found, err := a.towardsGoal(ctx, OpInspect)
	if err != nil {
		return err
	}
	if err := a.noteVolume(projections.BaseOf(a.To), found.Volume); err != nil {
		return err
	}
	if a.hasHome() && (found.NeedsCopy || a.Home.At.Host != a.To.Host) {
		return a.move(ctx, found)
	} else if found.NeedsCopy {
		// A directory that cannot have the quota is adopted first, and the job then waits to copy it into a subvolume.
		a.Policy.Quota, a.goal = 0, ""
	}
	if found.AtFrom == home.Absent && found.AtTo == home.Absent && a.hasHome() {
		a.run.Message(slog.LevelWarn, Describe(a.Home.At, a.job.ID)+" is gone, so a new one is made")
	} else if found.AtTo == home.Adoptable {
		a.run.Message(slog.LevelInfo, "adopting "+Describe(a.To, a.job.ID))
	}
	if err := a.intend(found); err != nil {
		return err
	}
	if found, err = a.towardsGoal(ctx, OpApply); err != nil {
		return err
	}
	return a.arrive(found)
}

// reserve keeps others from the place where the home belongs, or says who has it.
func (a *attempt) reserve() (release func(), err error) {
	claim, id := projections.ClaimOn(a.To), a.job.ID
	a.mu.Lock()
	holder, reserver := a.roster.Holders[claim], a.reserved[claim]
	if holder == id || holder == "" && reserver == "" {
		defer a.mu.Unlock()
		a.reserved[claim] = id
		return func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			delete(a.reserved, claim)
		}, nil
	}
	a.mu.Unlock()
	if holder == "" {
		return nil, fmt.Errorf("identity %q wants %s too", reserver, Describe(a.To, id))
	}
	other := a.Service.Standing(holder)
	return nil, awaited{condition{kind: forHolder, name: holder, claim: claim}, fmt.Sprintf(
		"%s is taken by %s, whose id is %q, until that is renamed or deleted", Describe(a.To, id), other.Who(), holder)}
}

func (a *attempt) intend(found home.Report) error {
	with := func(ids []int64, id uint32) []int64 {
		if slices.Contains(ids, int64(id)) {
			return ids
		}
		return append(slices.Clone(ids), int64(id))
	}
	h := &a.Home
	h.Intent, h.Applied, h.UIDs, h.GIDs = a.To, "", with(h.UIDs, found.UID), with(h.GIDs, found.GID)
	// From here on it may be open again.
	h.Locked, h.Archive, h.HasQuota = time.Time{}, "", h.HasQuota || a.Policy.Quota > 0
	if !a.hasHome() {
		h.Name, h.Policy = a.Identity.Name, a.Policy.Name
	}
	return a.save()
}

func (a *attempt) arrive(found home.Report) error {
	a.job.Repair = false
	a.Home = events.HomeChanged{
		ID: a.job.ID, At: a.To, Name: a.Identity.Name, Policy: a.Policy.Name, Applied: a.goal,
		UIDs: []int64{int64(found.UID)}, GIDs: []int64{int64(found.GID)}, HasQuota: a.Policy.Quota > 0, Original: a.Home.Original, Stamp: a.Home.Stamp,
	}
	return a.save()
}

// settle finds out how far work that was cut off has got. It keeps a home that is in place, and removes anything less.
func (a *attempt) settle(ctx context.Context) error {
	h := &a.Home
	if h.Intent.Base == "" {
		return nil
	}
	reply, err := a.call(ctx, h.Intent.Host, Request{Operation: OpSettle, Order: a.orderOf(Standing{Identity: a.Identity, Home: *h}, events.HomePlace{}, h.Intent)})
	arrived := reply.Report.AtTo == home.Own && (!h.Copying || h.Stamp != "")
	if err == nil && h.Copying && h.Stamp != "" && !arrived {
		h.Stamp = "" // or else an original that is put back in the same place would pass for the copy
		err = a.save()
	}
	if h.Copying && h.Stamp == "" {
		// The owner need not wait for the other host to have the home again.
		_, putErr := a.onHome(ctx, OpPutBack)
		err = errors.Join(err, putErr)
	}
	if err != nil {
		return err
	}
	if arrived && h.Copying {
		h.Original = h.At
	}
	if arrived && h.At != h.Intent {
		if a.hasHome() && h.Intent == a.To {
			h.Name = a.Identity.Name
		}
		h.At = h.Intent
	}
	h.Intent, h.Copying = events.HomePlace{}, false
	return a.save()
}

// giveWay frees a name that has become another's: that of a deleted user, or one of two that are swapped.
func (a *attempt) giveWay(ctx context.Context) error {
	// If the answer is lost and the name then comes back, the home must not pass for being in its place.
	if a.Home.Applied != "" {
		a.Home.Applied = ""
		if err := a.save(); err != nil {
			return err
		}
	}
	reply, err := a.onHome(ctx, OpSetAside)
	if err != nil || reply.Report.AtFrom == home.Absent {
		return a.forgetHome(err)
	}
	a.Home.At.Path = ""
	return a.save()
}

// forgetHome is for a home that somebody else has removed, unless there is an error instead.
func (a *attempt) forgetHome(err error) error {
	if err != nil {
		return err
	}
	a.run.Message(slog.LevelWarn, Describe(a.Home.At, a.job.ID)+" is gone")
	a.Home = events.HomeChanged{ID: a.job.ID, Archive: a.Home.Archive}
	return a.save()
}
