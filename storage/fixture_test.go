// Package storage_test tests the storage packages together: real trees go into a real store, and come out again.
package storage_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/simulations/trees"
	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/restore"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/tree"
	"github.com/holdfast/holdfast/storage/verify"
)

type files = map[string]string

// fixture is a dataset named "data" and its store.
type fixture struct {
	t                *testing.T
	home, dir, cache string
	backend          store.Directory
	source           scan.Source
	options          scan.Options
	// written is the size of the last backup's packs.
	written uint64

	mu sync.Mutex
	// notices are those of the last backup or restore, by path.
	notices map[string]error
}

func newFixture(t *testing.T, content files) *fixture {
	t.Helper()
	return newFixtureAt(t, filepath.Join(testbed.OpenDir(t), "data"), content)
}

func newFixtureAt(t *testing.T, dir string, content files) *fixture {
	t.Helper()
	home := testbed.OpenDir(t)
	must(t, os.MkdirAll(dir, 0o755))
	trees.Write(t, dir, content)
	return &fixture{
		t: t, home: home, dir: dir, cache: filepath.Join(home, "cache"),
		backend: store.Directory{Path: filepath.Join(home, "store"), MinFree: new(uint64)},
		source:  scan.Source{Paths: []string{dir}}, options: scan.Options{Workers: 4, Scratch: filepath.Join(home, "scratch")},
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

// target returns a path that does not exist yet.
func (f *fixture) target() string { return filepath.Join(testbed.OpenDir(f.t), "target") }

func (f *fixture) open() *store.Store {
	f.t.Helper()
	opened, err := store.Open(f.backend, store.Options{CacheDir: f.cache})
	must(f.t, err)
	return opened
}

func (f *fixture) read(use func(*store.Reader)) {
	f.t.Helper()
	reader, err := f.open().NewReader(f.t.Context())
	must(f.t, err)
	defer reader.Close()
	use(reader)
}

func (f *fixture) note(path string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notices[path] = err
}

func (f *fixture) wantNotices(paths ...string) {
	f.t.Helper()
	if !slices.Equal(slices.Sorted(maps.Keys(f.notices)), paths) {
		f.t.Fatalf("notices: %v, want them for %q", f.notices, paths)
	}
}

func (f *fixture) tryBackup() (*snapshot.Snapshot, error) {
	opened, err := store.OpenOrCreate(f.backend, store.Options{CacheDir: f.cache})
	if err != nil {
		return nil, err
	}
	options := f.options
	f.notices, options.Notice = map[string]error{}, func(n scan.Notice) { f.note(n.Path, n.Err) }
	if options.Previous, err = snapshot.NewestIntact(opened, "data"); err != nil {
		return nil, err
	}
	writer, err := opened.NewWriter(f.t.Context(), options.Workers)
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	record, err := scan.Scan(f.t.Context(), writer, f.source, options)
	if err != nil {
		return nil, err
	}
	record.Dataset, record.Time, record.Consistency = "data", time.Now(), store.ConsistencyNone
	if err := writer.Commit(record); err != nil {
		return nil, err
	}
	f.written = writer.Written()
	return snapshot.New(record)
}

func (f *fixture) backup() *snapshot.Snapshot {
	f.t.Helper()
	taken, err := f.tryBackup()
	must(f.t, err)
	return taken
}

func (f *fixture) restoreOptions() restore.Options {
	f.notices = map[string]error{}
	return restore.Options{Protect: f.options.Skip, Scratch: f.options.Scratch, Workers: f.options.Workers, Notice: f.note}
}

func (f *fixture) tryRestore(from *snapshot.Snapshot, request restore.Request) (result restore.Result, err error) {
	f.read(func(objects *store.Reader) {
		if err = restore.Check(objects, from, request, f.restoreOptions()); err == nil {
			result, err = restore.Run(f.t.Context(), objects, from, request, f.restoreOptions())
		}
	})
	return result, err
}

// restore requires notices for exactly the given paths.
func (f *fixture) restore(from *snapshot.Snapshot, request restore.Request, notices ...string) restore.Result {
	f.t.Helper()
	result, err := f.tryRestore(from, request)
	must(f.t, err)
	f.wantNotices(notices...)
	return result
}

func mirror(target string) restore.Request {
	return restore.Request{Target: target, Overwrite: true, Delete: true}
}

func (f *fixture) wantRestores(from *snapshot.Snapshot, want trees.Tree) {
	f.t.Helper()
	target := f.target()
	f.restore(from, restore.Request{Target: target})
	trees.Require(f.t, want, target)
}

// roundTrip backs up, and requires the snapshot to restore as the source is now.
func (f *fixture) roundTrip() *snapshot.Snapshot {
	f.t.Helper()
	taken := f.backup()
	f.wantNotices()
	f.wantRestores(taken, trees.Describe(f.t, f.dir))
	return taken
}

func (f *fixture) preview(from *snapshot.Snapshot, request restore.Request) map[restore.Action][]string {
	f.t.Helper()
	actions := map[restore.Action][]string{}
	f.read(func(objects *store.Reader) {
		must(f.t, restore.Preview(f.t.Context(), objects, from, request, f.restoreOptions(), func(action restore.Action, path string) error {
			actions[action] = append(actions[action], path)
			return nil
		}))
	})
	return actions
}

func (f *fixture) changes(before, after *snapshot.Snapshot) (changes []changelist.Change) {
	f.t.Helper()
	f.read(func(objects *store.Reader) {
		must(f.t, changelist.Each(f.t.Context(), objects, &before.Top, &after.Top, f.options.Scratch, func(change changelist.Change) error {
			changes = append(changes, change)
			return nil
		}))
	})
	return changes
}

func lines(changes []changelist.Change) (text []string) {
	for _, change := range changes {
		text = append(text, strings.TrimSuffix(fmt.Sprintf("%s %s from %s", change.Kind, change.Path, change.From), " from "))
	}
	return text
}

func (f *fixture) wantChanges(before, after *snapshot.Snapshot, want ...string) {
	f.t.Helper()
	if got := lines(f.changes(before, after)); !slices.Equal(got, want) {
		f.t.Fatalf("changes: %q, want %q", got, want)
	}
}

func (f *fixture) listing(of *snapshot.Snapshot) map[string]*tree.Entry {
	f.t.Helper()
	entries := map[string]*tree.Entry{}
	f.read(func(objects *store.Reader) {
		must(f.t, tree.Walk(objects, nil, &of.Top, func(path *tree.Path, entry *tree.Entry) error {
			entries[path.String()] = entry
			return nil
		}))
	})
	return entries
}

func (f *fixture) wantPaths(of *snapshot.Snapshot, want ...string) {
	f.t.Helper()
	if got := slices.Sorted(maps.Keys(f.listing(of))); !slices.Equal(got, want) {
		f.t.Fatalf("%s lists %q, want %q", of.Name(), got, want)
	}
}

func (f *fixture) content(of *snapshot.Snapshot, path string) string {
	f.t.Helper()
	var got strings.Builder
	f.read(func(objects *store.Reader) {
		_, entry, err := of.Find(objects, path)
		must(f.t, err)
		must(f.t, tree.WriteContent(&got, objects, entry))
	})
	return got.String()
}

func (f *fixture) wantContent(of *snapshot.Snapshot, path, want string) {
	f.t.Helper()
	if got := f.content(of, path); got != want {
		f.t.Fatalf("%s of %s holds %.40q, want %.40q", path, of.Name(), got, want)
	}
}

func (f *fixture) verify(options verify.Options) (result verify.Result, findings []verify.Finding) {
	f.t.Helper()
	result, err := verify.Run(f.t.Context(), f.open(), options, func(finding verify.Finding) error {
		findings = append(findings, finding)
		return nil
	})
	must(f.t, err)
	return result, findings
}

func wantTree(t *testing.T, dir string, want ...string) {
	t.Helper()
	if got := slices.DeleteFunc(trees.Describe(t, dir).Paths(), func(path string) bool { return path == "." }); !slices.Equal(got, want) {
		t.Fatalf("%s holds %q, want %q", dir, got, want)
	}
}

// age returns once every stamp made so far is old enough for a scan to trust it.
func age(t *testing.T) {
	t.Helper()
	trusted := time.Now().Add(11 * time.Millisecond)
	testbed.WaitFor(t, "the kernel's clock to tick", func() bool {
		var now unix.Timespec
		must(t, unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now))
		return time.Unix(now.Unix()).After(trusted)
	})
}

// unprivileged makes the whole process an ordinary user until the test ends, so no test here is parallel.
func unprivileged(t *testing.T) {
	t.Helper()
	if os.Geteuid() == 0 {
		must(t, errors.Join(syscall.Setegid(testbed.Nobody), syscall.Seteuid(testbed.Nobody)))
		t.Cleanup(func() { must(t, errors.Join(syscall.Seteuid(0), syscall.Setegid(0))) })
	}
}

// chmod holds until the test ends, when the directory must be removable again.
func chmod(t *testing.T, path string, mode uint32) {
	t.Helper()
	must(t, unix.Chmod(path, mode))
	t.Cleanup(func() { _ = unix.Chmod(path, 0o755) })
}

func setMtime(t *testing.T, path string, mtime unix.Timespec) {
	t.Helper()
	must(t, unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{mtime, mtime}, unix.AT_SYMLINK_NOFOLLOW))
}

func writeAt(t *testing.T, path string, data []byte, offset int64) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	must(t, err)
	_, err = file.WriteAt(data, offset)
	must(t, errors.Join(err, file.Close()))
}

func noise(size int) string { return string(trees.Noise(1, size)) }
