package remote

import (
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
)

func TestLimitsAreRefusedByName(t *testing.T) {
	s := newSite(t)
	nobody := s.holding("")
	// A server that refuses early may hang up on a client that is still sending, so these are just over the limit.
	large := `{"dataset": "ledger"}` + strings.Repeat(" ", 1<<20)
	s.admin.want(200, "POST /v1/backups", large[:1<<20])
	got, err := s.admin.send("POST /v1/backups", io.MultiReader(strings.NewReader(large))) // of no stated length
	if err != nil || got.status != 413 || !strings.Contains(got.text, "1024 KiB") {
		t.Error(got, err)
	}
	nobody.want(413, "POST /v1/login", large[:16<<10+1], "16 KiB")
	s.admin.want(400, "POST /v1/backups", strings.Repeat("[", 17), "nested", "16")
	s.admin.want(422, "POST /v1/backups", strings.Repeat("[", 16)+strings.Repeat("]", 16))
	for _, path := range []string{"/v1/jobs", "/v1/snapshots", "/v1/datasets", "/v1/users"} {
		s.admin.want(422, "GET "+path+"?limit=1001", "", "1000")
		s.admin.want(422, "GET "+path+"?limit=0", "")
	}
	s.admin.want(400, "GET /v1/jobs?after=x", "", "start of a page")
	s.admin.want(400, "GET /v1/snapshots?after=x", "", "start of a page")

	// The exact rate is tested against a clock that stands still, in host/access.
	for attempt := 1; ; attempt++ {
		got := nobody.call("POST /v1/login", `{"user": "boss", "password": "not the one"}`)
		if got.status == 429 && attempt > 10 && got.header.Get("Retry-After") != "" {
			break
		}
		if got.status != 401 || got.header.Get("WWW-Authenticate") != "Bearer" || attempt > 100 {
			t.Fatalf("attempt %d: %v", attempt, got)
		}
	}
	s.admin.want(200, "GET /v1/me", "")
}

func TestAnIdempotencyKeyStartsOneJob(t *testing.T) {
	s := newSite(t)
	keyed, other := s.admin, s.user("o", "operator")
	keyed.key, other.key = "nightly", "nightly"
	var (
		replies [8]reply
		errs    [8]error
		all     sync.WaitGroup
	)
	for i := range replies {
		all.Go(func() { replies[i], errs[i] = keyed.send("POST /v1/backups", strings.NewReader(ledger)) })
	}
	all.Wait()
	first := keyed.finish("POST /v1/backups", ledger).Job.Job
	for i, got := range replies {
		if errs[i] != nil || testbed.Decode[api.Job](t, got.text).Job != first {
			t.Error(got, errs[i])
		}
	}
	s.CrashHost()
	keyed.want(200, "POST /v1/backups", ledger, first)
	keyed.want(200, "POST /v1/datasets/ledger/snapshots", "", first)
	keyed.want(422, "POST /v1/backups", `{"dataset": "leads"}`, "another request")
	keyed.want(422, "POST /v1/prunes", ledger, "another request")
	if j := other.finish("POST /v1/backups", ledger); j.Backup.Snapshot != "ledger@2" {
		t.Errorf("another user's key made %s", j.Backup.Snapshot)
	}
}
