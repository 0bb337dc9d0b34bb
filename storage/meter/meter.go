// Package meter counts the work that parallel workers have done, for progress reports.
package meter

import "sync"

// Meter counts entries and bytes. It is safe for concurrent use, and a nil Meter counts nothing.
type Meter struct {
	mu      sync.Mutex
	reading Reading
	report  func(Reading)
}

// Reading is the state of a Meter. A total is 0 while unknown, and may be an estimate.
type Reading struct{ Entries, Bytes, EntriesTotal, BytesTotal uint64 }

// New returns a meter that reports each new reading. That is often, so report must be quick.
func New(report func(Reading)) *Meter { return &Meter{report: report} }

// Expect adds to the totals.
func (m *Meter) Expect(entries, bytes uint64) {
	m.add(Reading{EntriesTotal: entries, BytesTotal: bytes})
}

// Add counts work that is done.
func (m *Meter) Add(entries, bytes uint64) { m.add(Reading{Entries: entries, Bytes: bytes}) }

func (m *Meter) add(more Reading) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reading.Entries += more.Entries
	m.reading.Bytes += more.Bytes
	m.reading.EntriesTotal += more.EntriesTotal
	m.reading.BytesTotal += more.BytesTotal
	m.report(m.reading)
}
