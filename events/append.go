package events

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
)

// Limits on what is appended.
const (
	StreamBytesMax = math.MaxUint8
	// EventBytesMax lets any event fit into one EventStoreDB append.
	EventBytesMax  = 512 << 10
	AppendBytesMax = 2 << 20

	// groupBytesMax closes a group commit. A larger append goes alone.
	groupBytesMax = 512 << 10
	// versionsMax bounds the cache of stream heads, at about 2 MB.
	versionsMax = 1 << 15
)

// A Write is what one append adds to one stream.
type Write struct {
	Stream string
	// Expected is the version of the stream's last event, or 0 for a new stream.
	Expected uint64
	Events   []Event
	// Snapshot, if not nil, is the entity's state after Events. It replaces the
	// stream's earlier snapshot.
	Snapshot []byte
}

type pendingAppend struct {
	writes    []Write
	records   [][]byte // the events of all writes, encoded
	sizeBytes int
	task      func() error // if not nil, it is run in the place of a commit

	wake     chan struct{} // closed when it is finished, or is to lead
	finished bool
	err      error
}

// Append stores all the writes or none, and returns once they are durable. It
// fills in each event's stream, version and position.
//
// Concurrent appends share a sync: the first in the queue commits for all who
// are behind it, then hands over. The queue holds one append for each blocked
// caller, so it is bounded by their credits. There is no writer goroutine, and
// so no scheduling of the journal's own for a simulation to tame.
func (j *Journal) Append(writes ...Write) error {
	pending, err := prepare(writes)
	if err != nil {
		return j.wrap(err)
	}
	return j.await(pending)
}

// alone runs a task in its turn among the appends, while none is being committed.
func (j *Journal) alone(task func() error) error {
	// By its size it shares a group with nothing.
	return j.await(&pendingAppend{task: task, sizeBytes: groupBytesMax + 1, wake: make(chan struct{})})
}

func (j *Journal) await(pending *pendingAppend) error {
	if err := j.enter(); err != nil {
		return j.wrap(err)
	}
	defer j.users.Done()

	j.mu.Lock()
	j.queue = append(j.queue, pending)
	first := len(j.queue) == 1
	j.mu.Unlock()
	if !first {
		j.waitFor(pending.wake)
	}
	if !pending.finished {
		j.lead()
	}
	return j.wrap(pending.err)
}

// prepare checks and encodes an append before it queues, so that callers do
// this in parallel.
func prepare(writes []Write) (*pendingAppend, error) {
	pending := &pendingAppend{writes: writes, wake: make(chan struct{})}
	named := make(map[string]bool, len(writes))
	for _, write := range writes {
		switch {
		case write.Stream == "" || len(write.Stream) > StreamBytesMax:
			return nil, fmt.Errorf("stream %q: a name has 1 to %d bytes", write.Stream, StreamBytesMax)
		case len(write.Events) == 0:
			return nil, fmt.Errorf("stream %q: a write needs an event", write.Stream)
		case named[write.Stream]:
			return nil, fmt.Errorf("stream %q is named twice in one append", write.Stream)
		}
		named[write.Stream] = true
		for k := range write.Events {
			event := &write.Events[k]
			event.Stream, event.Version = write.Stream, write.Expected+uint64(k)+1
			record := Encode(*event)
			if len(record) > EventBytesMax {
				return nil, fmt.Errorf("stream %q: %v of %d bytes is %w", write.Stream, event.Payload.Type(), len(record), ErrTooLarge)
			}
			pending.records = append(pending.records, record)
			pending.sizeBytes += len(record)
		}
		pending.sizeBytes += len(write.Snapshot)
	}
	if pending.sizeBytes > AppendBytesMax {
		return nil, fmt.Errorf("an append of %d bytes is %w", pending.sizeBytes, ErrTooLarge)
	}
	return pending, nil
}

// lead commits the front of the queue, which begins with the caller's append.
func (j *Journal) lead() {
	j.mu.Lock()
	count, sizeBytes := 1, j.queue[0].sizeBytes
	for count < len(j.queue) && sizeBytes+j.queue[count].sizeBytes <= groupBytesMax {
		sizeBytes += j.queue[count].sizeBytes
		count++
	}
	group, err := slices.Clone(j.queue[:count]), j.refusal
	j.mu.Unlock()

	if task := group[0].task; err == nil && task != nil {
		err = task()
	} else if err == nil {
		err = j.commit(group)
	}

	for _, pending := range group {
		pending.finished = true
		if err != nil {
			pending.err = err
		}
	}
	for _, follower := range group[1:] {
		close(follower.wake)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.wakeSubscribers()
	if j.queue = slices.Delete(j.queue, 0, count); len(j.queue) > 0 {
		close(j.queue[0].wake)
	}
}

// commit writes a group as one batch. An append that conflicts gets its own
// error and is left out.
func (j *Journal) commit(group []*pendingAppend) error {
	// Before staging, which moves the cache of versions.
	if err := j.reserve.makeRoom(); err != nil {
		return err
	}
	j.boundVersions()
	batch, head, streams := j.db.NewBatch(), j.Head(), seeker{journal: j}
	for _, pending := range group {
		if pending.err = streams.checkVersions(pending.writes); pending.err == nil {
			head = j.stage(batch, pending, head)
		}
	}
	streams.close()
	if batch.Empty() {
		return batch.Close()
	}
	if err := j.syncOrRefuse(batch); err != nil {
		return err
	}
	j.head.Store(head)
	return nil
}

// write commits a batch that is no append, if there is room.
func (j *Journal) write(batch *pebble.Batch) error {
	if err := j.reserve.makeRoom(); err != nil {
		return err
	}
	return j.syncOrRefuse(batch)
}

func (j *Journal) syncOrRefuse(batch *pebble.Batch) error {
	err := j.sync(batch)
	if err == nil {
		return nil
	}
	// The batch may or may not be on disk. Only opening again can tell.
	if errors.Is(err, syscall.ENOSPC) {
		err = ErrFull
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.refusal = fmt.Errorf("a write failed, and no more are tried until holdfast starts again: %w", err)
	return j.refusal
}

// boundVersions is called only between batches: within one, the cache is ahead of
// the database.
func (j *Journal) boundVersions() {
	if len(j.versions) > versionsMax {
		clear(j.versions)
	}
}

func (s *seeker) checkVersions(writes []Write) error {
	for _, write := range writes {
		version, err := s.versionOf(write.Stream)
		if err != nil {
			return err
		}
		if version != write.Expected {
			return fmt.Errorf("stream %q is at version %d, not %d: %w", write.Stream, version, write.Expected, ErrConflict)
		}
	}
	return nil
}

// stage adds an append to the batch after position head, and returns its own
// last position.
func (j *Journal) stage(batch *pebble.Batch, pending *pendingAppend, head uint64) uint64 {
	records := pending.records
	for _, write := range pending.writes {
		for i := range write.Events {
			head++
			write.Events[i].Position = head
			setEvent(batch, write.Events[i], records[i])
		}
		records = records[len(write.Events):]
		version := write.Expected + uint64(len(write.Events))
		j.versions[write.Stream] = version
		if write.Snapshot != nil {
			snapshot := Snapshot{Position: head, Version: version, State: write.Snapshot}
			set(batch, snapshotKey(write.Stream), snapshot.encode())
		}
	}
	return head
}

func setEvent(batch *pebble.Batch, event Event, record []byte) {
	var key [2 + StreamBytesMax + numberBytes]byte
	var value [numberBytes]byte
	set(batch, eventKey(key[:0], event.Position), record)
	set(batch, streamKey(key[:0], event.Stream, event.Version), binary.BigEndian.AppendUint64(value[:0], event.Position))
}
