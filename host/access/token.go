package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
)

// Token is a token as its holder has it: hf_ID_SECRET_PIN. The pin identifies the key of the host that issued it, so
// that the token alone is enough to recognise a host with a self-signed certificate.
type Token struct{ ID, Secret, Pin string }

const tokenPrefix = "hf"

// Text returns the token for its holder.
func (t Token) Text() string { return strings.Join([]string{tokenPrefix, t.ID, t.Secret, t.Pin}, "_") }

// ParseToken undoes Text.
func ParseToken(text string) (token Token, ok bool) {
	parts := strings.SplitN(text, "_", 5)
	if len(parts) != 4 || parts[0] != tokenPrefix || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return token, false
	}
	return Token{parts[1], parts[2], parts[3]}, true
}

// hash needs no salt and no cost: the secret is 128 random bits.
func (t Token) hash() []byte { return fmt.Appendf(nil, "%x", sha256.Sum256([]byte(t.Secret))) }

func tokenSecret(id string) string { return "token-" + id }

func (s *Service) hasExpired(token events.TokenIssued) bool {
	return !token.Expires.IsZero() && !s.now().Before(token.Expires)
}

// Authenticate returns who holds a token.
func (s *Service) Authenticate(text string) (Principal, error) {
	token, _ := ParseToken(text)
	s.mu.RLock()
	defer s.mu.RUnlock()
	issued, exists := s.state.Tokens[token.ID]
	if !exists || s.hasExpired(issued.Event) {
		return Principal{}, ErrUnknown
	}
	if hash, err := s.secrets.Read(tokenSecret(token.ID)); err != nil || subtle.ConstantTimeCompare(hash, token.hash()) != 1 {
		return Principal{}, ErrUnknown
	}
	principal := Principal{Name: issued.Event.User, Token: token.ID}
	for _, name := range s.state.Users[principal.Name].Event.Roles {
		if role, exists := s.role(name); exists {
			principal.Roles = append(principal.Roles, role)
		}
	}
	return principal, nil
}

// Tokens lists the tokens that are good, by id.
func (s *Service) Tokens() []projections.Made[events.TokenIssued] {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.DeleteFunc(sorted(s.state.Tokens), func(t projections.Made[events.TokenIssued]) bool { return s.hasExpired(t.Event) })
}

// Issue makes a token as described, and gives it its id.
func (s *Service) Issue(ctx context.Context, described events.TokenIssued) (Token, error) {
	return s.issue(ctx, described, func(events.UserSet) error { return nil })
}

func (s *Service) issue(ctx context.Context, described events.TokenIssued, check func(events.UserSet) error) (token Token, err error) {
	if described.ID, err = job.NewID(rand.Reader); err != nil {
		return token, err
	}
	token = Token{ID: described.ID, Secret: rand.Text()}
	return token, s.change(ctx, func() ([]events.Payload, error) {
		user, exists := s.state.Users[described.User]
		if err := check(user.Event); err != nil {
			return nil, err
		}
		if !exists {
			return nil, fmt.Errorf("user %q %w", described.User, ErrNotFound)
		}
		surplus := s.surplusLogin(described)
		ended := s.revocations(func(token events.TokenIssued) bool { return s.hasExpired(token) || token.ID == surplus })
		if err := checkNew("token", token.ID, len(s.state.Tokens)-len(ended)); err != nil {
			return nil, err
		}
		return append(ended, &described), s.secrets.Write(tokenSecret(token.ID), token.hash())
	})
}

// surplusLogin returns the id of the login that must make room for a new token, if any.
func (s *Service) surplusLogin(added events.TokenIssued) string {
	var logins []events.TokenIssued
	for _, token := range s.state.Tokens {
		if added.Login && token.Event.Login && token.Event.User == added.User {
			logins = append(logins, token.Event)
		}
	}
	if len(logins) < LoginsPerUserMax {
		return ""
	}
	return slices.MinFunc(logins, func(a, b events.TokenIssued) int { return a.Expires.Compare(b.Expires) }).ID
}

func (s *Service) revocations(applies func(events.TokenIssued) bool) (changes []events.Payload) {
	for _, token := range sorted(s.state.Tokens) {
		if applies(token.Event) {
			changes = append(changes, &events.TokenRevoked{ID: token.Event.ID})
		}
	}
	return changes
}

// Revoke ends a token.
func (s *Service) Revoke(ctx context.Context, id string) error {
	return s.change(ctx, func() ([]events.Payload, error) {
		if _, exists := s.state.Tokens[id]; !exists {
			// The id is not repeated: somebody may have given the whole token.
			return nil, fmt.Errorf("a token with that id %w; \"holdfast access tokens\" lists them", ErrNotFound)
		}
		return []events.Payload{&events.TokenRevoked{ID: id}}, nil
	})
}
