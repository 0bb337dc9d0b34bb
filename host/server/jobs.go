package server

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/failover"
	"github.com/holdfast/holdfast/actors/prune"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/actors/restore"
	"github.com/holdfast/holdfast/actors/vault"
	"github.com/holdfast/holdfast/actors/verify"
	"github.com/holdfast/holdfast/bridge/index"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
)

type jobQuery struct {
	api.JobFilter
	Paging
}

func (s *Server) filterOf(ctx context.Context, in *jobQuery) (filter projections.Filter, err error) {
	filter = projections.Filter{Statuses: api.Convert[projections.Status](in.Statuses), Kind: in.Kind, Dataset: in.Dataset}
	if in.After != "" {
		if filter.After, err = strconv.ParseUint(in.After, 10, 64); err != nil {
			return filter, notAPage(in.After)
		}
	}
	if in.Dataset != "" {
		err = s.allow(ctx, access.View, in.Dataset)
	}
	return filter, err
}

func (s *Server) listJobs(ctx context.Context, in *jobQuery) (page api.Page[api.Job], err error) {
	filter, err := s.filterOf(ctx, in)
	if err != nil {
		return page, err
	}
	// Pages are filled with what the caller may see, so that their lengths tell nothing of the rest.
	page.Items = []api.Job{}
	for last := filter.After; ; {
		found, err := s.Jobs.List(filter)
		for _, summary := range found.Jobs {
			if !s.may(ctx, access.View, summary.Dataset) {
				continue
			}
			if len(page.Items) == in.Limit {
				page.Next = strconv.FormatUint(last, 10)
				return page, nil
			}
			page.Items, last = append(page.Items, describeJob(summary)), summary.Submitted
		}
		if filter.After = found.Next; err != nil || found.Next == 0 {
			return page, err
		}
	}
}

type jobPath struct {
	Job string `path:"job" doc:"Its id, or a unique start of that."`
}

func (s *Server) showJob(ctx context.Context, in *jobPath) (api.JobDetail, error) {
	found, err := s.visibleJob(ctx, in.Job)
	return detailJob(found), err
}

// visibleJob returns a job of the caller's own, or of a dataset that the caller may view. Any other does not exist.
func (s *Server) visibleJob(ctx context.Context, id string) (projections.Job, error) {
	found, err := s.Jobs.Get(id)
	hidden := err == nil && found.Caller != callerOf(ctx).Caller() && !s.may(ctx, access.View, found.Dataset)
	if hidden || errors.Is(err, projections.ErrAmbiguous) && !s.may(ctx, access.View, "") {
		return projections.Job{}, fmt.Errorf("job %q: %w", id, projections.ErrNoJob)
	}
	return found, err
}

// allowChange takes, for retrying or aborting a job, what it takes to start one like it.
func (s *Server) allowChange(ctx context.Context, j projections.Job, isRetry bool) error {
	permission, known := map[string]access.Permission{
		backup.Kind: access.Backup, verify.Kind: access.Backup, index.Kind: access.Backup, vault.Kind: access.Backup,
		restore.Kind: access.Restore, prune.Kind: access.Delete,
	}[j.Kind]
	if !known {
		permission = access.Configure
	}
	if !s.may(ctx, permission, j.Dataset) {
		return denied(permission, "the profile of job "+j.ID)
	}
	switch {
	case !isRetry || callerOf(ctx).Local:
		return nil
	case j.Kind == backup.Kind:
		return s.allowBackupAgain(ctx, j)
	case j.Kind == restore.Kind:
		return s.allowRestoreAgain(ctx, j)
	default:
		return nil
	}
}

// followJob also claims the job: that is how a command goes on with its own after the host that had it has gone.
func (s *Server) followJob(ctx context.Context, in *jobPath, out lines[api.JobUpdate]) error {
	s.followers.Add(1)
	defer s.followers.Add(-1)
	found, err := s.visibleJob(ctx, in.Job)
	if err != nil {
		return err
	}
	if err := s.Engine.Claim(found.ID); err != nil {
		return err
	}
	final, err := s.Engine.Watch(ctx, found.ID, func(update queue.Update) error {
		line := api.JobUpdate{Job: describeJob(update.Job), Progress: describeProgress(update.Progress)}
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
		var (
			before  []projections.Summary
			ids     []string
			unknown error
		)
		for _, id := range in.Body.Jobs {
			found, err := s.visibleJob(ctx, id)
			if err != nil {
				unknown = errors.Join(unknown, err)
				continue
			}
			if err := s.allowChange(ctx, found, goal == projections.Queued); err != nil {
				return outcomes, err
			}
			before, ids = append(before, found.Summary), append(ids, found.ID)
		}
		if err := errors.Join(unknown, apply(ctx, ids...)); errors.Is(err, queue.ErrStopped) {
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
		detail.Backup, detail.Settings = describeBackup(j)
	case index.Kind:
		detail.Index = indexResult(j)
	case vault.Kind:
		detail.Vault = vaultResult(j)
	case failover.Promote, failover.Demote, failover.Rejoin:
		detail.Failover = failoverResult(j)
	case prune.Kind:
		detail.Prune = pruneResult(j)
	case restore.Kind:
		detail.Restore = restoreResult(j)
	}
	return detail
}
