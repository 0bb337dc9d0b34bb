package daemon_test

import (
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func TestScheduleIsChangedPausedRunAndResumed(t *testing.T) {
	s := newSite(t)
	s.Configure("")
	s.serve().want(0, "datasets set data paths="+s.source)
	s.want(2, "schedules set data sometimes")
	s.want(1, "schedules pause data")
	s.Must(t, "schedules", "set", "data", "@every 1s")
	s.awaitJobs("--kind backup --status done", 2)
	if first := s.jobs("--kind backup")[0]; first.Caller != "scheduler" {
		t.Errorf("the caller is %q", first.Caller)
	}

	s.want(0, "schedules pause data", "paused")
	s.CrashHost()
	s.want(0, "wait")
	s.want(0, "schedules", "paused")
	before := len(s.jobs("--kind backup"))
	s.want(0, "schedules run data", "data@")
	if after := len(s.jobs("--kind backup")); after != before+1 {
		t.Errorf("%d backups became %d", before, after)
	}
	s.want(0, "schedules resume data")
	s.awaitJobs("--kind backup --status done", before+2)

	s.Must(t, "schedules", "set", "data", "30 2 29 2 *", "--time-zone", "Asia/Tokyo")
	if next := list[api.Schedule](s, "schedules")[0].NextRun.UTC().Format("01-02 15:04"); next != "02-28 17:30" {
		t.Errorf("the next run is at %s UTC", next)
	}
}

func TestRunsDoNotPileUpBehindASlowOne(t *testing.T) {
	s := newSite(t).serve()
	s.startSlowBackup()
	s.configure("@every 1s", "")
	s.want(0, "config reload")
	for range 8 {
		s.Start(t, "schedules", "run", "data")
	}
	s.awaitJobs("--status queued", 1)
	s.want(1, "wait --timeout 2s", "1 running, 1 queued")
	s.want(1, "schedules set data @daily", "cannot be changed here")
}
