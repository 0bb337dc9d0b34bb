package events

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// afterTrim is what trimmedJournal leaves.
var afterTrim = []string{"1 a@1 p", "3 a@3 r", "6 c@1 u", "7 a@4 v"}

func untrimmedJournal(t *testing.T, options Options) *Journal {
	t.Helper()
	j := open(t, "/j", options)
	check(t, j.Append(write("a", 0, "p", "q", "r"), write("b", 0, "s", "t"), write("c", 0, "u")))
	check(t, j.Append(write("a", 3, "v")))
	return j
}

func trim(j *Journal) ([]string, error) {
	return j.Trim(6, []Drop{{Stream: "a", Last: 3, Versions: []uint64{2}}, {Stream: "b", Last: 2}})
}

func trimmedJournal(t *testing.T, options Options) *Journal {
	t.Helper()
	j := untrimmedJournal(t, options)
	_, err := trim(j)
	check(t, err)
	return j
}

func TestTrimKeepsPositionsAndVersions(t *testing.T) {
	options := Options{FS: vfs.NewMem()}
	check(t, trimmedJournal(t, options).Close())
	j := open(t, "/j", options)
	if j.Base() != (Base{Position: 6, Events: 3}) {
		t.Errorf("base %+v", j.Base())
	}
	wantEvents(t, j.Read(0), afterTrim...)
	wantEvents(t, j.ReadStream("a", 1), "3 a@3 r", "7 a@4 v")
	for _, err := range j.Read(5) {
		wantError(t, err, ErrTrimmed)
	}
	wantError(t, j.Append(write("b", 2, "late")), ErrConflict)
	check(t, j.Append(write("a", 4, "w"), write("b", 0, "anew")))
	wantEvents(t, j.Read(6), "7 a@4 v", "8 a@5 w", "9 b@1 anew")
}

func TestTrimSparesAStreamThatHasGrownAndAReadThatHasBegun(t *testing.T) {
	j := untrimmedJournal(t, Options{FS: vfs.NewMem()})
	check(t, j.Append(write("b", 2, "retried")))
	read := 0
	for _, err := range j.Read(0) {
		check(t, err)
		if read++; read == 1 {
			if gone, err := trim(j); err != nil || len(gone) > 0 {
				t.Fatalf("gone: %q, %v", gone, err)
			}
		}
	}
	if read != 8 {
		t.Errorf("read %d of 8 events", read)
	}
	wantEvents(t, j.ReadStream("b", 0), "4 b@1 s", "5 b@2 t", "8 b@3 retried")
}

func TestHoldOutlastsItsHostAndLapsesPastTheBacklog(t *testing.T) {
	options := Options{FS: vfs.NewMem(), Backlog: 5}
	j := untrimmedJournal(t, options)
	check(t, j.Hold("bridge", 3))
	check(t, j.Close())
	j = open(t, "/j", options)
	_, err := trim(j)
	wantError(t, err, ErrHeld)

	check(t, j.Append(write("c", 1, "x", "y")))
	pin := j.Pin(5)
	_, err = trim(j)
	wantError(t, err, ErrHeld)
	pin.Move(6)
	_, err = trim(j)
	check(t, err)
	wantError(t, j.Hold("bridge", 4), ErrTrimmed)

	pin.Close()
	check(t, j.Hold("bridge", 7))
	check(t, j.Release("bridge"))
	if j.TrimLimit() != j.Head() {
		t.Errorf("nobody reads, and the limit is %d of %d", j.TrimLimit(), j.Head())
	}
}

func TestEventMissingFromTheBaseIsDamage(t *testing.T) {
	j := trimmedJournal(t, Options{FS: vfs.NewMem()})
	check(t, j.db.Delete(eventKey(nil, 3), nil))
	wantError(t, WriteExport(new(bytes.Buffer), view(t, j)), ErrDamaged)
}

func view(t *testing.T, j *Journal) *View {
	t.Helper()
	v, err := j.View()
	check(t, err)
	t.Cleanup(func() { _ = v.Close() })
	return v
}

// cutAtEveryWrite returns what power cuts would leave of a disk, before each write that work makes and after the last.
func cutAtEveryWrite(work func(disk vfs.FS, begin func())) (cuts []*vfs.MemFS) {
	var mu sync.Mutex
	memory, random, begun := vfs.NewCrashableMem(), rand.New(rand.NewPCG(3, 4)), false
	cut := func(begin bool) {
		mu.Lock()
		defer mu.Unlock()
		if begun = begun || begin; begun {
			for _, kept := range []int{100, 50, 0} {
				cuts = append(cuts, memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: random}))
			}
		}
	}
	work(errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			cut(false)
		}
		return nil
	})), func() { cut(true) })
	cut(false)
	return cuts
}

func TestPowerCutAtEveryWriteOfATrim(t *testing.T) {
	cuts := cutAtEveryWrite(func(disk vfs.FS, begin func()) {
		j := untrimmedJournal(t, Options{FS: disk})
		begin()
		_, err := trim(j)
		check(t, errors.Join(err, j.db.Flush(), j.Close()))
	})
	for k, disk := range cuts {
		j := open(t, "/j", Options{FS: disk})
		if j.Base().Position == 0 && k < len(cuts)-1 {
			wantEvents(t, j.ReadStream("b", 0), "4 b@1 s", "5 b@2 t")
			_, err := trim(j)
			check(t, err)
		}
		wantEvents(t, j.Read(0), afterTrim...)
		check(t, j.Close())
	}
}

func TestCreatedJournalIsWholeOrAbsentAfterAnyPowerCut(t *testing.T) {
	original := trimmedJournal(t, Options{FS: vfs.NewMem()})
	create := func(disk vfs.FS) error {
		return Create("/state/journal", view(t, original), Options{FS: disk}, func(j *Journal) error { return j.Append(write("a", 4, "amended")) })
	}
	cuts := cutAtEveryWrite(func(disk vfs.FS, begin func()) {
		begin()
		check(t, create(disk))
	})
	for k, disk := range cuts {
		if err := create(disk); err != nil || k == len(cuts)-1 {
			wantError(t, err, fs.ErrExist)
		}
		j := open(t, "/state/journal", Options{FS: disk})
		wantEvents(t, j.Read(0), append(slices.Clone(afterTrim), "8 a@5 amended")...)
		if j.ID() == original.ID() {
			t.Fatal("it has the id of the original")
		}
		check(t, j.Close())
	}
}

func TestCreateFromACutExportLeavesNothing(t *testing.T) {
	lines, disk := exportLines(t), vfs.NewMem()
	source, err := openText(strings.Join(lines[:3], ""))
	check(t, err)
	wantError(t, Create("/state/journal", source, Options{FS: disk}, nil), ErrDamaged)
	if names, err := disk.List("/state"); err != nil || len(names) > 0 {
		t.Errorf("left %q, %v", names, err)
	}
}

func TestCreateRepeatsTheTrimOfAJobWhoseIDCameAgain(t *testing.T) {
	var text []byte
	extent := &Extent{Format: BaseFormat, Head: 4}
	for i, event := range []Event{
		{Stream: "job/a", Version: 1, Payload: &JobSubmitted{}}, {Stream: "job/a", Version: 2, Payload: &JobEnded{}},
		{Stream: "job/b", Version: 1, Payload: &JobSubmitted{}}, {Stream: "job/a", Version: 1, Payload: &JobSubmitted{}},
	} {
		event.Position = uint64(i + 1)
		text, extent = fmt.Appendf(text, "%s\n", encodeJSON(event, extent)), nil
	}
	source, err := openText(string(text))
	check(t, err)
	options := Options{FS: vfs.NewMem()}
	check(t, Create("/j", source, options, nil))
	j := open(t, "/j", options)
	check(t, WriteExport(new(bytes.Buffer), view(t, j)))
	check(t, j.Append(write("job/a", 1, "goes on")))
	if j.Base() != (Base{Position: 4, Events: 2}) {
		t.Errorf("base %+v", j.Base())
	}
}
