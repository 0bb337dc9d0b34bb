package indexing

import (
	"cmp"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast/holdfast/bridge/elastic"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// setup is how a site differs from the usual. In any of it, $R is the site's directory and $H the name of its history.
type setup struct {
	host, index, login, dataset string
	unconfigured                bool
}

const (
	withHistory = "history_index_name: $H,"
	// smallBatches hold about eight documents each, and are sent one after another.
	smallBatches = "batch_size: 4KiB, workers: 1,"
)

// A site is a host with one worker and one dataset, "files". It has no daemon until Up is called.
type site struct {
	*testbed.Daemon
	setup
	t            *testing.T
	server       testbed.Search
	proxy        *proxy
	root, source string
}

func newSite(t *testing.T, with setup) *site {
	t.Helper()
	t.Parallel()
	return siteOn(t, testbed.NeedSearch(t), with)
}

func siteOn(t *testing.T, server testbed.Search, with setup) *site {
	t.Helper()
	s := &site{t: t, server: server, proxy: newProxy(t, server), root: t.TempDir()}
	s.source = filepath.Join(s.root, "files")
	trees.Write(t, s.root, map[string]string{
		"files/": "", "key": apiKey + "\n", "password": password + "\r\n",
		"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.proxy.Certificate().Raw})),
	})
	s.Daemon = testbed.Holdfast{}.PrepareDaemon(t, "")
	s.configure(with)
	return s
}

func (s *site) configure(with setup) {
	s.setup, s.host = with, cmp.Or(with.host, "one")
	text := fmt.Sprintf(`
host: {name: %s, listen: "off"}
agent: {workers: 1}
verify: {schedule: never}
indexes: [{name: search, url: %q, index_name: %s, check_every: 1s, %s %s}]
`, s.host, s.proxy.URL, s.server.Index, with.index, cmp.Or(with.login, "ca_file: $R/ca.pem, api_key_file: $R/key"))
	if !with.unconfigured {
		text += "datasets: [{name: files, paths: [$R/files], index: search, guard: {disabled: true}, " + with.dataset + "}]"
	}
	s.Configure(strings.NewReplacer("$R", s.root, "$H", s.server.History).Replace(text))
}

func (s *site) write(files map[string]string) { trees.Write(s.t, s.source, files) }

// fill writes so many files, a hundred to a directory, below a directory.
func (s *site) fill(dir string, count int) {
	files := map[string]string{}
	for n := range count {
		files[fmt.Sprintf("%s/%d/%d", dir, n/100, n%100)] = ""
	}
	s.write(files)
}

func (s *site) rename(from, to string) {
	must(s.t, os.Rename(filepath.Join(s.source, from), filepath.Join(s.source, to)))
}

func (s *site) remove(path string) { must(s.t, os.RemoveAll(filepath.Join(s.source, path))) }

// backUp returns after one attempt at the transfer, unless there is a daemon.
func (s *site) backUp() {
	s.t.Helper()
	s.Must(s.t, "backup", "files")
}

func (s *site) status() api.IndexStatus {
	s.t.Helper()
	return testbed.Decode[api.IndexStatus](s.t, s.Must(s.t, "index", "status", "--json").Stdout)
}

func (s *site) check(verb string) api.IndexResult {
	s.t.Helper()
	return testbed.Decode[api.IndexResult](s.t, s.Must(s.t, "index", verb, "--json").Stdout)
}

func (s *site) wantSnapshots(want ...int) {
	s.t.Helper()
	var got []int
	for line := range strings.Lines(s.Must(s.t, "snapshots", "--json").Stdout) {
		var number int
		_, err := fmt.Sscanf(testbed.Decode[struct{ Snapshot string }](s.t, line).Snapshot, "files@%d", &number)
		must(s.t, err)
		got = append(got, number)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the store has snapshots %v, want %v", got, want)
	}
}

// await is WaitFor for a condition that is costly to look at.
func (s *site) await(what string, holds func() bool) {
	s.t.Helper()
	pace := time.NewTicker(100 * time.Millisecond)
	defer pace.Stop()
	testbed.WaitFor(s.t, what, func() bool {
		<-pace.C
		return holds()
	})
}

// documents returns what a searcher finds of the site's, by exact path.
func (s *site) documents() (map[string]elastic.Facts, error) {
	client, err := elastic.Connect(config.Index{URL: s.server.URL}, nil)
	must(s.t, err)
	defer client.Close()
	all := map[string]elastic.Facts{}
	return all, client.Scan(s.t.Context(), s.server.Index, elastic.Scope{Host: s.host, Dataset: "files"}, func(found elastic.Found) error {
		raw, err := base64.StdEncoding.DecodeString(found.PathBase64)
		path := cmp.Or(string(raw), found.Path)
		if _, twice := all[path]; twice {
			path += " again"
		}
		all[path] = found.Facts
		return err
	})
}

// difference compares the index with the files themselves, and returns "" if they agree.
func (s *site) difference() string {
	documents, err := s.documents()
	if err != nil {
		return err.Error()
	}
	date := func(at syscall.Timespec) string { return time.Unix(at.Unix()).UTC().Format(time.RFC3339Nano) }
	if err := filepath.Walk(s.source, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == s.source {
			return err
		}
		path = strings.TrimPrefix(path, s.source+"/")
		stat, got := info.Sys().(*syscall.Stat_t), documents[path]
		want := got
		want.Path, want.Name, want.Mode = string([]rune(path)), string([]rune(info.Name())), fmt.Sprintf("%04o", stat.Mode&0o7777)
		want.UID, want.GID, want.Inode, want.Mtime, want.Ctime = stat.Uid, stat.Gid, stat.Ino, date(stat.Mtim), date(stat.Ctim)
		if info.Mode().IsRegular() {
			want.Type, want.Size = "file", uint64(stat.Size)
		}
		if delete(documents, path); got != want {
			return fmt.Errorf("the index has\n%+v, and not\n%+v", got, want)
		}
		return nil
	}); err != nil {
		return err.Error()
	}
	if len(documents) > 0 {
		return fmt.Sprintf("the index has %d strays, such as %q", len(documents), slices.Min(slices.Collect(maps.Keys(documents))))
	}
	return ""
}

func (s *site) wantInStep() {
	s.t.Helper()
	if status, difference := s.status(), s.difference(); difference != "" || len(status.Checkpoints) > 0 {
		s.t.Fatalf("%s\nstatus: %+v", difference, status)
	}
}

// awaitInStep is for a daemon.
func (s *site) awaitInStep() {
	s.t.Helper()
	s.await("the index to be in step", func() bool { return s.status().Job == "" && s.difference() == "" })
}

func (s *site) wantWaiting(phrases ...string) {
	s.t.Helper()
	testbed.WantIn(s.t, s.status().Error, phrases...)
}

func (s *site) count(line, query string) int {
	s.t.Helper()
	return testbed.Decode[struct{ Count int }](s.t, s.server.Do("POST /"+line+"/_count", query)).Count
}

const empty, everything = "POST /$I/_delete_by_query?refresh&conflicts=proceed", `{"query": {"match_all": {}}}`

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

var must = testbed.Check
