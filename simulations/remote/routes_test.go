package remote

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
)

// statuses are what a route answers to: nobody; viewer, operator and admin; a user with every permission on the profile
// that the request is about; and a user with every permission on another.
type statuses [6]int

// A row is a route as the OpenAPI document has it, followed by its query.
type row struct {
	route, body string
	want        statuses
}

// Before each call, {spare} is a new dataset in the finance profile, an unused profile, a role and a user.
const (
	ledger       = `{"dataset": "ledger"}`
	restoreBody  = `{"snapshot": "ledger@1", "to": "$R/open/out/{spare}"}`
	spareDataset = `{"name": "{spare}", "paths": ["$R/open/free"], "profile": "finance"}`
)

var routes = []row{
	{"GET /health", "", statuses{200, 200, 200, 200, 200, 200}},
	{"GET /metrics", "", statuses{401, 200, 200, 200, 403, 403}},
	{"GET /v1/host", "", statuses{401, 200, 200, 200, 200, 200}},
	{"GET /v1/status", "", statuses{401, 200, 200, 200, 200, 200}},
	{"GET /v1/queue", "", statuses{401, 200, 200, 200, 200, 200}},
	{"GET /v1/jobs", "", statuses{401, 200, 200, 200, 200, 200}},
	{"GET /v1/jobs?dataset=ledger", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/jobs/{job}", "", statuses{401, 200, 200, 200, 200, 404}},
	{"GET /v1/overview", "", statuses{401, 200, 200, 200, 200, 200}},
	{"GET /v1/board?dataset=ledger", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/jobs/{job}/timeline", "", statuses{401, 200, 200, 200, 200, 404}},
	{"GET /v1/jobs/{job}/updates", "", statuses{401, 200, 200, 200, 200, 404}},
	// To the other profile the job is unknown, which the reply lists as refused.
	{"POST /v1/jobs/retry", `{"jobs": ["{job}"]}`, statuses{401, 403, 200, 200, 200, 200}},
	{"POST /v1/jobs/abort", `{"jobs": ["{job}"]}`, statuses{401, 403, 200, 200, 200, 200}},
	{"POST /v1/backups", ledger, statuses{401, 403, 200, 200, 200, 403}},
	{"POST /v1/backups", `{"dataset": "ledger", "excludes": ["b"]}`, statuses{401, 403, 403, 200, 200, 403}},
	{"POST /v1/backups", `{"dataset": "loose", "directory": "$R/open/free"}`, statuses{401, 403, 403, 200, 403, 403}},
	{"POST /v1/restores", restoreBody, statuses{401, 403, 200, 200, 200, 403}},
	{"POST /v1/prunes", ledger, statuses{401, 403, 403, 200, 200, 403}},
	{"POST /v1/prunes", `{}`, statuses{401, 403, 403, 200, 403, 403}},

	{"GET /v1/datasets", "", statuses{401, 200, 200, 200, 200, 200}},
	{"GET /v1/datasets/{dataset}", "", statuses{401, 200, 200, 200, 200, 403}},
	{"PUT /v1/datasets/{spare}", spareDataset, statuses{401, 403, 403, 200, 200, 403}},
	{"DELETE /v1/datasets/{spare}", "", statuses{401, 403, 403, 200, 200, 403}},
	{"GET /v1/profiles", "", statuses{401, 200, 200, 200, 200, 200}},
	{"PUT /v1/profiles/{profile}", `{"name": "finance", "keep": {"last": 50}}`, statuses{401, 403, 403, 200, 200, 403}},
	{"DELETE /v1/profiles/{spare}", "", statuses{401, 403, 403, 200, 403, 403}},
	{"GET /v1/config/settings?dataset=ledger", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/config/catalog", "", statuses{401, 200, 200, 200, 403, 403}},
	{"POST /v1/config/catalog", `{"datasets": [` + spareDataset + `]}`, statuses{401, 403, 403, 200, 403, 403}},
	{"POST /v1/config/reload", "", statuses{401, 403, 403, 200, 403, 403}},

	{"GET /v1/snapshots?dataset=ledger", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/snapshots/{snapshot}/entries", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/files?dataset=ledger", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/snapshots/{snapshot}/usage", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/datasets/{dataset}/history?path=a", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/snapshots/{snapshot}/comparison?since=ledger@1", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/snapshots/{snapshot}/comparison?since=leads@1", "", statuses{401, 200, 200, 200, 403, 403}},
	{"GET /v1/matches?dataset=ledger", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/snapshots/{snapshot}/treemap", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/datasets/{dataset}/versions?path=a", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/indexes", "", statuses{401, 200, 200, 200, 200, 200}},
	{"POST /v1/indexes/checks", ledger, statuses{401, 403, 404, 404, 404, 403}}, // it has no index
	{"GET /v1/snapshots/{snapshot}/walk", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/snapshots/{snapshot}/changes?since=ledger@1", "", statuses{401, 200, 200, 200, 200, 403}},
	{"GET /v1/snapshots/{snapshot}/changes?since=leads@1", "", statuses{401, 200, 200, 200, 403, 403}},
	{"GET /v1/snapshots/{snapshot}/content?path=a", "", statuses{401, 403, 403, 200, 200, 403}},
	{"GET /v1/snapshots/{snapshot}/archive", "", statuses{401, 403, 403, 200, 200, 403}},
	{"PUT /v1/snapshots/{snapshot}/hold", `{}`, statuses{401, 403, 200, 200, 200, 403}},
	{"DELETE /v1/snapshots/{snapshot}/hold", "", statuses{401, 403, 403, 200, 200, 403}},
	{"DELETE /v1/snapshots/{surplus}", "", statuses{401, 403, 403, 200, 200, 403}},
	{"POST /v1/datasets/{dataset}/snapshots", "", statuses{401, 403, 200, 200, 200, 403}},
	{"DELETE /v1/datasets/{dropped}/snapshots", "", statuses{401, 403, 403, 200, 403, 403}},
	{"POST /v1/restores/preview", restoreBody, statuses{401, 403, 200, 200, 200, 403}},
	{"POST /v1/prunes/preview", ledger, statuses{401, 200, 200, 200, 200, 403}},
	{"POST /v1/prunes/preview", `{}`, statuses{401, 200, 200, 200, 403, 403}},
	{"POST /v1/verifications", `{"snapshot": "ledger@1"}`, statuses{401, 403, 200, 200, 200, 403}},
	{"POST /v1/verifications", `{}`, statuses{401, 403, 200, 200, 403, 403}},

	{"GET /v1/schedules", "", statuses{401, 200, 200, 200, 200, 200}},
	{"POST /v1/schedules/run", ledger, statuses{401, 403, 200, 200, 200, 403}},
	{"POST /v1/schedules/run", `{"kind": "verify"}`, statuses{401, 403, 200, 200, 403, 403}},
	{"POST /v1/schedules/pause", ledger, statuses{401, 403, 200, 200, 200, 403}},
	{"POST /v1/schedules/resume", ledger, statuses{401, 403, 200, 200, 200, 403}},
	{"PUT /v1/datasets/{spare}/schedule", `{"schedule": "never"}`, statuses{401, 403, 200, 200, 200, 403}},

	{"GET /v1/homes", "", statuses{401, 200, 200, 200, 403, 403}},
	{"POST /v1/provisions", `{"events": []}`, statuses{401, 403, 403, 400, 403, 403}},
	{"POST /v1/homes/checks", `{}`, statuses{401, 403, 403, 200, 403, 403}},
	{"POST /v1/homes/approvals", `{}`, statuses{401, 403, 403, 200, 403, 403}},
	{"GET /v1/vaults", "", statuses{401, 200, 200, 200, 403, 403}},
	{"GET /v1/senders", "", statuses{401, 200, 200, 200, 403, 403}},
	{"PUT /v1/vaults/{spare}", "", statuses{401, 403, 403, 404, 403, 403}},
	{"POST /v1/vaults/updates", `{"vault": "none"}`, statuses{401, 403, 404, 404, 403, 403}},
	{"GET /v1/snapshots/{snapshot}/content?path=a&vault=none", "", statuses{401, 403, 403, 404, 404, 403}},

	{"GET /v1/hosts", "", statuses{401, 200, 200, 200, 403, 403}},
	{"POST /v1/hosts/invitations", `{"as": "vault"}`, statuses{401, 403, 403, 200, 403, 403}},
	{"POST /v1/hosts/join", `{"token": "none"}`, statuses{401, 403, 403, 400, 403, 403}},
	{"POST /v1/failover/promote", `{}`, statuses{401, 403, 403, 200, 403, 403}}, // it is the primary already
	{"POST /v1/failover/demote", "", statuses{401, 403, 403, 409, 403, 403}},
	{"POST /v1/failover/rejoin", "", statuses{401, 403, 403, 409, 403, 403}},
	{"POST /v1/failover/follow", `{}`, statuses{401, 403, 403, 200, 403, 403}},
	{"DELETE /v1/hosts/{host}", "", statuses{401, 403, 403, 404, 403, 403}},

	{"GET /v1/agent", "", statuses{401, 200, 200, 200, 200, 200}},
	{"GET /v1/agent/operations", "", statuses{401, 200, 200, 200, 200, 200}},
	// The dataset has no plug-ins, and the agent allows no command and has no session.
	{"POST /v1/datasets/{dataset}/quiesce", "", statuses{401, 403, 409, 409, 409, 403}},
	{"POST /v1/datasets/{dataset}/discover", "", statuses{401, 403, 409, 409, 409, 403}},
	{"POST /v1/datasets/{dataset}/unquiesce", "", statuses{401, 403, 200, 200, 200, 403}},
	{"POST /v1/datasets/{dataset}/unquiesce", `{"forget": true}`, statuses{401, 403, 403, 200, 200, 403}},
	{"PUT /v1/agent/sessions/{dataset}", `{"job": "j", "dataset": "d", "name": "n", "plugin": {"type": "exec"}}`, statuses{401, 403, 403, 400, 403, 403}},
	{"PUT /v1/agent/sessions/{dataset}/requests/{number}", `{}`, statuses{401, 403, 403, 422, 403, 403}},
	{"GET /v1/agent/sessions/{dataset}/messages", "", statuses{401, 403, 403, 404, 403, 403}},
	{"GET /v1/agent/sessions/{dataset}/attachments/{number}", "", statuses{401, 403, 403, 422, 403, 403}},
	{"DELETE /v1/agent/sessions/{dataset}", "", statuses{401, 403, 403, 200, 403, 403}},

	{"GET /v1/replicas", "", statuses{401, 200, 200, 200, 200, 200}},
	{"POST /v1/replicas/wait", `{}`, statuses{401, 200, 200, 200, 200, 200}},
	{"POST /v1/datasets/{dataset}/replica/pause", "", statuses{401, 403, 404, 404, 404, 403}}, // it is not replicated
	{"POST /v1/datasets/{dataset}/replica/resume", "", statuses{401, 403, 404, 404, 404, 403}},
	{"POST /v1/datasets/{dataset}/replica/approve", `{}`, statuses{401, 403, 403, 404, 404, 403}},
	{"POST /v1/datasets/{dataset}/replica/adopt", "", statuses{401, 403, 403, 404, 403, 403}},

	{"GET /v1/journal", "", statuses{401, 403, 403, 200, 403, 403}},
	{"GET /v1/events", "", statuses{401, 403, 403, 200, 403, 403}},
	{"GET /v1/replay", "", statuses{401, 403, 403, 200, 403, 403}},
	{"GET /v1/replay/check", "", statuses{401, 403, 403, 200, 403, 403}},
	{"POST /v1/replay/rebuild", "", statuses{401, 403, 403, 200, 403, 403}},

	{"GET /v1/me", "", statuses{401, 200, 200, 200, 200, 200}},
	{"GET /v1/users", "", statuses{401, 403, 403, 200, 403, 403}},
	{"PUT /v1/users/{spare}", `{"roles": ["admin"]}`, statuses{401, 403, 403, 200, 403, 403}},
	{"DELETE /v1/users/{spare}", "", statuses{401, 403, 403, 200, 403, 403}},
	{"GET /v1/roles", "", statuses{401, 403, 403, 200, 403, 403}},
	{"PUT /v1/roles/{spare}", `{"permissions": ["read"], "profiles": ["*"]}`, statuses{401, 403, 403, 200, 403, 403}},
	{"DELETE /v1/roles/{spare}", "", statuses{401, 403, 403, 200, 403, 403}},
	{"GET /v1/tokens", "", statuses{401, 403, 403, 200, 403, 403}},
	{"POST /v1/tokens", `{"user": "boss"}`, statuses{401, 403, 403, 200, 403, 403}},
	{"DELETE /v1/tokens/{token}", "", statuses{401, 403, 403, 200, 403, 403}},
	{"POST /v1/login", `{"user": "boss", "password": "long enough"}`, statuses{200, 200, 200, 200, 200, 200}},
	{"POST /v1/session", `{"token": "none"}`, statuses{401, 401, 401, 401, 401, 401}},
	{"DELETE /v1/session", "", statuses{401, 200, 200, 200, 200, 200}},
	// Last, since it ends each caller's token.
	{"DELETE /v1/login", "", statuses{401, 200, 200, 200, 200, 200}},
}

func TestEveryRouteAnswersEachCallerAsItsRolesSay(t *testing.T) {
	s := newSite(t)
	s.admin.want(200, "PUT /v1/users/boss", `{"password": "long enough"}`)
	s.admin.snapshot("leads")
	fixed := strings.NewReplacer("{job}", s.admin.snapshot("ledger").Job.Job, "{dataset}", "ledger", "{profile}", "finance", "{snapshot}", "ledger@1")
	names := []string{"nobody", "viewer", "operator", "admin", "the same profile", "another profile"}
	callers := []caller{
		s.holding(""), s.user("v", "viewer"), s.user("o", "operator"), s.user("a", "admin"),
		s.user("f", s.role("finance", allOnAProfile)), s.user("s", s.role("sales", allOnAProfile)),
	}
	var made int
	for _, r := range routes {
		var request string
		for i, c := range callers {
			// What a refused call was about is still there, which the next call shows.
			if i == 0 || r.want[i-1] == 200 {
				made++
				request = s.provide(fixed.Replace(r.route+"\n"+r.body), fmt.Sprint("spare", made))
			}
			line, body, _ := strings.Cut(request, "\n")
			if got := c.call(line, body); got.status != r.want[i] {
				t.Errorf("%s %s as %s: status %d, want %d: %s", line, body, names[i], got.status, r.want[i], got.text)
			}
		}
	}
	checkCoverage(t, s.holding("").want(200, "GET /openapi.json", ""))
}

// provide makes what a request may use up, and fills in its name.
func (s *site) provide(request, name string) string {
	s.t.Helper()
	makers := map[string]func() string{
		"{surplus}": func() string { return s.admin.snapshot("ledger").Backup.Snapshot },
		"{token}": func() string {
			return testbed.Decode[api.Token](s.t, s.admin.want(200, "POST /v1/tokens", `{"user": "boss"}`)).ID
		},
		"{dropped}": func() string {
			return s.admin.finish("POST /v1/backups", `{"dataset": "`+name+`", "directory": "$R/open/free"}`).Dataset
		},
		"{spare}": func() string {
			s.admin.want(200, "PUT /v1/datasets/"+name, strings.ReplaceAll(spareDataset, "{spare}", name))
			s.admin.want(200, "PUT /v1/profiles/"+name, `{"name": "`+name+`"}`)
			s.admin.want(200, "PUT /v1/roles/"+name, `{"permissions": ["view"], "profiles": ["*"]}`)
			s.admin.want(200, "PUT /v1/users/"+name, `{}`)
			return name
		},
	}
	for mark, create := range makers {
		if strings.Contains(request, mark) {
			request = strings.ReplaceAll(request, mark, create())
		}
	}
	return request
}

func checkCoverage(t *testing.T, document string) {
	t.Helper()
	shape := func(route string) string {
		route, _, _ = strings.Cut(route, "?")
		parts := strings.Split(route, "/")
		for i, part := range parts {
			if strings.HasPrefix(part, "{") {
				parts[i] = "{}"
			}
		}
		return strings.Join(parts, "/")
	}
	groups := map[string]bool{}
	for path, methods := range testbed.Decode[struct {
		Paths map[string]map[string]json.RawMessage
	}](t, document).Paths {
		for method, operation := range methods {
			route := strings.ToUpper(method) + " " + path
			if !slices.ContainsFunc(routes, func(r row) bool { return shape(r.route) == shape(route) }) {
				t.Errorf("%s has no row in the table of routes", route)
			}
			groups[cmp.Or(testbed.Decode[struct{ Tags []string }](t, string(operation)).Tags...)] = true
		}
	}
	if got, want := slices.Sorted(maps.Keys(groups)), []string{"access", "engine", "policies", "replication", "repository", "scheduler", "storage"}; !slices.Equal(got, want) {
		t.Errorf("the groups are %q, want %q", got, want)
	}
}
