package agent_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast/holdfast/actors/agent"
	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/plugins"
	"github.com/holdfast/holdfast/simulations/testbed"
)

// The plug-ins are this binary, which under the race detector would linger for a second at each exit.
func TestMain(m *testing.M) {
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Exit(m.Run())
}

// A site is an agent with real processes, and a dataset. In any text of these tests, $R is the site's directory.
type site struct {
	*agent.Agent
	t        *testing.T
	root     string
	settings config.Config
	journal  *events.Journal
	clock    clock

	mu   sync.Mutex
	said []string
}

func newSite(t *testing.T, adjust ...func(*config.Agent)) *site {
	t.Helper()
	t.Parallel()
	s := &site{t: t, root: plugins.Resolved(t.TempDir()), settings: config.Config{Agent: config.Agent{Workers: 8}}}
	s.clock.due = map[*time.Timer]time.Time{}
	for _, each := range adjust {
		each(&s.settings.Agent)
	}
	s.write("data/file", "contents")
	var err error
	s.journal, err = events.OpenMemory()
	must(t, err)
	t.Cleanup(func() { _ = s.journal.Close() })
	s.start()
	return s
}

func (s *site) start() {
	s.t.Helper()
	a := agent.New(entity.NewRuntime(s.journal, entity.Environment{Clock: &s.clock}), agent.Options{
		Directory: s.path("agent"), Settings: func() *config.Config { return &s.settings },
	})
	must(s.t, errors.Join(a.Initialise(s.t.Context()), a.Connect(s.t.Context())))
	s.Agent = a
	s.t.Cleanup(func() { must(s.t, a.Terminate(context.Background())) })
}

func (s *site) restart() {
	s.t.Helper()
	must(s.t, s.Terminate(s.t.Context()))
	s.start()
}

func (s *site) path(name string) string   { return filepath.Join(s.root, name) }
func (s *site) expand(text string) string { return strings.ReplaceAll(text, "$R", s.root) }

func (s *site) write(name, text string) {
	s.t.Helper()
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	must(s.t, os.WriteFile(s.path(name), []byte(s.expand(text)), 0o600))
}

func (s *site) read(name string) string {
	text, _ := os.ReadFile(s.path(name)) // what is not there is empty
	return strings.TrimSpace(string(text))
}

func (s *site) await(name string) {
	s.t.Helper()
	testbed.WaitFor(s.t, name, func() bool { return s.read(name) != "" })
}

func (s *site) shell(script string) []string { return []string{"sh", "-c", s.expand(script)} }

// commands is an exec plug-in that writes "+NAME" and "-NAME" to the file "log", and then runs a script each.
func (s *site) commands(name, quiesce, unquiesce string) config.Plugin {
	return config.Plugin{
		Type: "exec", Name: name,
		Quiesce: s.shell("echo +" + name + " >>$R/log\n" + quiesce), Unquiesce: s.shell("echo -" + name + " >>$R/log\n" + unquiesce),
	}
}

func (s *site) wantLog(want string) {
	s.t.Helper()
	if got := strings.Join(strings.Fields(s.read("log")), " "); got != want {
		s.t.Errorf("the commands ran as %q, want %q", got, want)
	}
}

// external is an executable with some arms of a case statement. It has nothing to say to any other operation.
func (s *site) external(arms string) config.Plugin {
	return config.Plugin{Type: "external", Command: s.shell(`
		answer() { printf '{"op":"%s","result":{%s}}\n' "$op" "$1"; }
		field() { printf '%s\n' "$request" | sed -n "s/.*\"$1\":\"\([^\"]*\)\".*/\1/p"; }
		while IFS= read -r request; do
			op=${request#*\"op\":\"}; op=${op%%\"*}
			case $op in
			` + arms + `
			unquiesce) answer '"held":true';;
			*) answer;;
			esac
		done`)}
}

func (s *site) workflow(id, dataset string, list ...config.Plugin) agent.Workflow {
	return agent.Workflow{ID: id, Dataset: dataset, Paths: []string{s.path("data")}, Plugins: list, Log: plugins.NewLogger(func(_ slog.Level, text string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.said = append(s.said, text)
	})}
}

func (s *site) messages() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.said)
}

func (s *site) openFor(workflow agent.Workflow) *agent.Session {
	s.t.Helper()
	session, err := s.Open(workflow)
	must(s.t, err)
	return session
}

func (s *site) open(list ...config.Plugin) *agent.Session {
	s.t.Helper()
	return s.openFor(s.workflow("job", "d", list...))
}

func (s *site) quiesce(session *agent.Session) context.Context {
	s.t.Helper()
	window, err := session.Quiesce(s.t.Context())
	must(s.t, err)
	return window
}

// events returns the types of the journal's events.
func (s *site) events() string {
	s.t.Helper()
	var types []string
	for event, err := range s.journal.Read(0) {
		must(s.t, err)
		types = append(types, strings.TrimPrefix(event.Payload.Type().String(), "watchdog."))
	}
	return strings.Join(types, " ")
}

func (s *site) awaitEvents(want string) {
	s.t.Helper()
	testbed.WaitFor(s.t, "the events "+want, func() bool { return s.events() == want })
}

// awaitDeath waits for the process whose id is in a file.
func (s *site) awaitDeath(name string) {
	s.t.Helper()
	s.await(name)
	testbed.WaitFor(s.t, "the end of "+name, func() bool {
		arguments, _ := os.ReadFile("/proc/" + s.read(name) + "/cmdline") // a zombie has none
		return len(arguments) == 0
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError takes nil for any class.
func wantError(t *testing.T, err, class error, phrase string) {
	t.Helper()
	if err == nil || class != nil && !errors.Is(err, class) || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got the error %v, want %v with %q", err, class, phrase)
	}
}
