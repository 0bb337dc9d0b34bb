package server

import (
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

func TestABackupIsLateAnHourAfterItsSlot(t *testing.T) {
	now := time.Date(2027, 3, 10, 12, 0, 0, 0, time.UTC)
	in := func(hours float64) time.Time { return now.Add(time.Duration(hours * float64(time.Hour))) }
	for _, c := range []struct {
		name, schedule string
		last, next     time.Time
		running, want  bool
	}{
		{"taken at midnight", "@daily", in(-12), in(12), false, false},
		{"aborted at midnight", "@daily", in(-36), in(12), false, true},
		{"running since midnight", "@daily", in(-36), in(12), true, false},
		{"running past the next slot", "@daily", in(-60), in(-12), true, true},
		{"within the hour", "@every 2h", in(-2.5), in(1.5), false, false},
		{"paused", "@daily", in(-60), time.Time{}, false, false},
		{"long unchanged", "on-change", in(-60), time.Time{}, false, false},
		{"changed just now", "on-change", in(-60), now, false, false},
		{"changed long ago", "on-change", in(-60), in(-2), true, true},
	} {
		if got := isLate(api.Dataset{Schedule: c.schedule, LastSuccess: c.last, NextRun: c.next}, "UTC", c.running, now); got != c.want {
			t.Errorf("%s: late is %t", c.name, got)
		}
	}
}
