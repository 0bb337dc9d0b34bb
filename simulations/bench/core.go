package main

import (
	"context"
	"fmt"
	"log"
	"time"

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

func (b *bench) replayRow(ctx context.Context) ([]line, error) {
	const eventsPerSecondMin = 500_000
	rates, err := corebench.Replay(ctx, b.scratch, corebench.ReplayedJobs)
	return []line{{
		work:  fmt.Sprintf("replay %s events on one core", humanize.Comma(int64(rates.Events))),
		ours:  fmt.Sprintf("%s events/s (%s from an export)", humanize.Comma(int64(rates.Journal)), humanize.Comma(int64(rates.Export))),
		peer:  "the target, " + humanize.Comma(eventsPerSecondMin) + "/s",
		ratio: rates.Journal / eventsPerSecondMin, target: 1,
	}}, err
}

// trimRow compares the worst of the last samples with the worst of the first: both figures rise and fall between trims.
// Untrimmed, they would grow more than threefold.
func (b *bench) trimRow(ctx context.Context) ([]line, error) {
	samples, err := corebench.Growth(ctx, b.scratch, corebench.FinishedJobs)
	if err != nil {
		return nil, err
	}
	for _, s := range samples {
		log.Printf("%d jobs: %d events, %s, start in %v", s.Jobs, s.Events, humanize.IBytesN(uint64(s.SizeBytes), 3), s.Start.Round(time.Millisecond))
	}
	const compared, ratioMin = 3, 2.0 / 3
	early, late := worstOf(samples[:compared]), worstOf(samples[len(samples)-compared:])
	after, before := "after "+humanize.Comma(int64(late.Jobs))+" finished jobs", "up to "+humanize.Comma(int64(early.Jobs))+" jobs"
	return []line{{
		work:  "journal size " + after,
		ours:  humanize.IBytesN(uint64(late.SizeBytes), 3),
		peer:  before + " " + humanize.IBytesN(uint64(early.SizeBytes), 3),
		ratio: float64(early.SizeBytes) / float64(late.SizeBytes), target: ratioMin,
	}, faster("start "+after, late.Start, before, early.Start, ratioMin)}, nil
}

func worstOf(samples []corebench.Sample) (worst corebench.Sample) {
	for _, s := range samples {
		worst = corebench.Sample{Jobs: s.Jobs, SizeBytes: max(worst.SizeBytes, s.SizeBytes), Start: max(worst.Start, s.Start)}
	}
	return worst
}
