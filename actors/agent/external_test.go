package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/actors/agent"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/plugins"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestAnExecutableThatMisbehavesIsEndedAndUndoneByAFreshOne(t *testing.T) {
	for name, c := range map[string]struct{ quiesce, want string }{
		"floods its log":         {`yes '{"log":{"text":"again"}}'`, "over 10000 messages"},
		"writes an endless line": {`yes | tr -d '\n'`, "a line of over 4 MiB"},
		"floods its context":     {`for i in $(seq 99); do printf '{"set":{"key":"%s","value":"%09000d"}}\n' $i 0; done`, "over its limit of 128 KiB"},
		"prints text":            {`echo Pausing...`, "text belongs on the standard error"},
		"misspells a key":        {`answer '"hold":true'`, `unknown field "hold"`},
		"answers another":        {`op=collect answer`, `it answered "collect", which it was not asked`},
		"exits":                  {`echo out of memory >&2; exit 9`, "exit status 9: out of memory"},
		"hangs":                  {`sleep 600`, "its timeout of 1h0m0s passed"},
		"stops":                  {`kill -STOP $$; sleep 600`, "its timeout of 1h0m0s passed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			plugin := s.external(`
				prepare) answer '"undo":{"ticket":"t7"}';;
				quiesce) echo $$ >$R/first; ` + c.quiesce + `; sleep 600;;
				unquiesce) echo "$$ $(field ticket)" >$R/undone; answer '"held":true';;`)
			timesOut := strings.Contains(c.want, "timeout")
			if timesOut {
				plugin.Timeout = limit
			}
			session := s.open(plugin)
			quiesce := func() error { _, err := session.Quiesce(t.Context()); return err }
			if timesOut {
				wantError(t, s.outlast("first", quiesce), nil, c.want)
			} else {
				wantError(t, quiesce(), nil, c.want)
			}
			s.awaitDeath("first")
			if pid, ticket, _ := strings.Cut(s.read("undone"), " "); ticket != "t7" || pid == s.read("first") {
				t.Errorf("the undo was %q", s.read("undone"))
			}
			wantError(t, session.Unquiesce(), agent.ErrNotHeld, "")
			if said := s.messages(); len(said) > 150 {
				t.Errorf("%d messages reached the job", len(said))
			}
		})
	}
}

func TestAnOperationOutsideTheWindowHasALimitToo(t *testing.T) {
	s := newSite(t)
	plugin := s.external(`discover) echo $$ >$R/pid; sleep 600;;`)
	plugin.WorkTimeout = limit
	session := s.open(plugin)
	err := s.outlast("pid", func() error { _, err := session.Discover(t.Context()); return err })
	wantError(t, err, nil, "plug-in external: discover: it took over 1h0m0s")
	s.awaitDeath("pid")
}

func TestAHoldThatBrokeIsNeverReportedAsWhole(t *testing.T) {
	for name, c := range map[string]struct {
		arms, want string
		early      bool
	}{
		"it says so at once":    {`quiesce) answer; until [ -e $R/go ]; do sleep 0.02; done; echo '{"lost":"the connection dropped"}';;`, "the connection dropped", true},
		"it dies":               {`quiesce) answer; until [ -e $R/go ]; do sleep 0.02; done; exit 0;;`, "ended with exit status 0", true},
		"it says so at the end": {`unquiesce) answer '"reason":"the server restarted"';;`, "the server restarted", false},
		"it does not say":       {`unquiesce) answer;;`, `lacks "held"`, false},
		"it dies at the end":    {`unquiesce) mkdir $R/once && exit 1; answer '"held":true';;`, "the first attempt to unquiesce failed", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			session := s.open(s.external(c.arms))
			window := s.quiesce(session)
			if s.write("go", ""); c.early {
				<-window.Done()
				wantError(t, context.Cause(window), agent.ErrNotHeld, c.want)
			}
			err := session.Unquiesce()
			if wantError(t, err, agent.ErrNotHeld, c.want); errors.Is(err, agent.ErrStillHeld) {
				t.Error(err)
			}
		})
	}
}

func TestSecretsAreTakenOutOfWhatAPluginSays(t *testing.T) {
	s := newSite(t)
	s.write("password", "open sesame\n")
	plugin := s.external(`quiesce) echo "{\"log\":{\"text\":\"using $(cat $R/password)\"}}"; echo "{\"op\":\"quiesce\",\"error\":\"$(cat $R/password) is wrong\"}";;`)
	plugin.PasswordFile = s.path("password")
	_, err := s.open(plugin).Quiesce(t.Context())
	wantError(t, err, nil, "quiesce: (hidden) is wrong")
	if listed, _ := json.Marshal(s.Operations()); !slices.Contains(s.messages(), "external: using (hidden)") || strings.Contains(string(listed), "sesame") {
		t.Errorf("messages %q, operations %s", s.messages(), listed)
	}
}

func TestTheContextPassesBetweenPluginsUntilItsWorkflowEndsOrIsSilent(t *testing.T) {
	for name, c := range map[string]struct {
		lifetime time.Duration
		end      func(*site)
	}{
		"ends":      {time.Hour, func(s *site) { must(s.t, s.End("job")) }},
		"is silent": {time.Millisecond, func(s *site) { must(s.t, s.Release("job")) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, func(a *config.Agent) { a.ContextLifetime = config.Duration(c.lifetime) })
			reader := s.external(`discover) answer "\"application\":\"$(field label)\"";;`)
			seenBy := func(id string) string {
				session := s.openFor(s.workflow(id, "d", reader))
				defer session.Close()
				found, err := session.Discover(t.Context())
				must(t, err)
				return found[0].Application
			}
			found, err := s.open(s.external(`discover) echo '{"set":{"key":"label","value":"L1"}}'; answer;;`), reader).Discover(t.Context())
			must(t, err)
			if got := []string{found[1].Application, seenBy("job"), seenBy("other")}; !slices.Equal(got, []string{"L1", "L1", ""}) {
				t.Fatalf("the next plug-in, the next session and another workflow saw %q", got)
			}
			c.end(s)
			testbed.WaitFor(t, "the context to go", func() bool { return seenBy("job") == "" })
		})
	}
}

func TestFilesOutsideTheDatasetAreAnErrorWhereverLinksLead(t *testing.T) {
	s := newSite(t)
	s.write("elsewhere/table", "rows")
	must(t, errors.Join(os.Symlink(s.path("elsewhere"), s.path("data/out")), os.Symlink(s.path("data"), s.path("in"))))
	for _, file := range []string{"$R/elsewhere", "$R/data/out/table", "$R/data/../elsewhere", "$R/data2", "relative"} {
		_, err := s.open(s.external(`discover) answer '"files":["` + file + `"]';;`)).Discover(t.Context())
		wantError(t, err, agent.ErrOutside, "add it to the dataset's paths")
	}
	found, err := s.open(s.external(`discover) answer '"files":["$R/in/file"],"exclude":[{"path":"$R/in/out"},{"path":"/run/x"}]';;`)).Discover(t.Context())
	must(t, err)
	if f := found[0]; !slices.Equal(f.Files, []string{s.path("data/file")}) || !slices.Equal(f.Exclude, []plugins.Exclusion{{Path: s.path("data/out")}}) {
		t.Errorf("found %+v", f)
	}
	_, _, err = s.open(s.external(`collect) answer '"attachments":[{"path":"$R/data/out/new"}]';;`)).Collect(t.Context())
	wantError(t, err, agent.ErrOutside, "attachment")
}

func TestAProposalAppliesAsFarAsTheSettingsAllow(t *testing.T) {
	for changes, want := range map[config.Changes]string{"": "data", config.ChangesKept: "moved", config.ChangesRefused: ""} {
		t.Run(string(changes), func(t *testing.T) {
			s := newSite(t)
			plugin := s.external(`discover) case $request in
				*'"options":["at=moved"]'*) answer '"files":["$R/moved"]';;
				*) answer '"files":["$R/moved"],"propose":{"reason":"it has moved","settings":{"options":["at=moved"]},"paths":["$R/moved"]}';;
				esac;;`)
			plugin.Changes, plugin.Options = changes, []string{"at=data"}
			session := s.open(plugin)
			found, err := session.Discover(t.Context())
			if changes == config.ChangesRefused {
				wantError(t, err, agent.ErrOutside, "moved")
				return
			}
			if must(t, err); found[0].Propose.Reason != "it has moved" || session.Paths()[0] != s.path("moved") || plugin.Options[0] != "at=data" {
				t.Fatalf("found %+v in %q, and the configuration has %q", found, session.Paths(), plugin.Options)
			}
			s.restart()
			if next := s.open(plugin).Paths()[0]; next != s.path(want) {
				t.Errorf("the next run reads %s", next)
			}
			plugin.Options = []string{"at=edited"}
			if next := s.open(plugin).Paths()[0]; next != s.path("data") {
				t.Errorf("after an edit, the next run reads %s", next)
			}
		})
	}
}

func TestAProposalCannotChangeWhatRuns(t *testing.T) {
	s := newSite(t)
	for _, settings := range []string{`"command":["/bin/true"]`, `"storage":["write"]`, `"timeout":"9d"`, `"password_file":"/x"`} {
		_, err := s.open(s.external(`discover) answer '"propose":{"reason":"r","settings":{` + settings + `}}';;`)).Discover(t.Context())
		wantError(t, err, nil, "a plug-in cannot change")
	}
}

func TestNotesComeBackToAFreshProcessAndRunNoCommandByThemselves(t *testing.T) {
	s := newSite(t)
	plugin := s.external(`
		collect) answer '"metadata":{"upto":"42"}';;
		trim_logs|*_restore) echo "$op:$(field upto)" >>$R/log; answer;;`)
	_, notes, err := s.open(plugin).Collect(t.Context())
	must(t, errors.Join(err, s.End("job")))
	restore := plugins.Restore{Snapshot: "d@1", Targets: []plugins.Target{{From: s.path("data"), To: s.path("out")}}}
	for _, session := range []*agent.Session{s.open(plugin), s.open()} {
		must(t, errors.Join(session.TrimLogs(t.Context(), notes), session.BeforeRestore(t.Context(), restore, notes), session.AfterRestore(t.Context(), restore, notes)))
	}
	s.wantLog("trim_logs:42 before_restore:42 after_restore:42")
	wantError(t, s.open().BeforeRestore(t.Context(), restore, []agent.Note{{Name: "n", Type: "future"}}), nil, `no plug-in of the type "future"`)
}
