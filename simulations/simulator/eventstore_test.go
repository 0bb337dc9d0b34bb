package simulator

import "testing"

// These are the usual seeds, in a host that copies its journal with a backlog that their faults can exceed.
func TestSeedsWithEventStore(t *testing.T) {
	for seed := *firstSeed; seed-*firstSeed < count(3, 1); seed++ {
		report := run(t, seed, func(w *world) {
			w.play("eventstore 300")
			w.explore()
		})
		if report.Violation != "" {
			t.Fatalf("seed %d: %s\n%s\nreplay it with: go test ./simulations/simulator -run %s -seed %[1]d", seed, report.Violation, report.Tail(30), t.Name())
		}
	}
}
