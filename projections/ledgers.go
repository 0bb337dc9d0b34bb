package projections

import (
	"maps"
	"time"

	"github.com/holdfast/holdfast/events"
)

// A Change says who last changed something, and when.
type Change struct {
	By   string
	Time time.Time
}

// A Made is the event that last set something, and who was behind it.
type Made[E any] struct {
	Event E
	Change
	Version uint64 // of the event
}

func made[E any](payload *E, event events.Event) Made[E] {
	return Made[E]{*payload, Change{event.Caller, event.Time}, event.Version}
}

// Repository is the profiles and datasets that were made through the API, by name.
type Repository struct {
	version  uint64
	Profiles map[string]Made[events.ProfileSet]
	Datasets map[string]Made[events.DatasetSet]
}

// NewRepository returns the repository as it was before any event.
func NewRepository() *Repository {
	return &Repository{Profiles: map[string]Made[events.ProfileSet]{}, Datasets: map[string]Made[events.DatasetSet]{}}
}

// CatchUp folds in what is new in the journal.
func (r *Repository) CatchUp(journal *events.Journal) error {
	return foldStream(journal, events.RepositoryStream, &r.version, r.Apply, func() { *r = *NewRepository() })
}

// Apply folds in an event.
func (r *Repository) Apply(event events.Event) {
	switch e := event.Payload.(type) {
	case *events.ProfileSet:
		r.Profiles[e.Name] = made(e, event)
	case *events.ProfileDeleted:
		delete(r.Profiles, e.Name)
	case *events.DatasetSet:
		r.Datasets[e.Name] = made(e, event)
	case *events.DatasetDeleted:
		delete(r.Datasets, e.Name)
	}
}

// Access is the users and roles by name, and the tokens by id.
type Access struct {
	version uint64
	Users   map[string]Made[events.UserSet]
	Roles   map[string]Made[events.RoleSet]
	Tokens  map[string]Made[events.TokenIssued]
}

// NewAccess returns access as it was before any event: nobody has any.
func NewAccess() *Access {
	return &Access{
		Users: map[string]Made[events.UserSet]{}, Roles: map[string]Made[events.RoleSet]{}, Tokens: map[string]Made[events.TokenIssued]{},
	}
}

// CatchUp folds in what is new in the journal.
func (a *Access) CatchUp(journal *events.Journal) error {
	return foldStream(journal, events.AccessStream, &a.version, a.Apply, func() { *a = *NewAccess() })
}

// Apply folds in an event.
func (a *Access) Apply(event events.Event) {
	switch e := event.Payload.(type) {
	case *events.UserSet:
		a.Users[e.Name] = made(e, event)
	case *events.UserDeleted:
		delete(a.Users, e.Name)
		maps.DeleteFunc(a.Tokens, func(_ string, token Made[events.TokenIssued]) bool { return token.Event.User == e.Name })
	case *events.RoleSet:
		a.Roles[e.Name] = made(e, event)
	case *events.RoleDeleted:
		delete(a.Roles, e.Name)
	case *events.TokenIssued:
		a.Tokens[e.ID] = made(e, event)
	case *events.TokenRevoked:
		delete(a.Tokens, e.ID)
	}
}

// foldStream applies the events after a version. If some have been trimmed, one of them
// may have been a deletion, so it has reset forget all and begins again.
func foldStream(journal *events.Journal, stream string, version *uint64, apply func(events.Event), reset func()) error {
	resumed := *version > 0
	for event, err := range journal.ReadStream(stream, *version) {
		if err != nil {
			return err
		}
		if resumed && event.Version != *version+1 {
			reset()
			return foldStream(journal, stream, version, apply, reset)
		}
		apply(event)
		*version = event.Version
	}
	return nil
}
