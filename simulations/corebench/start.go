package corebench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/events"
)

// UnfinishedJobs is the size of the start that the project's target is set for.
const UnfinishedJobs = 100_000

const (
	datasets      = 1000
	jobsPerAppend = 200
	// Each side is timed this many times, in turn, and its best time is kept.
	startRounds = 3
)

// StartTimes both include opening the journal.
type StartTimes struct {
	Events uint64 // in the journal
	// BareRead is reading and decoding every event, and doing nothing with it.
	BareRead time.Duration
	// Start lasts until the queue is rebuilt and the first job's step is running.
	Start time.Duration
}

// Ratio is how many times longer the start takes.
func (t StartTimes) Ratio() float64 { return t.Start.Seconds() / t.BareRead.Seconds() }

// Start measures a daemon's start with unfinished jobs, in a journal that it makes
// and removes under dir. A third of the jobs are queued, a third were running,
// and a third are waiting.
func Start(ctx context.Context, dir string, jobs int) (times StartTimes, err error) {
	err = inScratch(dir, func(dir string) error {
		if err := withJournal(dir, func(journal *events.Journal) error { return fill(journal, jobs) }); err != nil {
			return err
		}
		for round := range startRounds {
			count, read, err := timeBareRead(dir)
			if err != nil {
				return err
			}
			start, err := timeStart(ctx, dir)
			if err != nil {
				return err
			}
			if round == 0 {
				times = StartTimes{count, read, start}
			}
			times.BareRead, times.Start = min(times.BareRead, read), min(times.Start, start)
		}
		return nil
	})
	return times, err
}

type settings struct{ Paths []string }

func fill(journal *events.Journal, jobs int) error {
	data, err := job.Encode(settings{Paths: []string{"/srv/projects"}})
	if err != nil {
		return err
	}
	random, now := rand.NewChaCha8([32]byte{}), time.Now()
	var writes []events.Write
	for i := range jobs {
		id, err := job.NewID(random)
		if err != nil {
			return err
		}
		dataset := fmt.Sprintf("dataset-%d", i%datasets)
		history := []events.Payload{
			&events.JobSubmitted{
				Kind: "bench", Workflow: 1, Steps: []events.JobStep{{Name: "work"}},
				Dataset: dataset, Key: dataset, Data: data,
			},
			&events.JobStepStarted{Name: "work", Attempt: 1},
			&events.JobWaiting{Reason: "the target is down", RetryAt: now.Add(time.Hour), Data: data},
		}
		write := events.Write{Stream: events.JobStreamPrefix + id}
		origin := events.Origin{Caller: "root", Correlation: write.Stream}
		for _, payload := range history[:1+i%len(history)] {
			write.Events = append(write.Events, events.Event{ID: uuid.New(), Time: now, Origin: origin, Payload: payload})
		}
		if writes = append(writes, write); len(writes) == jobsPerAppend || i == jobs-1 {
			if err := journal.Append(writes...); err != nil {
				return err
			}
			writes = nil
		}
	}
	return nil
}

func timeBareRead(dir string) (count uint64, elapsed time.Duration, err error) {
	runtime.GC()
	begun := time.Now()
	err = withJournal(dir, func(journal *events.Journal) error {
		for _, err := range journal.Read(0) {
			if err != nil {
				return err
			}
			count++
		}
		elapsed = time.Since(begun)
		return nil
	})
	return count, elapsed, err
}

func timeStart(ctx context.Context, dir string) (elapsed time.Duration, err error) {
	working := make(chan struct{}, queue.WorkersDefault)
	work := func(ctx context.Context, _ *job.Run, _ *settings) error {
		working <- struct{}{}
		<-ctx.Done()
		return ctx.Err()
	}
	var registry job.Registry
	if err := registry.Register(job.Workflow[settings]{
		Kind: "bench", Version: 1, Steps: []job.Step[settings]{{Name: "work", Do: work}},
	}); err != nil {
		return 0, err
	}

	runtime.GC()
	begun := time.Now()
	err = withJournal(dir, func(journal *events.Journal) error {
		engine, err := queue.New(entity.NewRuntime(journal, entity.Environment{}), &registry, queue.Options{})
		if err != nil {
			return err
		}
		if err = engine.Start(); err == nil {
			select {
			case <-working:
				elapsed = time.Since(begun)
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		return errors.Join(err, engine.Stop(ctx))
	})
	return elapsed, err
}
