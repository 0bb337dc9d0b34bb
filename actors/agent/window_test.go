package agent_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast/holdfast/actors/agent"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/plugins"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestUndosAreDurableFirstAndRunInReverse(t *testing.T) {
	s := newSite(t)
	session := s.open(s.commands("a", "", ""), s.commands("b", "", ""))
	must(t, session.Prepare(t.Context()))
	if s.wantLog(""); s.events() != "armed armed" {
		t.Fatalf("before the window the journal has %q", s.events())
	}
	s.quiesce(session)
	s.wantLog("+a +b")
	must(t, errors.Join(session.Unquiesce(), session.Unquiesce(), session.Close(), s.Release("job")))
	s.wantLog("+a +b -b -a")
	s.awaitEvents("armed armed released released")
	testbed.WaitFor(t, "the directories to go", func() bool {
		left, _ := os.ReadDir(s.path("agent/plugins"))
		return len(left) == 0
	})
}

func TestEveryAttemptedQuiesceIsUndoneAndNoOther(t *testing.T) {
	s := newSite(t)
	_, err := s.open(s.commands("a", "", ""), s.commands("b", "echo no licence; exit 3", ""), s.commands("c", "", "")).Quiesce(t.Context())
	wantError(t, err, nil, "plug-in b: quiesce: sh failed: exit status 3: no licence")
	s.wantLog("+a +b -b -a")
}

func TestNothingIsHeldThatCouldNotBeLetGo(t *testing.T) {
	s := newSite(t)
	broken := s.commands("b", "", "")
	broken.Unquiesce = []string{s.path("missing")}
	_, err := s.open(s.commands("a", "", ""), broken).Quiesce(t.Context())
	wantError(t, err, nil, "plug-in b: prepare:")
	if s.wantLog(""); len(s.Holds()) > 0 {
		t.Errorf("still owed: %v", s.Holds())
	}
}

func TestNothingIsHeldWithoutTheJournal(t *testing.T) {
	s := newSite(t)
	must(t, s.journal.Close())
	_, err := s.open(s.commands("a", "", "")).Quiesce(t.Context())
	wantError(t, err, nil, "record how to undo it")
	s.wantLog("")
}

func TestAQuiesceThatFreezesAndThenHangsLosesItsGroupAndIsUndone(t *testing.T) {
	s := newSite(t)
	patient, hanging := s.commands("a", "", ""), s.commands("b", "trap '' TERM; sleep 600 & echo $! >$R/child; wait", "")
	patient.Timeout, hanging.Timeout = 2*limit, limit
	session := s.open(patient, hanging)
	err := s.outlast("child", func() error { _, err := session.Quiesce(t.Context()); return err })
	wantError(t, err, nil, "plug-in b: quiesce: its timeout of 1h0m0s passed")
	s.awaitDeath("child")
	s.wantLog("+a +b -b -a")
}

func TestTheDeadlineOfOneEndsTheWindowOfAll(t *testing.T) {
	s := newSite(t)
	patient, brief := s.commands("a", "", "echo yes >$R/free"), s.commands("b", "", "")
	patient.Timeout, brief.Timeout = 2*limit, limit
	session := s.open(patient, brief)
	window := s.quiesce(session)
	s.clock.skip(limit)
	<-window.Done()
	wantError(t, context.Cause(window), agent.ErrNotHeld, "plug-in b did not hold for the whole window: its timeout of 1h0m0s passed")
	s.await("free")
	wantError(t, session.Unquiesce(), agent.ErrNotHeld, "its timeout of 1h0m0s passed")
	s.wantLog("+a +b -b -a")
	testbed.WaitFor(t, "the journal to say so", func() bool {
		return slices.Contains([]string{"armed armed fired released released", "armed armed released fired released"}, s.events())
	})
}

func (s *site) signal(name string, signal syscall.Signal) {
	s.t.Helper()
	s.await(name)
	pid, err := strconv.Atoi(s.read(name))
	must(s.t, errors.Join(err, syscall.Kill(pid, signal)))
}

func TestAFreshProcessUndoesWhatADeadOneBeganAndItsCommandCannotComeBack(t *testing.T) {
	s := newSite(t)
	session := s.open(s.commands("a", "sleep 600 & echo $! >$R/child; echo $PPID >$R/plugin; wait", ""))
	failed := make(chan error)
	go func() { _, err := session.Quiesce(t.Context()); failed <- err }()
	s.signal("plugin", syscall.SIGKILL)
	wantError(t, <-failed, nil, "its process ended with signal: killed")
	s.awaitDeath("child")
	s.wantLog("+a -a")
}

func TestWhatAnUnquiesceStartsIsLeftRunning(t *testing.T) {
	s := newSite(t)
	session := s.open(s.commands("a", "", "(while [ ! -e $R/go ]; do sleep 0.02; done; echo yes >$R/alive) >/dev/null 2>&1 &"))
	s.quiesce(session)
	must(t, errors.Join(session.Unquiesce(), session.Close(), s.Terminate(t.Context())))
	s.write("go", "")
	s.await("alive")
}

func TestReleasingWaitsForNeitherTheJournalNorTheJobsLog(t *testing.T) {
	s := newSite(t)
	workflow, stuck := s.workflow("job", "d", s.commands("a", "echo talk", "echo talk; echo yes >$R/free")), make(chan struct{})
	workflow.Log = plugins.NewLogger(func(slog.Level, string) { <-stuck })
	session := s.openFor(workflow)
	s.quiesce(session)
	must(t, s.journal.Close())
	released := make(chan error)
	go func() { released <- session.Unquiesce() }()
	s.await("free")
	close(stuck)
	must(t, <-released)
}

func TestAWorkflowThatIsInterruptedAndCannotReturnLosesItsWindow(t *testing.T) {
	s := newSite(t)
	ctx, interrupt := context.WithCancel(t.Context())
	session := s.open(s.commands("a", "", "echo yes >$R/free"))
	_, err := session.Quiesce(ctx)
	interrupt()
	must(t, err)
	s.await("free")
	wantError(t, session.Unquiesce(), agent.ErrNotHeld, "its workflow was interrupted")
}

func TestAnUndoThatFailsStaysOwedThroughARestartAndBarsTheNextWindow(t *testing.T) {
	s := newSite(t)
	plugin := s.commands("a", "", "test -e $R/mended")
	session := s.open(plugin)
	s.quiesce(session)
	wantError(t, session.Unquiesce(), agent.ErrStillHeld, "exit status 1")
	s.restart()
	_, err := s.openFor(s.workflow("next", "d", plugin)).Quiesce(t.Context())
	wantError(t, err, agent.ErrStillHeld, `run "holdfast unquiesce --forget d"`)
	s.write("mended", "")
	s.awaitEvents("armed fired released")
	s.quiesce(s.openFor(s.workflow("last", "d", plugin)))
}

func TestAnUndoThatCanNeverSucceedCanBeForgotten(t *testing.T) {
	s := newSite(t)
	s.quiesce(s.open(s.commands("a", "", "exit 1")))
	_, err := s.Unquiesce("d", false, false)
	wantError(t, err, agent.ErrStillHeld, "exit status 1")
	if _, err = s.Unquiesce("d", false, true); err != nil || len(s.Holds()) > 0 {
		t.Fatal(err, s.Holds())
	}
	s.awaitEvents("armed fired released")
}

func TestTwoDatasetsTakeTurnsWithOneApplication(t *testing.T) {
	s := newSite(t)
	plugin := s.commands("a", "", "")
	first, second := s.openFor(s.workflow("1", "one", plugin)), s.openFor(s.workflow("2", "two", plugin))
	_, err := second.Describe(t.Context(), plugins.View{})
	must(t, err)
	s.quiesce(first)
	impatient, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	wantError(t, second.Prepare(impatient), context.DeadlineExceeded, "")
	quiesced := make(chan error)
	go func() { _, err := second.Quiesce(t.Context()); quiesced <- err }()
	must(t, first.Unquiesce())
	must(t, errors.Join(<-quiesced, second.Unquiesce()))
	s.wantLog("+a -a +a -a")
}

func TestOperationsQueueForWorkersButAnUnquiesceDoesNot(t *testing.T) {
	s := newSite(t, func(a *config.Agent) { a.Workers = 1 })
	holding := s.open(s.commands("a", "", ""))
	s.quiesce(holding)
	slow, ended := s.external("describe) while [ ! -e $R/go ]; do sleep 0.02; done; answer;;"), make(chan error)
	for _, id := range []string{"1", "2"} {
		session := s.openFor(s.workflow(id, id, slow))
		go func() { _, err := session.Describe(t.Context(), plugins.View{}); ended <- err }()
	}
	count := func() (incoming, running int) {
		for _, o := range s.Operations() {
			if o.Started.IsZero() {
				incoming++
			} else if o.Ended.IsZero() {
				running++
			}
		}
		return incoming, running
	}
	testbed.WaitFor(t, "one to run and one to queue", func() bool { incoming, running := count(); return incoming == 1 && running == 1 })
	must(t, holding.Unquiesce())
	s.write("go", "")
	must(t, errors.Join(<-ended, <-ended))
	if incoming, running := count(); incoming+running > 0 {
		t.Errorf("left over: %v", s.Operations())
	}
}

func TestAHoldByHandOutlivesItsHostAndItsContext(t *testing.T) {
	s := newSite(t)
	plugin := s.commands("a", "", "")
	_, err := s.QuiesceByHand(t.Context(), s.workflow("hand", "d", plugin), 0)
	must(t, err)
	s.restart()
	_, err = s.open(plugin).Quiesce(t.Context())
	wantError(t, err, agent.ErrBusy, `"holdfast unquiesce d"`)
	s.wantLog("+a")
	if holds, err := s.Unquiesce("d", false, false); err != nil || len(holds) != 1 || !holds[0].Held {
		t.Fatal(holds, err)
	}
	s.wantLog("+a -a")
	s.awaitEvents("armed released")
}

func TestAHoldByHandIsReleasedWhenItsProcessDies(t *testing.T) {
	s := newSite(t)
	_, err := s.QuiesceByHand(t.Context(), s.workflow("hand", "d", s.commands("a", "echo $PPID >$R/plugin", "")), time.Hour)
	must(t, err)
	s.signal("plugin", syscall.SIGKILL)
	s.awaitEvents("armed fired released")
	s.wantLog("+a -a")
}

func TestAPluginIsNeverQuiescedForAViewThatWillNotDo(t *testing.T) {
	s := newSite(t)
	atomic, freezing := s.commands("a", "", ""), s.commands("b", "", "")
	atomic.NeedsAtomicView, freezing.FreezesVolume = true, true
	for view, plugin := range map[plugins.View]config.Plugin{{Driver: "direct"}: atomic, {Driver: "btrfs", Atomic: true, WritesToVolume: true}: freezing} {
		session := s.open(plugin)
		_, err := session.Describe(t.Context(), view)
		wantError(t, err, agent.ErrUnfit, view.Driver)
		_, err = session.Quiesce(t.Context())
		wantError(t, err, agent.ErrUnfit, view.Driver)
	}
	s.wantLog("")
}

func TestAHoldThatBlocksNobodyMayLastADay(t *testing.T) {
	s := newSite(t)
	s.quiesce(s.open(s.external(`describe) answer '"non_blocking":true';;`)))
	if left := time.Until(s.Holds()[0].Until); left < 23*time.Hour {
		t.Errorf("it has %v", left)
	}
}
