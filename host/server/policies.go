package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/holdfast/holdfast/actors/provision"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/store"
)

const (
	policiesGroup = "policies"
	// listBytesMax holds the largest list as JSON.
	listBytesMax = 64 << 20
)

// policyRoutes are about the whole host, since a home belongs to no profile.
func (s *Server) policyRoutes(r router) {
	if s.Policies == nil {
		return
	}
	answerLines(r, route{policiesGroup, "GET /v1/homes", "List identities and their homes", everywhere(access.View)}, s.listHomes)
	if s.Engine == nil {
		return
	}
	configure := everywhere(access.Configure)
	withList := configure
	withList.bodyBytesMax = listBytesMax
	answerLines(r, route{policiesGroup, "POST /v1/provisions", "Apply the policies to a list", withList}, s.provision)
	answerLines(r, route{policiesGroup, "POST /v1/homes/checks", "Check or repair homes", configure}, s.checkHomes)
	answerLines(r, route{policiesGroup, "POST /v1/homes/approvals", "Approve moves or deletions", configure}, s.approveHomes)
}

func (s *Server) listHomes(ctx context.Context, _ *none, out lines[api.Home]) error {
	outcomes, err := s.Policies.Standings()
	return s.sendHomes(ctx, outcomes, err, false, out)
}

func (s *Server) provision(ctx context.Context, in *body[api.ProvisionRequest], out lines[api.Home]) error {
	list := make([]provision.Event, len(in.Body.Events))
	for i, e := range in.Body.Events {
		list[i] = provision.Event{
			Row: fmt.Sprint("event ", i+1), Event: e.Event, ID: e.ID, Name: e.Name, IsGroup: e.Kind == "group", UID: e.UID, GID: e.GID, DN: e.DN, Sequence: e.Sequence,
		}
		if e.Line > 0 {
			list[i].Row = fmt.Sprint("line ", e.Line)
		}
		if e.Groups != nil {
			list[i].Groups = append([]string{}, *e.Groups...)
		}
	}
	outcomes, err := s.Policies.Take(ctx, list, in.Body.DryRun)
	if err == nil && in.Body.DryRun {
		err = s.Policies.Examine(ctx, outcomes)
	}
	return s.sendHomes(ctx, outcomes, err, in.Body.Wait, out)
}

func (s *Server) checkHomes(ctx context.Context, in *body[api.HomeCheckRequest], out lines[api.Home]) error {
	asked := in.Body
	outcomes, err := s.Policies.Check(ctx, provision.Check{Names: asked.Names, Repair: asked.Repair, Adopt: asked.Adopt, AcceptVolume: asked.AcceptVolume})
	return s.sendHomes(ctx, outcomes, err, true, out)
}

func (s *Server) approveHomes(ctx context.Context, in *body[api.HomeApproval], out lines[api.Home]) error {
	approve := s.Policies.ApproveMoves
	if in.Body.Deletions {
		approve = s.Policies.ApproveDeletions
	}
	outcomes, err := approve(ctx, in.Body.Names)
	return s.sendHomes(ctx, outcomes, err, true, out)
}

// sendHomes answers with outcomes, unless they came with an error.
func (s *Server) sendHomes(ctx context.Context, outcomes []provision.Outcome, err error, wait bool, out lines[api.Home]) error {
	if errors.Is(err, provision.ErrInvalid) {
		return invalid(err)
	}
	if err == nil && wait {
		var busy []string
		for _, outcome := range outcomes {
			if outcome.Job != "" {
				busy = append(busy, outcome.Identity.ID)
			}
		}
		err = s.Policies.AwaitRest(ctx, busy)
	}
	for i := 0; err == nil && i < len(outcomes); i++ {
		var described api.Home
		if described, err = s.describeHome(outcomes[i]); err == nil {
			err = out.send(described)
		}
	}
	return err
}

func (s *Server) describeHome(o provision.Outcome) (api.Home, error) {
	id := o.Identity.ID
	described := api.Home{
		ID: id, Name: api.Printable(o.Identity.Name), Kind: "user", State: stateOf(o.Standing), Policy: cmp.Or(o.Policy.Name, o.Home.Policy), Action: string(o.Action),
		Path: cmp.Or(provision.Describe(o.To, id), provision.Describe(o.Home.At, id)), Archive: o.Home.Archive, RemoveAt: o.RemoveAt, Job: o.Job, Notes: o.Notes,
	}
	if o.Identity.IsGroup {
		described.Kind = "group"
	}
	if at := provision.Describe(o.Home.At, id); at != described.Path {
		described.From = at
	}
	if o.Refusal != nil {
		described.Reason = o.Refusal.Error()
	}
	if s.Engine == nil {
		return described, nil
	}
	if o.Job != "" && o.IsDeleted() {
		now := s.Policies.Standing(id)
		described.Archive, described.RemoveAt = now.Home.Archive, now.RemoveAt
	}
	line, err := s.Engine.Line(provision.Key(id))
	summary := line.First
	if err == nil && line.Length == 0 && o.Job != "" {
		var warnings []string
		summary, warnings, err = s.endOf(o.Job)
		described.Notes = append(described.Notes, warnings...)
	}
	described.Job, described.Status = summary.ID, string(summary.Status)
	described.Reason = api.Printable(cmp.Or(summary.Error, summary.Reason, described.Reason))
	return described, err
}

// endOf returns a job that has ended, and its warnings.
func (s *Server) endOf(id string) (_ projections.Summary, warnings []string, err error) {
	summary, err := s.Engine.Summary(id)
	if errors.Is(err, projections.ErrNoJob) {
		return projections.Summary{ID: id}, nil, nil // a long list's first jobs may have been trimmed
	}
	// Only a job with more events than these can have said anything, and reading thousands takes time.
	const silentVersions = 4
	if err != nil || summary.Version <= silentVersions {
		return summary, nil, err
	}
	found, err := s.Jobs.Get(id)
	for _, message := range found.Messages {
		if message.Level >= slog.LevelWarn {
			warnings = append(warnings, message.Text)
		}
	}
	return summary, warnings, err
}

func stateOf(s provision.Standing) string {
	switch {
	case s.IsDeleted():
		return "deleted"
	case s.Identity.Missing:
		return "missing"
	case s.Policy.Name == "":
		return "unmatched"
	default:
		return "live"
	}
}

// checkNotArchive keeps the files of whoever has a deleted user's name now out of that user's archive.
func (s *Server) checkNotArchive(dataset string) error {
	opened, err := s.Workspace.Open(s.location())
	if err != nil {
		return err
	}
	holds, _ := opened.Holds(dataset) // a damaged hold must not stop a backup
	if slices.ContainsFunc(holds, func(hold store.Hold) bool { return hold.By == provision.Kind }) {
		return invalid(fmt.Errorf("%q is the archive of a deleted user or group, whose path may be another's by now; back that up under another name", dataset))
	}
	return nil
}

// ofPolicies counts homes, since thousands may have the same trouble.
func (a *attention) ofPolicies(ctx context.Context) {
	if a.Policies == nil || !a.may(ctx, access.View, "") {
		return
	}
	item := api.Attention{Kind: "policy"}
	for _, directory := range a.Settings().Directories {
		if trouble := a.Policies.Trouble(directory.Name); trouble != "" {
			a.add(item, "directory %q: %s", directory.Name, trouble)
		}
	}
	var missing, behind int
	outcomes, _ := a.Policies.Standings() // fails only for a name
	for _, o := range outcomes {
		if o.Identity.Missing {
			missing++
		} else if o.Action != provision.None && !a.hasHomeJob(o.Identity.ID) {
			behind++
		}
	}
	if missing > 0 {
		a.add(item, `users or groups that are missing from their directory: %d; if they are meant to be deleted, "holdfast policies approve --deletions"`, missing)
	}
	if behind > 0 {
		a.add(item, `homes that are not as their policies say: %d; "holdfast policies check" says why`, behind)
	}
}

// hasHomeJob knows of none where no job can run.
func (s *Server) hasHomeJob(id string) bool {
	if s.Engine == nil {
		return false
	}
	line, err := s.Engine.Line(provision.Key(id))
	return err == nil && line.Length > 0
}
