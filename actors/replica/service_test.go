package replica

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/workspace"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/watch"
)

// A testHost is a service on a port of the loopback interface, with the dataset "d" in its directory.
type testHost struct {
	*testing.T
	*Service
	dir, address string
	standby      bool
	deposed      atomic.Bool
	// receiver is where a primary's view has the replica, and refusal what a standby's says of the sender.
	receiver atomic.Pointer[testHost]
	refusal  atomic.Pointer[error]
}

func (h *testHost) Standing() Standing {
	return Standing{Sends: !h.standby && !h.deposed.Load(), Receives: h.standby, Paired: true}
}

func (h *testHost) Receiver(string) (Host, bool) {
	return Host{h.receiver.Load().address, "second"}, true
}

func (h *testHost) Dial(ctx context.Context, to Host) (io.ReadWriteCloser, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", to.Key)
}

func (h *testHost) Admit(Host, string, uint64) error { return *h.refusal.Load() }

func (h *testHost) Plans() []Plan {
	if h.standby {
		return nil
	}
	return []Plan{{Dataset: "d", Source: scan.Source{Paths: []string{h.dir}, Excludes: []string{"tmp/"}}, Guard: config.Guard{Disabled: true}, Store: h.Store()}}
}

func (h *testHost) Replicas() []config.Replica { return []config.Replica{{Dataset: "d", Path: h.dir}} }

func (*testHost) Store() workspace.Location {
	return workspace.Location{Path: "/nonexistent", MinFree: new(uint64(0))}
}

func (h *testHost) must(err error) {
	if h.Helper(); err != nil {
		h.Fatal(err)
	}
}

// startHost starts a standby if it is given no receiver.
func startHost(t *testing.T, receiver *testHost, startWatcher func(watch.Options) (Watcher, error), adjust ...func(*Options)) *testHost {
	h, state := &testHost{T: t, dir: t.TempDir(), standby: receiver == nil}, t.TempDir()
	h.receiver.Store(receiver)
	h.refusal.Store(new(error))
	journal, err := events.Open("journal", events.Options{FS: vfs.NewMem()})
	h.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	h.must(err)
	options := Options{
		Runtime: entity.NewRuntime(journal, entity.Environment{}), Workspace: &workspace.Workspace{Workers: 2},
		Settings: h, Peers: h, State: state, Watch: startWatcher,
	}
	for _, change := range adjust {
		change(&options)
	}
	h.address, h.Service = listener.Addr().String(), New(options)
	var serving sync.WaitGroup
	serving.Go(func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			serving.Go(func() { h.Accept(context.Background(), connection, Host{"first", "first"}) })
		}
	})
	t.Cleanup(func() {
		for _, m := range h.Modules() {
			h.must(m.Terminate(context.Background()))
		}
		h.must(listener.Close())
		serving.Wait()
		h.must(errors.Join(h.Close(context.Background()), journal.Close()))
	})
	for _, m := range h.Modules() {
		h.must(m.Start(t.Context()))
	}
	return h
}

func (h *testHost) write(name string, data []byte) {
	h.must(os.MkdirAll(filepath.Dir(filepath.Join(h.dir, name)), 0o700))
	h.must(os.WriteFile(filepath.Join(h.dir, name), data, 0o600))
}

func (h *testHost) read(name string) []byte {
	data, _ := os.ReadFile(filepath.Join(h.dir, name))
	return data
}

func (h *testHost) until(what string, holds func(Status) bool) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(h.Status()[0]); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatalf("waited in vain for %s: %+v", what, h.Status())
		}
	}
}

func TestASenderFollowsTheViewAndIsDismissedWhenItIsNoLongerAdmitted(t *testing.T) {
	t.Parallel()
	old, moved := startHost(t, nil, nil), startHost(t, nil, nil)
	primary := startHost(t, old, nil)
	primary.write("a", []byte("1"))
	primary.must(primary.Drain(t.Context(), "d"))

	primary.receiver.Store(moved)
	primary.must(primary.Refresh(t.Context()))
	primary.write("a", []byte("2"))
	primary.must(primary.Drain(t.Context(), "d"))
	if string(old.read("a")) != "1" || string(moved.read("a")) != "2" {
		t.Fatalf("the hosts have %q and %q", old.read("a"), moved.read("a"))
	}

	moved.refusal.Store(new(errors.New("the dataset is not yours")))
	moved.must(moved.Refresh(t.Context()))
	primary.write("a", []byte("3"))
	primary.until("the refusal", func(s Status) bool {
		return strings.Contains(s.Trouble.Text, "second refuses it: the dataset is not yours")
	})
	if string(moved.read("a")) != "2" {
		t.Error("a sender that is refused has changed the copy")
	}
}

func TestAStandbyRefusesAHelloThatDoesNotFit(t *testing.T) {
	t.Parallel()
	standby := startHost(t, nil, nil)
	for want, greeting := range map[string]hello{
		`it has no replica of "other"`: {Version: controlVersion, Dataset: "other"},
		"and not 2":                    {Version: 2, Dataset: "d"},
		"the session is over":          {Version: controlVersion, Dataset: "d", Lane: true, Session: 7},
	} {
		connection, err := net.Dial("tcp", standby.address)
		standby.must(err)
		if _, err := exchange(wire{connection, standby.runtime.Clock}, "second", greeting); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		standby.must(connection.Close())
	}
}

func TestScansStandInForWatchesThatHaveRunOut(t *testing.T) {
	t.Parallel()
	standby := startHost(t, nil, nil)
	primary := startHost(t, standby, func(options watch.Options) (Watcher, error) {
		options.WatchesMax = 1
		return watch.Start(options)
	})
	primary.must(primary.Drain(t.Context(), "d"))
	primary.write("unwatched/a", []byte("1"))
	primary.until("the directory", func(s Status) bool {
		return s.Unwatched != "" && s.Condition == Current && standby.read("unwatched/a") != nil
	})
	primary.write("unwatched/b", []byte("2"))
	primary.until("the scan", func(Status) bool { return string(standby.read("unwatched/b")) == "2" })
}

func TestAFileThatNeverHoldsStillIsReportedAndSentOnceItDoes(t *testing.T) {
	t.Parallel()
	standby := startHost(t, nil, nil)
	primary := startHost(t, standby, nil)
	primary.write("busy", bytes.Repeat([]byte{1}, 12<<20))
	file, err := os.OpenFile(filepath.Join(primary.dir, "busy"), os.O_WRONLY, 0)
	primary.must(err)
	defer file.Close()
	var writer sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	writer.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			_, _ = file.WriteAt([]byte{byte(i), byte(i >> 8)}, 0)
			time.Sleep(100 * time.Microsecond)
		}
	})
	primary.until("the report", func(s Status) bool { return len(s.Problems) == 1 && s.Problems[0].Kind == Unsettled })
	stop()
	writer.Wait()
	primary.must(primary.Drain(t.Context(), "d"))
	if !bytes.Equal(primary.read("busy"), standby.read("busy")) || len(primary.Status()[0].Problems) > 0 {
		t.Errorf("the file has not settled: %+v", primary.Status())
	}
}

func TestWritesThroughAFileAreOnTheStandbyWhenSyncReturns(t *testing.T) {
	t.Parallel()
	standby := startHost(t, nil, nil)
	primary := startHost(t, standby, nil)
	primary.write("dir/db", bytes.Repeat([]byte{1}, 10<<20))
	file, err := primary.Open("d", "dir/db", 0o600)
	primary.must(err)
	defer file.Close()
	write := func(text string, offset int64) {
		_, err := file.WriteAt([]byte(text), offset)
		primary.must(err)
	}
	synced := func(name string) {
		t.Helper()
		if primary.must(file.Sync(t.Context(), OnStandby)); !bytes.Equal(primary.read(name), standby.read(name)) {
			t.Fatalf("%s differs on the standby", name)
		}
	}
	synced("dir/db")
	var writers sync.WaitGroup
	for w := range int64(4) {
		writers.Go(func() {
			for i := range int64(100) {
				if _, err := file.WriteAt([]byte("concurrent"), w<<21+i*5000); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	synced("dir/db")
	primary.must(file.Truncate(100))
	write("beyond a hole", 3<<20)
	synced("dir/db")

	standby.refusal.Store(new(errors.New("away")))
	standby.must(standby.Refresh(t.Context()))
	write("while it is away", 0)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if primary.must(file.Sync(brief, OnPrimary)); !errors.Is(file.Sync(brief, OnStandby), context.DeadlineExceeded) {
		t.Fatal("Sync succeeds without the standby")
	}
	standby.refusal.Store(new(error))
	synced("dir/db")

	primary.must(os.Rename(filepath.Join(primary.dir, "dir/db"), filepath.Join(primary.dir, "moved")))
	write("under another name", 0)
	synced("moved")

	primary.must(os.Symlink("dir", filepath.Join(primary.dir, "link")))
	for _, path := range []string{"../outside", "/absolute", "dir", "link/file", "tmp/excluded", "dir/../x"} {
		if _, err := primary.Open("d", path, 0o600); err == nil {
			t.Errorf("%s was opened", path)
		}
	}
	primary.deposed.Store(true)
	primary.must(primary.Refresh(t.Context()))
	if _, err := file.WriteAt([]byte("too late"), 0); !errors.Is(err, ErrNotReplicated) {
		t.Errorf("a write on a deposed primary gives %v", err)
	}
}

func FuzzControlMessages(f *testing.F) {
	body, _ := events.EncodeData(beat{Progress{time.Unix(1, 0), true, 3}, Current, 2})
	f.Add(append([]byte{0, byte(len(body))}, body...))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = readMessage[hello](bytes.NewReader(data))
		_, _ = readMessage[answer](bytes.NewReader(data))
		if heard, err := readMessage[beat](bytes.NewReader(data)); err == nil {
			// What a primary says goes into the standby's journal.
			event := events.Event{Stream: "s", Version: 1, Payload: new(heard.advance("d", "p", "", true).ReplicaProgressed)}
			if _, err := events.Decode(1, events.Encode(event)); err != nil {
				t.Error(err)
			}
		}
	})
}
