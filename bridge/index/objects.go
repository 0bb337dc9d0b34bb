package index

import (
	"context"
	"time"

	"github.com/holdfast/holdfast/storage/store"
)

// holdMax is how long a transfer keeps the store's lock before it lets go while waiting for the server.
const holdMax = time.Second

// objects reads a store with a reader that it opens when one is needed. A reader holds the store's lock, and so keeps a
// prune waiting, with a worker that backups need. To let go in the middle of a walk is safe since the snapshots are pinned.
// It is for one goroutine.
type objects struct {
	ctx   context.Context
	store *store.Store
	now   func() time.Time

	reader *store.Reader
	opened time.Time
}

// Get implements tree.Getter.
func (o *objects) Get(id store.ID) (_ []byte, err error) {
	if o.reader == nil {
		if o.reader, err = o.store.NewReader(o.ctx); err != nil {
			return nil, err
		}
		o.opened = o.now()
	}
	return o.reader.Get(id)
}

// holdLeft returns how much longer the lock may be kept.
func (o *objects) holdLeft() time.Duration {
	return min(max(holdMax-o.now().Sub(o.opened), 0), holdMax)
}

func (o *objects) letGo() {
	if o.reader != nil {
		o.reader.Close()
		o.reader = nil
	}
}
