package server

import (
	"github.com/danielgtaylor/huma/v2"

	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/monitor"
	"github.com/holdfast/holdfast/projections"
)

// The groups of the OpenAPI document.
const (
	engineGroup     = "engine"
	repositoryGroup = "repository"
	accessGroup     = "access"
	storageGroup    = "storage"
	schedulerGroup  = "scheduler"
)

// readingRoutes need no journal.
func (s *Server) readingRoutes(r router) {
	binary := &huma.Schema{Type: huma.TypeString, Format: "binary"}
	answer(r, route{engineGroup, "GET /health", "Check health", anybody}, s.health)
	answer(r, route{engineGroup, "GET /v1/host", "Describe the host", anyUser}, s.describeHost)

	answer(r, route{repositoryGroup, "GET /v1/datasets", "List datasets", on(access.View)}, s.listDatasets)
	answer(r, route{repositoryGroup, "GET /v1/datasets/{dataset}", "Show a dataset", on(access.View)}, s.showDataset)

	answer(r, route{storageGroup, "GET /v1/snapshots", "List snapshots", on(access.View)}, s.listSnapshots)
	answer(r, route{storageGroup, "GET /v1/snapshots/{snapshot}/entries", "List a directory", on(access.View)}, s.listEntries)
	answerLines(r, route{storageGroup, "GET /v1/snapshots/{snapshot}/walk", "Stream a directory", on(access.View)}, s.walk)
	answerLines(r, route{storageGroup, "GET /v1/snapshots/{snapshot}/changes", "Compare two snapshots", on(access.View)}, s.changes)
	answerStream(r, route{storageGroup, "GET /v1/snapshots/{snapshot}/content", "Download a file", on(access.Read)}, "application/octet-stream", binary, s.content)
	answerStream(r, route{storageGroup, "GET /v1/snapshots/{snapshot}/archive", "Download a tar stream", on(access.Read)}, "application/x-tar", binary, s.archive)
	answerLines(r, route{storageGroup, "GET /v1/files", "Find files", on(access.View)}, s.find)
	answerLines(r, route{storageGroup, "GET /v1/snapshots/{snapshot}/usage", "Add up the space in a directory", on(access.View)}, s.usage)
	answerLines(r, route{storageGroup, "GET /v1/datasets/{dataset}/history", "List the versions of a path", on(access.View)}, s.history)
	answer(r, route{storageGroup, "GET /v1/snapshots/{snapshot}/comparison", "Compare two snapshots page by page", on(access.View)}, s.compare)
	answer(r, route{storageGroup, "GET /v1/matches", "Find files page by page", on(access.View)}, s.listMatches)
	answer(r, route{storageGroup, "GET /v1/snapshots/{snapshot}/treemap", "Map the space in a directory", on(access.View)}, s.treemap)
	answer(r, route{storageGroup, "GET /v1/datasets/{dataset}/versions", "List the versions of a path page by page", on(access.View)}, s.listVersions)
	answerLines(r, route{storageGroup, "POST /v1/restores/preview", "Preview a restore", on(access.Restore)}, s.previewRestore)
	answerLines(r, route{storageGroup, "POST /v1/verifications", "Verify the store", on(access.Backup)}, s.verify)
}

// journalRoutes only read the journal.
func (s *Server) journalRoutes(r router) {
	answer(r, route{engineGroup, "GET /v1/status", "Show the status", on(access.View)}, s.showStatus)
	answer(r, route{engineGroup, "GET /v1/queue", "Count unfinished jobs", on(access.View)}, s.showQueue)
	answer(r, route{engineGroup, "GET /v1/indexes", "List how far the indexes have got", on(access.View)}, s.listIndexes)
	answer(r, route{engineGroup, "GET /v1/jobs", "List jobs", on(access.View)}, s.listJobs)
	answer(r, route{engineGroup, "GET /v1/jobs/{job}", "Show a job", on(access.View)}, s.showJob)
	if s.Metrics != nil {
		text := &huma.Schema{Type: huma.TypeString}
		answerStream(r, route{engineGroup, "GET /metrics", "Read the metrics", everywhere(access.View)}, monitor.MetricsType, text, s.metrics)
	}

	answer(r, route{repositoryGroup, "GET /v1/profiles", "List profiles", on(access.View)}, s.listProfiles)
	answer(r, route{repositoryGroup, "GET /v1/config/settings", "List the settings in effect", on(access.View)}, s.listSettings)
	answer(r, route{repositoryGroup, "GET /v1/config/catalog", "Export profiles and datasets", everywhere(access.View)}, s.exportCatalog)

	answerLines(r, route{storageGroup, "POST /v1/prunes/preview", "Preview a prune", on(access.View)}, s.previewPrune)
	answer(r, route{schedulerGroup, "GET /v1/schedules", "List schedules", on(access.View)}, s.listSchedules)

	answer(r, route{accessGroup, "GET /v1/me", "Describe the caller", anyUser}, s.describeCaller)
	answer(r, route{accessGroup, "GET /v1/users", "List users", everywhere(access.Manage)}, s.listUsers)
	answer(r, route{accessGroup, "GET /v1/roles", "List roles", everywhere(access.Manage)}, s.listRoles)
	answer(r, route{accessGroup, "GET /v1/tokens", "List tokens", everywhere(access.Manage)}, s.listTokens)

	// The events name every user and token, so these take what listing those takes.
	answer(r, route{engineGroup, "GET /v1/journal", "Describe the journal", everywhere(access.Manage)}, s.describeJournal)
	answerStream(r, route{engineGroup, "GET /v1/events", "List or export events", everywhere(access.Manage)}, "application/x-ndjson", eventSchema, s.listEvents)
	answerLines(r, route{engineGroup, "GET /v1/replay", "Replay the journal", everywhere(access.Manage)}, s.replay)
	answer(r, route{engineGroup, "GET /v1/replay/check", "Check the projections", everywhere(access.Manage)}, s.checkReplay)
}

// changingRoutes write to the journal.
func (s *Server) changingRoutes(r router) {
	answer(r, route{engineGroup, "POST /v1/backups", "Start a backup", on(access.Backup)}, s.startBackup)
	answer(r, route{engineGroup, "POST /v1/restores", "Start a restore", on(access.Restore)}, s.startRestore)
	answer(r, route{engineGroup, "POST /v1/prunes", "Start a prune", on(access.Delete)}, s.startPrune)
	answer(r, route{engineGroup, "POST /v1/indexes/checks", "Start a check of an index", on(access.Backup)}, s.startIndexCheck)
	answerLines(r, route{engineGroup, "GET /v1/jobs/{job}/updates", "Follow a job", anyUser}, s.followJob)
	// What these need depends on the kind of each job.
	answer(r, route{engineGroup, "POST /v1/jobs/retry", "Retry jobs", anyUser}, s.toJobs(s.Engine.Retry, projections.Queued))
	answer(r, route{engineGroup, "POST /v1/jobs/abort", "Abort jobs", anyUser}, s.toJobs(s.Engine.Abort, projections.Aborted))

	answer(r, route{repositoryGroup, "PUT /v1/datasets/{dataset}", "Create or replace a dataset", on(access.Configure)}, s.setDataset)
	answer(r, route{repositoryGroup, "DELETE /v1/datasets/{dataset}", "Delete the settings of a dataset", on(access.Configure)}, s.deleteDataset)
	answer(r, route{repositoryGroup, "PUT /v1/profiles/{profile}", "Create or replace a profile", on(access.Configure)}, s.setProfile)
	answer(r, route{repositoryGroup, "DELETE /v1/profiles/{profile}", "Delete a profile", on(access.Configure)}, s.deleteProfile)
	answer(r, route{repositoryGroup, "POST /v1/config/catalog", "Import profiles and datasets", everywhere(access.Configure)}, s.importCatalog)
	answer(r, route{repositoryGroup, "POST /v1/config/reload", "Reload the file", everywhere(access.Configure)}, s.reload)

	answer(r, route{storageGroup, "POST /v1/datasets/{dataset}/snapshots", "Take a snapshot and wait for it", on(access.Backup)}, s.takeSnapshot)
	answer(r, route{storageGroup, "DELETE /v1/datasets/{dataset}/snapshots", "Purge a dataset", everywhere(access.Delete)}, s.purge)
	answer(r, route{storageGroup, "DELETE /v1/snapshots/{snapshot}", "Forget a snapshot", on(access.Delete)}, s.forget)
	answer(r, route{storageGroup, "PUT /v1/snapshots/{snapshot}/hold", "Hold a snapshot", on(access.Backup)}, s.hold)
	answer(r, route{storageGroup, "DELETE /v1/snapshots/{snapshot}/hold", "Release a snapshot", on(access.Delete)}, s.release)

	answer(r, route{schedulerGroup, "POST /v1/schedules/run", "Run a schedule now", on(access.Backup)}, s.runSchedule)
	answer(r, route{schedulerGroup, "POST /v1/schedules/pause", "Pause a schedule", on(access.Schedule)}, s.setPaused(true))
	answer(r, route{schedulerGroup, "POST /v1/schedules/resume", "Resume a schedule", on(access.Schedule)}, s.setPaused(false))
	answer(r, route{schedulerGroup, "PUT /v1/datasets/{dataset}/schedule", "Change a schedule", on(access.Schedule)}, s.changeSchedule)

	answer(r, route{accessGroup, "POST /v1/login", "Log in", anybody}, s.login)
	answer(r, route{accessGroup, "DELETE /v1/login", "Revoke the token in use", anyUser}, s.logout)
	answer(r, route{accessGroup, "PUT /v1/users/{name}", "Create or change a user", everywhere(access.Manage)}, s.setUser)
	answer(r, route{accessGroup, "DELETE /v1/users/{name}", "Delete a user", everywhere(access.Manage)}, s.deleteNamed(s.Access.DeleteUser))
	answer(r, route{accessGroup, "PUT /v1/roles/{name}", "Create or replace a role", everywhere(access.Manage)}, s.setRole)
	answer(r, route{accessGroup, "DELETE /v1/roles/{name}", "Delete a role", everywhere(access.Manage)}, s.deleteNamed(s.Access.DeleteRole))
	answer(r, route{accessGroup, "POST /v1/tokens", "Issue a token", everywhere(access.Manage)}, s.issueToken)
	answer(r, route{accessGroup, "DELETE /v1/tokens/{name}", "Revoke a token", everywhere(access.Manage)}, s.deleteNamed(s.Access.Revoke))

	answer(r, route{engineGroup, "POST /v1/replay/rebuild", "Rebuild the projections", everywhere(access.Manage)}, s.rebuild)
}
