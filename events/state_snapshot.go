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
	record, err := j.get(snapshotKey(nil, stream))
	if err != nil {
		return Snapshot{}, j.wrap(err)
	}
	var snapshot Snapshot
	c := coder{buffer: record, reading: true}
	if snapshot.fields(&c); c.damaged || snapshot.Position > j.Head() {
		return Snapshot{}, nil
	}
	return snapshot, nil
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
