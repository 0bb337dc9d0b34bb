package repository

import (
	"github.com/holdfast/holdfast/bridge/index"
	"github.com/holdfast/holdfast/config"
)

// Indexes implements index.Settings.
func (r *Repository) Indexes() []config.Index { return r.Current().Config.Indexes }

// Feed implements index.Settings.
func (r *Repository) Feed(dataset string) (index.Feed, bool) { return r.Current().feed(dataset) }

// Feeds implements index.Settings. They are in the order of their datasets' names.
func (r *Repository) Feeds() (feeds []index.Feed) {
	view := r.Current()
	if len(view.Config.Indexes) == 0 {
		return nil
	}
	for _, name := range view.Names() {
		if feed, indexed := view.feed(name); indexed {
			feeds = append(feeds, feed)
		}
	}
	return feeds
}

func (v *View) feed(dataset string) (index.Feed, bool) {
	d, configured := v.Datasets[dataset]
	if !configured {
		return index.Feed{}, false
	}
	to, indexed := v.Config.Index(*d.Effective.Index)
	return index.Feed{Dataset: dataset, Index: to, Store: v.Location(), Keeping: d.Keeping()}, indexed
}
