package workspace

import (
	"context"
	"log/slog"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/storage/retention"
	"github.com/holdfast/holdfast/storage/store"
)

// Keeping is how a dataset's snapshots are kept.
type Keeping struct {
	Dataset string
	Policy  retention.Policy
	Zone    config.Zone
}

// Custody is what a host knows of the snapshots that must stay.
type Custody struct {
	// Needed says, for each snapshot of a dataset that is still needed, by what.
	Needed func(dataset string) (map[string]string, error)
	// IsCurrent says whether the host's settings still say this of a store.
	IsCurrent func(Location, Keeping) bool

	// Whoever forgets snapshots holds it for writing, and whoever gives one a reason to stay holds it for reading.
	entity.RWLocker
}

// Plan decides which of a dataset's snapshots stay.
func (c *Custody) Plan(in *store.Store, keeping Keeping) ([]retention.Decision, error) {
	needed, err := c.Needed(keeping.Dataset)
	if err != nil {
		return nil, err
	}
	candidates, err := retention.Candidates(in, keeping.Dataset, needed)
	return keeping.Policy.Decide(candidates, keeping.Zone.Location()), err
}

// Retain forgets what Plan would not keep, and returns the plan. A job may go on long after it was submitted, so it
// forgets nothing under a policy that the administrator has since changed.
func (c *Custody) Retain(in *store.Store, at Location, keeping Keeping) (plan []retention.Decision, forgotten int, err error) {
	if !keeping.Policy.KeepsAll() && !c.IsCurrent(at, keeping) {
		return nil, 0, nil
	}
	c.Lock()
	defer c.Unlock()
	if plan, err = c.Plan(in, keeping); err != nil {
		return nil, 0, err
	}
	var numbers []uint64
	for _, decision := range plan {
		if !decision.Keep {
			numbers = append(numbers, decision.Number)
		}
	}
	if len(numbers) == 0 {
		return plan, 0, nil
	}
	return plan, len(numbers), in.Forget(keeping.Dataset, numbers)
}

// ApplyKeep is Retain at the end of a job whose own work is done, so a failure is only a warning: the next job tries
// again. It returns how many snapshots it has forgotten, and has their space given back.
func (w *Workspace) ApplyKeep(ctx context.Context, run *job.Run, at Location, keeping Keeping) (forgotten int) {
	// An earlier attempt may have forgotten some, and got no further.
	if forgotten = w.ForgetUnkept(run, at, keeping); forgotten > 0 || run.Resumed && !keeping.Policy.KeepsAll() {
		warnUnpruned(run, w.Reclaim(context.WithoutCancel(ctx), at))
	}
	return forgotten
}

// ForgetUnkept is ApplyKeep, but leaves the space for a later prune.
func (w *Workspace) ForgetUnkept(run *job.Run, at Location, keeping Keeping) (forgotten int) {
	if keeping.Policy.KeepsAll() {
		return 0
	}
	opened, err := w.Open(at)
	if err == nil {
		_, forgotten, err = w.Custody.Retain(opened, at, keeping)
	}
	warnUnpruned(run, err)
	return forgotten
}

func warnUnpruned(run *job.Run, err error) {
	if err != nil {
		run.Message(slog.LevelWarn, "old snapshots were not pruned: "+err.Error())
	}
}
