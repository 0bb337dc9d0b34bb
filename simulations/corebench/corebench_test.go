package corebench_test

import (
	"os"
	"testing"

	"github.com/holdfast/holdfast/simulations/corebench"
)

func TestMeasurementsGiveBothFiguresAndLeaveNothing(t *testing.T) {
	dir := t.TempDir()
	rates, err := corebench.Appends(t.Context(), dir, 10, 4)
	if err != nil || rates.Serial <= 0 || rates.Concurrent <= 0 {
		t.Errorf("Appends: %+v, %v", rates, err)
	}
	times, err := corebench.Start(t.Context(), dir, 30)
	if err != nil || times.Events != 60 || times.BareRead <= 0 || times.Start <= 0 {
		t.Errorf("Start: %+v, %v", times, err)
	}
	samples, err := corebench.Growth(t.Context(), dir, 20)
	if err != nil || len(samples) != 10 || samples[9].Events != 160 || samples[9].SizeBytes <= 0 || samples[9].Start <= 0 {
		t.Errorf("Growth: %+v, %v", samples, err)
	}
	replayed, err := corebench.Replay(t.Context(), dir, 30)
	if err != nil || replayed.Events != 240 || replayed.Journal <= 0 || replayed.Export <= 0 {
		t.Errorf("Replay: %+v, %v", replayed, err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

// The benchmarks are the same measurements, for use with a profiler.

func BenchmarkAppends(b *testing.B) {
	for b.Loop() {
		rates, err := corebench.Appends(b.Context(), b.TempDir(), corebench.Entities, corebench.EventsPerEntity)
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(rates.Serial, "serial/s")
		b.ReportMetric(rates.Concurrent, "concurrent/s")
		b.ReportMetric(rates.Ratio(), "ratio")
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		times, err := corebench.Start(b.Context(), b.TempDir(), corebench.UnfinishedJobs)
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(times.BareRead.Seconds(), "read-s")
		b.ReportMetric(times.Start.Seconds(), "start-s")
		b.ReportMetric(times.Ratio(), "ratio")
	}
}

func BenchmarkGrowth(b *testing.B) {
	for b.Loop() {
		samples, err := corebench.Growth(b.Context(), b.TempDir(), corebench.FinishedJobs)
		if err != nil {
			b.Fatal(err)
		}
		b.Logf("%+v", samples)
	}
}

func BenchmarkReplay(b *testing.B) {
	for b.Loop() {
		rates, err := corebench.Replay(b.Context(), b.TempDir(), corebench.ReplayedJobs)
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(rates.Journal, "journal-events/s")
		b.ReportMetric(rates.Export, "export-events/s")
	}
}
