package events

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func open(t *testing.T, dir string, options Options) *Journal {
	t.Helper()
	j, err := Open(dir, options)
	check(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j
}

func write(stream string, expected uint64, texts ...string) Write {
	w := Write{Stream: stream, Expected: expected}
	for _, text := range texts {
		w.Events = append(w.Events, Event{Payload: &JobMessage{Text: text}})
	}
	return w
}

// wantEvents compares events with lines of the form "position stream@version text".
func wantEvents(t *testing.T, events iter.Seq2[Event, error], want ...string) {
	t.Helper()
	var got []string
	for e, err := range events {
		check(t, err)
		got = append(got, fmt.Sprintf("%d %s@%d %s", e.Position, e.Stream, e.Version, e.Payload.(*JobMessage).Text))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// onLogSync returns a file system that calls hook before each sync of Pebble's log.
func onLogSync(disk vfs.FS, hook func() error) vfs.FS {
	return errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && strings.HasSuffix(op.Path, ".log") {
			return hook()
		}
		return nil
	}))
}

func TestEventsIdAndVersionsOutlastTheProcess(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state", "journal")
	first := open(t, dir, Options{})
	check(t, first.Append(write("a", 0, "x", "y"), write("a\x00", 0, "z")))
	check(t, first.Close())

	j := open(t, dir, Options{})
	if j.ID() != first.ID() || j.ID() == open(t, t.TempDir(), Options{}).ID() {
		t.Errorf("id %v: it must be kept, and be no other journal's", j.ID())
	}
	wantError(t, j.Append(write("a", 0, "again")), ErrConflict)
	check(t, j.Append(write("a", 2, "w")))
	wantEvents(t, j.Read(1), "2 a@2 y", "3 a\x00@1 z", "4 a@3 w")
	wantEvents(t, j.ReadStream("a", 1), "2 a@2 y", "4 a@3 w")
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the directory is not private: %v, %v", info.Mode(), err)
	}
}

func TestRefusedAppendStoresNothing(t *testing.T) {
	j := open(t, "j", Options{FS: vfs.NewMem()})
	check(t, j.Append(write("a", 0, "x")))
	big := strings.Repeat("x", EventBytesMax-100)
	for name, bad := range map[string]Write{
		"behind":         write("a", 0, "y"),
		"ahead":          write("a", 2, "y"),
		"named twice":    write("b", 0, "y"),
		"no name":        write("", 0, "y"),
		"long name":      write(strings.Repeat("n", StreamBytesMax+1), 0, "y"),
		"no events":      write("c", 0),
		"large event":    write("c", 0, big+big),
		"large in total": write("c", 0, big, big, big, big, big),
	} {
		if j.Append(write("b", 0, "innocent"), bad) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	check(t, j.Append(write("b", 0, "y")))
	wantEvents(t, j.Read(0), "1 a@1 x", "2 b@1 y")
}

func TestConcurrentAppendsShareASyncAndAreHiddenUntilIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var syncs atomic.Int32
		var stalled atomic.Bool
		resume := make(chan struct{})
		j := open(t, "j", Options{FS: onLogSync(vfs.NewMem(), func() error {
			if stalled.Load() {
				syncs.Add(1)
				<-resume
			}
			return nil
		})})
		stalled.Store(true)

		var appends sync.WaitGroup
		var returned, won atomic.Int32
		start := func(w Write) {
			appends.Go(func() {
				if j.Append(w) == nil {
					won.Add(1)
				}
				returned.Add(1)
			})
		}
		leader := write("leader", 0, "x")
		leader.Snapshot = []byte("state")
		start(leader)
		synctest.Wait()
		for i := range 100 {
			start(write(fmt.Sprint(i/2), 0, "two compete for each stream"))
		}
		synctest.Wait()
		wantEvents(t, j.Read(0))
		wantEvents(t, j.ReadStream("leader", 0))
		if snapshot, _ := j.Snapshot("leader"); returned.Load() > 0 || snapshot.State != nil {
			t.Errorf("before the sync: %d appends returned, snapshot %q", returned.Load(), snapshot.State)
		}

		close(resume)
		appends.Wait()
		if syncs.Load() != 2 || won.Load() != 51 || j.Head() != 51 {
			t.Errorf("%d syncs, %d appends won, head %d; want 2, 51, 51", syncs.Load(), won.Load(), j.Head())
		}
		if snapshot, err := j.Snapshot("leader"); err != nil || string(snapshot.State) != "state" || snapshot.Version != 1 {
			t.Errorf("snapshot %+v, %v", snapshot, err)
		}
	})
}

func TestSubscriptionCatchesUpAndThenFollows(t *testing.T) {
	j := open(t, "j", Options{FS: vfs.NewMem()})
	const stored, total = 50, 500
	appendRange := func(from, to uint64) {
		for version := from; version < to; version++ {
			if err := j.Append(write("a", version, "x")); err != nil {
				t.Error(err)
			}
		}
	}
	appendRange(0, stored)
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() { appendRange(stored, total) })

	next := uint64(11)
	for event, err := range j.Subscribe(t.Context(), next-1) {
		if err != nil {
			wantError(t, err, ErrClosed)
			break
		}
		if event.Position != next {
			t.Fatalf("got position %d, want %d", event.Position, next)
		}
		if next++; next > total {
			others.Go(func() { _ = j.Close() })
		}
	}
	if next != total+1 {
		t.Errorf("ended before position %d", next)
	}
}

func TestSubscriptionEndsWithItsContext(t *testing.T) {
	j := open(t, "j", Options{FS: vfs.NewMem()})
	check(t, j.Append(write("a", 0, "x", "y")))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for _, err := range j.Subscribe(ctx, 0) {
		errs = append(errs, err)
		cancel()
	}
	if !slices.Equal(errs, []error{nil, context.Canceled}) {
		t.Errorf("got %v", errs)
	}
}

func TestOpenJournalIsLocked(t *testing.T) {
	for _, disk := range []vfs.FS{vfs.Default, vfs.NewMem()} {
		dir := t.TempDir()
		j := open(t, dir, Options{FS: disk})
		for _, readOnly := range []bool{false, true} {
			_, err := Open(dir, Options{FS: disk, ReadOnly: readOnly})
			wantError(t, err, ErrLocked)
		}
		check(t, j.Close())
		wantError(t, j.Append(write("a", 0, "x")), ErrClosed)
		open(t, dir, Options{FS: disk})
	}
}

func TestReadingChangesNothing(t *testing.T) {
	disk := vfs.NewMem()
	empty := disk.String()
	wantEvents(t, open(t, "j", Options{FS: disk, ReadOnly: true}).Read(0))
	if disk.String() != empty {
		t.Errorf("reading created:\n%s", disk)
	}

	j := open(t, "j", Options{FS: disk})
	check(t, errors.Join(j.Append(write("a", 0, "x")), j.Close()))
	before := disk.String()
	j = open(t, "j", Options{FS: disk, ReadOnly: true})
	wantEvents(t, j.Read(0), "1 a@1 x")
	wantError(t, j.Append(write("a", 1, "y")), ErrReadOnly)
	check(t, j.Close())
	if disk.String() != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, disk)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	disk := vfs.NewMem()
	j := open(t, "j", Options{FS: disk})
	check(t, j.db.Set([]byte(keyFormat), binary.BigEndian.AppendUint64(nil, formatVersion+1), pebble.Sync))
	check(t, j.Close())
	for _, readOnly := range []bool{false, true} {
		_, err := Open("j", Options{FS: disk, ReadOnly: readOnly})
		wantError(t, err, ErrNewer)
	}
}

func TestMissingEventIsReportedNotSkipped(t *testing.T) {
	j := open(t, "j", Options{FS: vfs.NewMem()})
	check(t, j.Append(write("a", 0, "x", "y", "z")))
	check(t, j.db.Delete(eventKey(nil, 2), pebble.Sync))
	for _, events := range []iter.Seq2[Event, error]{j.Read(0), j.ReadStream("a", 0)} {
		var last error
		for _, err := range events {
			last = err
		}
		if !errors.Is(last, ErrDamaged) || !strings.Contains(last.Error(), "position 2") {
			t.Errorf("got %v", last)
		}
	}
}

func TestShortRunsLeaveFewFiles(t *testing.T) {
	disk := vfs.NewMem()
	for run := range uint64(300) {
		j, err := Open("j", Options{FS: disk})
		check(t, err)
		check(t, errors.Join(j.Append(write("module", run, "x"), write(fmt.Sprint(run), 0, "y")), j.Close()))
	}
	if names, err := disk.List("j"); err != nil || len(names) > 25 {
		t.Errorf("%d files: %v, %v", len(names), names, err)
	}
}
