package eventstore_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/simulations/esdbdouble"
)

func readCopy(t *testing.T, records []eventstore.Record) error {
	var server esdbdouble.Streams
	server.Replace(stream, records)
	opened, err := eventstore.OpenCopy(t.Context(), &server, "fs1")
	if err != nil {
		return err
	}
	for _, err = range events.Checked(opened) { //nolint:revive // only the last error matters
	}
	return err
}

func TestABadCopyNamesThePosition(t *testing.T) {
	h, _ := copiedHost(t)
	edit := func(text *[]byte, old, replacement string) {
		*text = bytes.Replace(*text, []byte(old), []byte(replacement), 1)
	}
	for name, test := range map[string]struct {
		spoil func(r []eventstore.Record)
		is    error
		words string
	}{
		"changed":      {func(r []eventstore.Record) { edit(&r[3].Data, `"version":1`, `"version":4`) }, events.ErrDamaged, "position 3"},
		"cut":          {func(r []eventstore.Record) { r[3].Data = r[3].Data[:40] }, events.ErrDamaged, "revision 3, after position 2"},
		"repeated":     {func(r []eventstore.Record) { r[3].Data = r[2].Data }, events.ErrDamaged, "position 2"},
		"missing":      {func(r []eventstore.Record) { r[3].Data = r[4].Data }, events.ErrDamaged, "position 3"},
		"a stranger's": {func(r []eventstore.Record) { r[3].Metadata = nil }, events.ErrDamaged, "after position 2"},
		"no header":    {func(r []eventstore.Record) { r[0].Type = "other" }, events.ErrDamaged, "revision 0"},
		"unknown type": {func(r []eventstore.Record) { edit(&r[3].Data, "job.message", "job.future") }, events.ErrNewer, "position 3"},
		"newer schema": {func(r []eventstore.Record) { edit(&r[3].Data, `"schema":1`, `"schema":9`) }, events.ErrNewer, "position 3"},
		"newer format": {func(r []eventstore.Record) { edit(&r[5].Metadata, `"format":1`, `"format":2`) }, events.ErrNewer, "revision 5"},
	} {
		records := h.records()
		test.spoil(records)
		if err := readCopy(t, records); !errors.Is(err, test.is) || !strings.Contains(err.Error(), test.words) {
			t.Errorf("%s: got %v, want %q", name, err, test.words)
		}
	}
}

func TestAStreamWithoutAWholeBaseHasNoCopy(t *testing.T) {
	h := newHost(t, &esdbdouble.Streams{}, "fs1")
	h.work(30)
	h.trim()
	h.catchUp()
	for words, records := range map[string][]eventstore.Record{
		"--host":                    nil,
		"cut off after position 10": h.records()[:2],
		"hides the base":            h.records()[1:],
	} {
		if err := readCopy(t, records); !errors.Is(err, eventstore.ErrNoCopy) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestACopyRewindsPastABaseButNotIntoAGap(t *testing.T) {
	h, _ := copiedHost(t)
	early := *h.now
	h.pass(time.Hour)
	h.work(200)
	h.restart()
	h.settlesAs("first@0 1-5 backlog@205(gap 6-205)")
	for _, test := range []struct {
		position uint64
		moment   time.Time
		wantHead uint64
	}{
		{wantHead: 205}, {position: 205, wantHead: 205}, {position: 6, wantHead: 205}, {position: 5, wantHead: 5},
		{moment: early.Add(time.Minute), wantHead: 205}, {moment: early, wantHead: 5},
	} {
		opened := h.openCopy()
		must(t, opened.Rewind(test.position, test.moment))
		if all := collect(t, opened); all[len(all)-1].Position != test.wantHead {
			t.Errorf("%+v: the copy is %+v", test, opened.Extent())
		}
	}
}

// Whatever a record's metadata says, reading ends, and without a panic.
func FuzzMark(f *testing.F) {
	f.Add([]byte(`{"format":1,"base":0,"position":1}`), true)
	f.Fuzz(func(t *testing.T, metadata []byte, header bool) {
		first := eventstore.Record{Type: eventstore.TypeBase, Data: []byte(`{"base":{"position":1,"events":1}}`), Metadata: metadata}
		records := slices.Repeat([]eventstore.Record{first}, 2)
		if records[1].Revision = 1; !header {
			records[1].Type = eventstore.TypeBaseEvent
		}
		if readCopy(t, records) == nil {
			t.Fatal("a base without its event was taken for whole")
		}
	})
}
