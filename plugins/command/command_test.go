package command_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast/holdfast/plugins"
	"github.com/holdfast/holdfast/plugins/command"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func shell(script string, said *[]string) command.Command {
	return command.Command{Line: []string{"sh", "-c", script}, Log: plugins.NewLogger(func(_ slog.Level, text string) { *said = append(*said, text) })}
}

func TestAFailureQuotesTheLastLineAndNeverTheArguments(t *testing.T) {
	var said []string
	c := shell(`cat; echo "$WHY" >&2; exit 4 # hunter2`, &said)
	c.Stdin, c.Env = []byte("first\n"), []string{"WHY=no room"}
	if err := c.Run(t.Context()); err == nil || err.Error() != "sh failed: exit status 4: no room" || strings.Join(said, "|") != "first|no room" {
		t.Errorf("got %v and %q", err, said)
	}
	if c.Log = nil; c.Run(t.Context()).Error() != "sh failed: exit status 4" {
		t.Error("without a log, the output is still quoted")
	}
}

func TestAFloodIsReadToItsEndAndMostlyDropped(t *testing.T) {
	var said []string
	if err := shell(`head -c 1000000 /dev/zero | tr '\0' x; echo; seq 20000`, &said).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if len(said) != command.LinesMax+1 || len(said[0]) != command.LineBytesMax || !strings.HasSuffix(said[command.LinesMax], "left out") {
		t.Errorf("%d lines, the first of %d bytes", len(said), len(said[0]))
	}
}

func TestAllOfACommandThatIsCutShortIsKilled(t *testing.T) {
	file, stopped := filepath.Join(t.TempDir(), "child"), errors.New("stopped")
	ctx, cancel := context.WithCancelCause(t.Context())
	ended := make(chan error)
	go func() { ended <- shell(`trap '' TERM; sleep 600 & echo $! >`+file+`; wait`, new([]string)).Run(ctx) }()
	var pid []byte
	testbed.WaitFor(t, "its child", func() bool { pid, _ = os.ReadFile(file); return len(pid) > 0 })
	if cancel(stopped); !errors.Is(<-ended, stopped) {
		t.Error("the error lacks the cause")
	}
	testbed.WaitFor(t, "its child to die", func() bool {
		arguments, _ := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/cmdline")
		return len(arguments) == 0
	})
	if err := (command.Command{Line: []string{"sleep", "600"}, Timeout: time.Millisecond}).Run(t.Context()); err == nil || !strings.Contains(err.Error(), "it took over 1ms") {
		t.Error(err)
	}
}

func TestAChildThatIsLeftRunningHoldsNothingUpAndCanStillWrite(t *testing.T) {
	dir := t.TempDir()
	if err := shell(`cd `+dir+`; (until [ -e go ]; do sleep 0.02; done; echo late; touch done) &`, new([]string)).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	testbed.WaitFor(t, "it to finish", func() bool { _, err := os.Stat(filepath.Join(dir, "done")); return err == nil })
}

func TestASlowLogLosesNoOutput(t *testing.T) {
	// The command exits while the log is busy with its first line, and leaves more in the pipe than one read takes. Its child
	// keeps the pipe open.
	dir := t.TempDir()
	c := shell(`cd `+dir+`; echo slow; until [ -e heard ]; do sleep 0.02; done
		echo slow; printf '%040000d\n' 0; echo no room; sleep 600 & exit 4`, nil)
	var group int
	c.Started = func(id int) { group = id }
	c.Log = plugins.NewLogger(func(_ slog.Level, text string) {
		if text == "slow" {
			if err := os.WriteFile(filepath.Join(dir, "heard"), nil, 0o600); err != nil {
				t.Error(err)
			}
			time.Sleep(300 * time.Millisecond)
		}
	})
	if err := c.Run(t.Context()); err == nil || err.Error() != "sh failed: exit status 4: no room" {
		t.Error(err)
	}
	if group != 0 {
		testbed.Check(t, syscall.Kill(-group, syscall.SIGKILL))
	}
}
