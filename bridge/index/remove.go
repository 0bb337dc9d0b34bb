package index

import (
	"context"
	"fmt"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/bridge/elastic"
)

// Purge sees to it that a dataset's documents, and its history, leave every index that it has been sent to. It does not
// reach a server.
func (b *Bridge) Purge(ctx context.Context, dataset string) error {
	if feeds, err := b.formerFeeds(ctx, dataset); err != nil || len(feeds) == 0 {
		return err
	}
	return b.Submit(ctx, "", Job{Dataset: dataset, Mode: Remove})
}

func (b *Bridge) formerFeeds(ctx context.Context, dataset string) (feeds []Feed, err error) {
	for _, index := range b.settings.Indexes() {
		feed := Feed{Dataset: dataset, Index: index}
		state, err := b.State(ctx, feed)
		if err != nil {
			return nil, err
		}
		if state.DatasetID != "" {
			feeds = append(feeds, feed)
		}
	}
	return feeds, nil
}

func (b *Bridge) removeStep(ctx context.Context, run *job.Run, j *Job) error {
	feeds, err := b.formerFeeds(ctx, j.Dataset)
	for _, feed := range feeds {
		if err := b.newTransfer(feed, run, j).remove(ctx); err != nil {
			return job.Wait(fmt.Sprintf("index %q: %v", feed.Index.Name, err))
		}
	}
	return err
}

func (t *transfer) remove(ctx context.Context) (err error) {
	if t.server, err = elastic.Connect(t.Index, t.Wire); err != nil {
		return err
	}
	defer t.server.Close()
	err = t.removeFrom(ctx, t.Index.IndexName)
	if history := t.Index.HistoryIndexName; err == nil && history != "" {
		err = t.removeFrom(ctx, history)
	}
	if err != nil {
		return err
	}
	return t.tell(ctx, Forget{Dataset: t.Dataset, Index: t.Index.Name})
}

func (t *transfer) removeFrom(ctx context.Context, name string) error {
	if id, err := t.server.Identify(ctx, name); err != nil || id == "" {
		return err
	}
	if err := t.server.Refresh(ctx, name); err != nil {
		return err
	}
	if err := t.pump(ctx, func(out *pump) error {
		return t.server.Scan(ctx, name, t.scope, func(document elastic.Found) error {
			out.add(elastic.Operation{Index: name, ID: document.ID, Version: document.Version + 1})
			return out.endUnit()
		})
	}, func(acknowledged) error { return nil }); err != nil {
		return err
	}
	if err := t.server.Refresh(ctx, name); err != nil {
		return err
	}
	left, err := t.server.Count(ctx, name, t.scope)
	if err == nil && left > 0 {
		return fmt.Errorf("%d documents are left in %q: %w", left, name, errUnsettled)
	}
	return err
}
