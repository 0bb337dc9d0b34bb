package corebench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/queue"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/replay"
)

// The sizes that the project's targets are set for.
const (
	FinishedJobs = 1_000_000
	ReplayedJobs = 100_000
)

// growthSamples is how often Growth measures.
const growthSamples = 10

// A Sample is the journal after some number of finished jobs.
type Sample struct {
	Jobs      int
	Events    uint64 // retained
	SizeBytes int64  // without the reserve, which is constant
	// Start is opening the journal and rebuilding the queue.
	Start time.Duration
}

// Growth measures a journal at each tenth of a number of finished jobs, all of
// them recent, so that as many as possible are kept. Their events are appended
// directly. A real engine trims, and is waited for between appends.
func Growth(ctx context.Context, dir string, jobs int) (samples []Sample, err error) {
	err = inScratch(dir, func(dir string) error {
		random := rand.NewChaCha8([32]byte{})
		for part := 1; part <= growthSamples; part++ {
			if err := withJournal(dir, func(journal *events.Journal) error { return grow(ctx, journal, random, jobs/growthSamples) }); err != nil {
				return err
			}
			sample, err := takeSample(dir)
			if err != nil {
				return err
			}
			sample.Jobs = part * (jobs / growthSamples)
			samples = append(samples, sample)
		}
		return nil
	})
	return samples, err
}

func newEngine(journal *events.Journal) (*queue.Engine, error) {
	return queue.New(entity.NewRuntime(journal, entity.Environment{}), new(job.Registry), queue.Options{})
}

func grow(ctx context.Context, journal *events.Journal, random *rand.ChaCha8, jobs int) error {
	engine, err := newEngine(journal)
	if err != nil {
		return err
	}
	for ; err == nil && jobs > 0; jobs -= jobsPerAppend {
		// Starting again has the engine look at what is new.
		err = errors.Join(appendFinished(journal, random, min(jobs, jobsPerAppend)), engine.Start(), engine.Drain(ctx))
	}
	return errors.Join(err, engine.Stop(ctx))
}

// appendFinished appends jobs of three steps, as a backup has: eight events each.
func appendFinished(journal *events.Journal, random *rand.ChaCha8, jobs int) error {
	data, err := job.Encode(settings{Paths: []string{"/srv/projects"}})
	if err != nil {
		return err
	}
	steps, now := []events.JobStep{{Name: "check"}, {Name: "capture"}, {Name: "changelist"}}, time.Now()
	writes := make([]events.Write, jobs)
	for i := range writes {
		id, err := job.NewID(random)
		if err != nil {
			return err
		}
		dataset := fmt.Sprintf("dataset-%d", random.Uint64()%datasets)
		history := []events.Payload{&events.JobSubmitted{Kind: "bench", Workflow: 1, Steps: steps, Dataset: dataset, Key: dataset, Data: data}}
		for n, step := range steps {
			history = append(history, &events.JobStepStarted{Step: n, Name: step.Name, Attempt: n + 1}, &events.JobStepDone{Step: n, Data: data})
		}
		writes[i].Stream = events.JobStreamPrefix + id
		origin := events.Origin{Caller: "root", Correlation: writes[i].Stream}
		for _, payload := range append(history, &events.JobEnded{Outcome: events.OutcomeDone}) {
			event := events.Event{ID: uuid.New(), Time: now, Origin: origin, Payload: payload}
			writes[i].Events, origin.Cause = append(writes[i].Events, event), event.ID
		}
	}
	return journal.Append(writes...)
}

func takeSample(dir string) (sample Sample, err error) {
	for round := range startRounds {
		runtime.GC()
		begun := time.Now()
		if err := withJournal(dir, func(journal *events.Journal) error {
			_, err := newEngine(journal)
			if took := time.Since(begun); round == 0 || took < sample.Start {
				sample.Start = took
			}
			sample.Events = events.Extent{Base: journal.Base(), Head: journal.Head()}.Count()
			return err
		}); err != nil {
			return sample, err
		}
	}
	return sample, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), "reserve-") {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			sample.SizeBytes += info.Size()
		}
		return err
	})
}

// ReplayRates are in events a second, on one core that also collects the garbage.
type ReplayRates struct {
	Events          uint64
	Journal, Export float64
}

// Replay measures folding the queue from a journal of finished jobs on disk, opened
// afresh each time, and from its export.
func Replay(ctx context.Context, dir string, jobs int) (rates ReplayRates, err error) {
	err = inScratch(dir, func(dir string) error {
		journalDir, exportFile := filepath.Join(dir, "journal"), filepath.Join(dir, "export.jsonl")
		if err := withJournal(journalDir, func(journal *events.Journal) (err error) {
			random := rand.NewChaCha8([32]byte{})
			for left := jobs; err == nil && left > 0; left -= jobsPerAppend {
				err = appendFinished(journal, random, min(left, jobsPerAppend))
			}
			rates.Events = journal.Head()
			return errors.Join(err, export(journal, exportFile))
		}); err != nil {
			return err
		}
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		for range startRounds {
			if err := withJournal(journalDir, func(journal *events.Journal) error {
				rate, err := timeReplay(ctx, jobs, func() (events.Source, error) { return journal.View() })
				rates.Journal = max(rates.Journal, rate)
				return err
			}); err != nil {
				return err
			}
		}
		rates.Export, err = timeReplay(ctx, jobs, func() (events.Source, error) { return replay.OpenFile(exportFile) })
		return err
	})
	return rates, err
}

func export(journal *events.Journal, path string) error {
	view, err := journal.View()
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return errors.Join(err, view.Close())
	}
	return errors.Join(events.WriteExport(file, view), file.Close(), view.Close())
}

func timeReplay(ctx context.Context, jobs int, open func() (events.Source, error)) (rate float64, err error) {
	runtime.GC()
	begun := time.Now()
	source, err := open()
	if err != nil {
		return 0, err
	}
	past, err := replay.Fold(ctx, source, replay.Until{}, "")
	elapsed := time.Since(begun)
	if err == nil && len(past.Jobs) != jobs {
		err = fmt.Errorf("replay found %d jobs, not %d", len(past.Jobs), jobs)
	}
	return float64(past.Events) / elapsed.Seconds(), errors.Join(err, source.Close())
}
