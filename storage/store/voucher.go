package store

import (
	"bytes"
	"maps"
	"os"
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
	return filepath.Join(s.cacheDir, datasetKey(dataset)+".whole")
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
	if data, err := encodeDocument(kindVoucher, w.voucher); err == nil {
		_ = os.WriteFile(w.store.voucherPath(record.Dataset), data, 0o600) // a torn one fails its checksum
	}
}

// IsWhole says that every object of a snapshot is known to be present, and none is known to be damaged.
func (r *Reader) IsWhole(record *Record) bool {
	if r.store.cacheDir == "" {
		return false
	}
	data, err := os.ReadFile(r.store.voucherPath(record.Dataset))
	if err != nil {
		return false
	}
	v, err := decodeDocument[voucher](kindVoucher, data)
	if err != nil || !bytes.Equal(v.Tree, record.Tree) {
		return false
	}
	r.index.mu.RLock()
	defer r.index.mu.RUnlock()
	return slices.Equal(v.Damage, r.damage.names()) &&
		!slices.ContainsFunc(v.Packs, func(pack PackID) bool { return !r.index.present[pack] })
}
