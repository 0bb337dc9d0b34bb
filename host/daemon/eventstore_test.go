package daemon_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/esdbdouble"
	"github.com/holdfast/holdfast/simulations/testbed"
)

const (
	serverPassword = "correct-h0rse"
	copiedStream   = "holdfast-fs1"
)

// copyingSite is a site named fs1 that copies its journal to a double.
type copyingSite struct {
	*site
	node *esdbdouble.Node
}

func newCopyingSite(t *testing.T) copyingSite {
	s := copyingSite{newSite(t), esdbdouble.Start(t, esdbdouble.Options{Password: serverPassword})}
	s.copyTo(s.node.URL(), "")
	return s
}

func (s copyingSite) copyTo(url, more string) {
	s.configure("never", fmt.Sprintf("host: {name: fs1, listen: \"127.0.0.1:0\"}\neventstore:\n  url: %s\n  %s\n", url, more))
}

func (s copyingSite) serve() copyingSite {
	s.t.Helper()
	s.site.serve()
	return s
}

// another returns a machine with the same name, settings and store, and no state.
func (s copyingSite) another() copyingSite {
	other := *s.site
	other.Daemon = testbed.Holdfast{}.PrepareDaemon(s.t, "")
	s.site = &other
	s.copyTo(s.node.URL(), "")
	return s
}

func (s copyingSite) awaitCopy(state string) (status api.Status) {
	s.t.Helper()
	testbed.WaitFor(s.t, "the copy to be "+state, func() bool {
		status = api.Status{}
		must(s.t, json.Unmarshal([]byte(s.Get("/v1/status")), &status))
		return status.EventStore.State == state && (state != "copying" || status.EventStore.Lag == 0)
	})
	return status
}

func (s copyingSite) head() uint64 {
	return testbed.Decode[api.Journal](s.t, s.Get("/v1/journal")).Head
}

// checkStream fails the test unless the stream is a base and then exactly the events of the journal.
func (s copyingSite) checkStream() {
	s.t.Helper()
	var (
		want, got []string
		records   []eventstore.Record
	)
	testbed.WaitFor(s.t, "a moment without new events", func() bool {
		copied := s.awaitCopy("copying").EventStore.Copied
		records, want = s.node.All(copiedStream), nil
		for _, event := range list[struct{ ID string }](s.site, "events") {
			want = append(want, event.ID)
		}
		return s.head() == copied
	})
	for _, record := range records[1:] {
		got = append(got, record.ID.String())
	}
	if records[0].Type != eventstore.TypeBase || !slices.Equal(got, want) {
		s.t.Fatalf("the stream has %s and %d records, and the journal %d events", records[0].Type, len(got), len(want))
	}
}

func TestTheJournalIsCopiedOnceThroughOutagesAndKills(t *testing.T) {
	s := newCopyingSite(t)
	// A server that never answers holds up neither starting, nor work, nor stopping.
	s.node.Silence()
	s.copyTo(s.node.URL()+"&gossipTimeout=3600", "")
	s.serve().want(0, "backup data")
	s.want(0, "status", "copy     connecting")
	s.Stop()

	s.node.Down()
	s.serve().awaitCopy("waiting")
	s.want(0, "status", "copy     waiting", "cannot be reached")
	if least, lag, most := s.head(), uint64(s.metrics()["eventstore_lag_events"]), s.head(); lag < least || lag > most {
		t.Errorf("the lag is %v", lag)
	}

	s.node.OnAppend(func([]eventstore.Record) esdbdouble.Fault { return esdbdouble.Stall })
	for range 2 {
		written := len(s.node.All(copiedStream))
		s.node.Up()
		testbed.WaitFor(t, "an append", func() bool { return len(s.node.All(copiedStream)) > written })
		s.node.Silence()
		s.CrashHost()
	}
	faults := make(chan esdbdouble.Fault, 3)
	for _, fault := range []esdbdouble.Fault{esdbdouble.LoseReply, esdbdouble.Reject, esdbdouble.LoseReply} {
		faults <- fault
	}
	close(faults)
	s.node.OnAppend(func([]eventstore.Record) esdbdouble.Fault { return <-faults })
	s.node.Up()
	s.want(0, "backup data")
	s.checkStream()

	s.Stop()
	s.want(0, "backup data")
	s.want(0, "status", "copy     stopped")
	s.serve().checkStream()
	if own, copied := s.Must(t, "replay", "--json").Stdout, s.Must(t, "replay", "--json", "--from", s.node.URL()).Stdout; own != copied || own == "" {
		t.Errorf("the journal replays as\n%sand its copy as\n%s", own, copied)
	}
}

func TestPastItsBacklogTheCopyHasAGap(t *testing.T) {
	s := newCopyingSite(t)
	s.copyTo(s.node.URL(), "backlog: 100")
	s.serve()
	var copied uint64
	testbed.WaitFor(t, "the server to go down with every event copied", func() bool {
		s.node.Up()
		copied = s.awaitCopy("copying").EventStore.Copied
		s.node.Down()
		return s.head() == copied
	})
	for s.metrics()["eventstore_lag_events"] <= 100 {
		s.want(0, "backup data")
	}
	s.awaitCopy("waiting")
	s.want(1, "status", "past 100 the copy has a gap")
	s.node.Up()
	if gap := s.awaitCopy("copying").EventStore; gap.GapFirst != copied+1 || gap.GapLast != gap.Copied {
		t.Errorf("after position %d: %+v", copied, gap)
	}
	s.want(0, "status", "were given up for a new base")
	s.want(0, "replay --check --from "+s.node.URL(), "whole")
	s.want(0, "replay module/queue --until 3 --from "+s.node.URL(), "as of position 3")
}

func TestAWrongPasswordNeedsAPersonAndIsNeverShown(t *testing.T) {
	s := newCopyingSite(t)
	wrong := strings.Replace(s.node.URL(), serverPassword, serverPassword+"-not", 1)
	s.copyTo(wrong, "")
	s.serve().awaitCopy("blocked")
	s.want(1, "status", "check the user, the password")
	s.copyTo(s.node.URL(), "")
	s.want(2, "config reload", "takes a restart")
	outputs := []string{s.Get("/metrics")}
	for _, command := range []string{"status", "status --json", "config show", "config export", "config check", "events --json", "replay --from " + wrong} {
		result := s.Run(t, strings.Fields(command)...)
		outputs = append(outputs, result.Stdout, result.Stderr)
	}
	s.Stop()
	if shown := strings.Join(outputs, "") + s.Log(); strings.Contains(shown, serverPassword) || !strings.Contains(shown, "eventstore.url") {
		t.Error(shown)
	}

	file := filepath.Join(t.TempDir(), "password")
	s.copyTo(strings.Replace(s.node.URL(), ":"+serverPassword, "", 1), "password_file: "+file)
	s.want(2, "config check", "password file")
	s.serve().awaitCopy("blocked")
	must(t, os.WriteFile(file, []byte(serverPassword+"\n"), 0o600))
	s.checkStream()
	s.want(0, "replay --check --from "+s.awaitCopy("copying").EventStore.URL, "whole")
}

func TestASecondHostOrACloneAddsNothingToTheStream(t *testing.T) {
	s := newCopyingSite(t)
	s.want(0, "backup data")
	second, clone := s.another(), s.another()
	must(t, os.CopyFS(filepath.Join(clone.State, "journal"), os.DirFS(filepath.Join(s.State, "journal"))))
	s.serve().awaitCopy("copying")
	for words, other := range map[string]copyingSite{"and this is": second, "cloned": clone} {
		other.serve().awaitCopy("blocked")
		other.want(1, "status", "another host writes under this name", words)
		other.want(0, "backup data")
	}
	s.checkStream()
}
