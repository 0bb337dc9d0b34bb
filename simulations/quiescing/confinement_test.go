package quiescing

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

const allowing = "verify: {schedule: never}\nagent: {allowed_paths: [$R/data, $R/open], allowed_commands: [$R/control]}\n"

// asAdmin returns the means to run commands over HTTPS.
func (s *site) asAdmin() func(args ...string) testbed.Result {
	s.Must(s.t, "access", "users", "set", "boss", "--role", "admin")
	s.write("token", s.Must(s.t, "access", "tokens", "create", "boss").Stdout)
	return func(args ...string) testbed.Result {
		s.t.Helper()
		return s.run(append([]string{"--server", s.URL, "--token-file", "$R/token"}, args...)...)
	}
}

func (s *site) run(args ...string) testbed.Result {
	s.t.Helper()
	for i := range args {
		args[i] = s.expand(args[i])
	}
	return s.Run(s.t, args...)
}

func TestARemoteCallerDefinesOnlyWhatTheFileAllows(t *testing.T) {
	t.Parallel()
	s := newSite(t, allowing)
	s.write("private", "a key")
	must(t, os.Symlink(s.path("private"), s.path("data/link")))
	s.Up()
	remotely := s.asAdmin()
	const command, path, host = "is not one of agent.allowed_commands", "is not below any of agent.allowed_paths", "can be defined only on the host"
	for setting, phrase := range map[string]string{
		`plugins=[{type: exec, quiesce: [$R/control], unquiesce: [/bin/true]}]`:                          command,
		`plugins=[{type: exec, quiesce: [control], unquiesce: [$R/control]}]`:                            command,
		`plugins=[{type: exec, quiesce: [$R/control], unquiesce: [$R/control], trim_logs: [/bin/true]}]`: command,
		`plugins=[{type: external, command: [/bin/true]}]`:                                               command,
		`hooks=[{when: failure, command: [/bin/true]}]`:                                                  command,
		`volume_commands={create: [$R/control], mount: [$R/control], remove: [/bin/true]}`:               command,
		`plugins=[{type: external, command: [$R/control], password_file: $R/private}]`:                   path,
		`plugins=[{type: sqlite, path: $R/data/link}]`:                                                   path,
		`plugins=[{type: postgres, dsn: "host=$R/run"}]`:                                                 path,
		`plugins=[{type: postgres, dsn: "host=$R/open passfile=$R/private"}]`:                            host,
		`plugins=[{type: external, command: [$R/control], storage: [read]}]`:                             host,
	} {
		remotely("datasets", "set", "app", "paths=$R/data", setting).Want(t, 1, phrase)
		remotely("profiles", "set", "shared", setting).Want(t, 1, phrase)
	}

	// What is taken off the list stops what remote callers made with it, in a dataset or in its profile.
	remotely("profiles", "set", "shared", `hooks=[{when: before-check, command: [$R/control, none]}]`).Want(t, 0)
	s.run("datasets", "set", "hooked", "paths=$R/data", "profile=shared").Want(t, 0)
	remotely("datasets", "set", "app", "paths=$R/data", `plugins=[{type: exec, quiesce: [$R/control, pause], unquiesce: [$R/control, resume]}]`).Want(t, 0)
	remotely("backup", "app", "--json").Want(t, 0, `"consistency":"application"`)
	s.run("datasets", "set", "app", "keep={last: 5}").Want(t, 0)
	s.Configure(s.expand(strings.Replace(allowing, "$R/control", "/bin/false", 1)))
	s.Must(t, "config", "reload")
	for _, args := range [][]string{{"backup", "app"}, {"quiesce", "app"}, {"discover", "app"}, {"backup", "hooked"}, {"status"}} {
		s.run(args...).Want(t, 1, command)
	}
	s.wantLog("pause resume")

	// What was defined on the machine stays, and nobody can put another program in its place.
	s.write("open/hook", "#!/bin/sh\n")
	s.run("datasets", "set", "app", "plugins=", `hooks=[{when: before-check, command: [$R/open/hook]}]`).Want(t, 0)
	remotely("datasets", "set", "app", "keep={last: 6}").Want(t, 0)
	remotely("backup", "app").Want(t, 0)
	remotely("datasets", "set", "app", `hooks=[{when: before-check, command: [$R/open/hook, --other]}]`).Want(t, 1, command)
	remotely("restore", "app@1", "--to", "$R/open", "--overwrite").Want(t, 1, "a file that it names")
}

func TestADSNReachesThePluginAndNothingElse(t *testing.T) {
	t.Parallel()
	const secret = "s3cr3t-w0rd"
	plugin := `[{type: postgres, dsn: "host=$R/open user=u password=` + secret + `"}]`
	s := newSite(t, allowing+"defaults: {plugins: "+plugin+"}\ndatasets: [{name: filed, paths: [$R/data], plugins: "+plugin+"}]")
	s.Up()
	remotely := s.asAdmin()
	var shown []testbed.Result
	for _, args := range [][]string{
		{"profiles", "set", "shared", "plugins=" + plugin}, {"datasets", "set", "made", "paths=$R/data", "plugins=" + plugin},
		{"datasets", "set", "made", "keep={last: 2}"}, {"config", "export"}, {"config"}, {"profiles"}, {"datasets"},
	} {
		shown = append(shown, remotely(append(args, "--json")...))
		shown[len(shown)-1].Want(t, 0)
	}
	s.write("export", shown[3].Stdout)
	remotely("config", "import", "$R/export", "--json").Want(t, 0, `"changed":0`)
	remotely("datasets", "set", "copy", "paths=$R/data", `plugins=[{type: postgres, name: other, dsn: (hidden)}]`).Want(t, 2, "write it out")

	// The next host has the DSN still: the driver looks for the socket in its directory.
	s.CrashHost()
	for _, name := range []string{"made", "filed"} {
		shown = append(shown, s.run("backup", name), s.run("discover", name))
		shown[len(shown)-1].Want(t, 1, s.path("open"))
	}
	shown = append(shown, s.run("events", "--json"), s.run("jobs", "--json"), s.run("agent", "operations"), s.run("status"), testbed.Result{Stderr: s.Log()})
	for _, result := range shown {
		if strings.Contains(result.Stdout+result.Stderr, secret) {
			t.Errorf("the password is shown: %v", result)
		}
	}

	s.Must(t, "datasets", "delete", "made")
	s.Must(t, "profiles", "delete", "shared")
	s.Stop()
	must(t, filepath.WalkDir(s.State, func(path string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), secret) {
			t.Errorf("the password is left in %s", path)
		}
		return err
	}))
}
