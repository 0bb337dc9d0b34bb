package schedule

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/events"
)

func TestDecide(t *testing.T) {
	at := func(hour, minute int) time.Time { return time.Date(2027, 3, 10, hour, minute, 0, 0, time.UTC) }
	hourly, interval := Tick{Timing: Timing{Schedule: "@hourly", Zone: "UTC"}}, Tick{Timing: Timing{Schedule: "@every 10m", Zone: "UTC"}}
	running, paused := State{From: at(9, 30), Fired: 4}, State{From: at(9, 30), Paused: true}
	fifth := Start{5, at(10, 0), at(10, 0)}
	for _, c := range []struct {
		name    string
		state   State
		message Message
		now     time.Time
		event   events.Payload
		start   []Start
		fails   bool
	}{
		{name: "new", message: hourly, now: at(10, 0), event: &events.ScheduleAnchored{From: at(10, 0)}},
		{name: "early", state: running, message: hourly, now: at(9, 59)},
		{name: "due", state: running, message: hourly, now: at(10, 0), start: []Start{fifth}},
		{name: "busy", state: running, message: Tick{Timing: hourly.Timing, Busy: true}, now: at(10, 0)},
		{name: "missed many", state: running, message: hourly, now: at(15, 20), start: []Start{{5, at(10, 0), at(15, 20)}}},
		{name: "interval does not drift", state: running, message: interval, now: at(9, 41), start: []Start{{5, at(9, 40), at(9, 40)}}},
		{name: "interval missed", state: running, message: interval, now: at(12, 3), start: []Start{{5, at(9, 40), at(12, 3)}}},
		{name: "clock set back", state: running, message: hourly, now: at(8, 0), event: &events.ScheduleAnchored{From: at(8, 0)}},
		{name: "slot has run", state: State{From: at(9, 30), Recent: []int64{at(10, 0).Unix()}}, message: hourly, now: at(10, 0)},
		{name: "paused", state: paused, message: hourly, now: at(10, 0)},
		{name: "started", state: running, message: Started{fifth, "j", nil}, event: &events.ScheduleFired{Slot: at(10, 0), From: at(10, 0), Job: "j", Number: 5}},
		{name: "started twice", state: State{Fired: 5}, message: Started{fifth, "j", nil}},
		{name: "not started", state: running, message: Started{fifth, "j", errors.New("full")}, fails: true},
		{name: "pause", state: running, message: Pause{true}, event: &events.SchedulePaused{}},
		{name: "pause again", state: paused, message: Pause{true}},
		{name: "resume", state: paused, message: Pause{false}, now: at(14, 5), event: &events.ScheduleResumed{From: at(14, 5)}},
		{name: "resume again", state: running, message: Pause{false}},
	} {
		var want []events.Payload
		if c.event != nil {
			want = append(want, c.event)
		}
		got := Decide(c.state, c.message, c.now)
		if diff := cmp.Diff(want, got.Events) + cmp.Diff(c.start, got.Effects); diff != "" || (got.Err != nil) != c.fails {
			t.Errorf("%s: error %v\n%s", c.name, got.Err, diff)
		}
	}
}
