// Package supervisor keeps a child process running, and speaks to systemd for it.
//
// It does as little as it can, so that it has no reason to fail. It restarts a child that exits or stops answering,
// with back-off, except a first one that fails in a way that takes a person to mend.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sys/unix"
)

const (
	pingIntervalDefault = 5 * time.Second
	// Missed pings are counted and not timed, so that a machine which was suspended kills nothing when it wakes.
	pingsMissedMax = 3

	restartPauseMin = 100 * time.Millisecond
	restartPauseMax = 30 * time.Second
	// A child that has run for stableAfter starts the back-off again.
	stableAfter = time.Minute
	// stopTimeout is more than the child gives its modules.
	stopTimeout = 45 * time.Second
)

// Options say what to supervise.
type Options struct {
	// Program is the file to run, and Args its arguments from the zeroth.
	Program string
	Args    []string
	// Settings are given to the first child.
	Settings []byte
	// Signals are passed on. SIGHUP has the child reload, as soon as there is one.
	Signals      <-chan os.Signal
	PingInterval time.Duration
	Log          *slog.Logger
}

type supervisor struct {
	Options
	// worthRestarting says that a child has been ready, or has failed for a reason that may pass.
	worthRestarting bool
	refusal         string
	// The number of the last reload that was asked for, and of the last that a child has dealt with.
	reloadAsked, reloadDone uint64
}

// Run supervises until ctx ends, and then stops the child.
func Run(ctx context.Context, options Options) error {
	s := &supervisor{Options: options}
	defer feedWatchdog()()
	for pause := restartPauseMin; ; pause = min(2*pause, restartPauseMax) {
		began := time.Now()
		err := s.runChild(ctx)
		if ctx.Err() != nil || !s.worthRestarting {
			return err
		}
		if time.Since(began) > stableAfter {
			pause = restartPauseMin
		}
		s.Log.Error("the host has stopped, and will be restarted", "cause", cmp.Or(err, errors.New("it exited")), "pause", pause)
		tellSystemd("STATUS=restarting the host")
		if !s.rest(ctx, pause) {
			return nil
		}
	}
}

// rest waits between two children, and returns false if there is to be no other. A SIGHUP cuts it short.
func (s *supervisor) rest(ctx context.Context, pause time.Duration) bool {
	for elapsed := time.After(pause); ; {
		select {
		case <-elapsed:
			return true
		case <-ctx.Done():
			return false
		case received := <-s.Signals:
			if received == syscall.SIGHUP {
				s.noteReload()
				return true
			}
		}
	}
}

func (s *supervisor) start() (*exec.Cmd, *Link, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	theirs := os.NewFile(uintptr(ends[1]), "link")
	defer theirs.Close()
	link, err := newLink(os.NewFile(uintptr(ends[0]), "link"))
	if err != nil {
		return nil, nil, err
	}
	environment := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "NOTIFY_SOCKET=") || strings.HasPrefix(variable, "WATCHDOG_")
	})
	child := &exec.Cmd{
		Path: s.Program, Args: s.Args, Env: append(environment, linkVariable+"=1"),
		Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: []*os.File{theirs},
		// In a group of its own, the child gets a terminal's Ctrl-C once, from here.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := child.Start(); err != nil {
		return nil, nil, errors.Join(err, link.connection.Close())
	}
	return child, link, nil
}

// runChild runs one child to its end, and returns what was wrong with that.
func (s *supervisor) runChild(ctx context.Context) error {
	child, link, err := s.start()
	if err != nil {
		return fmt.Errorf("start the host: %w", err)
	}
	defer link.connection.Close()
	// Only this can be more than the socket holds, and a child that does not read it must still be noticed.
	link.sending.Lock()
	go func(begin Message) {
		defer link.sending.Unlock()
		link.send(begin)
	}(Message{Kind: Begin, Settings: s.Settings, Error: s.refusal})
	s.askOwedReload(link)

	pings := time.NewTicker(cmp.Or(s.PingInterval, pingIntervalDefault))
	defer pings.Stop()
	var (
		stop    = ctx.Done()
		overdue <-chan time.Time
		missed  int
		failure error
	)
	kill := func(why string) {
		failure = errors.New(why)
		_ = child.Process.Kill() // it may have exited just now
	}
	for {
		select {
		case message, open := <-link.Messages:
			if !open {
				return cmp.Or(failure, exitError(child.Wait(), stop == nil)) // which also reaps it
			}
			missed, failure = 0, cmp.Or(failure, s.receive(message))
		case <-pings.C:
			if missed++; missed > pingsMissedMax {
				kill("it stopped answering")
			} else {
				go link.Send(Message{Kind: Ping})
			}
		case received := <-s.Signals:
			s.pass(received, child, link)
		case <-stop:
			tellSystemd(daemon.SdNotifyStopping)
			stop, overdue = nil, time.After(stopTimeout)
			_ = errors.Join(child.Process.Signal(syscall.SIGTERM), child.Process.Signal(syscall.SIGCONT))
		case <-overdue:
			kill("the host did not stop in time")
		}
	}
}

// exitError overlooks a child that the signal to stop reached before it could handle that.
func exitError(err error, toldToStop bool) error {
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited {
		return err
	}
	if status, _ := exit.Sys().(syscall.WaitStatus); toldToStop && status.Signal() == syscall.SIGTERM {
		return nil
	}
	return fmt.Errorf("the host ended with %w", err)
}

func (s *supervisor) receive(message Message) error {
	switch message.Kind {
	case Ready:
		s.worthRestarting, s.Settings, s.refusal = true, message.Settings, message.Error
		s.reportReady()
	case Reloaded:
		s.reloadDone = max(s.reloadDone, message.Number)
		s.reportReady()
	case Failed:
		s.worthRestarting = s.worthRestarting || message.MayPass
		return errors.New(message.Error)
	default:
	}
	return nil
}

// reportReady holds back while a reload is owed, since "systemctl reload" returns at the next READY.
func (s *supervisor) reportReady() {
	if s.reloadDone < s.reloadAsked {
		return
	}
	status := "running"
	if s.refusal != "" {
		status = "running with the settings from before: " + strings.ReplaceAll(s.refusal, "\n", "; ")
	}
	tellSystemd(daemon.SdNotifyReady + "\nSTATUS=" + status)
}

// pass sends a reload over the link, where it waits for a child that is still starting.
func (s *supervisor) pass(received os.Signal, child *exec.Cmd, link *Link) {
	if received != syscall.SIGHUP {
		_ = child.Process.Signal(received)
		return
	}
	s.noteReload()
	s.askOwedReload(link)
}

func (s *supervisor) noteReload() {
	s.reloadAsked++
	tellSystemd(daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec())
}

func (s *supervisor) askOwedReload(link *Link) {
	if s.reloadDone < s.reloadAsked {
		go link.Send(Message{Kind: Reload, Number: s.reloadAsked})
	}
}

// tellSystemd does nothing without systemd.
func tellSystemd(state string) { _, _ = daemon.SdNotify(false, state) }

// feedWatchdog answers for the supervisor alone. A child that hangs is dealt with here, without a restart of the unit.
func feedWatchdog() (stop func()) {
	done := make(chan struct{})
	if timeout, _ := daemon.SdWatchdogEnabled(false); timeout > 0 {
		go func() {
			for tick := time.Tick(timeout / 3); ; {
				select {
				case <-tick:
					tellSystemd(daemon.SdNotifyWatchdog)
				case <-done:
					return
				}
			}
		}()
	}
	return func() { close(done) }
}
