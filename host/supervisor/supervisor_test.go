package supervisor_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/supervisor"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestMain(m *testing.M) {
	if link, _ := supervisor.Parent(); link != nil {
		actAsChild(link, os.Args[1], os.Args[2:])
		os.Exit(0)
	}
	m.Run()
}

// actAsChild plays the next of some parts, and the last one from then on. It writes what it is told in a diary.
func actAsChild(link *supervisor.Link, diary string, parts []string) {
	part := parts[min(strings.Count(read(diary), "begin"), len(parts)-1)]
	file, _ := os.OpenFile(diary, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGTERM)
	begin := <-link.Messages
	fmt.Fprintf(file, "begin %s %s\n", begin.Settings, begin.Error)
	if part == "fail" || part == "full" {
		link.Send(supervisor.Message{Kind: supervisor.Failed, Error: part, MayPass: part == "full"})
		return
	}
	link.Send(supervisor.Message{Kind: supervisor.Ready, Settings: []byte("newer"), Error: "refused"})
	for part != "crash" {
		select {
		case received := <-signals:
			if fmt.Fprintln(file, received); received == syscall.SIGTERM {
				return
			}
		case message, open := <-link.Messages:
			switch {
			case !open, message.Kind == supervisor.Reload && part == "crash on reload":
				return
			case message.Kind == supervisor.Reload:
				link.Send(supervisor.Message{Kind: supervisor.Reloaded, Number: message.Number})
				fmt.Fprintln(file, "reload")
			default:
				link.Send(supervisor.Message{Kind: supervisor.Pong})
			}
		}
	}
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

type fixture struct {
	t       *testing.T
	diary   string
	signals chan os.Signal
	// pauses has the length of each pause between two children, as it begins.
	pauses chan time.Duration
	stop   func()
	ended  chan error
}

func supervise(t *testing.T, parts ...string) *fixture {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	f := &fixture{t, filepath.Join(t.TempDir(), "diary"), make(chan os.Signal, 1), make(chan time.Duration, 100), stop, make(chan error, 1)}
	log := slog.NewTextHandler(t.Output(), &slog.HandlerOptions{ReplaceAttr: func(_ []string, attribute slog.Attr) slog.Attr {
		if attribute.Key == "pause" {
			f.pauses <- attribute.Value.Duration()
		}
		return attribute
	}})
	go func() {
		defer close(f.ended)
		f.ended <- supervisor.Run(ctx, supervisor.Options{
			Program: "/proc/self/exe", Args: append([]string{"child", f.diary}, parts...), Settings: []byte("first"), Signals: f.signals, Log: slog.New(log),
		})
	}()
	t.Cleanup(func() { <-f.ended })
	return f
}

func (f *fixture) await(text string) {
	f.t.Helper()
	testbed.WaitFor(f.t, text, func() bool { return strings.Contains(read(f.diary), text) })
}

func TestRestartsBackOffAndKeepWhatWasInForce(t *testing.T) {
	f := supervise(t, "crash", "fail", "crash", "run")
	got := []time.Duration{<-f.pauses, <-f.pauses, <-f.pauses}
	if want := []time.Duration{100 * time.Millisecond, 200 * time.Millisecond, 400 * time.Millisecond}; !slices.Equal(got, want) {
		t.Errorf("paused for %v, want %v", got, want)
	}
	f.await("begin first \n" + strings.Repeat("begin newer refused\n", 3))
}

func TestFirstChildThatFailsIsNotRestarted(t *testing.T) {
	f := supervise(t, "fail", "run")
	if err := <-f.ended; err == nil || err.Error() != "fail" || read(f.diary) != "begin first \n" {
		t.Errorf("ended with %v after %q", err, read(f.diary))
	}
}

func TestFailureThatMayPassIsTriedAgainAndSignalsArePassedOn(t *testing.T) {
	f := supervise(t, "full", "run")
	f.await("begin first \nbegin first \n")
	f.signals <- syscall.SIGUSR1
	f.await(syscall.SIGUSR1.String())
	f.stop()
	if err := <-f.ended; err != nil {
		t.Error(err)
	}
	f.await("terminated")
}

func TestReloadBetweenTwoChildrenReachesTheNext(t *testing.T) {
	f := supervise(t, "crash", "run")
	<-f.pauses
	f.signals <- syscall.SIGHUP
	f.await("reload")
}

func TestReloadOutlastsTheChildrenThatDieOfIt(t *testing.T) {
	f := supervise(t, "crash on reload", "fail", "run")
	f.await("begin")
	f.signals <- syscall.SIGHUP
	f.await("reload")
}
