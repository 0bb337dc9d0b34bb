package events

// JournalStream holds what happened to the journal itself.
const JournalStream = "ledger/journal"

// JournalRecovered says that the events before it were copied from another journal, which may have had more.
type JournalRecovered struct {
	From     string // that journal's id
	Position uint64 // of the last event that was copied
	Record   string // the id that ended its stream in EventStoreDB, if it came from there
}

// Type implements Payload.
func (*JournalRecovered) Type() Type { return TypeJournalRecovered }

func (e *JournalRecovered) fields(c *coder) {
	c.string(&e.From)
	c.unsigned(&e.Position)
	c.string(&e.Record)
}
