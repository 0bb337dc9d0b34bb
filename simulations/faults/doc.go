// Package faults tests the holdfast binary against kills, signals, full and vanishing disks, damage and power cuts.
//
// Each test checks that the fault gives a clear error, that nothing is lost, and that the next run works.
package faults
