package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/prune"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/schedule"
	"github.com/holdfast/holdfast/actors/verify"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/repository"
	"github.com/holdfast/holdfast/projections"
	checks "github.com/holdfast/holdfast/storage/verify"
)

var verification = projections.Subject{Kind: verify.Kind}

func (s *Server) timingOf(d repository.Dataset) (timing schedule.Timing, scheduled bool) {
	timing = schedule.Timing{Schedule: *d.Effective.Schedule, Zone: *d.Effective.TimeZone, Changed: s.Lookout.Changed(d.Definition.Name)}
	return timing, timing.Schedule != config.Never
}

// Timings implements schedule.Work.
func (s *Server) Timings() map[projections.Subject]schedule.Timing {
	view, timings := s.Repository.Current(), map[projections.Subject]schedule.Timing{}
	for name, d := range view.Datasets {
		if timing, scheduled := s.timingOf(d); scheduled && !s.isStandingBy(d) {
			timings[projections.Subject{Kind: backup.Kind, Dataset: name}] = timing
		}
	}
	if when := view.Config.Verify.Schedule; when != config.Never {
		timings[verification] = schedule.Timing{Schedule: when, Zone: *cmp.Or(view.Config.Defaults.TimeZone, new(config.LocalZone))}
	}
	return timings
}

// Overview implements schedule.Work.
func (s *Server) Overview() (projections.Overview, error) { return s.Jobs.Overview() }

// NotBegun implements schedule.Work.
func (s *Server) NotBegun(subject projections.Subject) (string, error) {
	queued, err := s.Jobs.List(projections.Filter{Kind: subject.Kind, Dataset: subject.Dataset, Statuses: []projections.Status{projections.Queued}})
	for _, summary := range queued.Jobs {
		if summary.Started.IsZero() {
			return summary.ID, nil
		}
	}
	return "", err
}

// Start implements schedule.Work.
func (s *Server) Start(ctx context.Context, subject projections.Subject, id string, run uint64) error {
	view := s.Repository.Current()
	if subject == verification {
		parts := uint64(view.Config.Verify.Parts)
		data := verify.Job{Store: view.Location(), Part: checks.Part{Number: (run-1)%parts + 1, Of: parts}}
		data.MustExist = s.hasBackedUpTo(data.Store.Path)
		return submit(ctx, s, queue.Request{ID: id, Kind: verify.Kind, Key: verify.Kind}, data)
	}
	d, configured := view.Datasets[subject.Dataset]
	if !configured {
		return fmt.Errorf("dataset %q %w", subject.Dataset, repository.ErrNotDefined)
	}
	if err := checkStillAllowed(view, d); err != nil {
		return err
	}
	data := backupOf(view, d)
	if data.OnlyIfChanged = d.Effective.Schedule.IsOnChange(); data.OnlyIfChanged {
		overview, err := s.Overview()
		if err != nil {
			return err
		}
		data.PutsOffPrune = prune.IsTooSoon(overview, s.Workspace.Now())
	}
	return s.submitBackup(ctx, id, data)
}

func (s *Server) describeSchedule(ctx context.Context, subject projections.Subject, timing schedule.Timing) (api.Schedule, error) {
	state, err := s.Scheduler.State(ctx, subject)
	if state.From.IsZero() {
		state.From = s.Workspace.Now() // as a daemon that started now would have it
	}
	return api.Schedule{
		ScheduleName: api.ScheduleName{Kind: subject.Kind, Dataset: subject.Dataset},
		Timing:       api.Timing{Schedule: timing.Schedule, TimeZone: timing.Zone}, Paused: state.Paused, NextRun: state.Next(timing),
	}, err
}

func (s *Server) listSchedules(ctx context.Context, in *Paging) (api.Page[api.Schedule], error) {
	var schedules []api.Schedule
	timings := s.Timings()
	for _, subject := range slices.SortedFunc(maps.Keys(timings), func(a, b projections.Subject) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Dataset, b.Dataset))
	}) {
		if !s.may(ctx, access.View, subject.Dataset) {
			continue
		}
		described, err := s.describeSchedule(ctx, subject, timings[subject])
		if err != nil {
			return api.Page[api.Schedule]{}, err
		}
		schedules = append(schedules, described)
	}
	return pageOf(schedules, func(each api.Schedule) string { return each.Kind + "/" + each.Dataset }, *in), nil
}

func (s *Server) subjectOf(ctx context.Context, permission access.Permission, name api.ScheduleName) (projections.Subject, error) {
	subject := projections.Subject{Kind: name.Kind, Dataset: name.Dataset}
	if (subject.Kind == verify.Kind) != (subject.Dataset == "") {
		return subject, invalid(errors.New("a backup's schedule is named by its dataset, and that of verify by none"))
	}
	return subject, s.allow(ctx, permission, subject.Dataset)
}

func (s *Server) runSchedule(ctx context.Context, in *body[api.ScheduleName]) (api.Job, error) {
	subject, err := s.subjectOf(ctx, access.Backup, in.Body)
	if err != nil {
		return api.Job{}, err
	}
	id, err := s.Scheduler.RunNow(ctx, subject)
	if err != nil {
		return api.Job{}, err
	}
	started, err := s.Jobs.Get(id)
	return describeJob(started.Summary), err
}

func (s *Server) setPaused(paused bool) func(context.Context, *body[api.ScheduleName]) (api.Schedule, error) {
	return func(ctx context.Context, in *body[api.ScheduleName]) (api.Schedule, error) {
		subject, err := s.subjectOf(ctx, access.Schedule, in.Body)
		if err != nil {
			return api.Schedule{}, err
		}
		timing, scheduled := s.Timings()[subject]
		if !scheduled {
			return api.Schedule{}, fmt.Errorf("a schedule for %q %w", cmp.Or(subject.Dataset, subject.Kind), repository.ErrNotDefined)
		}
		if err := s.Scheduler.SetPaused(ctx, subject, paused); err != nil {
			return api.Schedule{}, err
		}
		return s.describeSchedule(ctx, subject, timing)
	}
}

type timingRequest struct {
	Dataset string `path:"dataset"`
	Body    api.Timing
}

func (s *Server) changeSchedule(ctx context.Context, in *timingRequest) (api.Schedule, error) {
	if err := s.edit(ctx, func(e *repository.Edit) error {
		if err := s.allow(ctx, access.Schedule, in.Dataset); err != nil {
			return err
		}
		d, configured := e.Datasets[in.Dataset]
		if !configured {
			return fmt.Errorf("dataset %q %w", in.Dataset, repository.ErrNotDefined)
		}
		if d.Definition.Schedule = &in.Body.Schedule; in.Body.TimeZone != "" {
			d.Definition.TimeZone = &in.Body.TimeZone
		}
		return e.SetDataset(d.Definition, d.Remote)
	}); err != nil {
		return api.Schedule{}, err
	}
	subject := projections.Subject{Kind: backup.Kind, Dataset: in.Dataset}
	return s.describeSchedule(ctx, subject, cmp.Or(s.Timings()[subject], schedule.Timing{Schedule: config.Never}))
}
