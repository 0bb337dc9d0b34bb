package provisioning

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// A site is a host, with a template and a directory for homes. Its daemon runs only once it is launched.
type site struct {
	*testbed.Daemon
	t          *testing.T
	root, base string
	header     string
}

// staff is a policy for everybody. In it and in all settings, $R is the site's root and $B its base.
const staff = "policies:\n  - {name: staff, home: '$B/{name}', template: $R/skel, mode: '0750', acl: ['g:4000:r-x']}\n"

func newSite(t *testing.T, name, base, settings string) *site {
	t.Helper()
	testbed.NeedRoot(t, "give directories away")
	s := &site{t: t, root: testbed.OpenDir(t), base: base, header: testbed.HostSection(t, name)}
	if base == "" {
		s.base = s.path("home")
	}
	must(t, os.MkdirAll(s.base, 0o755))
	s.shell("mkdir -m 755 skel skel/public; mkdir -m 700 skel/.ssh; echo hello > skel/.profile; ln -s .profile skel/link")
	s.Daemon = testbed.Holdfast{}.PrepareDaemon(t, "")
	s.configure(settings)
	return s
}

var must = testbed.Check

func (s *site) path(name string) string { return filepath.Join(s.root, name) }
func (s *site) home(name string) string { return filepath.Join(s.base, name) }

func (s *site) configure(settings string) {
	s.Configure(s.header + strings.NewReplacer("$R", s.root, "$B", s.base).Replace(settings))
}

func (s *site) reload(settings string) {
	s.configure(settings)
	s.Must(s.t, "config", "reload")
}

// shell runs a script in the site's root, with $B set.
func (s *site) shell(script string) string {
	s.t.Helper()
	command := exec.CommandContext(s.t.Context(), "sh", "-ec", script)
	command.Dir, command.Env = s.root, append(os.Environ(), "B="+s.base)
	output, err := command.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (s *site) wantShell(script, want string) {
	s.t.Helper()
	if got := s.shell(script); got != want {
		s.t.Fatalf("%s\n got %q\nwant %q", script, got, want)
	}
}

// list writes rows of event, id, name, uid, gid and groups to a file.
func (s *site) list(rows ...string) string {
	must(s.t, os.WriteFile(s.path("list.csv"), []byte("event,id,name,uid,gid,groups\n"+strings.Join(rows, "\n")+"\n"), 0o600))
	return s.path("list.csv")
}

func (s *site) provision(rows ...string) []api.Home {
	s.t.Helper()
	return testbed.DecodeLines[api.Home](s.t, s.Must(s.t, "provision", "--json", s.list(rows...)).Stdout)
}

func (s *site) homes() []api.Home {
	return testbed.DecodeLines[api.Home](s.t, s.Must(s.t, "policies", "--json").Stdout)
}

func (s *site) named(name string) (found api.Home) {
	for _, home := range s.homes() {
		if home.Name == name {
			found = home
		}
	}
	return found
}

func (s *site) count(state string) int {
	return len(slices.DeleteFunc(s.homes(), func(home api.Home) bool { return home.State != state }))
}

func (s *site) wait() {
	s.t.Helper()
	if result := s.Run(s.t, "wait", "--timeout", "5m"); result.Status != 0 {
		s.t.Fatalf("%v\n%.3000s", result, s.Must(s.t, "jobs", "--status", "waiting").Stdout)
	}
}

// wantOutput runs a command, and wants an exit status and a text in what it prints.
func (s *site) wantOutput(status int, text string, args ...string) {
	s.t.Helper()
	s.Run(s.t, args...).Want(s.t, status, text)
}

func (s *site) awaitStatus(text string) {
	s.t.Helper()
	testbed.WaitFor(s.t, "the status to say "+text, func() bool { return strings.Contains(s.Run(s.t, "status").Stdout, text) })
}

// accessOf returns owner, group and mode, as in "2001:2001 750", or "" for what is not there.
func accessOf(path string) string {
	var status syscall.Stat_t
	if syscall.Lstat(path, &status) != nil {
		return ""
	}
	return fmt.Sprintf("%d:%d %o", status.Uid, status.Gid, status.Mode&0o7777)
}

const lockedAccess = "0:0 700"

func (s *site) want(name, access string) {
	s.t.Helper()
	if got := accessOf(s.home(name)); got != access {
		s.t.Fatalf("%s is %q, not %q\n%.3000s", name, got, access, s.Run(s.t, "policies").Stdout)
	}
}

func (s *site) await(name, access string) {
	s.t.Helper()
	testbed.WaitFor(s.t, fmt.Sprintf("%s to be %q", name, access), func() bool { return accessOf(s.home(name)) == access })
}

func wantWaiting(t *testing.T, home api.Home, reason string) {
	t.Helper()
	if home.Status != "waiting" || !strings.Contains(home.Reason, reason) {
		t.Fatalf("want a job that waits with %q, got %+v", reason, home)
	}
}
