package projections

import (
	"maps"
	"slices"

	"github.com/holdfast/holdfast/events"
)

// Hosts is the replica view, and the pairings that it rests on.
type Hosts struct {
	version uint64

	Self   Made[events.HostIdentified]
	Epoch  Made[events.EpochEntered]
	Turned Made[events.HostTurned]
	// By id.
	Invitations map[string]Made[events.InvitationIssued]
	Pairings    map[string]Made[events.HostPaired]
	// By the key of the host, and of the system's server.
	Reports map[string]Made[events.HostReported]
	Systems map[string]Made[events.SystemListed]
}

// NewHosts returns the view of a host that knows no other.
func NewHosts() *Hosts {
	return &Hosts{
		Invitations: map[string]Made[events.InvitationIssued]{}, Pairings: map[string]Made[events.HostPaired]{},
		Reports: map[string]Made[events.HostReported]{}, Systems: map[string]Made[events.SystemListed]{},
	}
}

// Clone returns a copy that events can be folded into without changing h.
func (h *Hosts) Clone() *Hosts {
	clone := *h
	clone.Invitations, clone.Pairings = maps.Clone(h.Invitations), maps.Clone(h.Pairings)
	clone.Reports, clone.Systems = maps.Clone(h.Reports), maps.Clone(h.Systems)
	return &clone
}

// CatchUp folds in what is new in the journal.
func (h *Hosts) CatchUp(journal *events.Journal) error {
	return foldStream(journal, events.HostsStream, &h.version, h.Apply, func() { *h = *NewHosts() })
}

// Apply folds in an event.
func (h *Hosts) Apply(event events.Event) {
	switch e := event.Payload.(type) {
	case *events.HostIdentified:
		h.Self = made(e, event)
	case *events.EpochEntered:
		h.Epoch = made(e, event)
	case *events.HostTurned:
		h.Turned = made(e, event)
	case *events.InvitationIssued:
		h.Invitations[e.ID] = made(e, event)
	case *events.InvitationEnded:
		delete(h.Invitations, e.ID)
	case *events.HostPaired:
		h.Pairings[e.ID] = made(e, event)
	case *events.HostUnpaired:
		delete(h.Pairings, e.ID)
	case *events.HostReported:
		h.Reports[e.Key] = made(e, event)
	case *events.SystemListed:
		h.Systems[e.Server] = made(e, event)
	case *events.HostForgotten:
		delete(h.Reports, e.Key)
		delete(h.Systems, e.Key)
	}
}

// Differences compares a live view with a fresh fold.
func (h *Hosts) Differences(folded *Hosts) []Difference {
	return slices.Concat(
		Compare("this host", h.Self, folded.Self), Compare("epoch", h.Epoch, folded.Epoch), Compare("role", h.Turned, folded.Turned),
		compareMaps("invitation", h.Invitations, folded.Invitations), compareMaps("pairing", h.Pairings, folded.Pairings),
		compareMaps("host", h.Reports, folded.Reports), compareMaps("system", h.Systems, folded.Systems),
	)
}

func (h *Hosts) addLiveVersions(live map[uint64]bool) {
	live[h.Self.Version], live[h.Epoch.Version], live[h.Turned.Version] = true, true, true
	addVersions(live, h.Invitations)
	addVersions(live, h.Pairings)
	addVersions(live, h.Reports)
	addVersions(live, h.Systems)
}

// A Lane is the jobs of one kind that one host sends here. They come one at a time.
type Lane struct{ From, Kind string }

// Arrivals is the latest job in each lane.
type Arrivals struct {
	version uint64
	Latest  map[Lane]Made[events.SentJobAccepted]
}

// NewArrivals returns the arrivals before the first.
func NewArrivals() *Arrivals {
	return &Arrivals{Latest: map[Lane]Made[events.SentJobAccepted]{}}
}

// CatchUp folds in what is new in the journal.
func (a *Arrivals) CatchUp(journal *events.Journal) error {
	return foldStream(journal, events.ArrivalsStream, &a.version, a.Apply, func() { *a = *NewArrivals() })
}

// Apply folds in an event.
func (a *Arrivals) Apply(event events.Event) {
	if e, accepted := event.Payload.(*events.SentJobAccepted); accepted {
		a.Latest[Lane{e.From, e.Kind}] = made(e, event)
	}
}
