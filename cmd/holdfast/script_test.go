package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"holdfast": main}) }

// TestScripts runs testdata/*.txtar, each with a state of its own in $WORK/state.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:   "testdata",
		Setup: setUpScript,
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "capture": capture, "takes": takes},
		Condition: func(name string) (bool, error) {
			if name != "root" {
				return false, errors.New("unknown condition")
			}
			return os.Geteuid() == 0, nil
		},
	})
}

func setUpScript(env *testscript.Env) error {
	// Noon is far from either end of the local day, so that $TODAY holds for a whole script.
	now := time.Now().UTC()
	hoursWest := now.Hour() - 12
	zone := "Etc/GMT+" + strconv.Itoa(hoursWest)
	if hoursWest < 0 {
		zone = "Etc/GMT" + strconv.Itoa(hoursWest)
	}
	for name, value := range map[string]string{
		"HOLDFAST_STATE": filepath.Join(env.WorkDir, "state"), "HOLDFAST_CONFIG": os.DevNull,
		"TZ": zone, "TODAY": now.Format(time.DateOnly),
		"GORACE": "atexit_sleep_ms=0",
		// What a script cannot spell.
		"FE": "\xfe", "FF": "\xff", "NL": "\n", "ESC": "\x1b",
	} {
		env.Setenv(name, value)
	}
	return nil
}

// exits STATUS PROGRAM ARGUMENT... is exec, for a command that must end with exactly that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// capture NAME PATTERN sets a variable to what the pattern's group matches in stdout.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %#q in stdout", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// takes DURATION PROGRAM ARGUMENT... is exec, for a command that must take at least that long.
func takes(ts *testscript.TestScript, _ bool, args []string) {
	least, err := time.ParseDuration(args[0])
	ts.Check(err)
	began := time.Now()
	ts.Check(ts.Exec(args[1], args[2:]...))
	if took := time.Since(began); took < least {
		ts.Fatalf("it took only %s", took)
	}
}
