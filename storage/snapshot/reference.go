package snapshot

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast/holdfast/storage/store"
)

// ErrReference is the class of errors that mean the text cannot name a snapshot.
var ErrReference = errors.New("write NAME@N, NAME@latest or NAME@YYYY-MM-DD")

// Reference is NAME@N, NAME@latest or NAME@DATE.
type Reference struct {
	Dataset string
	number  uint64
	day     string
}

// ParseReference reads a reference. The last @ divides it, since a dataset's name may hold one too.
func ParseReference(text string) (Reference, error) {
	at := strings.LastIndexByte(text, '@')
	if at > 0 {
		reference, which := Reference{Dataset: text[:at]}, text[at+1:]
		if which == "latest" {
			return reference, nil
		}
		if number, err := strconv.ParseUint(which, 10, 63); err == nil && number > 0 {
			reference.number = number
			return reference, nil
		}
		if _, err := time.Parse(time.DateOnly, which); err == nil {
			reference.day = which
			return reference, nil
		}
	}
	return Reference{}, fmt.Errorf("%q is not a snapshot; %w", text, ErrReference)
}

// Resolve finds the snapshot that the text refers to. A date is a day in the given zone. It never passes over a
// damaged record, since that may be the one meant.
func Resolve(from *store.Store, text string, zone *time.Location) (*Snapshot, error) {
	reference, err := ParseReference(text)
	if err != nil {
		return nil, err
	}
	dataset, err := FindDataset(from, reference.Dataset)
	if err != nil {
		return nil, err
	}
	for _, number := range slices.Backward(dataset.Numbers) {
		if reference.number != 0 && number != reference.number {
			continue
		}
		snapshot, err := Load(from, dataset.Name, number)
		if err != nil || reference.day == "" || snapshot.Time.In(zone).Format(time.DateOnly) == reference.day {
			return snapshot, err
		}
	}
	if len(dataset.Numbers) == 0 {
		return nil, notFound("dataset %q has no snapshots", dataset.Name)
	}
	return nil, notFound("there is no snapshot %s; the newest is %s", text, store.SnapshotName(dataset.Name, slices.Max(dataset.Numbers)))
}

// Identify is Resolve for one who needs only the snapshot's name, which NAME@N gives even if its record is damaged.
func Identify(from *store.Store, text string, zone *time.Location) (dataset string, number uint64, err error) {
	found, err := Resolve(from, text, zone)
	if reference, _ := ParseReference(text); reference.number != 0 && errors.Is(err, store.ErrDamaged) {
		return reference.Dataset, reference.number, nil
	}
	if err != nil {
		return "", 0, err
	}
	return found.Dataset, found.Number, nil
}

// FindDataset looks up a dataset that the store must know.
func FindDataset(from *store.Store, name string) (store.Dataset, error) {
	dataset, err := from.Dataset(name)
	if err == nil && dataset.Highest == 0 {
		err = notFound("the store at %s has no dataset %q; \"holdfast snapshots\" lists what it has", from, name)
	}
	return dataset, err
}
