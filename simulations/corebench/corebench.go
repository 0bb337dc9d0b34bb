// Package corebench measures the event-sourced core against the bare cost of the
// same work. Each function takes both figures in one run on one disk, so that
// their ratio means something on any machine. No sync is left out.
package corebench

import (
	"errors"
	"os"

	"github.com/holdfast/holdfast/events"
)

// inScratch runs measure on a new directory under dir, and removes it.
func inScratch(dir string, measure func(dir string) error) error {
	scratch, err := os.MkdirTemp(dir, "corebench")
	if err != nil {
		return err
	}
	return errors.Join(measure(scratch), os.RemoveAll(scratch))
}

// withJournal runs use on the journal in dir, and closes it.
func withJournal(dir string, use func(*events.Journal) error) error {
	journal, err := events.Open(dir, events.Options{})
	if err != nil {
		return err
	}
	return errors.Join(use(journal), journal.Close())
}
