package index

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/bridge/elastic"
	"github.com/holdfast/holdfast/storage/changelist"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/spill"
	"github.com/holdfast/holdfast/storage/tree"
)

// accounted takes the place of a document's row once the snapshot has shown its path.
const accounted = ""

var errUnsettled = errors.New("something else is writing the dataset's documents, such as another host of the same name")

// reconcile makes the index equal to a snapshot, whatever it holds. It reads all of the dataset's documents, writes
// those that are missing or differ, or with rewrite all, and last deletes those that the snapshot does not have. If it is
// cut off, the next one finds less to do.
func (t *transfer) reconcile(ctx context.Context, to *snapshot.Snapshot, rewrite bool, released *Release) error {
	// A row is a document's version and the digest of its facts, by its id.
	found := spill.New(t.space.Scratch())
	defer found.Close()
	if err := t.server.Scan(ctx, t.Index.IndexName, t.scope, func(document elastic.Found) error {
		return found.Set(document.ID, string(binary.BigEndian.AppendUint64(nil, document.Version))+document.Digest())
	}); err != nil {
		return err
	}
	released.Compared = &Rejects{}
	superseded := false
	err := t.pump(ctx, func(out *pump) error {
		if err := t.writeWhatDiffers(ctx, to, found, rewrite, out); err != nil {
			return err
		}
		return found.Each(func(id, row string) error {
			if row == accounted {
				return nil
			}
			t.job.Result.Stray++
			out.add(elastic.Operation{ID: id, Version: t.versionOver(row)})
			return out.endUnit()
		})
	}, func(done acknowledged) error {
		*released.Compared, superseded = released.Compared.plus(done.Rejects), superseded || done.superseded
		return nil
	})
	if err == nil {
		err = t.count(ctx, released)
	}
	// To release a wrong count would make it the one that audits expect.
	if entries := to.Top.Totals.Entries(); err == nil && (superseded || !addsUp(released.Documents, released.Compared.Rejected, entries)) {
		return fmt.Errorf("after mending, %d documents stand for %d entries: %w", released.Documents, entries, errUnsettled)
	}
	return err
}

func (t *transfer) writeWhatDiffers(ctx context.Context, to *snapshot.Snapshot, found *spill.Table, rewrite bool, out *pump) error {
	name := to.Name()
	return tree.Walk(&t.objects, nil, &to.Top, func(at *tree.Path, entry *tree.Entry) error {
		path := at.String()
		document := elastic.Document{Facts: t.scope.Facts(path, entry, t.owners), Snapshot: name, Change: string(changelist.Added)}
		id := t.scope.ID(path, "")
		row, exists, err := found.Get(id)
		if exists {
			err = found.Set(id, accounted)
		}
		switch {
		case err != nil:
			return err
		case !exists:
			t.job.Result.Missing++
		case row == accounted || row[8:] != document.Digest():
			t.job.Result.Different++
			document.Change = string(changelist.Modified)
		case !rewrite:
			return context.Cause(ctx)
		}
		out.add(elastic.Operation{ID: id, Version: t.versionOver(row), Document: &document, Path: path})
		return out.endUnit()
	})
}

// versionOver returns a version that the server takes in place of a row's, whoever wrote that.
func (t *transfer) versionOver(row string) uint64 {
	if len(row) < 8 {
		return t.state.Version
	}
	return max(t.state.Version, binary.BigEndian.Uint64([]byte(row)))
}
