package eventstore_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/uuid"

	"github.com/holdfast/holdfast/actors/recovery"
	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/events"
)

const backlog = 100

// A host is a journal in memory with a copier, which the test drives.
type host struct {
	t       *testing.T
	disk    *vfs.MemFS
	journal *events.Journal
	options eventstore.Options
	copier  *eventstore.Copier
	now     *time.Time
	// textBytes pads each event.
	textBytes int
}

func newHost(t *testing.T, server eventstore.Server, name string) *host {
	h := &host{t: t, disk: vfs.NewCrashableMem(), now: new(time.Date(2027, 3, 10, 0, 0, 0, 0, time.UTC))}
	h.options = eventstore.Options{
		Server: server, Host: name, Backlog: backlog, Now: func() time.Time { return *h.now }, Log: slog.New(slog.DiscardHandler),
	}
	return h.open()
}

func (h *host) open() *host {
	journal, err := events.Open("journal", events.Options{FS: h.disk, Backlog: eventstore.JournalBacklog(h.options.Backlog)})
	must(h.t, err)
	h.t.Cleanup(func() { must(h.t, journal.Close()) })
	h.journal, h.options.Journal = journal, journal
	h.restart()
	return h
}

// restart is a crash of the copier: it saves nothing.
func (h *host) restart() {
	var seed [32]byte
	id := uuid.New()
	copy(seed[:], id[:])
	h.options.Random = rand.NewChaCha8(seed)
	h.copier = eventstore.NewCopier(h.options)
}

// clone copies the state directory of a host that is running.
func (h *host) clone() *host {
	twin := *h
	twin.disk = h.disk.CrashClone(vfs.CrashCloneCfg{})
	return twin.open()
}

// recoverFrom returns another machine under the same name, with a journal rebuilt from a source.
func (h *host) recoverFrom(source events.Source) *host {
	h.t.Helper()
	h.pass(time.Second)
	heir := *h
	heir.disk = vfs.NewCrashableMem()
	_, err := recovery.Recover(h.t.Context(), "journal", source, recovery.Options{Journal: events.Options{FS: heir.disk}, Now: *h.now})
	must(h.t, err)
	h.pass(time.Second)
	return heir.open()
}

func (h *host) pass(d time.Duration) { *h.now = h.now.Add(d) }

// work appends events that each have a stream of their own.
func (h *host) work(count int) {
	for range count {
		id := uuid.New()
		payload := &events.JobMessage{Text: "not \xff text" + strings.Repeat("x", h.textBytes)}
		must(h.t, h.journal.Append(events.Write{Stream: "work/" + id.String(), Events: []events.Event{{ID: id, Time: *h.now, Payload: payload}}}))
	}
}

// trim moves the base as far as it may go, and keeps only every tenth event of work below it.
func (h *host) trim() {
	limit := h.journal.TrimLimit()
	var drops []events.Drop
	for _, event := range h.retained() {
		if event.Position < limit && event.Position%10 != 0 && strings.HasPrefix(event.Stream, "work/") {
			drops = append(drops, events.Drop{Stream: event.Stream, Last: 1})
		}
	}
	_, err := h.journal.Trim(limit, drops)
	must(h.t, err)
}

func (h *host) retained() []events.Event {
	view, err := h.journal.View()
	must(h.t, err)
	defer view.Close()
	return collect(h.t, view)
}

func collect(t *testing.T, source events.Source) (all []events.Event) {
	t.Helper()
	for event, err := range events.Checked(source) {
		must(t, err)
		all = append(all, event)
	}
	return all
}

func (h *host) step() (caughtUp bool) {
	pause, caughtUp := h.copier.Step(h.t.Context())
	h.pass(pause)
	return caughtUp
}

func (h *host) catchUp() {
	h.t.Helper()
	for range 50 {
		if h.step() {
			if status := h.copier.Status(); status.State != eventstore.Copying || status.Lag != 0 || status.Attention != "" {
				h.t.Fatalf("caught up, and says %+v", status)
			}
			return
		}
	}
	h.t.Fatalf("the copy does not catch up: %+v", h.copier.Status())
}

// isBlocked fails the test unless the host asks for a person, in these words, and adds nothing to the stream.
func (h *host) isBlocked(words string) eventstore.Status {
	h.t.Helper()
	before := len(h.records())
	h.pass(eventstore.RecheckEvery)
	for range 3 {
		h.step()
	}
	status := h.copier.Status()
	if added := len(h.records()) - before; status.State != eventstore.Blocked || !strings.Contains(status.Attention, words) || added != 0 {
		h.t.Fatalf("added %d records and says %+v; want it blocked by %q", added, status, words)
	}
	return status
}

func (h *host) records() []eventstore.Record {
	records, err := h.options.Server.Read(h.t.Context(), eventstore.StreamOf(h.options.Host), 0, 1<<20)
	must(h.t, err)
	return records
}

func (h *host) openCopy() *eventstore.Copy {
	h.t.Helper()
	opened, err := eventstore.OpenCopy(h.t.Context(), h.options.Server, h.options.Host)
	must(h.t, err)
	return opened
}

// checkCopy fails the test unless the copy reads back with everything that the journal has.
func (h *host) checkCopy() {
	h.t.Helper()
	opened, copied := h.openCopy(), map[uint64][]byte{}
	for _, event := range collect(h.t, opened) {
		copied[event.Position] = events.Encode(event)
	}
	if extent := opened.Extent(); extent.Journal != h.journal.ID() || extent.Head != h.journal.Head() {
		h.t.Fatalf("the copy is %+v, and the journal %s at %d", extent, h.journal.ID(), h.journal.Head())
	}
	for _, event := range h.retained() {
		if !bytes.Equal(copied[event.Position], events.Encode(event)) {
			h.t.Fatalf("the copy lacks position %d, or has another event there", event.Position)
		}
	}
}

// outline describes a stream as a follower sees it, such as "first@0 1-5 backlog@200(gap 6-200) 201-203". It fails the
// test if an id is there twice.
func (h *host) outline() string {
	h.t.Helper()
	var words []string
	var first, last uint64
	seen := map[uuid.UUID]bool{}
	for _, record := range h.records() {
		if seen[record.ID] {
			h.t.Fatalf("revision %d repeats an id", record.Revision)
		}
		switch seen[record.ID] = true; record.Type {
		case eventstore.TypeBase:
			var header eventstore.Header
			must(h.t, json.Unmarshal(record.Data, &header))
			word := fmt.Sprintf("%s@%d", header.Reason, header.Base.Position)
			if header.Gap.Last > 0 {
				word += fmt.Sprintf("(gap %d-%d)", header.Gap.First, header.Gap.Last)
			}
			words, first = append(words, word), 0
		case eventstore.TypeBaseEvent:
		default:
			event, err := events.DecodeJSON(record.Data)
			must(h.t, err)
			if first == 0 || event.Position != last+1 {
				words, first = append(words, ""), event.Position
			}
			last = event.Position
			words[len(words)-1] = fmt.Sprintf("%d-%d", first, last)
		}
	}
	return strings.Join(words, " ")
}

// settlesAs lets the host catch up, and checks its stream.
func (h *host) settlesAs(want string) {
	h.t.Helper()
	h.catchUp()
	if got := h.outline(); got != want {
		h.t.Fatalf("the stream is %q, want %q", got, want)
	}
	h.checkCopy()
}
