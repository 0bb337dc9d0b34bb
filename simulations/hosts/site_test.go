package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/relay"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestMain(m *testing.M) {
	if os.Getenv(asRepeater) != "" {
		os.Exit(runRepeater())
	}
	testbed.Main(m)
}

// A site is a daemon that other hosts reach only through its gate. $D in its settings and commands is its directory.
type site struct {
	*testbed.Daemon
	t         *testing.T
	name, dir string
	section   string
	gate      *relay.Relay
}

func newSite(t *testing.T, name, settings string) *site {
	t.Helper()
	listen := testbed.FreeAddress(t)
	gate, err := relay.Start(listen, 0)
	must(t, err)
	t.Cleanup(gate.Close)
	s := &site{t: t, name: name, dir: t.TempDir(), gate: gate}
	s.Daemon = testbed.Holdfast{}.PrepareDaemon(t, "")
	s.section = fmt.Sprintf("host: {name: %s, listen: %q, advertise: %q}\n", name, listen, s.gate.Address())
	s.configure(settings)
	return s
}

func (s *site) configure(settings string) {
	s.Configure(s.section + strings.ReplaceAll(settings, "$D", s.dir))
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

// serve starts daemons side by side.
func serve(sites ...*site) {
	for _, s := range sites {
		s.Launch()
	}
	for _, s := range sites {
		s.Await()
	}
}

func (s *site) run(command string) testbed.Result {
	s.t.Helper()
	return s.Run(s.t, strings.Fields(strings.ReplaceAll(command, "$D", s.dir))...)
}

// want runs a command, which must exit with a status and say each of the phrases, and returns its output.
func (s *site) want(status int, command string, phrases ...string) string {
	s.t.Helper()
	result := s.run(command)
	if result.Status != status || !result.Says(phrases...) {
		s.t.Fatalf("%s: want exit status %d and %q: %v", s.name, status, phrases, result)
	}
	return strings.TrimSpace(result.Stdout)
}

// await runs a command until it exits with a status and says each of the phrases.
func (s *site) await(status int, command string, phrases ...string) {
	s.t.Helper()
	var last testbed.Result
	defer func() {
		if s.t.Failed() {
			s.t.Log(last)
		}
	}()
	testbed.WaitFor(s.t, fmt.Sprintf("%q on %s to say %q", command, s.name, phrases), func() bool {
		last = s.run(command)
		return last.Status == status && last.Says(phrases...)
	})
}

func (s *site) hosts() []api.KnownHost {
	s.t.Helper()
	return testbed.DecodeLines[api.KnownHost](s.t, s.want(0, "hosts --json"))
}

// awaitView returns once the hosts in a site's view are those given, each as "NAME SYSTEM PLACE".
func (s *site) awaitView(want ...string) {
	s.t.Helper()
	testbed.WaitFor(s.t, fmt.Sprintf("%s to see %q", s.name, want), func() bool {
		var got []string
		for _, h := range s.hosts() {
			if len(h.Modules) > 0 {
				got = append(got, h.Host+" "+h.System+" "+h.Place)
			}
		}
		slices.Sort(got)
		return slices.Equal(got, want)
	})
}

func (s *site) read(name string) string {
	text, _ := os.ReadFile(s.path(name)) // one that is missing reads as empty
	return string(text)
}

func (s *site) awaitFile(name, want string) {
	s.t.Helper()
	testbed.WaitFor(s.t, fmt.Sprintf("%s on %s to hold %q", name, s.name, want), func() bool { return s.read(name) == want })
}

var must = testbed.Check

// part shuts or opens the gates of some sites.
func part(parted bool, sites ...*site) {
	for _, s := range sites {
		if parted {
			s.gate.Cut()
		} else {
			s.gate.Mend()
		}
	}
}
