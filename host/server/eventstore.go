package server

import (
	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/host/api"
)

// ofEventStore also describes the copy, or returns nil if none is configured.
func (a *attention) ofEventStore() *api.EventStore {
	settings := a.Repository.Current().Config
	if settings.EventStore == nil {
		return nil
	}
	status := eventstore.StatusAtRest(a.Journal)
	if a.EventStore != nil {
		status = a.EventStore.Status()
	}
	described := &api.EventStore{
		URL: settings.EventStore.URL.String(), Stream: eventstore.StreamOf(settings.Host.Name), State: string(status.State),
		Copied: status.Copied, Lag: status.Lag, GapFirst: status.Gap.First, GapLast: status.Gap.Last, Since: status.Since,
	}
	if status.Err != nil {
		described.Error = api.Printable(status.Err.Error())
	}
	if status.Attention != "" {
		a.add(api.Attention{Kind: "eventstore"}, "the journal is not being copied to %q in EventStoreDB: %s", described.Stream, status.Attention)
	}
	return described
}
