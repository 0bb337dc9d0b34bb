// Package access knows who may do what: users, their roles and their tokens.
//
// A new host has no user, so nobody gets in from elsewhere until somebody on the machine has made one. Passwords and
// tokens are kept only as hashes, in private files that the journal names.
package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast/actors/ledger"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/revision"
	"github.com/holdfast/holdfast/host/secret"
	"github.com/holdfast/holdfast/projections"
)

// The classes of refusal.
var (
	ErrInvalid  = errors.New("invalid")
	ErrNotFound = errors.New("does not exist")
	ErrConflict = errors.New("cannot be changed")
	// ErrUnknown means that credentials are missing or wrong. It does not say which part.
	ErrUnknown = errors.New("the credentials are missing, wrong, revoked or expired")
	ErrDenied  = errors.New("permission denied")
	ErrTooMany = errors.New("too many attempts to log in; wait a minute")
)

// entriesMax bounds the users, the roles and the tokens of a host, each.
const entriesMax = 10_000

// Service is safe for concurrent use.
type Service struct {
	journal *events.Journal
	ledgers *ledger.Ledgers
	secrets secret.Dir
	now     func() time.Time
	logins  *loginGate

	// changing is held while a change is checked and recorded, so that requests need wait only while it is folded in.
	changing sync.Mutex
	mu       sync.RWMutex
	state    *projections.Access
}

// New reads who has access.
func New(journal *events.Journal, ledgers *ledger.Ledgers, secrets secret.Dir, now func() time.Time) (*Service, error) {
	s := &Service{journal: journal, ledgers: ledgers, secrets: secrets, now: now, logins: newLoginGate(), state: projections.NewAccess()}
	return s, s.state.CatchUp(journal)
}

// change records what prepare returns, and then removes the secrets that nothing names any more.
func (s *Service) change(ctx context.Context, prepare func() ([]events.Payload, error)) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	changes, err := prepare()
	if err != nil {
		return err
	}
	before := s.secretNames()
	// A caller who hangs up must not leave a revocation that is in the journal but not in force.
	if err := s.ledgers.Record(context.WithoutCancel(ctx), events.AccessStream, changes...); err != nil {
		return err
	}
	s.mu.Lock()
	err = s.state.CatchUp(s.journal)
	s.mu.Unlock()
	after := s.secretNames()
	for name := range before {
		if !after[name] {
			s.secrets.Remove(name)
		}
	}
	return err
}

func (s *Service) secretNames() map[string]bool {
	names := map[string]bool{}
	for _, user := range s.state.Users {
		names[user.Event.Secret] = true
	}
	for id := range s.state.Tokens {
		names[tokenSecret(id)] = true
	}
	return names
}

var nameForm = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}$`)

func checkNew(kind, name string, count int) error {
	if !nameForm.MatchString(name) {
		return fmt.Errorf("%w %s name %.70q: use up to 64 letters, digits and _.@-", ErrInvalid, kind, name)
	}
	if count >= entriesMax {
		return fmt.Errorf("the list of %ss %w: it has the most that a host allows, %d", kind, ErrConflict, entriesMax)
	}
	return nil
}

func sorted[T any](byName map[string]T) []T {
	list := make([]T, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		list = append(list, byName[name])
	}
	return list
}

// Users lists the users by name.
func (s *Service) Users() []projections.Made[events.UserSet] {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return sorted(s.state.Users)
}

// UserChange creates or changes a user. A nil field stays as it is.
type UserChange struct {
	Name  string
	Roles []string
	// Password is empty for a user who has only tokens.
	Password *string
	Seen     revision.Seen
}

// SetUser creates or changes a user. A new password ends the user's logins.
func (s *Service) SetUser(ctx context.Context, change UserChange) error {
	var hash []byte
	if change.Password != nil && *change.Password != "" {
		if err := checkPassword(*change.Password); err != nil {
			return err
		}
		hash = s.logins.hash(*change.Password)
	}
	return s.change(ctx, func() (changes []events.Payload, err error) {
		was, exists := s.state.Users[change.Name]
		if err := change.Seen.Check("user", change.Name, was.Version, was.Change); err != nil {
			return nil, err
		}
		if err := checkNew("user", change.Name, len(s.state.Users)); err != nil && !exists {
			return nil, err
		}
		user := events.UserSet{Name: change.Name, Roles: was.Event.Roles, Secret: was.Event.Secret}
		if change.Roles != nil {
			user.Roles = slices.Compact(slices.Sorted(slices.Values(change.Roles)))
		}
		for _, role := range user.Roles {
			if _, exists := s.role(role); !exists {
				return nil, fmt.Errorf("%w role %.70q: \"holdfast access roles\" lists them", ErrInvalid, role)
			}
		}
		if change.Password != nil {
			user.Secret = ""
			changes = s.revocations(func(token events.TokenIssued) bool { return token.User == user.Name && token.Login })
		}
		if hash != nil {
			user.Secret = "password-" + rand.Text()
			err = s.secrets.Write(user.Secret, hash)
		}
		return append(changes, &user), err
	})
}

// DeleteUser removes a user, and the user's tokens.
func (s *Service) DeleteUser(ctx context.Context, name string) error {
	return s.change(ctx, func() ([]events.Payload, error) {
		if _, exists := s.state.Users[name]; !exists {
			return nil, fmt.Errorf("user %q %w", name, ErrNotFound)
		}
		return []events.Payload{&events.UserDeleted{Name: name}}, nil
	})
}

// Roles lists the roles that were made here, by name.
func (s *Service) Roles() []projections.Made[events.RoleSet] {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return sorted(s.state.Roles)
}

func builtIn(name string) (Role, bool) {
	for _, role := range BuiltInRoles() {
		if role.Name == name {
			return role, true
		}
	}
	return Role{}, false
}

func (s *Service) role(name string) (Role, bool) {
	made, exists := s.state.Roles[name]
	if !exists {
		return builtIn(name)
	}
	role := Role{Name: name, Profiles: made.Event.Profiles}
	for _, permission := range made.Event.Permissions {
		role.Permissions = append(role.Permissions, Permission(permission))
	}
	return role, true
}

// SetRole creates or replaces a role.
func (s *Service) SetRole(ctx context.Context, role events.RoleSet, seen revision.Seen) error {
	if _, is := builtIn(role.Name); is {
		return fmt.Errorf("role %q %w: it is built in", role.Name, ErrConflict)
	}
	for _, permission := range role.Permissions {
		if !slices.Contains(Permissions(), Permission(permission)) {
			return fmt.Errorf("%w permission %.70q: use some of %v", ErrInvalid, permission, Permissions())
		}
	}
	for _, profile := range role.Profiles {
		if profile != Everywhere && (strings.ContainsAny(profile, "*,") || config.CheckDatasetName(profile) != nil) {
			return fmt.Errorf("%w profile %.70q: give a profile's whole name, or %q alone", ErrInvalid, profile, Everywhere)
		}
	}
	if slices.Contains(role.Permissions, string(Manage)) && !slices.Contains(role.Profiles, Everywhere) {
		return fmt.Errorf("%w role: permission %q is for the whole host, so its profile must be %q", ErrInvalid, Manage, Everywhere)
	}
	return s.change(ctx, func() ([]events.Payload, error) {
		was, exists := s.state.Roles[role.Name]
		if err := seen.Check("role", role.Name, was.Version, was.Change); err != nil || exists {
			return []events.Payload{&role}, err
		}
		return []events.Payload{&role}, checkNew("role", role.Name, len(s.state.Roles))
	})
}

// DeleteRole removes a role that no user has.
func (s *Service) DeleteRole(ctx context.Context, name string) error {
	if _, is := builtIn(name); is {
		return fmt.Errorf("role %q %w: it is built in", name, ErrConflict)
	}
	return s.change(ctx, func() ([]events.Payload, error) {
		if _, exists := s.state.Roles[name]; !exists {
			return nil, fmt.Errorf("role %q %w", name, ErrNotFound)
		}
		for _, user := range sorted(s.state.Users) {
			if slices.Contains(user.Event.Roles, name) {
				return nil, fmt.Errorf("role %q %w: user %q has it", name, ErrConflict, user.Event.Name)
			}
		}
		return []events.Payload{&events.RoleDeleted{Name: name}}, nil
	})
}
