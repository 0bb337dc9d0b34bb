package prune

import (
	"time"

	"github.com/holdfast/holdfast/projections"
)

// A prune costs by the size of the store, so backups that come every few seconds leave it to one part in restShare of the time.
const (
	restShare = 100
	restMax   = time.Hour
)

// IsTooSoon says that such a backup should start no prune yet.
func IsTooSoon(queue projections.Overview, now time.Time) bool {
	last := queue.Streaks[projections.Subject{Kind: Kind}].Last
	rest := restShare * min(last.Ended.Sub(last.Started), restMax/restShare)
	return !now.Before(last.Ended) && now.Sub(last.Ended) < rest
}
