package indexing

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/bridge/elastic"
	"github.com/holdfast/holdfast/simulations/testbed"
)

// wantOnlyChangelists fails if a comparison has covered up for a changelist that was wrong.
func (s *site) wantOnlyChangelists() {
	s.t.Helper()
	for line := range strings.Lines(s.Must(s.t, "jobs", "--kind", "index", "--json").Stdout) {
		if shown := s.Must(s.t, "jobs", "show", testbed.Decode[struct{ Job string }](s.t, line).Job).Stdout; strings.Contains(shown, "is compared") {
			s.t.Error(shown)
		}
	}
}

func TestOddNamesStayDistinctAndExact(t *testing.T) {
	s := newSite(t, setup{login: "ca_file: $R/ca.pem, username: indexer, password_file: $R/password"})
	for _, name := range []string{"\xfe", "\xff", "\ufffd", "a\nb", "[", "`x`", "-rf", `"}\`, "* OR name:*", "\xfe\xff/\x01", "é", "e\u0301"} {
		s.write(map[string]string{name: name})
	}
	s.backUp()
	s.wantInStep()
	s.remove("\xfe")
	s.rename("\xfe\xff", "\xff\xfe")
	s.backUp()
	s.wantInStep()
	s.wantOnlyChangelists()
	wantEqual(t, "sent by a check", s.check("check").Sent, 0)
}

func TestALargeDirectoryIsRenamedAndThenDeleted(t *testing.T) {
	s := newSite(t, setup{dataset: "content: none"})
	files := map[string]string{"stays": ""}
	for n := range 10_001 {
		files[fmt.Sprint("old/", n)] = ""
	}
	s.write(files)
	s.backUp()
	s.rename("old", "new")
	s.backUp()
	s.wantInStep()
	s.remove("new")
	s.backUp()
	s.wantInStep()
	s.wantOnlyChangelists()
}

func TestAHundredChangesSendOnlyThoseFilesAndTheirDirectories(t *testing.T) {
	s := newSite(t, setup{})
	s.fill("top", 2000)
	s.backUp()
	wantEqual(t, "sent at first", len(s.proxy.takeSent()), 2021)
	s.backUp()
	wantEqual(t, "sent for no change", len(s.proxy.takeSent()), 0)

	want := []string{"top/19"} // only a directory that gains or loses a name has changed itself
	for n := range 100 {
		path := fmt.Sprintf("top/%d/%d", n/10, n%10)
		if n >= 90 {
			path = fmt.Sprint("top/19/new", n)
		}
		s.write(map[string]string{path: "changed"})
		want = append(want, path)
	}
	s.backUp()
	slices.Sort(want)
	if got := slices.Sorted(slices.Values(s.proxy.takeSent())); !slices.Equal(got, want) {
		t.Errorf("sent %q, want %q", got, want)
	}
	s.wantInStep()
}

func TestHistoryHasEachChangeEvenAfterAnOutage(t *testing.T) {
	s := newSite(t, setup{index: withHistory, dataset: "content: none"})
	s.write(map[string]string{"a": "1", "b": "1"})
	s.backUp()
	s.proxy.set((*exchange).drop)
	s.write(map[string]string{"a": "22", "brief": ""})
	s.backUp()
	s.rename("b", "c")
	s.remove("brief")
	s.proxy.onBulk(map[int]fault{1: (*exchange).loseReply})
	s.backUp()
	s.wantInStep()

	var got []string
	for _, hit := range testbed.Decode[answer](t, s.server.Do("GET /$H/_search?size=100&sort=time,path", "")).Hits.Hits {
		got = append(got, fmt.Sprint(hit.Source.Snapshot, " ", hit.Source.Change, " ", hit.Source.From, ">", hit.Source.Path))
	}
	wantEqual(t, "history", strings.Join(got, ", "), "files@1 added >a, files@1 added >b, files@2 modified >a, files@2 added >brief, "+
		"files@3 removed >b, files@3 removed >brief, files@3 renamed b>c")
}

func TestHostsShareAnIndexAndAPurgeTakesOnlyItsOwn(t *testing.T) {
	one := newSite(t, setup{index: withHistory})
	two := siteOn(t, one.server, setup{host: "two", index: withHistory})
	one.write(map[string]string{"same": "1", "only-one": ""})
	two.write(map[string]string{"same": "22"})
	// Both find that there is no index yet.
	for _, backup := range []*testbed.Process{one.Start(t, "backup", "files"), two.Start(t, "backup", "files")} {
		wantEqual(t, "exit status", backup.Wait().Status, 0)
	}
	wantEqual(t, "strays", one.check("rebuild").Stray+two.check("check").Stray, 0)
	one.wantInStep()
	two.wantInStep()

	one.configure(setup{index: withHistory, unconfigured: true})
	one.Must(t, "datasets", "purge", "files", "--yes")
	wantEqual(t, "documents and history left", one.count("$I,$H", ""), 2)
	two.wantInStep()

	one.configure(setup{index: withHistory})
	one.backUp()
	one.wantInStep()
}

func TestSnapshotsTakenOnlyForTheIndexAreDropped(t *testing.T) {
	s := newSite(t, setup{})
	s.write(map[string]string{"precious": "the only copy"})
	s.backUp()
	s.configure(setup{dataset: "content: none"})
	for n := range 3 {
		s.write(map[string]string{fmt.Sprint(n): ""})
		s.backUp()
	}
	s.wantInStep()
	s.wantSnapshots(1, 4)
	wantEqual(t, "contents", s.Must(t, "cat", "files@1", "precious").Stdout, "the only copy")
	s.wantOnlyChangelists()
}

func TestTheIndexFollowsWhenTheNewestSnapshotIsForgotten(t *testing.T) {
	s := newSite(t, setup{})
	s.write(map[string]string{"a": ""})
	s.backUp()
	s.write(map[string]string{"b": ""})
	s.backUp()
	s.Must(t, "forget", "files@2")
	s.remove("b")
	s.Up()
	s.awaitInStep()
}

type answer struct {
	Hits struct {
		Hits []struct {
			Source elastic.Document `json:"_source"`
		}
	}
	Aggregations map[string]aggregation
}

type aggregation struct {
	Value   float64
	Buckets []struct {
		Key   string
		Bytes struct{ Value float64 }
	}
}
