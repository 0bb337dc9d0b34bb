package index

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast/holdfast/events"
)

const version = 5000

var earlier, now = time.UnixMilli(1000), time.UnixMilli(version)

func after(s State, messages ...Message) (State, error) {
	for _, message := range messages {
		decision := Decide(s, message, now)
		if decision.Err != nil {
			return s, decision.Err
		}
		for _, payload := range decision.Events {
			s = Evolve(s, events.Event{Payload: payload})
		}
	}
	return s, nil
}

func TestFeed(t *testing.T) {
	has := State{DatasetID: "d", Indexed: 1, IndexID: "i", Documents: 7, Version: 10}
	with := func(change func(*State)) State {
		s := has
		change(&s)
		return s
	}
	owed := func(pending ...uint64) State {
		return with(func(s *State) { s.Pending, s.OwedSince = pending, earlier })
	}
	sending := func(change func(*State)) State {
		return with(func(s *State) {
			s.Current, s.Acknowledged, s.OwedSince = 2, 40, earlier
			change(s)
		})
	}
	midway := sending(func(*State) {})
	rejects := Rejects{1, []events.Rejection{{Path: "a", Reason: "no"}}}
	for _, c := range []struct {
		name    string
		from    State
		message Message
		want    State
		pinned  []uint64
		err     error
	}{
		{"the first checkpoint is against nothing", State{}, Record{DatasetID: "d", Snapshot: 4},
			State{DatasetID: "d", Pending: []uint64{4}, OwedSince: now}, []uint64{4}, nil},
		{"a checkpoint pins both its snapshots", has, Record{DatasetID: "d", Snapshot: 2},
			with(func(s *State) { s.Pending, s.OwedSince = []uint64{2}, now }), []uint64{1, 2}, nil},
		{"what the index has is not owed", has, Record{DatasetID: "d", Snapshot: 1}, has, nil, nil},
		{"unless it is asked for again", has, Record{DatasetID: "d", Snapshot: 1, Again: true},
			with(func(s *State) { s.Pending, s.OwedSince = []uint64{1}, now }), []uint64{1, 1}, nil},
		{"what is owed is not owed twice", owed(2), Record{DatasetID: "d", Snapshot: 2, Again: true, KeepApart: true}, owed(2), []uint64{1, 2}, nil},
		{"checkpoints merge, and keep their lag", owed(2), Record{DatasetID: "d", Snapshot: 3}, owed(3), []uint64{1, 3}, nil},
		{"a history keeps them apart", owed(2), Record{DatasetID: "d", Snapshot: 3, KeepApart: true}, owed(2, 3), []uint64{1, 2, 3}, nil},
		{"up to a limit", owed(slices.Repeat([]uint64{2}, pendingMax)...), Record{DatasetID: "d", Snapshot: 3, KeepApart: true},
			owed(3), []uint64{1, 3}, nil},
		{"one that has been started is not merged", midway, Record{DatasetID: "d", Snapshot: 3},
			sending(func(s *State) { s.Pending = []uint64{3} }), []uint64{1, 2, 3}, nil},
		{"another store starts afresh, but for the version", midway, Record{DatasetID: "e", Snapshot: 1},
			State{DatasetID: "e", Version: 10, Pending: []uint64{1}, OwedSince: now}, []uint64{1}, nil},
		{"nothing owed, nothing begun", has, Begin{}, has, nil, nil},
		{"the oldest is begun", owed(2, 3), Begin{},
			sending(func(s *State) { s.Acknowledged, s.Pending, s.Version = 0, []uint64{3}, version }), []uint64{1, 2, 3}, nil},
		{"another attempt keeps the progress", midway, Begin{}, sending(func(s *State) { s.Version = version }), []uint64{1, 2}, nil},
		{"versions rise though the clock is set back", sending(func(s *State) { s.Version = 2 * version }), Begin{},
			sending(func(s *State) { s.Version = 2*version + 1 }), []uint64{1, 2}, nil},
		{"doubt and rejects last", sending(func(s *State) { s.InDoubt, s.Rejects = true, rejects }), Progress{Version: 10, Acknowledged: 50, Rejects: rejects},
			sending(func(s *State) {
				s.Acknowledged, s.InDoubt, s.Rejects = 50, true, Rejects{2, slices.Repeat(rejects.Rejections, 2)}
			}), []uint64{1, 2}, nil},
		{"an earlier attempt records no progress", midway, Progress{Version: 9, Acknowledged: 50}, midway, []uint64{1, 2}, errOvertaken},
		{"and releases nothing", midway, Release{Version: 9}, midway, []uint64{1, 2}, errOvertaken},
		{"a release unpins", sending(func(s *State) { s.InDoubt, s.Rejects = true, rejects }), Release{Version: 10, IndexID: "j", Documents: 8},
			State{DatasetID: "d", Indexed: 2, IndexID: "j", Documents: 8, Version: 10, OwedSince: earlier, Rejects: rejects}, nil, nil},
		{"a comparison replaces the rejects", sending(func(s *State) { s.Rejects = rejects }), Release{Version: 10, Compared: &Rejects{}},
			State{DatasetID: "d", Indexed: 2, Version: 10, OwedSince: earlier}, nil, nil},
		{"a purge leaves only the version", midway, Forget{}, State{Version: 10}, nil, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := after(c.from, c.message)
			if diff := cmp.Diff(c.want, got, cmpopts.EquateEmpty()); diff != "" || !errors.Is(err, c.err) {
				t.Errorf("error %v, want %v; state:\n%s", err, c.err, diff)
			}
			if !slices.Equal(got.Pinned(), c.pinned) {
				t.Errorf("pins %v, want %v", got.Pinned(), c.pinned)
			}
		})
	}
}

func TestOnlyTheLastRejectionsAreKept(t *testing.T) {
	s := State{Current: 1}
	for n := range 26 {
		s, _ = after(s, Progress{Rejects: Rejects{1, []events.Rejection{{Path: string(rune('a' + n))}}}})
	}
	if s.Rejected != 26 || len(s.Rejections) != RejectionsMax || s.Rejections[RejectionsMax-1].Path != "z" {
		t.Errorf("got %+v", s.Rejects)
	}
}
