package access_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/holdfast/holdfast/actors/entity"
	"github.com/holdfast/holdfast/actors/ledger"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/secret"
	"github.com/holdfast/holdfast/simulations/testbed"
)

const password = "long enough"

var must = testbed.Check

// newService has the user "u", and a clock that only the test moves.
func newService(t *testing.T) (*access.Service, *time.Time) {
	t.Helper()
	journal, err := events.OpenMemory()
	must(t, err)
	ledgers, now := ledger.New(entity.NewRuntime(journal, entity.Environment{})), new(time.Unix(1_800_000_000, 0))
	t.Cleanup(func() { must(t, errors.Join(ledgers.Close(context.WithoutCancel(t.Context())), journal.Close())) })
	service, err := access.New(journal, ledgers, secret.In(t.TempDir()), func() time.Time { return *now })
	must(t, err)
	must(t, service.SetUser(t.Context(), access.UserChange{Name: "u", Password: new(password)}))
	return service, now
}

func TestLoginsAreRationedByAddressAndByName(t *testing.T) {
	service, now := newService(t)
	attempt := func(want error, name, password, from string) {
		t.Helper()
		if _, _, err := service.Login(t.Context(), name, password, netip.MustParseAddr(from)); !errors.Is(err, want) {
			t.Fatalf("%s from %s: %v, want %v", name, from, err, want)
		}
	}
	for network := range 3 {
		for machine := range 10 {
			attempt(access.ErrUnknown, "u", "a wrong one", fmt.Sprintf("2001:db8:%d::%d", network, machine))
		}
		attempt(access.ErrTooMany, "other", password, fmt.Sprintf("2001:db8:%d::ffff", network))
	}
	attempt(access.ErrTooMany, "u", password, "192.0.2.1")
	attempt(access.ErrUnknown, "other", password, "192.0.2.1")
	*now = now.Add(time.Minute)
	attempt(nil, "u", password, "2001:db8::1")
}

func TestLoginsExpireAndTheOldestMakesRoom(t *testing.T) {
	service, now := newService(t)
	lasting, err := service.Issue(t.Context(), events.TokenIssued{User: "u"})
	must(t, err)
	isGood := func(token access.Token) bool {
		_, err := service.Authenticate(token.Text())
		return err == nil
	}
	var logins []access.Token
	for range access.LoginsPerUserMax + 1 {
		*now = now.Add(time.Second)
		token, err := service.Issue(t.Context(), events.TokenIssued{User: "u", Login: true, Expires: now.Add(access.LoginLifetime)})
		must(t, err)
		logins = append(logins, token)
	}
	if isGood(logins[0]) || !isGood(logins[1]) {
		t.Error("want only the oldest login to have ended")
	}
	*now = now.Add(access.LoginLifetime)
	if isGood(logins[len(logins)-1]) || !isGood(lasting) {
		t.Error("want only the logins to have expired")
	}
}

func TestARevocationHoldsThoughItsCallerHasHungUp(t *testing.T) {
	service, _ := newService(t)
	token, err := service.Issue(t.Context(), events.TokenIssued{User: "u"})
	must(t, err)
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	must(t, service.Revoke(gone, token.ID))
	if _, err := service.Authenticate(token.Text()); !errors.Is(err, access.ErrUnknown) {
		t.Errorf("the token: %v", err)
	}
}

func TestARoleThatCannotMeanWhatItSaysIsRefused(t *testing.T) {
	service, _ := newService(t)
	for _, grant := range [][2]string{{"view", "fin*"}, {"view", ""}, {"view", "a,b"}, {"write", "*"}, {"access", "finance"}} {
		role := events.RoleSet{Name: "r", Permissions: grant[:1], Profiles: grant[1:]}
		if err := service.SetRole(t.Context(), role, ""); !errors.Is(err, access.ErrInvalid) {
			t.Errorf("%q: %v", grant, err)
		}
	}
}

func FuzzParseToken(f *testing.F) {
	for _, seed := range []string{"hf_0123456789abcdef_SECRET_ab12", "hf___", "hf_a_b_c_d", "hf_a_b_c\r\nHost: x", "hf_\xff_b_c", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		token, ok := access.ParseToken(text)
		if !ok && token != (access.Token{}) || ok && token.Text() != text {
			t.Fatalf("%q became %q, %v", text, token, ok)
		}
		// What is accepted goes into a header.
		for _, b := range []byte(token.Text()) {
			if b <= ' ' || b > '~' {
				t.Fatalf("%q was accepted", text)
			}
		}
	})
}
