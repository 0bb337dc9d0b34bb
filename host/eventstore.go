package host

import (
	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/module"
	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/config"
)

// eventStoreModules returns a daemon's bridge to EventStoreDB, if it has one.
func (h *Host) eventStoreModules(entities *entity.Runtime) []module.Module {
	settings := h.options.Config
	if settings.EventStore == nil {
		if err := eventstore.Detach(entities.Journal); err != nil {
			h.options.Log.Warn("the journal still keeps events for EventStoreDB", "error", err)
		}
		return nil
	}
	h.server.EventStore = eventstore.New(entities, eventstore.NewClient(*settings.EventStore), settings.Host.Name, *settings.EventStore)
	return []module.Module{h.server.EventStore}
}

// journalBacklog binds every host, so that a command does not trim what the daemon has yet to copy. Zero is the default.
func journalBacklog(settings *config.Config) uint64 {
	if settings.EventStore == nil {
		return 0
	}
	return eventstore.JournalBacklog(uint64(settings.EventStore.Backlog))
}
