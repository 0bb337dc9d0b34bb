package projections

import (
	"path"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/holdfast/holdfast/events"
)

// A Base is a directory of homes, on a host.
type Base struct{ Host, Path string }

// BaseOf returns the base of a place.
func BaseOf(place events.HomePlace) Base { return Base{place.Host, place.Base} }

// Roster is the users and groups that policies follow, and their homes, by identity. Each takes about 1 KiB.
type Roster struct {
	Version     uint64
	Identities  map[string]Made[events.IdentityChanged]
	Homes       map[string]Made[events.HomeChanged]
	Permits     map[string]Made[events.HomePermitted]
	Bases       map[Base]Made[events.BaseSeen]
	Directories map[string]Made[events.DirectoryRead]
	Queued      Made[events.JobsQueued]

	// Holders says which identity has, or is about to have, each Claim. Inhabitants counts the homes in each base.
	Holders     map[Claim]string
	Inhabitants map[Base]int
}

// A Claim is the same for places that a client which ignores case, such as Windows, could not tell apart.
type Claim struct{ host, path string }

// ClaimOn returns the claim on a place, which is zero if that has no path.
func ClaimOn(place events.HomePlace) Claim {
	if place.Path == "" {
		return Claim{}
	}
	return Claim{place.Host, strings.ToLower(strings.ToUpper(norm.NFC.String(path.Join(place.Base, place.Path))))}
}

// NewRoster returns the roster as it was before any event.
func NewRoster() *Roster {
	return &Roster{
		Identities: map[string]Made[events.IdentityChanged]{}, Homes: map[string]Made[events.HomeChanged]{},
		Permits: map[string]Made[events.HomePermitted]{}, Bases: map[Base]Made[events.BaseSeen]{},
		Directories: map[string]Made[events.DirectoryRead]{}, Holders: map[Claim]string{}, Inhabitants: map[Base]int{},
	}
}

// CatchUp folds in what is new in the journal.
func (r *Roster) CatchUp(journal *events.Journal) error {
	return foldStream(journal, events.RosterStream, &r.Version, r.Apply, func() { *r = *NewRoster() })
}

// Apply folds in an event.
func (r *Roster) Apply(event events.Event) {
	switch e := event.Payload.(type) {
	case *events.IdentityChanged:
		r.Identities[e.ID] = made(e, event)
	case *events.IdentityForgotten:
		r.dropHome(e.ID)
		delete(r.Identities, e.ID)
		delete(r.Permits, e.ID)
	case *events.HomeChanged:
		r.dropHome(e.ID)
		r.Homes[e.ID] = made(e, event)
		r.Holders[ClaimOn(e.At)], r.Holders[ClaimOn(e.Intent)] = e.ID, e.ID
		delete(r.Holders, Claim{})
		r.Inhabitants[BaseOf(e.At)]++
		if r.Permits[e.ID].Event.Goal == e.Applied {
			delete(r.Permits, e.ID)
		}
	case *events.HomePermitted:
		r.Permits[e.ID] = made(e, event)
	case *events.BaseSeen:
		r.Bases[Base{e.Host, e.Base}] = made(e, event)
	case *events.JobsQueued:
		r.Queued = made(e, event)
	case *events.DirectoryRead:
		r.Directories[e.Directory] = made(e, event)
	}
}

func (r *Roster) dropHome(id string) {
	if before, known := r.Homes[id]; known {
		for _, claim := range []Claim{ClaimOn(before.Event.At), ClaimOn(before.Event.Intent)} {
			if r.Holders[claim] == id {
				delete(r.Holders, claim)
			}
		}
		r.Inhabitants[BaseOf(before.Event.At)]--
		delete(r.Homes, id)
	}
}

func (r *Roster) addLiveVersions(live map[uint64]bool) {
	addVersions(live, r.Identities)
	addVersions(live, r.Homes)
	addVersions(live, r.Permits)
	addVersions(live, r.Directories)
	addVersions(live, r.Bases)
	live[r.Queued.Version] = true
}
