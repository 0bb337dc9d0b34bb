// Package meter counts the work that parallel workers have done, for progress reports.
package meter

import "sync/atomic"

// Meter counts entries and bytes. It is safe for concurrent use, and a nil Meter counts nothing.
type Meter struct{ entries, bytes, entriesTotal, bytesTotal atomic.Uint64 }

// Reading is the state of a Meter. A total is 0 while unknown, and may be an estimate.
type Reading struct{ Entries, Bytes, EntriesTotal, BytesTotal uint64 }

// Expect adds to the totals.
func (m *Meter) Expect(entries, bytes uint64) {
	if m != nil {
		m.entriesTotal.Add(entries)
		m.bytesTotal.Add(bytes)
	}
}

// Add counts work that is done.
func (m *Meter) Add(entries, bytes uint64) {
	if m != nil {
		m.entries.Add(entries)
		m.bytes.Add(bytes)
	}
}

// Read returns the counts.
func (m *Meter) Read() Reading {
	return Reading{m.entries.Load(), m.bytes.Load(), m.entriesTotal.Load(), m.bytesTotal.Load()}
}
