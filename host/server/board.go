package server

import (
	"context"
	"slices"
	"strconv"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
)

func (s *Server) showBoard(ctx context.Context, in *jobQuery) (api.Board, error) {
	filter, err := s.filterOf(ctx, in)
	if err != nil {
		return api.Board{}, err
	}
	filter.Limit = in.Limit
	found, err := s.Engine.Board(filter, func(subject projections.Subject) bool { return s.may(ctx, access.View, subject.Dataset) })
	board := api.Board{
		Items: s.describeLiveJobs(ctx, found.Jobs), Running: s.describeLiveJobs(ctx, found.Running),
		Counts: map[string]int{}, Kinds: []string{}, Datasets: []string{},
	}
	if found.Next != 0 {
		board.Next = strconv.FormatUint(found.Next, 10)
	}
	for _, status := range projections.Statuses() {
		board.Counts[string(status)] = found.Counts[status]
	}
	for _, subject := range found.Subjects {
		if board.Kinds = append(board.Kinds, subject.Kind); subject.Dataset != "" {
			board.Datasets = append(board.Datasets, subject.Dataset)
		}
	}
	slices.Sort(board.Kinds)
	slices.Sort(board.Datasets)
	board.Kinds, board.Datasets = slices.Compact(board.Kinds), slices.Compact(board.Datasets)
	return board, err
}

func (s *Server) describeLiveJobs(ctx context.Context, summaries []projections.Summary) []api.LiveJob {
	described := make([]api.LiveJob, len(summaries))
	for i, summary := range summaries {
		described[i] = s.describeLiveJob(ctx, summary)
	}
	return described
}

func (s *Server) describeLiveJob(ctx context.Context, summary projections.Summary) api.LiveJob {
	live := api.Live{MayChange: s.allowChange(ctx, projections.Job{Summary: summary}, false) == nil}
	if summary.Status == projections.Running {
		live.Progress = describeProgress(s.Engine.Progress(summary.ID))
	}
	return api.LiveJob{Job: describeJob(summary), Live: live}
}

func describeProgress(p job.Progress) api.Progress {
	return api.Progress{Entries: uint64(p.Files), EntriesTotal: uint64(p.FilesTotal), Bytes: uint64(p.Bytes), BytesTotal: uint64(p.BytesTotal)}
}

// showTimeline is for whoever may see the job, and so leaves out the data that its events carry in the journal.
func (s *Server) showTimeline(ctx context.Context, in *jobPath) (api.Timeline, error) {
	found, err := s.visibleJob(ctx, in.Job)
	if err != nil {
		return api.Timeline{}, err
	}
	timeline := api.Timeline{JobDetail: detailJob(found), Live: s.describeLiveJob(ctx, found.Summary).Live, Events: []api.JobEvent{}}
	for event, err := range s.Journal.ReadStream(events.JobStreamPrefix+found.ID, 0) {
		if err != nil {
			return timeline, err
		}
		if event.Version > found.Version {
			break
		}
		if event.Payload.Type() == events.TypeJobMessage {
			continue
		}
		if timeline.Events = append(timeline.Events, describeJobEvent(event)); len(timeline.Events) > api.TimelineEventsMax {
			timeline.Events = timeline.Events[1:]
			timeline.Earlier++
		}
	}
	return timeline, nil
}

func describeJobEvent(event events.Event) api.JobEvent {
	described := api.JobEvent{Position: event.Position, Time: event.Time, Type: event.Payload.Type().String(), Caller: event.Caller}
	switch e := event.Payload.(type) {
	case *events.JobStepStarted:
		described.Step = &e.Step
	case *events.JobStepDone:
		described.Step = &e.Step
	case *events.JobStepFailed:
		described.Step, described.Text = &e.Step, e.Error
	case *events.JobUndoStarted:
		described.Step = &e.Step
	case *events.JobUndone:
		described.Step = &e.Step
	case *events.JobWaiting:
		described.Text = e.Reason
	case *events.JobPaused:
		described.Text = e.Reason
	case *events.JobEnded:
		described.Text = string(projections.StatusOf(e.Outcome))
	}
	described.Text = api.Printable(described.Text)
	return described
}
