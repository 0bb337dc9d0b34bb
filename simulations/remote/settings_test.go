package remote

import (
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestWhatTheFileDefinesIsReadOnly(t *testing.T) {
	s := newSite(t)
	before := s.local("config", "export")
	s.admin.define(409, "ledger", "$R/open/free", "finance", s.ConfigFile)
	for _, r := range [][2]string{
		{"DELETE /v1/datasets/ledger"}, {"PUT /v1/datasets/ledger/schedule", `{"schedule": "@daily"}`},
		{"PUT /v1/profiles/finance", `{"name": "finance"}`}, {"DELETE /v1/profiles/finance"},
		{"POST /v1/config/catalog", `{"profiles": [{"name": "new"}, {"name": "finance"}]}`},
	} {
		s.admin.want(409, r[0], r[1], s.ConfigFile)
	}
	s.Run(t, "datasets", "set", "ledger", "keep={last: 1}").Want(t, 1, s.ConfigFile)
	if after := s.local("config", "export"); after != before {
		t.Errorf("the settings became:\n%s", after)
	}
}

// effective returns the value and the origin of each key, by "DATASET KEY".
func effective(t *testing.T, d *testbed.Daemon) (values, origins map[string]string) {
	t.Helper()
	values, origins = map[string]string{}, map[string]string{}
	for line := range strings.Lines(d.Must(t, "config", "show", "--json").Stdout) {
		setting := testbed.Decode[api.Setting](t, line)
		values[setting.Dataset+" "+setting.Key], origins[setting.Dataset+" "+setting.Key] = string(setting.Value), setting.Origin
	}
	return values, origins
}

func TestSettingsNameTheirOriginsAndSurviveExportAndImport(t *testing.T) {
	s := newSite(t)
	s.local("profiles", "set", "1.10", "exclude=[]", "keep={within: 36h}")
	s.local("datasets", "set", "no", "paths=$R/open/free", "profile=1.10", "read_limit=1.5MiB")
	s.CrashHost()
	values, origins := effective(t, s.Daemon)
	for key, want := range map[string]string{
		" store": s.ConfigFile + ":3", " state": "HOLDFAST_STATE", "ledger exclude": "defaults", "ledger keep": "profile finance",
		"ledger schedule": "dataset", "ledger content": "built-in", "no exclude": "profile 1.10", "no read_limit": "dataset",
	} {
		if origins[key] != want {
			t.Errorf("%q comes from %q, want %q", key, origins[key], want)
		}
	}
	export := s.local("config", "export") + "\n"
	testbed.WantIn(t, s.local("config", "import", saved(t, export)), "0 definitions")
	s.local("config", "check", saved(t, export))

	other := testbed.Holdfast{}.Serve(t, "")
	other.Run(t, "config", "import", saved(t, export+"  - {name: z, paths: [/z], profile: absent}\n")).Want(t, 2, "absent")
	if left := other.Must(t, "config", "export", "--json").Stdout; left != "{}\n" {
		t.Errorf("a refused import left %s", left)
	}
	other.Run(t, "config", "import", saved(t, export)).Want(t, 0, "6 definitions")
	imported, _ := effective(t, other)
	for key, want := range values {
		if !strings.HasPrefix(key, " ") && imported[key] != want {
			t.Errorf("%q was imported as %s, want %s", key, imported[key], want)
		}
	}
}

func TestEveryCommandWorksWithAServer(t *testing.T) {
	s := newSite(t)
	do := func(command string, phrases ...string) string {
		t.Helper()
		result := s.admin.remotely(strings.Fields(command)...)
		result.Want(t, 0, phrases...)
		return result.Stdout
	}
	do("profiles set p atime=false", "p")
	do("profiles", "finance", "atime")
	do("datasets set d paths=$R/open/free profile=p", "api")
	job := testbed.Decode[api.BackupResult](t, do("backup d --json", "d@1")).Job
	trees.Write(t, s.root, map[string]string{"open/free/new\xff": "more"})
	do("schedules set d @yearly", "@yearly")
	do("schedules pause d", "paused")
	do("schedules resume d")
	do("schedules run d")
	do("schedules", "@yearly")
	do("wait")
	do("snapshots", "d@1", "d@2")
	do("diff d@1 d@2 --json", "added", "path_base64")
	do("ls d@2", "new")
	do("cat d@1 a", "spare")
	do("export d@2", "ustar", "more")
	do("restore d@2 --to $R/open/out --dry-run", "create")
	do("restore d@2 --to $R/open/out")
	trees.Require(t, trees.Describe(t, s.root+"/open/free"), s.root+"/open/out")
	do("backup $R/open/out", "out@1")
	do("backup out", "out@2")
	do("verify")
	do("hold d@1")
	do("prune --dry-run", "d@1")
	do("release d@1")
	do("forget d@1")
	do("prune")
	do("jobs --kind restore", "done")
	do("jobs show "+job, "d@1")
	s.admin.remotely("jobs", "retry", job).Want(t, 1, "done")
	s.admin.remotely("jobs", "abort", job).Want(t, 1, "done")
	do("status", "ledger")
	do("config show d", "profile p")
	do("config import "+saved(t, do("config export", "ledger")), "0 definitions")
	do("config reload")
	do("datasets delete d")
	do("datasets purge d", "d@2")
	do("profiles delete p")
	do("access roles set r --permission view --profile sales")
	do("access users set u --role r")
	user := s.holding(strings.TrimSpace(do("access tokens create u --label laptop --expires 1d")))
	do("access tokens", "laptop")
	if offered := user.remotely("__complete", "backup", "le").Stdout; !strings.HasPrefix(offered, "leads\n:") {
		t.Errorf("completion offered %q", offered)
	}
	user.remotely("cat", "leads@1", "a").Want(t, 1, `"read"`)
	do("access tokens revoke " + user.token)
	user.remotely("datasets").Want(t, 1, "revoked")
	do("access users delete u")
	do("access roles delete r")
	wantNotIn(t, "the lists", do("access users")+do("access roles")+do("datasets"), "\nu ", "\nr ", "\nd ")
}
