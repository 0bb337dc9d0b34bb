// Package simulator runs a daemon's real logic under a seeded scheduler, with simulated time, disks and network, and
// checks the design's rules after every step.
//
// It promises that the same seed and script give the same trace, on any machine and under any load.
//
// Read it from the bottom up: scheduler.go runs one task at a time; process.go is what the product sees of that;
// machine.go starts and crashes processes; host.go wires the product into one; world.go joins the features. A feature
// is a file that adds actors, script verbs, faults and rules, and mailbox.go is a short one to copy.
//
// Only one goroutine runs at a time, so the simulator's own state needs no locks. The exception is a process that has
// been killed: it winds down in the background, on disks of its own, and must not touch the world. Code that runs in a
// process therefore asks process.alive after anything that may have waited.
package simulator
