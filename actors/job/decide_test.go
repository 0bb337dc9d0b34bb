package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

var (
	now = time.Date(2027, 3, 10, 12, 0, 0, 0, time.UTC)
	// The second step has an undo, and so has the fourth and last.
	plan = Plan{Kind: "k", Version: 1, Steps: []events.JobStep{
		{Name: "a"}, {Name: "b", Undoable: true}, {Name: "c"}, {Name: "d", Undoable: true},
	}}
)

// crash stands for a restart among a script's messages.
type crash struct{ Message }

// A script folds a job's decisions into its state and its projection.
type script struct {
	state State
	row   projections.Job
}

func newScript() *script {
	s := new(script)
	s.send(Submit{Plan: plan, Data: []byte("input")})
	return s
}

// send gives a Result that has no attempt number the current one.
func (s *script) send(message Message) Decision {
	if result, isResult := message.(Result); isResult {
		result.Attempt = cmp.Or(result.Attempt, s.state.Attempt)
		message = result
	}
	decision := Decide(s.state, message, now)
	if _, crashed := message.(crash); crashed {
		decision = Recover(s.state)
	}
	for _, payload := range decision.Events {
		event := events.Event{Time: now, Payload: payload}
		s.state = Evolve(s.state, event)
		s.row.Apply(event)
	}
	return decision
}

func describe(d Decision) string {
	var words []string
	for _, payload := range d.Events {
		words = append(words, strings.TrimPrefix(payload.Type().String(), "job."))
	}
	if d.Cancel {
		words = append(words, "CANCEL")
	}
	for _, effect := range d.Effects {
		verb := "DO"
		if effect.Undo {
			verb = "UNDO"
		} else if effect.Resumed {
			verb = "REDO"
		}
		words = append(words, fmt.Sprintf("%s %s(%s)", verb, plan.Steps[effect.Step].Name, effect.Data))
	}
	if d.Err != nil {
		words = append(words, d.Err.Error())
	}
	return strings.Join(words, ", ")
}

func TestDecide(t *testing.T) {
	var (
		begin     = Start{Plan: &plan}
		ok        = Result{Verdict: Succeeded, Data: []byte("ok")}
		bad       = Result{Verdict: Errored, Reason: "broken", Data: []byte("partial")}
		later     = Result{Verdict: Postponed, Reason: "down", Data: []byte("so far")}
		cancelled = Result{Verdict: Errored, Cancelled: true, Data: []byte("partial")}
		lastGasp  = Result{Verdict: Succeeded, Cancelled: true}
	)
	type m = []Message
	for _, c := range []struct {
		name     string
		messages m
		want     string // the decision on the last message
		status   projections.Status
	}{
		{"starts at the first step", m{begin}, "step-started, DO a(input)", "running"},
		{"hands data on", m{begin, ok}, "step-done, step-started, DO b(ok)", "running"},
		{"ends after the last step", m{begin, ok, ok, ok, ok}, "step-done, ended", "done"},
		{"ignores a second submission", m{Submit{Plan: plan}}, "", "queued"},
		{"refuses its id for another kind", m{Submit{}}, "refused: its id belongs to a k job", "queued"},
		{"ignores a second start", m{begin, begin}, "", "running"},
		{"ignores a late result", m{begin, crash{}, begin, Result{Attempt: 1, Verdict: Succeeded}}, "", "running"},
		{"ignores a late message", m{begin, ok, Say{Attempt: 1}}, "", "running"},

		{"waits", m{begin, later}, "waiting", "waiting"},
		{"comes back to the waiting step", m{begin, later, begin}, "step-started, REDO a(so far)", "running"},
		{"goes on from its step after a crash", m{begin, ok, crash{}, begin}, "step-started, REDO b(ok)", "running"},
		{"does not fail because the host stops", m{begin, cancelled}, "interrupted", "queued"},
		{"starts nothing while the host stops", m{begin, lastGasp}, "step-done, interrupted", "queued"},

		{"fails at once with nothing to undo", m{begin, bad}, "step-failed, ended", "failed"},
		{"undoes the attempted step first", m{begin, ok, ok, ok, bad}, "step-failed, undo-started, UNDO d(partial)", "running"},
		{"undoes in reverse", m{begin, ok, ok, ok, bad, ok}, "undone, undo-started, UNDO b(ok)", "running"},
		{"ends after the last undo", m{begin, ok, bad, ok}, "undone, ended", "failed"},
		{"still owes a failed undo", m{begin, ok, bad, bad, begin}, "undo-started, UNDO b(partial)", "running"},
		{"still owes an undo after a crash", m{begin, ok, bad, crash{}, begin}, "undo-started, UNDO b(partial)", "running"},

		{"aborts at once if queued", m{Abort{}}, "abort-requested, ended", "aborted"},
		{"cancels a running step", m{begin, ok, Abort{}}, "abort-requested, CANCEL", "running"},
		{"undoes once the step returns", m{begin, ok, Abort{}, cancelled}, "step-failed, undo-started, UNDO b(partial)", "running"},
		{"does not wait once aborted", m{begin, Abort{}, later}, "step-failed, ended", "aborted"},
		{"queues the undo of a waiting job", m{begin, ok, later, Abort{}}, "abort-requested, resumed", "queued"},
		{"remembers an abort through a crash", m{begin, Abort{}, crash{}, begin}, "ended", "aborted"},
		{"is done if the last step beats the abort", m{begin, ok, ok, ok, Abort{}, lastGasp}, "step-done, ended", "done"},
		{"does not abort an undo", m{begin, ok, bad, Abort{}}, "", "running"},
		{"cannot be aborted once failed", m{begin, bad, Abort{}}, "refused: it has already ended as failed", "failed"},

		{"retries the failed step", m{begin, bad, Retry{}, begin}, "step-started, REDO a(input)", "running"},
		{"retries from the start after undos", m{begin, ok, bad, ok, Retry{}, begin}, "step-started, REDO a(input)", "running"},
		{"retries past steps that stand", m{begin, lastGasp, Abort{}, Retry{}, begin}, "step-started, DO b()", "running"},
		{"retries a waiting job now", m{begin, later, Retry{}}, "resumed", "queued"},
		{"cannot be retried while running", m{begin, Retry{}}, "refused: it is running", "running"},

		{"pauses for an unknown kind", m{Start{}}, "paused", "paused"},
		{"pauses for another version", m{Start{&Plan{Version: 2, Steps: plan.Steps}}}, "paused", "paused"},
		{"pauses for other steps", m{Start{&Plan{Version: 1, Steps: plan.Steps[1:]}}}, "paused", "paused"},
		{"goes on after a pause", m{begin, ok, later, Start{}, Retry{}, begin}, "step-started, REDO b(so far)", "running"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScript()
			var got string
			for _, message := range c.messages {
				got = describe(s.send(message))
			}
			if got != c.want || s.state.Status != c.status {
				t.Errorf("got %q and %s, want %q and %s", got, s.state.Status, c.want, c.status)
			}
		})
	}
}

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	s, want := newScript(), BackoffMin
	for range 100 {
		s.send(Start{Plan: &plan})
		s.send(Result{Verdict: Postponed})
		if got := s.row.RetryAt.Sub(now); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
		want = min(2*want, BackoffMax)
	}
}

func TestMessagesAreBounded(t *testing.T) {
	s := newScript()
	s.send(Start{Plan: &plan})
	for range MessagesMax + 10 {
		s.send(Say{Attempt: 1, Text: strings.Repeat("x", TextBytesMax+1)})
	}
	kept := s.row.Messages
	if len(kept) != MessagesMax || len(kept[0].Text) != TextBytesMax || !strings.Contains(kept[len(kept)-1].Text, "dropped") {
		t.Errorf("%d messages, the first of %d bytes", len(kept), len(kept[0].Text))
	}
}

func TestAnyHistoryEndsWithNothingLeftUndone(t *testing.T) {
	messages := []Message{Start{Plan: &plan}, Start{Plan: &plan}, Start{}, Abort{}, Retry{}, crash{}}
	for _, verdict := range []Verdict{Succeeded, Succeeded, Succeeded, Postponed, Errored} {
		messages = append(messages, Result{Verdict: verdict}, Result{Verdict: verdict, Cancelled: true})
	}
	rapid.Check(t, func(t *rapid.T) {
		s := newScript()
		var running Effect
		var standing []int // the undoable steps that were begun and not undone
		send := func(message Message) {
			result, _ := message.(Result)
			if s.state.Status == projections.Running && running.Undo && result.Verdict == Succeeded {
				standing = standing[:len(standing)-1]
			}
			for _, running = range s.send(message).Effects {
				if running.Undo && running.Step != standing[len(standing)-1] {
					t.Fatalf("undoes step %d while %v stand", running.Step, standing)
				}
				if plan.Steps[running.Step].Undoable && !slices.Contains(standing, running.Step) {
					standing = append(standing, running.Step)
				}
			}
			if s.row.Status != s.state.Status || s.row.Undoing != (s.state.Ending != 0 && !s.state.Status.Ended()) {
				t.Fatalf("the projection has %+v, and the entity %+v", s.row.Summary, s.state)
			}
			if s.state.Status.Ended() && s.state.Status != projections.Done && len(standing) > 0 {
				t.Fatalf("ended as %s while %v stand", s.state.Status, standing)
			}
		}
		for _, message := range rapid.SliceOfN(rapid.SampledFrom(messages), 10, 60).Draw(t, "history") {
			send(message)
		}

		if s.state.Status == projections.Paused {
			send(Retry{})
		}
		send(Start{Plan: &plan})
		for range len(plan.Steps) {
			send(Result{Verdict: Succeeded})
		}
		if !s.state.Status.Ended() {
			t.Fatalf("still %s once the faults have stopped", s.state.Status)
		}
	})
}
