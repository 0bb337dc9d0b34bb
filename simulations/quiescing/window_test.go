package quiescing

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
)

// A scene is a backup that has come to a point of its window.
type scene struct {
	*site
	caller *testbed.Process
	// afterwards undoes what a fault has left, once the application is free.
	afterwards func()
}

func (s *scene) stop(pid int) {
	_ = syscall.Kill(pid, syscall.SIGSTOP) // on a slow machine, a deadline may have come first
	s.afterwards = func() { _ = syscall.Kill(pid, syscall.SIGCONT) }
}

func (s *scene) killDaemon() {
	s.caller.Kill()
	s.Kill()
}

type fault struct {
	daemon bool
	// byDeadline says that nothing notices the fault sooner. The others have an hour, so no deadline can pass their test.
	byDeadline bool
	strike     func(*scene)
}

var faults = map[string]fault{
	"the host is killed":                  {true, false, func(s *scene) { s.SignalHost(syscall.SIGKILL) }},
	"the host is stopped":                 {true, true, func(s *scene) { s.stop(s.HostPID) }},
	"the plug-in is killed":               {true, false, func(s *scene) { s.signalPlugin(syscall.SIGKILL) }},
	"the plug-in is stopped":              {true, true, func(s *scene) { s.signalPlugin(syscall.SIGSTOP) }},
	"the supervisor is killed":            {true, false, func(s *scene) { s.Supervisor.Signal(syscall.SIGKILL) }},
	"the supervisor is stopped":           {true, true, func(s *scene) { s.stop(s.Supervisor.PID()) }},
	"the daemon is killed and stays down": {true, false, (*scene).killDaemon},
	"the host and the plug-in are killed": {true, false, func(s *scene) {
		s.signalPlugin(syscall.SIGSTOP)
		s.SignalHost(syscall.SIGKILL)
		s.signalPlugin(syscall.SIGKILL)
	}},
	"systemd terminates them all": {true, false, func(s *scene) {
		s.caller.Kill()
		s.SignalHost(syscall.SIGTERM)
		s.Supervisor.Signal(syscall.SIGTERM)
		s.signalPlugin(syscall.SIGTERM)
	}},
	"all die, and a command that only reads comes next": {true, false, func(s *scene) {
		s.signalPlugin(syscall.SIGSTOP)
		s.killDaemon()
		s.signalPlugin(syscall.SIGKILL)
		s.Must(s.t, "jobs")
	}},
	"all die, and the daemon comes next": {false, false, func(s *scene) {
		s.signalPlugin(syscall.SIGSTOP)
		s.caller.Kill()
		s.signalPlugin(syscall.SIGKILL)
		s.Up()
	}},
	"the daemon's caller is killed": {true, true, func(s *scene) { s.caller.Kill() }},
	"the command is killed":         {false, false, func(s *scene) { s.caller.Kill() }},
	"the command is stopped":        {false, true, func(s *scene) { s.stop(s.caller.PID()) }},
	"the command gets Ctrl-C":       {false, false, func(s *scene) { s.caller.Signal(syscall.SIGINT) }},
	"the command's terminal closes": {false, false, func(s *scene) { s.caller.Signal(syscall.SIGHUP) }},
}

func TestTheApplicationIsReleasedWhateverBefallsWhomAtEachPoint(t *testing.T) {
	cases := map[string]func(*testing.T){}
	for _, point := range []string{"quiescing", "freezing", "frozen", "unquiescing"} {
		for name, f := range faults {
			cases[name+" while "+point] = func(t *testing.T) { f.run(t, point) }
		}
	}
	sideBySide(t, cases)
}

func (f fault) run(t *testing.T, point string) {
	s := &scene{site: newSite(t, dataset("timeout: 1h")), afterwards: func() {}}
	if f.byDeadline {
		s.Configure(s.expand(dataset("timeout: 2s")))
	}
	if f.daemon {
		s.Up()
	}
	s.closeGate(point)
	s.caller = s.Start(t, "backup", "app")
	testbed.WaitFor(t, "the gate to be reached", func() bool { return s.read("reached") != "" || s.caller.Ended() })
	if s.read("reached") == "" {
		s.caller.Wait().Want(t, 1, "its timeout of 2s passed")
		t.Skip("this machine is too slow to reach the point within the deadline")
	}

	f.strike(s)
	if point == "unquiescing" {
		s.openGate()
	}
	// A job that begins its window again may have paused the application anew.
	testbed.WaitFor(t, "the application to be released", func() bool { return strings.Contains(s.read("log"), "resume") })
	s.afterwards()
	s.openGate()
	s.caller.Wait()

	s.Configure(s.expand(dataset("timeout: 1h")))
	if f.daemon && f.byDeadline {
		s.Must(t, "config", "reload")
	}
	s.Run(t, "backup", "app", "--json").Want(t, 0, `"consistency":"application"`)
	if s.wantHonestSnapshots(); s.isHeld() {
		t.Errorf("the application is held after a backup; it was told %q", s.read("log"))
	}
	if holds := testbed.Decode[api.Agent](t, s.Must(t, "agent", "--json").Stdout).Holds; len(holds) > 0 {
		t.Errorf("still owed: %+v", holds)
	}
	s.awaitNoPlugins()
}

func TestAJobThatOverstaysItsWindowLearnsOfIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, dataset("timeout: 2s"))
	s.closeGate("freezing")
	s.Run(t, "backup", "app").Want(t, 1, "its timeout of 2s passed")
	s.Run(t, "events").Want(t, 0, "watchdog.armed", "watchdog.fired", "watchdog.released")
	if s.isHeld() || s.wantHonestSnapshots() > 0 {
		t.Error("the application is held, or has a consistent snapshot")
	}
}

func TestOwedUndosRunWhenTheJournalsDiskIsFull(t *testing.T) {
	t.Parallel()
	disk := testbed.Mount(t, testbed.Ext4, 96<<20)
	s := newSite(t, "store: $R/store\n"+dataset("timeout: 1h"))
	s.State = filepath.Join(disk.Dir, "state")
	s.closeGate("freezing")
	caller := s.Start(t, "backup", "app")
	s.awaitGate()
	s.signalPlugin(syscall.SIGSTOP)
	caller.Kill()
	s.signalPlugin(syscall.SIGKILL)
	s.openGate()

	reserve, _ := filepath.Glob(filepath.Join(s.State, "journal", "reserve-*"))
	for _, file := range reserve {
		must(t, os.Remove(file))
	}
	filler := disk.Fill()
	s.Run(t, "backup", "app").Want(t, 1)
	if s.isHeld() {
		t.Fatal("the application is still held")
	}
	must(t, os.Remove(filler))
	s.Run(t, "backup", "app", "--json").Want(t, 0, `"consistency":"application"`)
	s.wantHonestSnapshots()
}

func TestTheDeadlineReleasesAlsoWhenTheQuiesceHasFrozenTheJournal(t *testing.T) {
	t.Parallel()
	testbed.NeedProgram(t, "fsfreeze", "mountpoint")
	disk := testbed.Mount(t, testbed.Ext4, 96<<20)
	s := newSite(t, `
store: $R/store
datasets:
  - name: app
    paths: [$R/data]
    plugins: [{type: exec, quiesce: [$R/disk, --freeze], unquiesce: [$R/disk, --unfreeze], timeout: 2s}]
    hooks: [{when: before-freeze, command: [touch, `+disk.Dir+`/blocked]}]`)
	s.State = filepath.Join(disk.Dir, "state")
	s.write("disk", "#!/bin/sh\nmountpoint -q "+disk.Dir+" || exit 1\nfsfreeze $1 "+disk.Dir+"\necho $1 | tee -a $R/log")
	caller := s.Start(t, "backup", "app")
	t.Cleanup(func() { testbed.Holdfast{Program: s.path("disk"), Env: s.Env}.Run(t, "--unfreeze") })
	caller.Wait().Want(t, 1, "its timeout of 2s passed")
	s.wantLog("--freeze --unfreeze")
}

func TestOneWindowSpansAnApplicationOnTwoVolumes(t *testing.T) {
	t.Parallel()
	tables, logs := testbed.Mount(t, testbed.Btrfs, 128<<20), testbed.Mount(t, testbed.Ext4, 32<<20)
	one, other := filepath.Join(tables.Dir, "tables"), filepath.Join(logs.Dir, "logs")
	s := newSite(t, `
datasets:
  - name: app
    paths: [`+one+`, `+other+`]
    plugins: [{type: exec, quiesce: [$R/both, whole], unquiesce: [$R/both, torn]}]`)
	s.write("both", "#!/bin/sh\necho $1 >>$R/log\nfor d in "+one+" "+other+"; do mkdir -p $d; echo $1 >$d/state; done")
	testbed.Holdfast{Program: s.path("both"), Env: s.Env}.Must(t, "torn")
	s.Run(t, "backup", "app", "--json").Want(t, 0, `"consistency":"application"`)
	s.wantLog("torn whole torn")
	s.Run(t, "cat", "app@1", one+"/state").Want(t, 0, "whole")
	s.Run(t, "cat", "app@1", other+"/state").Want(t, 0, "whole")
}

func TestAHoldByHandLastsUntilUnquiesceOrItsDeadline(t *testing.T) {
	cases := map[string]func(*testing.T){}
	for name, daemon := range map[string]bool{"with a daemon": true, "without one": false} {
		cases[name] = func(t *testing.T) {
			s := newSite(t, dataset("timeout: 1h"))
			if daemon {
				s.Up()
			}
			s.Run(t, "quiesce", "app").Want(t, 0, "app: exec is quiesced until")
			if daemon {
				s.CrashHost()
			}
			s.Run(t, "backup", "app").Want(t, 1, "is quiesced by hand")
			s.Run(t, "agent", "--json").Want(t, 0, `"state":"held"`)
			s.wantLog("pause")
			s.Run(t, "unquiesce", "--strict", "app").Want(t, 0, "app: exec is released")
			s.wantLog("pause resume")

			s.Must(t, "quiesce", "app", "--timeout", "3s")
			if daemon {
				s.Stop()
			}
			s.awaitRelease()
			s.awaitNoPlugins()
			s.Run(t, "unquiesce", "--strict", "app").Want(t, 1, "timeout")
			s.wantLog("pause resume pause resume")
		}
	}
	sideBySide(t, cases)
}

func TestStatusNamesAnApplicationThatCannotBeReleased(t *testing.T) {
	t.Parallel()
	s := newSite(t, `datasets: [{name: app, paths: [$R/data], plugins: [{type: exec, quiesce: [/bin/true], unquiesce: [/bin/false]}]}]`)
	s.Up()
	s.Run(t, "backup", "app").Want(t, 1, "may still be holding its application")
	s.Run(t, "status").Want(t, 1, "holdfast unquiesce --forget app")
	s.Run(t, "unquiesce", "app").Want(t, 1, "/bin/false failed")
	s.Run(t, "unquiesce", "--forget", "app").Want(t, 0, "forgotten by hand")
	s.Run(t, "agent", "--json").Want(t, 0, `"holds":[]`)
}
