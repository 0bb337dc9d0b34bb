package pages

import (
	"context"
	"errors"

	"github.com/holdfast/holdfast/storage/pages/source"
)

// Mirror stands in for actors/replica, which decides when a real sender compares and sends.

// roundsMax comparisons are enough for any tangle of renames in a source that holds still.
const roundsMax = 32

// ErrRestless means that Mirror found more to do each time that it looked.
var ErrRestless = errors.New("the source kept changing, or other lanes kept its paths busy")

// Mirror compares some scopes and sends the changes, again and again until none asks for another look. If the index
// needs it, it audits first, and then compares the whole tree. Unless nil, report hears of each change that has ended.
func (l *Lane) Mirror(ctx context.Context, from source.Source, scopes []Scope, report func(Outcome)) error {
	if l.sender.NeedsAudit() {
		if _, err := l.Audit(ctx, false); err != nil {
			return err
		}
		scopes = append([]Scope{{Deep: true}}, scopes...)
	}
	for round := 0; len(scopes) > 0; round++ {
		if round == roundsMax {
			return ErrRestless
		}
		var (
			changes []Change
			again   []Scope
		)
		send := func() error {
			result, err := l.Send(ctx, from, changes, nil)
			for _, outcome := range result.Outcomes {
				if report != nil && outcome.Status != Deferred {
					report(outcome)
				}
			}
			if changes, again = changes[:0], append(again, result.Again...); len(again) > againMax {
				again = []Scope{{Deep: true}}
			}
			return err
		}
		err := l.sender.Compare(ctx, from, scopes, func(change Change) error {
			if changes = append(changes, change); len(changes) < BatchMax {
				return nil
			}
			return send()
		})
		if err == nil && len(changes) > 0 {
			err = send()
		}
		if scopes = again; err != nil {
			return err
		}
	}
	return nil
}
