package remote

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

// paged reads a list in pages that must all be full but the last.
func (c caller) paged(path string, limit int) (items []string) {
	t := c.site.t
	t.Helper()
	for after, more := "", true; more; more = after != "" {
		page := testbed.Decode[api.Page[json.RawMessage]](t, c.want(200, fmt.Sprintf("GET %s?limit=%d&after=%s", path, limit, url.QueryEscape(after)), ""))
		if count := len(page.Items); count == 0 || count > limit || page.Next != "" && count != limit {
			t.Fatalf("%s: a page of %d has %d items, and then %q", path, limit, count, page.Next)
		}
		for _, item := range page.Items {
			items = append(items, string(item))
		}
		after = page.Next
	}
	return items
}

func TestListsShowOnlyTheCallersProfilesInFullPages(t *testing.T) {
	s := newSite(t)
	trees.Write(t, s.root, map[string]string{"open/leads/b": "", "open/leads/c\xff": ""})
	var theirs string
	for range 3 {
		theirs = s.admin.snapshot("ledger").Job.Job
		s.admin.snapshot("leads")
	}
	sales := s.user("s", s.role("sales", allOnAProfile))
	for _, l := range []struct {
		path       string
		sales, all int // 0 where the caller has no such list, and -1 where the length is not fixed
	}{
		{"/v1/jobs", 3, 6}, {"/v1/snapshots", 3, 6}, {"/v1/datasets", 1, 2}, {"/v1/profiles", 1, 2}, {"/v1/schedules", 1, 2},
		{"/v1/config/settings", -1, -1}, {"/v1/snapshots/leads@1/entries", 3, 3}, {"/v1/users", 0, 2}, {"/v1/roles", 0, 5}, {"/v1/tokens", 0, 2},
	} {
		for c, want := range map[caller]int{sales: l.sales, s.admin: l.all} {
			if want == 0 {
				continue
			}
			whole := c.paged(l.path, 1000)
			if want > 0 && len(whole) != want || !slices.Equal(c.paged(l.path, 1), whole) || !slices.Equal(c.paged(l.path, 2), whole) {
				t.Errorf("%s: want %d items, the same in pages of any size: %q", l.path, want, whole)
			}
			if c == sales {
				wantNotIn(t, l.path, strings.Join(whole, "\n"), "ledger", "finance", "allowed_paths")
			}
		}
	}
	wantNotIn(t, "the status", sales.want(200, "GET /v1/status", "", "leads"), "ledger", "finance")

	// What belongs to another profile cannot be told from what does not exist.
	for _, r := range []struct{ request, exists, absent string }{
		{"GET /v1/datasets/%s\n", "ledger", "absent"},
		{"GET /v1/snapshots/%s@1/walk\n", "ledger", "absent"},
		{"GET /v1/jobs/%s\n", theirs[:12], "ffffffffffff"},
		{"POST /v1/jobs/abort\n{\"jobs\": [%q]}", theirs[:12], "ffffffffffff"},
	} {
		ask := func(name string) string {
			line, body, _ := strings.Cut(fmt.Sprintf(r.request, name), "\n")
			got := sales.call(line, body)
			return fmt.Sprint(got.status, strings.ReplaceAll(got.text, name, "NAME"))
		}
		if exists, absent := ask(r.exists), ask(r.absent); exists != absent {
			t.Errorf("%q: %s differs from %s", r.request, exists, absent)
		}
	}
}

func dataset(name, path, profile string) (line, body string) {
	return "PUT /v1/datasets/" + name, fmt.Sprintf(`{"name": %q, "paths": [%q], "profile": %q}`, name, path, profile)
}

func (c caller) define(status int, name, path, profile string, phrases ...string) {
	c.site.t.Helper()
	line, body := dataset(name, path, profile)
	c.want(status, line, body, phrases...)
}

func restoreTo(snapshot, target string) string {
	return fmt.Sprintf(`{"snapshot": %q, "to": %q, "overwrite": true}`, snapshot, target)
}

func TestOneProfileCannotTakeOrOverwriteAnothersFiles(t *testing.T) {
	s := newSite(t)
	s.admin.snapshot("ledger")
	s.admin.snapshot("leads")
	owner := s.role("sales", allOnAProfile)
	sales := s.user("s", owner)
	for _, path := range []string{"$R/open/ledger", "$R/open/ledger/below", "$R/open", "$R/open/free/../ledger"} {
		sales.define(403, "copy", path, "sales", "another profile")
		sales.want(403, "POST /v1/restores", restoreTo("leads@1", path), "another profile")
	}
	sales.define(403, "ledger", "$R/open/free", "sales", "has that name")
	s.local("backup", "$R/closed", "--name", "loose")
	sales.define(403, "loose", "$R/open/free", "sales", "has that name")

	// Nor a name whose first snapshot is still being taken.
	trees.Write(t, s.root, map[string]string{"slow/a": string(trees.Noise(1, 4<<20))})
	s.Start(t, "backup", s.root+"/slow", "--read-limit", "10KB")
	var slow []api.Job
	testbed.WaitFor(t, "the backup to be submitted", func() bool {
		slow = testbed.Decode[api.Page[api.Job]](t, s.admin.want(200, "GET /v1/jobs?dataset=slow", "")).Items
		return len(slow) > 0
	})
	sales.define(403, "slow", "$R/open/free", "sales", "has that name")
	s.admin.want(200, "POST /v1/jobs/abort", `{"jobs": ["`+slow[0].Job+`"]}`)

	// Looking after a profile does not lead to reading it by way of one's own.
	s.admin.define(200, "books", "$R/open/books", "finance")
	keeper := s.user("k", owner, s.role("finance", "view,configure,restore"))
	keeper.define(403, "copy", "$R/open/ledger", "sales", `\"read\"`)
	keeper.define(403, "books", "$R/open/books", "sales", `\"read\"`)
	keeper.want(403, "POST /v1/restores", restoreTo("ledger@1", "$R/open/leads/in"), `\"read\"`)
	if j := keeper.finish("POST /v1/restores", restoreTo("ledger@1", "$R/open/ledger")); j.Status != "done" {
		t.Error(j)
	}
	sales.define(200, "copy", "$R/open/free", "sales")
}

func TestRemoteCallersStayWithinTheAllowedPaths(t *testing.T) {
	s := newSite(t)
	s.admin.snapshot("ledger")
	closed := trees.Describe(t, s.root+"/closed")
	for _, path := range []string{"$R/closed", "$R/open/../closed", "$R/opener", "$R", "$R/open/store", "$R/open/store/packs"} {
		s.admin.define(403, "new", path, "sales")
		s.admin.want(403, "POST /v1/backups", `{"dataset": "new", "directory": "`+path+`"}`)
		s.admin.want(403, "POST /v1/restores", restoreTo("ledger@1", path))
		s.admin.want(403, "POST /v1/restores/preview", restoreTo("ledger@1", path))
		s.admin.want(403, "POST /v1/config/catalog", `{"datasets": [{"name": "new", "paths": ["`+path+`"]}]}`)
	}

	// A link may appear after the path has been accepted.
	s.admin.define(200, "linked", "$R/open/link", "sales")
	must(t, os.Symlink(s.root+"/closed", s.root+"/open/link"))
	for _, r := range [][2]string{
		{"POST /v1/backups", `{"dataset": "linked"}`},
		{"POST /v1/backups", `{"dataset": "new", "directory": "$R/open/link"}`},
		{"POST /v1/restores", restoreTo("ledger@1", "$R/open/link")},
		{"POST /v1/restores", restoreTo("ledger@1", "$R/open/link/below")},
	} {
		testbed.WantIn(t, s.admin.finish(r[0], r[1]).Error, "symbolic link")
	}
	testbed.WantIn(t, s.admin.call("POST /v1/restores/preview", restoreTo("ledger@1", "$R/open/link")).text, "symbolic link")

	// What failed on the machine cannot be repeated from elsewhere.
	s.Run(t, "restore", "ledger@1", "--to", s.root+"/closed").Want(t, 1)
	jobs := testbed.Decode[api.Page[api.Job]](t, s.admin.want(200, "GET /v1/jobs?kind=restore", "")).Items
	s.admin.want(403, "POST /v1/jobs/retry", `{"jobs": ["`+jobs[len(jobs)-1].Job+`"]}`, "on the host itself")
	trees.Require(t, closed, s.root+"/closed")

	// The file holds as it is now, and cannot be replaced even where it allows its own directory.
	s.admin.define(200, "free", "$R/open/free", "sales")
	beside := strings.TrimSuffix(s.ConfigFile, "/holdfast.yaml")
	s.Configure(s.expand(strings.Replace(siteConfig, "[$R/open]", "["+beside+"]", 1)))
	s.admin.want(200, "POST /v1/config/reload", "")
	s.admin.want(403, "POST /v1/backups", `{"dataset": "free"}`, "allowed_paths")
	s.admin.want(403, "POST /v1/schedules/run", `{"dataset": "free"}`, "allowed_paths")
	s.admin.want(403, "POST /v1/restores", restoreTo("ledger@1", beside), "configuration")
	s.admin.define(403, "secrets", s.State+"/secrets", "sales", "own state")
	s.admin.snapshot("ledger")
}
