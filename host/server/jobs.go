package server

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/restore"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
)

func (s *Server) jobListRoutes(routes huma.API) {
	answer(routes, route{"GET /v1/jobs", "engine", "List jobs"}, s.listJobs)
	answer(routes, route{"GET /v1/jobs/{job}", "engine", "Show a job"}, s.showJob)
}

func (s *Server) engineRoutes(routes huma.API) {
	answer(routes, route{"POST /v1/backups", "engine", "Start a backup"}, s.startBackup)
	answer(routes, route{"POST /v1/restores", "engine", "Start a restore"}, s.startRestore)
	answerLines(routes, route{"GET /v1/jobs/{job}/updates", "engine", "Follow a job"}, s.followJob)
	answer(routes, route{"POST /v1/jobs/retry", "engine", "Retry jobs"}, s.toJobs(s.Engine.Retry, projections.Queued))
	answer(routes, route{"POST /v1/jobs/abort", "engine", "Abort jobs"}, s.toJobs(s.Engine.Abort, projections.Aborted))
}

type jobQuery struct {
	api.JobFilter
	Paging
}

func (s *Server) listJobs(_ context.Context, in *jobQuery) (page api.Page[api.Job], err error) {
	filter := projections.Filter{Statuses: api.Convert[projections.Status](in.Statuses), Kind: in.Kind, Dataset: in.Dataset, Limit: in.Limit}
	if in.After != "" {
		if filter.After, err = strconv.ParseUint(in.After, 10, 64); err != nil {
			return page, invalid(fmt.Errorf("%q is not the start of a page", in.After))
		}
	}
	found, err := s.Jobs.List(filter)
	page.Items = make([]api.Job, len(found.Jobs))
	for i, summary := range found.Jobs {
		page.Items[i] = describeJob(summary)
	}
	if found.Next != 0 {
		page.Next = strconv.FormatUint(found.Next, 10)
	}
	return page, err
}

type jobPath struct {
	Job string `path:"job" doc:"Its id, or a unique start of that."`
}

func (s *Server) showJob(_ context.Context, in *jobPath) (api.JobDetail, error) {
	found, err := s.Jobs.Get(in.Job)
	return detailJob(found), err
}

// followJob also claims the job: that is how a command goes on with its own after the host that had it has gone.
func (s *Server) followJob(ctx context.Context, in *jobPath, out lines[api.JobUpdate]) error {
	s.followers.Add(1)
	defer s.followers.Add(-1)
	if err := s.Engine.Claim(in.Job); err != nil {
		return err
	}
	final, err := s.Engine.Watch(ctx, in.Job, func(update queue.Update) error {
		line := api.JobUpdate{Job: describeJob(update.Job), Progress: api.Progress{
			Entries: uint64(update.Progress.Files), EntriesTotal: uint64(update.Progress.FilesTotal),
			Bytes: uint64(update.Progress.Bytes), BytesTotal: uint64(update.Progress.BytesTotal),
		}}
		if update.Message != nil {
			line.Message = new(describeMessage(*update.Message))
		}
		return out.sendNow(line)
	})
	if err != nil {
		return err
	}
	return out.sendNow(api.JobUpdate{Job: describeJob(final.Summary), Final: new(detailJob(final))})
}

// toJobs applies a request to several jobs, and goes on past those that refuse it. A job has accepted the request if it
// has changed, or already had the status that the request leads to.
func (s *Server) toJobs(apply func(context.Context, ...string) error, goal projections.Status) func(context.Context, *body[api.JobIDs]) (api.JobOutcomes, error) {
	return func(ctx context.Context, in *body[api.JobIDs]) (api.JobOutcomes, error) {
		outcomes := api.JobOutcomes{Jobs: []api.Job{}, Position: s.Journal.Head()}
		var before []projections.Summary
		for _, id := range in.Body.Jobs {
			if found, err := s.Jobs.Get(id); err == nil {
				before = append(before, found.Summary)
			}
		}
		if err := apply(ctx, in.Body.Jobs...); errors.Is(err, queue.ErrStopped) {
			return outcomes, err
		} else if err != nil {
			outcomes.Refused = api.Printable(err.Error())
		}
		for _, was := range before {
			if is, err := s.Jobs.Get(was.ID); err == nil && (is.Version != was.Version || is.Status == goal) {
				outcomes.Jobs = append(outcomes.Jobs, describeJob(is.Summary))
			}
		}
		return outcomes, nil
	}
}

// submitted returns the job of a request that is being repeated.
func (s *Server) submitted(id, kind string) (described api.Job, found bool) {
	earlier, err := s.Jobs.Get(id)
	return describeJob(earlier.Summary), err == nil && earlier.Kind == kind
}

func (s *Server) submit(ctx context.Context, request queue.Request) (api.Job, error) {
	request.Caller = callerOf(ctx)
	id, err := s.Engine.Submit(ctx, request)
	if err != nil {
		return api.Job{}, err
	}
	found, err := s.Jobs.Get(id)
	return describeJob(found.Summary), err
}

func describeJob(s projections.Summary) api.Job {
	return api.Job{
		Job: s.ID, Kind: s.Kind, Status: string(s.Status), Dataset: s.Dataset, Caller: s.Caller, Step: s.Step,
		Reason: api.Printable(s.Reason), Error: api.Printable(s.Error),
		Created: s.Created, Started: s.Started, Ended: s.Ended, RetryAt: s.RetryAt,
	}
}

func describeMessage(m projections.Message) api.Message {
	return api.Message{Position: m.Position, Time: m.Time, Level: strings.ToLower(m.Level.String()), Text: api.Printable(m.Text)}
}

func detailJob(j projections.Job) api.JobDetail {
	detail := api.JobDetail{Job: describeJob(j.Summary), Messages: make([]api.Message, len(j.Messages))}
	for _, step := range j.Steps {
		detail.Steps = append(detail.Steps, api.Step{
			Name: step.Name, Attempts: step.Attempts, Started: step.Started, Ended: step.Ended, Undone: step.Undone, Error: api.Printable(step.Error),
		})
	}
	for i, message := range j.Messages {
		detail.Messages[i] = describeMessage(message)
	}
	switch j.Kind {
	case backup.Kind:
		detail.Backup = backupResult(j)
	case restore.Kind:
		detail.Restore = restoreResult(j)
	}
	return detail
}
