package host

import (
	"context"
	"log/slog"

	"github.com/holdfast/holdfast/actors/workspace"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/restore"
)

func (h *Host) backupWorkflow() job.Definition {
	s := h.server
	return backup.Workflow(s.Workspace, backup.Means{
		Settings: s.DatasetSettings, Agent: s.Agent, Volumes: backup.LocalVolumes{State: s.Workspace.State}, Feeds: h.files.Feeds, Surveyed: h.files.Surveyed,
	})
}

func (h *Host) restoreWorkflow() job.Definition {
	s := h.server
	return restore.Workflow(s.Workspace, restore.Means{Settings: s.DatasetSettings, Agent: s.Agent})
}

// trimForgottenViews looks only at the host's own store, since the views are those of its snapshots.
func (h *Host) trimForgottenViews(ctx context.Context, at workspace.Location, log *slog.Logger) error {
	space := h.server.Workspace
	if at.Path != h.settings().Store {
		return nil
	}
	opened, err := space.Open(at)
	if err != nil {
		return err
	}
	return backup.LocalVolumes{State: space.State}.TrimForgotten(ctx, opened, log)
}
