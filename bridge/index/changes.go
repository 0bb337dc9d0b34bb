package index

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/holdfast/holdfast/bridge/elastic"
	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/tree"
)

// sendChanges sends what is left of the checkpoint's changelist. One that cannot be made leaves the index in doubt.
func (t *transfer) sendChanges(ctx context.Context, to *snapshot.Snapshot) error {
	if t.state.Indexed == 0 {
		t.meter.Expect(to.Top.Totals.Entries(), 0)
	}
	for tries := 0; ; tries++ {
		skip := t.state.Acknowledged
		err := t.pump(ctx, func(out *pump) error { return t.eachChange(ctx, to, skip, out) }, func(done acknowledged) error {
			return t.tell(ctx, Progress{Version: t.state.Version, Acknowledged: skip + done.units, InDoubt: done.superseded, Rejects: done.Rejects})
		})
		if !errors.As(err, &sourceError{}) || ctx.Err() != nil {
			return err
		}
		if tries >= *t.Index.Retries || errors.Is(err, snapshot.ErrNotFound) {
			t.run.Message(slog.LevelWarn, fmt.Sprintf("the changelist cannot be made: %v", err))
			return t.tell(ctx, Progress{Version: t.state.Version, Acknowledged: t.state.Acknowledged, InDoubt: true})
		}
	}
}

// eachChange passes over the changes that were acknowledged before. A changelist is always in the same order.
func (t *transfer) eachChange(ctx context.Context, to *snapshot.Snapshot, skip uint64, out *pump) error {
	var from *tree.Entry
	if t.state.Indexed != 0 {
		loaded, err := snapshot.Load(t.objects.store, t.Dataset, t.state.Indexed)
		if err != nil {
			return err
		}
		from = &loaded.Top
	}
	name, taken := to.Name(), elastic.Date(tree.Time{Seconds: to.Time.Unix(), Nanoseconds: uint32(to.Time.Nanosecond())})
	var document elastic.Document // one serves for all, since a batch encodes it at once
	return changelist.EachPath(ctx, &t.objects, from, &to.Top, t.space.Scratch(), func(change changelist.Change) error {
		if skip > 0 {
			skip--
			return nil
		}
		document = elastic.Document{Snapshot: name, Change: string(change.Kind), From: elastic.Text(change.From)}
		operation := elastic.Operation{ID: t.scope.ID(change.Path, ""), Version: t.state.Version, Path: change.Path}
		if change.Kind == changelist.Restamped {
			document.Change = string(changelist.Modified)
		}
		if change.After != nil {
			document.Facts, operation.Document = t.scope.Facts(change.Path, change.After, t.owners), &document
		}
		out.add(operation)
		if history := t.Index.HistoryIndexName; history != "" && change.Kind != changelist.Restamped {
			if document.Time = taken; change.After == nil {
				document.Facts = t.scope.Facts(change.Path, change.Before, t.owners)
			}
			operation.Index, operation.ID, operation.Document = history, t.scope.ID(change.Path, name), &document
			out.add(operation)
		}
		return out.endUnit()
	})
}
