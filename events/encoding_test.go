package events

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
)

const awkward = "\xfe\xff\x00\n[`-"

// samples holds an event of every type, with every field set.
func samples() []Event {
	data, moment := []byte(awkward), time.Date(2027, 3, 10, 1, 2, 3, 4, time.UTC)
	payloads := []Payload{
		&ModuleLoaded{Run: 7, Unclean: true},
		&ModuleEntered{Phase: PhaseRunning},
		&ModuleFailed{Phase: PhaseConnected, Error: awkward},
		&JobSubmitted{Kind: "k", Workflow: 2, Steps: []JobStep{{"a", true}, {awkward, false}}, Dataset: "\xfe", Key: "\xff", Data: data},
		&JobStepStarted{Step: 1, Name: "a", Attempt: 300},
		&JobStepDone{Step: 1, Data: data},
		&JobStepFailed{Step: 1, Error: awkward, Data: data},
		&JobWaiting{Reason: awkward, RetryAt: time.Date(3000, 1, 2, 3, 4, 5, 6, time.UTC), Data: data},
		&JobUndoStarted{Step: 1, Name: "a", Attempt: 2},
		&JobUndone{Step: 1, Data: data},
		&JobAbortRequested{},
		&JobInterrupted{},
		&JobPaused{Reason: awkward},
		&JobResumed{},
		&JobRetried{Step: 1, Data: data},
		&JobEnded{Outcome: OutcomeAborted},
		&JobMessage{Level: slog.LevelDebug, Text: awkward},
		&ScheduleAnchored{Name: awkward, From: moment},
		&ScheduleFired{Slot: moment, From: time.Date(12000, 1, 2, 3, 4, 5, 6, time.UTC), Job: "j", Number: 3},
		&SchedulePaused{},
		&ScheduleResumed{From: moment},
		&ProfileSet{Name: awkward, Definition: data},
		&ProfileDeleted{Name: "naïve <&> \"p\"\n"},
		&DatasetSet{Name: awkward, Definition: data, Remote: true},
		&DatasetDeleted{Name: awkward},
		&SettingsLoaded{File: awkward},
		&UserSet{Name: awkward, Roles: []string{"a", awkward}, Secret: "s"},
		&UserDeleted{Name: awkward},
		&RoleSet{Name: awkward, Permissions: []string{"view"}, Profiles: []string{"p", ""}},
		&RoleDeleted{Name: awkward},
		&TokenIssued{ID: "t", User: awkward, Label: "l", Login: true, Expires: moment},
		&TokenRevoked{ID: "t"},
		&SnapshotHeld{Snapshot: "d@1", Reason: awkward},
		&SnapshotReleased{Snapshot: "d@1"},
		&SnapshotForgotten{Snapshot: "d@1", Taken: time.Unix(5, 6).UTC()},
		&FeedReset{Dataset: "d", Index: "search", DatasetID: "7f3a", Version: 3},
		&CheckpointRecorded{Pending: []uint64{4, 5}, OwedSince: time.Unix(1800000000, 1).UTC()},
		&TransferStarted{Snapshot: 4, Pending: []uint64{5}, Version: 1800000000000},
		&TransferProgressed{Acknowledged: 900, InDoubt: true, Rejected: 2, Rejections: []Rejection{{awkward, "too long"}}},
		&CheckpointReleased{Snapshot: 4, IndexID: "x-1", Documents: 898, Rejected: 2, Rejections: []Rejection{{awkward, "too long"}}},
		&JournalRecovered{From: "j", Position: 300, Record: "r"},
		&DeliveryChanged{Vault: "usb", Dataset: "d", Place: awkward, DatasetID: "7f3a", Newest: 5, OwedSince: time.Unix(1800000000, 1).UTC(), Disks: []DiskProgress{{"a", 4, "5e"}}},
		&VaultUpdated{Vault: "usb", Disks: []DiskVisit{{"a", time.Unix(1800000000, 1).UTC(), "9c", true, time.Unix(1800000009, 1).UTC()}}, Failure: awkward},
		&VaultEjected{Vault: "usb", Mount: "41", Time: time.Unix(1800000000, 1).UTC()},
		&VaultAlarmed{Vault: "usb", Since: time.Unix(1800000000, 1).UTC(), Cleared: time.Unix(1800000009, 1).UTC()},
		&RestoresAwaited{Datasets: []AwaitedRestore{{"d", 5, 900, true}}},
		&ReplicaPaused{"d"}, &ReplicaResumed{"d"}, &ReplicaHeld{"d", 1500, 2000}, &ReplicaApproved{"d", 1500},
		&ReplicaProgressed{"d", "fs2", awkward, moment, true, 4}, &ReplicaRejoined{"d", awkward, true},
		&FileChanged{"d", awkward, 2}, &FileOpening{"d", awkward, 9000}, &FileSynchronizing{}, &FileUpdating{"d", awkward, 9000},
		&FileSynchronized{"d", awkward, "\xfe", 9000, true}, &FileUnsettled{"d", awkward}, &FileInterrupted{"d", awkward, "full"},
		&FileRemoved{"d", awkward, 3}, &FilePassivated{},
	}
	payloads = append(payloads, hostSamples(awkward)...)
	payloads = append(payloads, &WatchdogArmed{"j", "d", awkward}, &WatchdogFired{awkward}, &WatchdogReleased{true, awkward})
	payloads = append(payloads, rosterSamples(awkward)...)
	payloads = append(payloads, &ReplicaCounted{"d", moment, [2]uint64{1, 2}, [2]uint64{3, 4}, 5, 6})
	var all []Event
	for i, payload := range payloads {
		event := Event{ID: uuid.UUID{1}, Position: 9, Stream: awkward, Version: 1 << 40, Payload: payload}
		event.Correlation = event.Stream
		if i%2 == 0 {
			event.Time, event.Origin = time.Unix(-5, 6), Origin{Caller: awkward, Cause: uuid.UUID{2}, Correlation: "other"}
		}
		all = append(all, event)
	}
	return all
}

func TestEveryTypeRoundTrips(t *testing.T) {
	seen := map[Type]bool{}
	for _, want := range samples() {
		seen[want.Payload.Type()] = true
		got, err := Decode(want.Position, Encode(want))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v: %v\n%s", want.Payload.Type(), err, diff)
		}
		got, err = DecodeJSON(EncodeJSON(want))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v as JSON: %v\n%s", want.Payload.Type(), err, diff)
		}
	}
	for number, info := range types {
		if info.blank != nil && !seen[Type(number)] {
			t.Errorf("%s has no sample", info.name)
		}
	}
}

func TestUnreadableEventNamesItsPosition(t *testing.T) {
	check := func(record []byte, want error) {
		t.Helper()
		if _, err := Decode(42, record); !errors.Is(err, want) || !strings.Contains(err.Error(), "position 42") {
			t.Errorf("% x: got %v, want %v at position 42", record, err, want)
		}
	}
	for _, event := range samples() {
		record := Encode(event)
		for size := range record {
			check(record[:size], ErrDamaged)
		}
		check(append(Encode(event), 0), ErrDamaged)
		check(append([]byte{255}, record[1:]...), ErrNewer)
		check(append([]byte{record[0], record[1] + 1}, record[2:]...), ErrNewer)
	}
}

func TestDataKeepsStringsThatAreNotText(t *testing.T) {
	type data struct {
		Name   string
		Names  []string
		Sizes  map[string]int64
		Time   time.Time
		Never  time.Time
		Period time.Duration
	}
	want := data{awkward, []string{"\xfe", "\xff"}, map[string]int64{"\xfe": 1, "\xff": -2}, time.Unix(1e9, 1), time.Time{}, time.Hour}
	encoded, err := EncodeData(want)
	if err != nil {
		t.Fatal(err)
	}
	got, err := DecodeData[data](encoded)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func FuzzDecode(f *testing.F) {
	for _, event := range samples() {
		f.Add(Encode(event))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		new(Snapshot).fields(&coder{buffer: record, reading: true})
		event, err := Decode(1, record)
		if err != nil {
			return
		}
		again, err := Decode(1, Encode(event))
		if diff := cmp.Diff(event, again); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	})
}
