package events

// A Snapshot is an entity's state after one of its events. It only saves time:
// the stream gives the same state without it.
type Snapshot struct {
	Position uint64
	Version  uint64
	State    []byte
}

// Snapshot returns a stream's latest snapshot, or the zero value if it has no
// usable one.
func (j *Journal) Snapshot(stream string) (Snapshot, error) {
	if err := j.enter(); err != nil {
		return Snapshot{}, j.wrap(err)
	}
	defer j.users.Done()
	record, err := get(j.db, snapshotKey(stream))
	if err != nil {
		return Snapshot{}, j.wrap(err)
	}
	return decodeSnapshot(record, j.Head()), nil
}

func decodeSnapshot(record []byte, head uint64) (snapshot Snapshot) {
	c := coder{buffer: record, reading: true}
	if snapshot.fields(&c); c.damaged || snapshot.Position > head {
		return Snapshot{}
	}
	return snapshot
}

// DropSnapshot deletes a stream's snapshot, so that its entity next loads from its events.
func (j *Journal) DropSnapshot(stream string) error {
	return j.alone(func() error {
		batch := j.db.NewBatch()
		remove(batch, snapshotKey(stream))
		return j.write(batch)
	})
}

func (s Snapshot) encode() []byte {
	var c coder
	s.fields(&c)
	return c.buffer
}

func (s *Snapshot) fields(c *coder) {
	c.unsigned(&s.Position)
	c.unsigned(&s.Version)
	c.bytes(&s.State)
}
