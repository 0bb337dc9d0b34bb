package config

import (
	"os"
	"slices"
	"strings"
	"testing"
)

const running = "state: /state\nagent: {workers: 2}\ndefaults:\n  keep:\n    last: 24\n"

func reloadAs(t *testing.T, text string) (*Config, error) {
	t.Helper()
	config := mustLoad(t, Flags{Config: write(t, running)}, testDefaults)
	if err := os.WriteFile(config.File, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Reload()
}

func TestReloadTakesAWholeFile(t *testing.T) {
	clearEnvironment(t)
	if fresh, err := reloadAs(t, strings.Replace(running, "24", "2", 1)); err != nil || fresh.Defaults.Keep.Last != 2 {
		t.Errorf("%+v, %v", fresh, err)
	}
}

func TestReloadRefusesWhatIsBadOrTakesARestart(t *testing.T) {
	clearEnvironment(t)
	t.Setenv("HOME", t.TempDir())
	for text, want := range map[string]string{
		"":                                 "is empty or gone",
		strings.TrimSuffix(running, "4\n"): "cut off in line 5",
		running + "stor: /a":               "unknown key",
		running + "host: {name: other}":    "host.name: has changed",
		running + "host: {listen: off}":    "host.listen: has changed",
		"state: /state\n":                  "agent.workers: has changed",
		strings.Replace(running, "/state", "/other", 1): "state: has changed",
	} {
		_, err := reloadAs(t, text)
		wantError(t, err, want)
	}
}

func TestReloadRefusesAFileThatIsOpenForWriting(t *testing.T) {
	clearEnvironment(t)
	config := mustLoad(t, Flags{Config: write(t, running)}, testDefaults)
	editor, err := os.OpenFile(config.File, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	_, err = config.Reload()
	wantError(t, err, "is still being written")
	editor.Close()
	if _, err := config.Reload(); err != nil {
		t.Error(err)
	}
}

func TestSalvageFindsTheStateInABrokenFile(t *testing.T) {
	clearEnvironment(t)
	for _, text := range []string{running + "[", "store: [\r\nstate: \"/state\" # here\r\n", "\ufeff" + running + "\t"} {
		if config, err := Salvage(Flags{Config: write(t, text)}); err != nil || config.State != "/state" {
			t.Errorf("%q: %+v, %v", text, config, err)
		}
	}
}

func TestTheHostsKeysSayWhereTheyCameFromAndHideRecipients(t *testing.T) {
	clearEnvironment(t)
	t.Setenv("HOLDFAST_STATE", "/env")
	file := write(t, running+"notify: [{url: https://example.org/secret}]")
	values := mustLoad(t, Flags{Config: file, Store: "/flag"}, testDefaults).Explain()
	for key, origin := range map[string]string{"state": "HOLDFAST_STATE", "store": "--store", "agent.workers": file + ":2", "host.listen": OriginBuiltIn} {
		if !slices.ContainsFunc(values, func(v Value) bool { return v.Key == key && v.Origin == origin }) {
			t.Errorf("%s is not from %s: %s", key, origin, values)
		}
	}
	if slices.ContainsFunc(values, func(v Value) bool { return strings.Contains(string(v.JSON), "secret") }) {
		t.Errorf("the URL shows: %s", values)
	}
}
