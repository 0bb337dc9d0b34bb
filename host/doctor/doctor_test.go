package doctor_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/host/doctor"
	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/storage/feed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var must = testbed.Check

// site is a host that has not been started, with files in DIR/data. Its settings may speak of DIR.
type site struct {
	*testbed.Daemon
	t   *testing.T
	dir string
}

func newSite(t *testing.T, uid uint32, settings string) site {
	t.Helper()
	dir := testbed.OpenDir(t)
	must(t, os.MkdirAll(dir+"/data/a/b", 0o755))
	h := testbed.Holdfast{UID: uid, Env: []string{"PATH=/usr/bin:/bin"}}
	return site{h.PrepareDaemon(t, strings.ReplaceAll(settings, "DIR", dir)), t, dir}
}

// expect runs the doctor, and looks for findings that match patterns of the form "RESULT CHECK: TEXT -> FIX".
func (s site) expect(status int, patterns ...string) {
	s.t.Helper()
	expectOf(s.t, s.Run(s.t, "doctor", "--json"), status, patterns...)
}

func expectOf(t *testing.T, result testbed.Result, status int, patterns ...string) {
	t.Helper()
	var lines []string
	for line := range strings.Lines(result.Stdout) {
		var f doctor.Finding
		must(t, json.Unmarshal([]byte(line), &f))
		if (f.Fix == "") != (f.Result == doctor.OK) {
			t.Errorf("just what is not ok has a fix, but: %+v", f)
		}
		lines = append(lines, fmt.Sprintf("%s %s: %s -> %s", f.Result, f.Check, f.Text, f.Fix))
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(lines, regexp.MustCompile("^"+pattern).MatchString) {
			t.Errorf("no finding matches %#q", pattern)
		}
	}
	if result.Status != status || t.Failed() {
		t.Fatalf("exit status %d, want %d:\n%s\n%s", result.Status, status, strings.Join(lines, "\n"), result.Stderr)
	}
}

func contents(t *testing.T, roots ...string) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, root := range roots {
		must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if found[path] = ""; err == nil && entry.Type().IsRegular() {
				var data []byte
				data, err = os.ReadFile(path)
				found[path] = fmt.Sprintf("%x", sha256.Sum256(data))
			}
			return err
		}))
	}
	return found
}

const sound = `
vaults: [{name: second, path: DIR/vault}]
datasets:
  - name: data
    paths: [DIR/data]
    schedule: "@yearly"
    keep: {last: 3}
    vaults: [second]
    plugins: [{type: exec, quiesce: [touch, DIR/held], unquiesce: [rm, -f, DIR/held]}]
`

func TestItChangesNothingAndPassesOnceItsAdviceIsTaken(t *testing.T) {
	t.Parallel()
	s := newSite(t, 0, sound)
	unchanged := func(patterns ...string) {
		t.Helper()
		before := contents(t, s.dir, filepath.Dir(s.ConfigFile))
		s.expect(1, patterns...)
		if diff := cmp.Diff(before, contents(t, s.dir, filepath.Dir(s.ConfigFile))); diff != "" {
			t.Fatal(diff)
		}
	}
	unchanged("failed daemon: no daemon .* -> run holdfast serve", "warning daemon: no user .*holdfast init",
		"failed vaults: .*holdfast vault init second", `ok plugins: dataset "data": exec`)
	s.Must(t, "init")
	s.Must(t, "vault", "init", "second")
	s.Must(t, "backup", "data")
	unchanged("failed daemon: no daemon", `ok vaults: vault "second" opens, and is current`, `ok plugins: dataset "data": exec`)

	s.Up()
	s.expect(0, "ok settings", "ok daemon", "ok permissions", "(ok|warning) space", "(ok|warning) feed", "ok watches", "ok peers", "ok vaults", "ok plugins", "ok index", "ok status")
	if printed := s.Must(t, "doctor").Stdout; strings.Contains(printed, "config reload") {
		t.Fatal("the daemon has the file's datasets, but:\n", printed)
	}
	s.Configure(strings.NewReplacer("DIR", s.dir, "last: 3", "last: 4").Replace(sound))
	s.expect(0, "warning daemon: the datasets .* have changed .*config reload")
}

func TestEachMistakeInTheFileIsAFinding(t *testing.T) {
	t.Parallel()
	newSite(t, 0, "stor: /a\nmin_free: lots\n").expect(2, `failed settings: .*:2: stor: .*"store"`, "failed settings: .*:3: min_free")
}

func TestItNamesWhatWouldFailOrLeak(t *testing.T) {
	t.Parallel()
	s := newSite(t, 0, `
min_free: 900TB
key_file: DIR/key
store: DIR/store
datasets:
  - {name: gone, paths: [DIR/gone], hooks: [{when: failure, command: [DIR/absent]}]}
  - {name: data, paths: [DIR/data], schedule: "@daily", replicate: true, plugins: [{type: redis, socket: DIR/redis.sock}]}
`)
	must(t, os.Mkdir(s.dir+"/store", 0o700))
	must(t, os.WriteFile(s.dir+"/key", []byte("no key\n"), 0o600))
	for _, path := range []string{s.dir + "/store", s.dir + "/key", s.ConfigFile} {
		must(t, os.Chmod(path, 0o777))
	}
	s.expect(1,
		`warning settings: dataset "gone" is backed up only when`, `warning settings: dataset "data" keeps every snapshot`,
		"failed permissions: other users can change .* -> chmod go-w", "warning permissions: the store .* -> chmod 700",
		"warning permissions: key_file: .* -> chmod 600", "failed permissions: key_file: .* -> put your copy", "failed permissions: .*/gone, .* does not exist",
		"failed space: the disk of the store .* writing stops at", `warning space: dataset "data" and its only snapshots`,
		"failed peers: .*invite standby", "failed plugins: the program .*/absent", `failed plugins: a backup of "data" would fail: .*Redis`)
}

func TestAnOrdinaryUserLearnsWhatIsOutOfReach(t *testing.T) {
	t.Parallel()
	testbed.NeedRoot(t, "run as another user")
	s := newSite(t, testbed.Nobody, "store: DIR/store\ndatasets: [{name: data, paths: [DIR/data]}]\n")
	must(t, os.Chmod(s.dir+"/data", 0o700))
	s.expect(1, "failed permissions: the store .* cannot be written", "failed permissions: .*/data, .* cannot be read")
}

func TestItComparesTheDirectoriesWithTheWatchLimit(t *testing.T) {
	t.Parallel()
	testbed.NeedProgram(t, "unshare")
	if err := exec.Command("unshare", "--map-root-user", "true").Run(); err != nil {
		testbed.Unavailable(t, "needs a user namespace, which has a limit of its own: %v", err)
	}
	s := newSite(t, 0, "datasets: [{name: data, paths: [DIR/data], replicate: true, exclude: [/cache/]}]\n")
	must(t, os.MkdirAll(s.dir+"/data/cache/c", 0o755))
	limited := s.Holdfast
	limited.Program = "unshare"
	expectOf(t, limited.Run(t, "--map-root-user", "sh", "-c", `echo 2 >/proc/sys/user/max_inotify_watches && exec "$0" doctor --json`, testbed.Binary(t)),
		1, "failed watches: 3 directories need an inotify watch and only 2 can.* -> .*max_user_watches=6")
}

func TestItSaysWhichDatasetsCanHaveTheChangeFeed(t *testing.T) {
	t.Parallel()
	disk := testbed.Mount(t, testbed.Ext4, 32<<20)
	settings := fmt.Sprintf("datasets: [{name: disk, paths: [%q], schedule: on-change}, {name: kernel, paths: [/proc/fs]}]\n", disk.Dir)
	if err := feed.Check(disk.Dir); err != nil {
		testbed.Unavailable(t, "needs the change feed: %v", err)
	}
	newSite(t, 0, settings).expect(1, `ok feed: .*"disk"`, `warning feed: each backup of "kernel" looks at every file`, "ok watches: no dataset needs")
	newSite(t, testbed.Nobody, settings).expect(1, `warning feed: each backup of "disk" looks at every file: .*root`, `ok watches: \d+ directories need`)
}

func TestAPeerIsTriedWithAndWithoutADaemon(t *testing.T) {
	t.Parallel()
	primary, standby := newSite(t, 0, testbed.HostSection(t, "one")), newSite(t, 0, testbed.HostSection(t, "two"))
	for _, s := range []site{primary, standby} {
		s.Up()
	}
	primary.Pair(standby.Daemon, "standby")
	testbed.WaitFor(t, "the standby to answer", func() bool { return strings.Contains(primary.Must(t, "hosts", "--json").Stdout, `"reachable"`) })
	primary.expect(0, "ok peers: counterpart two answers")
	primary.Stop()
	primary.expect(0, "ok peers: counterpart two has its port open")
	standby.Stop()
	primary.expect(1, "failed peers: counterpart two does not answer: .*refused")
}

func TestAnIndexSaysWhichSettingIsWrong(t *testing.T) {
	t.Parallel()
	refuse := http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) { reply.WriteHeader(http.StatusUnauthorized) })
	locked, unknown := httptest.NewServer(refuse), httptest.NewTLSServer(refuse)
	defer locked.Close()
	defer unknown.Close()
	newSite(t, 0, fmt.Sprintf("indexes: [{name: locked, url: %q}, {name: unknown, url: %q}, {name: down, url: %q}]\n",
		locked.URL, unknown.URL, "http://"+testbed.FreeAddress(t))).expect(1,
		`failed index: index "locked".* -> give the index credentials`, `failed index: index "unknown".* -> .*ca_file`, `failed index: index "down".* -> start the server`)
}

func TestAnIndexThatWasDeletedIsNoticed(t *testing.T) {
	t.Parallel()
	search := testbed.NeedSearch(t)
	s := newSite(t, 0, fmt.Sprintf("indexes: [{name: s, url: %q, index_name: %s}]\ndatasets: [{name: data, paths: [DIR/data], index: s}]\n", search.URL, search.Index))
	s.expect(0, "ok index: .*the first backup will create")
	s.Must(t, "backup", "data")
	s.Must(t, "index", "check")
	s.expect(0, "ok index: .*answers, and has")
	search.Try("DELETE /"+search.Index, "")
	s.expect(1, "failed index: .*no longer has .* -> .*index rebuild")
}
