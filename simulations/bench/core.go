package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/holdfast/holdfast/simulations/corebench"
)

func (b *bench) journalRow(ctx context.Context) ([]line, error) {
	rates, err := corebench.Appends(ctx, b.scratch, corebench.Entities, corebench.EventsPerEntity)
	return []line{{
		work:  fmt.Sprintf("journal, %s concurrent entities", humanize.Comma(corebench.Entities)),
		ours:  humanize.Comma(int64(rates.Concurrent)) + " events/s",
		peer:  "one synced append at a time " + humanize.Comma(int64(rates.Serial)) + "/s",
		ratio: rates.Ratio(), target: 10,
	}}, err
}

func (b *bench) startRow(ctx context.Context) ([]line, error) {
	times, err := corebench.Start(ctx, b.scratch, corebench.UnfinishedJobs)
	work := fmt.Sprintf("start with %s unfinished jobs", humanize.Comma(corebench.UnfinishedJobs))
	return []line{faster(work, times.Start, "bare read of their events", times.BareRead, 1.0/3)}, err
}
