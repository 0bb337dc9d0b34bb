package backup

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/storage/dirfd"
	"github.com/holdfast/holdfast/storage/feed"
	"github.com/holdfast/holdfast/storage/scan"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
	"github.com/holdfast/holdfast/storage/view"
)

// FeedName is how the change feed knows a snapshot. A number alone could be one in another store, or of a purged dataset.
func FeedName(record *store.Record) string {
	return fmt.Sprintf("%s %s %d %x", record.Store, record.DatasetID, record.Number, record.Tree)
}

// beginRound comes before anything is read, and before any view is made.
func (w *window) beginRound(objects *store.Writer, previous *snapshot.Snapshot) *feed.Round {
	source := w.terms.Source
	if w.Surveyed != nil {
		w.Surveyed(w.Dataset, w.Source, source)
	}
	order := feed.Order{
		Dataset: w.Dataset, Paths: source.Paths, MetadataOnly: source.MetadataOnly, Now: w.Now(),
		Rescan: w.whyRescan(objects, previous), Unfit: whyUnfit(w.terms),
	}
	if w.Feeds != nil {
		order.Settings = fmt.Sprintf("%s %v", source.Selection(), dirfd.Identities(w.Own(w.Store)))
	}
	if previous != nil {
		order.Parent = FeedName(previous.Record)
	}
	return w.Feeds.Begin(order)
}

func (a *attempt) whyRescan(objects *store.Writer, previous *snapshot.Snapshot) error {
	switch {
	case previous == nil:
		return errors.New("it is the first snapshot")
	case a.Rescan || a.Reread || a.AcceptVolume:
		return errors.New("it was asked for")
	case a.Feeds == nil:
		return nil
	case previous.Unreadable > 0:
		return errors.New("the snapshot before has entries that could not be read")
	case !objects.IsWhole(previous.Record):
		return errors.New("the snapshot before is not known to be whole: damage was found, a pack is missing, a later snapshot was forgotten, or another host wrote it")
	}
	return nil
}

func whyUnfit(terms Terms) error {
	switch {
	case terms.Source.Atime:
		return errors.New("the dataset tracks access times, and the change feed does not hear of reads")
	case slices.ContainsFunc(terms.Plan.Volumes, func(v view.Volume) bool { return v.Driver == view.Exec }):
		return errors.New("a view that commands make may be of any moment")
	case len(terms.Plan.Need.Frozen) > 0:
		return errors.New("open files cannot be listed safely while a file system is frozen")
	}
	return nil
}

func (a *attempt) reportScan(round *feed.Round) {
	why := round.WhyFull()
	if a.Result.WhyFull, a.Result.FromFeed = "", why == nil; why != nil {
		a.Result.WhyFull = why.Error()
	}
}

// isNeedless says that a snapshot would add nothing to the one before, and that nobody has asked for one even so.
func (a *attempt) isNeedless(objects *store.Writer, previous *snapshot.Snapshot, record *store.Record) (bool, error) {
	if !a.OnlyIfChanged || previous == nil {
		return false, nil
	}
	if err := objects.Flush(); err != nil {
		return false, err
	}
	return scan.AddsNothing(objects, previous.Record, record), nil
}
