package store

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
)

// voucher is a note in the cache that a tree was whole given these packs and this damage. While no pack has gone and
// no damage has come, a scan need not look up the contents of each unchanged file. Losing it costs only those lookups.
type voucher struct {
	Tree   []byte   `cbor:"1,keyasint"`
	Packs  []PackID `cbor:"2,keyasint"`
	Damage []string `cbor:"3,keyasint"`
}

func (s *Store) voucherPath(dataset string) string {
	return filepath.Join(s.cacheDir, s.nameKey(dataset)+".whole")
}

// newVoucher is called before a writer's first lookup: a loss found later may lie under an object already relied on.
func (r *Reader) newVoucher() voucher {
	return voucher{Packs: slices.Collect(maps.Keys(r.index.present)), Damage: r.damage.names()}
}

func (w *Writer) vouchFor(record *Record) {
	if w.store.cacheDir == "" {
		return
	}
	w.voucher.Tree = record.Tree
	WriteNote(w.store.voucherPath(record.Dataset), w.voucher)
}

// IsWhole says that every object of a snapshot is known to be present, and none is known to be damaged.
func (r *Reader) IsWhole(record *Record) bool {
	if r.store.cacheDir == "" {
		return false
	}
	v := ReadNote[voucher](r.store.voucherPath(record.Dataset))
	if v.Tree == nil || !bytes.Equal(v.Tree, record.Tree) {
		return false
	}
	r.index.mu.RLock()
	defer r.index.mu.RUnlock()
	return slices.Equal(v.Damage, r.damage.names()) && containsAll(r.index.present, v.Packs)
}

// NoteMarked says that every object of a snapshot has been marked.
func (c *Collector) NoteMarked(record *Record) {
	if newest := c.newest[record.Dataset]; newest == nil || newest.Number < record.Number {
		c.newest[record.Dataset] = record
	}
}

// wholeAndMarked returns the snapshots that are whole and stay so, whatever this collector deletes. With a voucher that
// lapsed, each prune would make the next backup look up every file. It needs the exclusive lock.
func (c *Collector) wholeAndMarked() (records []*Record) {
	if c.missing || len(c.damage.names()) > 0 {
		return nil
	}
	for _, dataset := range slices.Sorted(maps.Keys(c.newest)) {
		if c.IsWhole(c.newest[dataset]) {
			records = append(records, c.newest[dataset])
		}
	}
	return records
}

// vouchAgain gives such snapshots a voucher for the packs that are left.
func (c *Collector) vouchAgain(records []*Record) {
	left := slices.Collect(maps.Keys(c.index.present))
	for _, record := range records {
		WriteNote(c.store.voucherPath(record.Dataset), voucher{Tree: record.Tree, Packs: left})
	}
}
