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
