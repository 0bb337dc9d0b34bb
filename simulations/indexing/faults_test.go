package indexing

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestALongOutageMergesCheckpointsAndPinsTheirSnapshots(t *testing.T) {
	s := newSite(t, setup{dataset: "content: none"})
	s.write(map[string]string{"a": ""})
	s.backUp()
	s.proxy.set(refuse(http.StatusServiceUnavailable))
	s.Up()
	for n := range 9 { // each lengthens the transfer's back-off, until that is longer than this test waits
		s.write(map[string]string{"a": strings.Repeat("x", n+1)})
		s.backUp()
	}
	s.await("the reason", func() bool { return strings.Contains(s.status().Error, "503") })
	wantEqual(t, "checkpoints", fmt.Sprint(s.status().Checkpoints), fmt.Sprint([]api.Checkpoint{{From: "files@1", To: "files@10"}}))
	s.wantSnapshots(1, 10)
	testbed.WantIn(t, s.Run(t, "forget", "files@1").Stderr, "needed by the index")
	testbed.WantIn(t, s.Run(t, "status").Stdout, `the index of "files" is behind`)
	testbed.WantIn(t, s.Run(t, "index", "check").Stderr, "503")

	// An audit sees the outage, as one would in an hour.
	looks := make(chan struct{}, 100)
	s.proxy.set(func(e *exchange) {
		looks <- struct{}{}
		e.drop()
	})
	s.await("two more looks at the server", func() bool { return len(looks) >= 2 })
	s.proxy.takeSent()
	s.proxy.heal()
	s.awaitInStep()
	wantEqual(t, "operations", len(s.proxy.takeSent()), 1)
	s.wantSnapshots(10)
	testbed.WantIn(t, s.Must(t, "replay", "feed/search files").Stdout, "CHECKPOINTS", "files@10")
}

func TestBackupsAndPruningGoOnWhileTheServerHangs(t *testing.T) {
	s := newSite(t, setup{index: smallBatches, dataset: "keep: {last: 1}"})
	s.fill("top", 101) // so that it hangs in the middle of reading the store
	s.proxy.onBulk(map[int]fault{1: (*exchange).hang})
	s.Up()
	for n := range 4 {
		s.write(map[string]string{"a": string(trees.Noise(uint64(n), 100_000))})
		s.backUp()
		s.await("the transfer to hang", func() bool { return s.proxy.bulksSeen() == 1 })
	}
	s.Must(t, "prune")
	s.wantSnapshots(1, 4)
	wantEqual(t, "bulk requests", s.proxy.bulksSeen(), 1)
	s.proxy.CloseClientConnections()
	s.awaitInStep()
}

func TestFaultsOfBulkRequestsAreOvercome(t *testing.T) {
	t.Parallel()
	everyOther := failItems(func(position int, _ string) int { return position % 2 * http.StatusTooManyRequests })
	for name, inject := range map[string]func(*proxy){
		"429":             func(p *proxy) { p.onBulk(map[int]fault{1: refuse(429), 2: refuse(429), 4: refuse(502)}) },
		"partial failure": func(p *proxy) { p.set(everyOther) },
		"a lost reply":    func(p *proxy) { p.onBulk(map[int]fault{1: (*exchange).loseReply, 3: (*exchange).loseReply}) },
		"a false success": func(p *proxy) {
			p.onBulk(map[int]fault{1: refuse(200), 2: func(e *exchange) { e.reply(200, "{}") }})
		},
		"413": func(p *proxy) {
			p.set(func(e *exchange) {
				if e.bulk > 0 && len(e.body) > 1500 {
					e.reply(http.StatusRequestEntityTooLarge, "")
				} else {
					e.pass()
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, setup{index: "batch_size: 4KiB,"})
			s.fill("old", 20)
			inject(s.proxy)
			s.backUp()
			s.wantInStep()
			s.rename("old", "new")
			inject(s.proxy)
			s.backUp()
			s.wantInStep()
			s.wantOnlyChangelists()
		})
	}
}

func TestARejectedDocumentIsReportedAndBlocksNothing(t *testing.T) {
	s := newSite(t, setup{})
	s.write(map[string]string{"a": "", "bad": "", "c": ""})
	s.proxy.onBulk(map[int]fault{1: refuse(429), 2: (*exchange).drop, 3: failItems(func(_ int, path string) int {
		if path == "bad" {
			return http.StatusBadRequest
		}
		return 0
	})})
	s.backUp()
	s.write(map[string]string{"d": ""})
	s.backUp()
	status := s.status()
	wantEqual(t, "status", fmt.Sprint(status.Snapshot, " ", status.Documents, status.Rejected, len(status.Checkpoints)), "files@2 3 1 0")
	testbed.WantIn(t, s.Must(t, "index", "status").Stdout, "rejected: files", "bad", "not this one")
	wantEqual(t, "missing", s.check("check").Missing, 1)
	wantEqual(t, "rejected after the check", s.status().Rejected, 0)
	s.wantInStep()
}

func TestAWrongCertificateOrKeyIsNamedAndNoSecretIsShown(t *testing.T) {
	const wrong = "d3Jvbmctc2VjcmV0"
	s := newSite(t, setup{login: "api_key_file: $R/key"})
	s.write(map[string]string{"a": ""})
	trees.Write(t, s.root, map[string]string{"wrong": wrong, "lines": wrong + "\n" + wrong})
	s.Up()
	var shown strings.Builder
	for login, reason := range map[string]string{
		"api_key_file: $R/key":                                           "certificate",
		"ca_file: $R/wrong, api_key_file: $R/key":                        "no certificate in PEM",
		"ca_file: $R/ca.pem, api_key_file: $R/wrong":                     "401",
		"ca_file: $R/ca.pem, api_key_file: $R/lines":                     "Authorization",
		"ca_file: $R/ca.pem, api_key_file: $R/missing":                   "no such file",
		"ca_file: $R/ca.pem, username: indexer, password_file: $R/wrong": "401",
	} {
		s.configure(setup{login: login})
		s.Must(t, "config", "reload")
		s.backUp()
		s.await(reason, func() bool { return strings.Contains(s.status().Error, reason) })
		refused := s.Run(t, "index", "check")
		testbed.WantIn(t, refused.Stderr, reason)
		fmt.Fprintln(&shown, refused, s.Run(t, "status"), s.Run(t, "config", "show"), s.Run(t, "jobs", "show", s.status().Job))
	}
	s.configure(setup{})
	s.Must(t, "config", "reload")
	s.awaitInStep()
	s.Stop()
	shown.WriteString(s.Log())
	must(t, filepath.WalkDir(s.State, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var text []byte
			text, err = os.ReadFile(path)
			shown.Write(text)
		}
		return err
	}))
	for _, secret := range []string{wrong, apiKey, "Basic "} {
		if strings.Contains(shown.String(), secret) {
			t.Errorf("%q is in a reply, the log or the state", secret)
		}
	}
}

func TestAReadOnlyIndexFailsACheckAndKeepsItsBackOff(t *testing.T) {
	s := newSite(t, setup{})
	s.backUp()
	s.server.Do("PUT /$I/_settings", `{"blocks.write": true}`)
	s.write(map[string]string{"a": ""})
	for range 8 { // each lengthens the back-off
		s.backUp()
	}
	s.wantWaiting("takes no writes")

	// The daemon tries once, as the server may be back. Only audits come after that, and they must not hurry it again.
	looks := make(chan struct{}, 100)
	s.proxy.set(func(e *exchange) {
		if e.bulk == 0 {
			looks <- struct{}{}
		}
		e.pass()
	})
	s.Up()
	s.await("three audits", func() bool { return len(looks) >= 4 })
	wantEqual(t, "attempts", s.proxy.bulksSeen(), 1)
	s.proxy.heal()

	result := s.Run(t, "index", "check")
	wantEqual(t, "exit status", result.Status, 1)
	testbed.WantIn(t, result.Stderr, "takes no writes")
	s.server.Do("PUT /$I/_settings", `{"blocks.write": false}`)
	s.awaitInStep()
}

func TestAConflictingMappingIsLeftAlone(t *testing.T) {
	s := newSite(t, setup{})
	s.server.Do("PUT /$I/_doc/theirs?refresh", `{"size": "large"}`)
	s.write(map[string]string{"a": ""})
	s.backUp()
	s.wantWaiting("mapping conflicts", `"size"`, "index_name")
	testbed.WantIn(t, s.Run(t, "index", "rebuild").Stderr, "mapping conflicts")
	wantEqual(t, "documents", s.count("$I", ""), 1)
	s.server.Do("DELETE /$I", "")
	s.backUp()
	s.wantInStep()
}

func TestAKilledDaemonGoesOnFromTheLastAcknowledgedBatch(t *testing.T) {
	s := newSite(t, setup{index: "batch_size: 4KiB, workers: 1, queue_depth: 1,"})
	s.fill("top", 98)
	s.proxy.onBulk(map[int]fault{6: (*exchange).hang})
	s.Up()
	s.backUp()
	s.await("the transfer to hang", func() bool { return s.proxy.bulksSeen() == 6 })
	var acknowledged uint64
	s.await("progress", func() bool {
		acknowledged = s.status().Checkpoints[0].Acknowledged
		return acknowledged > 0
	})
	before := len(s.proxy.takeSent())
	s.CrashHost()
	s.awaitInStep()
	if again := len(s.proxy.takeSent()); again > 100-int(acknowledged) || again < 100-before {
		t.Errorf("sent %d, of which %d were acknowledged, and then %d, for 100 entries", before, acknowledged, again)
	}
	s.wantOnlyChangelists()
}
