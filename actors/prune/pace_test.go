package prune

import (
	"testing"
	"time"

	"github.com/holdfast/holdfast/projections"
)

func TestPrunesRestAHundredTimesAsLongAsTheyTakeUpToAnHour(t *testing.T) {
	now := time.Now()
	if IsTooSoon(projections.Overview{}, now) {
		t.Error("it is too soon for the first prune")
	}
	for _, c := range []struct {
		took, ago time.Duration
		want      bool
	}{
		{time.Second, 99 * time.Second, true},
		{time.Second, 100 * time.Second, false},
		{time.Hour, 59 * time.Minute, true},
		{time.Hour, time.Hour, false},
		{time.Second, -time.Minute, false}, // the clock has been set back
	} {
		last := projections.Summary{Started: now.Add(-c.ago - c.took), Ended: now.Add(-c.ago)}
		queue := projections.Overview{Streaks: map[projections.Subject]projections.Streak{{Kind: Kind}: {Last: last}}}
		if got := IsTooSoon(queue, now); got != c.want {
			t.Errorf("%v after a prune of %v: too soon is %v", c.ago, c.took, got)
		}
	}
}
