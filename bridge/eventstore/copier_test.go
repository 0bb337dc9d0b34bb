package eventstore_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/simulations/esdbdouble"
)

var stream = eventstore.StreamOf("fs1")

// rationed is a server that fails once it has taken a number of appends.
type rationed struct {
	esdbdouble.Streams
	appends int
}

func (r *rationed) Append(ctx context.Context, stream string, at uint64, records []eventstore.Record) (uint64, error) {
	if r.appends == 0 {
		return 0, esdbdouble.ErrLost
	}
	r.appends--
	return r.Streams.Append(ctx, stream, at, records)
}

func (r *rationed) down() { r.appends = 0 }
func (r *rationed) up()   { r.appends = math.MaxInt }

// copiedHost returns a host whose first 5 events have been copied.
func copiedHost(t *testing.T) (*host, *rationed) {
	server := &rationed{appends: math.MaxInt}
	h := newHost(t, server, "fs1")
	h.work(5)
	h.settlesAs("first@0 1-5")
	return h, server
}

func TestCopyingAppendsNothingToTheJournal(t *testing.T) {
	h, _ := copiedHost(t)
	h.pass(eventstore.RecheckEvery)
	h.settlesAs("first@0 1-5")
	must(t, h.copier.Close())
	h.restart()
	h.settlesAs("first@0 1-5")
}

func TestTheFirstBaseIsTheJournalsOwn(t *testing.T) {
	h := newHost(t, &esdbdouble.Streams{}, "fs1")
	h.work(35)
	h.trim()
	h.work(5)
	h.settlesAs("first@35 36-40")
}

func TestTheLargestEventsFitIntoAppends(t *testing.T) {
	h, _ := copiedHost(t)
	h.textBytes = events.EventBytesMax - 200
	h.work(3)
	h.settlesAs("first@0 1-8")
}

func TestAnOutageWithinTheBacklogLosesNothingToTrimming(t *testing.T) {
	h, server := copiedHost(t)
	h.work(20)
	h.catchUp()
	h.restart() // with its hold behind its cursor
	h.work(backlog)
	h.trim()
	server.down()
	h.step()
	if status := h.copier.Status(); status.State != eventstore.Waiting || status.Lag != backlog || !strings.Contains(status.Attention, "gap") {
		t.Fatalf("%+v", status)
	}
	server.up()
	h.settlesAs("first@0 1-125")
}

func TestALongOutageNeedsAPerson(t *testing.T) {
	h, server := copiedHost(t)
	server.down()
	h.work(1)
	h.step()
	if status := h.copier.Status(); status.Attention != "" || status.Err == nil {
		t.Fatalf("at first: %+v", status)
	}
	h.pass(2 * time.Hour)
	h.step()
	if status := h.copier.Status(); !strings.Contains(status.Attention, "lost") {
		t.Fatalf("later: %+v", status)
	}
}

func TestPastTheBacklogANewBaseRecordsTheGap(t *testing.T) {
	for _, trimmed := range []bool{false, true} {
		h, server := copiedHost(t)
		server.down()
		h.work(200)
		h.step()
		if trimmed {
			h.trim()
		}
		server.up()
		h.catchUp()
		h.work(2)
		h.restart()
		h.settlesAs("first@0 1-5 backlog@205(gap 6-205) 206-207")
		if gap := h.copier.Status().Gap; gap != (eventstore.Gap{First: 6, Last: 205}) {
			t.Errorf("the status has the gap %+v", gap)
		}
	}
}

// cutOffBase returns a host that has sent only a part of its second base.
func cutOffBase(t *testing.T) *host {
	h, server := copiedHost(t)
	h.textBytes = 16 << 10
	h.work(195)
	h.restart()
	server.appends = 2
	h.step()
	server.up()
	return h
}

func TestABaseThatWasCutOffGoesOnWhereItStopped(t *testing.T) {
	h := cutOffBase(t)
	if extent := h.openCopy().Extent(); extent.Head != 5 {
		t.Fatalf("meanwhile the copy is %+v, and should be what came before the base", extent)
	}
	h.work(1)
	h.restart()
	h.settlesAs("first@0 1-5 backlog@200(gap 6-200) 201-201")
}

func TestABaseThatWasCutOffAndTrimmedBeginsAgain(t *testing.T) {
	h := cutOffBase(t)
	h.trim()
	h.settlesAs("first@0 1-5 backlog@200(gap 6-200) backlog@200(gap 6-200)")
}

func TestAServerThatLostRecordsGetsThemAgain(t *testing.T) {
	h, server := copiedHost(t)
	server.Replace(stream, server.All(stream)[:3])
	h.pass(eventstore.RecheckEvery)
	h.settlesAs("first@0 1-5")
	server.Replace(stream, nil)
	h.work(1)
	h.settlesAs("first@0 1-6")
}

func TestADeletedStreamBeginsAgain(t *testing.T) {
	h, server := copiedHost(t)
	server.Delete(stream)
	h.pass(eventstore.RecheckEvery)
	h.settlesAs("first@0 1-5")
}

func TestAHiddenBaseIsReplacedButNotForEver(t *testing.T) {
	h, server := copiedHost(t)
	server.Hide(stream, 4)
	h.pass(eventstore.RecheckEvery)
	h.settlesAs("4-5 hidden@5")
	server.Hide(stream, 8)
	h.isBlocked("$maxCount")
	server.Hide(stream, 100)
	h.isBlocked("hides all")
}

// The rule is that a follower sees every position once and in order, but for those in a gap that a base states.
func TestEveryEventIsCopiedOnceAndInOrderUnderFaults(t *testing.T) {
	gaps := 0
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			network := &esdbdouble.Network{Server: &esdbdouble.Streams{}, Random: random}
			h := newHost(t, network, "fs1")
			h.catchUp()
			for range 150 {
				switch choice := random.IntN(20); {
				case choice == 0:
					h.restart()
				case choice == 1:
					h.trim()
				case choice < 4:
					network.Trouble = []float64{0, 0.3, 0.3, 1}[random.IntN(4)]
				case choice < 9:
					h.work(random.IntN(20))
				default:
					h.step()
				}
				if status := h.copier.Status(); status.State == eventstore.Blocked {
					t.Fatalf("%+v", status)
				}
			}
			network.Trouble = 0
			h.catchUp()
			h.checkCopy()
			gaps += follow(h)
		})
	}
	if gaps == 0 {
		t.Error("no seed had a gap")
	}
}

func follow(h *host) (gaps int) {
	var reached uint64
	var base eventstore.Header
	for _, record := range h.records() {
		if record.Type == eventstore.TypeBase {
			base = eventstore.Header{}
			must(h.t, json.Unmarshal(record.Data, &base))
			if base.Base.Position != reached && base.Gap != (eventstore.Gap{First: reached + 1, Last: base.Base.Position}) {
				h.t.Fatalf("after position %d comes %+v: %s", reached, base, h.outline())
			}
			continue
		}
		event, err := events.DecodeJSON(record.Data)
		must(h.t, err)
		switch {
		case record.Type != eventstore.TypeBaseEvent && event.Position != reached+1:
			h.t.Fatalf("after position %d comes %d: %s", reached, event.Position, h.outline())
		case record.Type != eventstore.TypeBaseEvent:
			reached++
		case event.Position == base.Base.Position:
			reached, gaps = event.Position, gaps+1
		}
	}
	return gaps
}
