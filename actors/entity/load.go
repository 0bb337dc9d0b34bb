package entity

import "github.com/holdfast/holdfast/events"

// SnapshotInterval is how many events lie between snapshots, and so roughly the
// most that loading an entity reads.
const SnapshotInterval = 64

// snapshotBytesMax keeps a snapshot from making its append too large.
const snapshotBytesMax = events.AppendBytesMax / 2

// load sets the state from the latest usable snapshot and the events after it.
func (a *instance[S, M, F]) load(stream string) error {
	journal, kind := a.set.runtime.Journal, &a.set.kind
	snapshot, err := journal.Snapshot(stream)
	if err != nil {
		return err
	}
	state, usable := DecodeState[S](kind.StateVersion, snapshot.State)
	if !usable {
		snapshot.Version = 0
	}
	version := snapshot.Version
	for event, err := range journal.ReadStream(stream, version) {
		if err != nil {
			return err
		}
		state, version = kind.Evolve(state, event), event.Version
	}
	a.state, a.version, a.snapshotted = state, version, snapshot.Version
	return nil
}

// encodeState returns nil for a state that cannot be kept. That costs only time.
func (k *Kind[S, M, F]) encodeState(state S) []byte {
	data, err := events.EncodeData(state)
	if err != nil || len(data) >= snapshotBytesMax {
		return nil
	}
	return append([]byte{k.StateVersion}, data...)
}

// DecodeState reads a snapshot, which is usable only if it has the kind's StateVersion.
func DecodeState[S any](stateVersion uint8, snapshot []byte) (state S, usable bool) {
	if len(snapshot) == 0 || snapshot[0] != stateVersion {
		return state, false
	}
	decoded, err := events.DecodeData[S](snapshot[1:])
	if err != nil {
		return state, false
	}
	return decoded, true
}
