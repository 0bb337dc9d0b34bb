package config_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/config"
)

func TestEventStoreURLKeepsItsCredentialsToItself(t *testing.T) {
	for text, want := range map[string][3]string{
		"esdb://db":                                   {"esdb://db", "", ""},
		"esdb://me@db:2113/?TLS=false":                {"esdb://db:2113/?TLS=false", "me", ""},
		"esdb://me:s3cret@a:1,b:2":                    {"esdb://a:1,b:2", "me", "s3cret"},
		"esdb+discover://me:1/s3cret?#@:%25@db?tls=1": {"esdb+discover://db?tls=1", "me", "1/s3cret?#@:%"},
	} {
		var settings config.EventStore
		if err := settings.URL.UnmarshalText([]byte(text)); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		user, password := settings.URL.Credentials()
		if got := [3]string{settings.URL.String(), user, password}; got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
		encoded, err := json.Marshal(settings)
		if shown := fmt.Sprintf("%v %+v %#v %s", settings, settings, settings, encoded); err != nil || strings.Contains(shown, "s3cret") {
			t.Errorf("%s: %v", shown, err)
		}
	}
}

func TestEventStoreURLIsRefusedWithoutBeingRepeated(t *testing.T) {
	for text, want := range map[string]string{
		"kurrentdb://me:s3cret@db":         "esdb://",
		"me:s3cret@db":                     "esdb://",
		"esdb://me:s3cret":                 "HOST:PORT",
		"esdb://me:s3cret@":                "HOST:PORT",
		"esdb://me:s3cret@[::1]:2113":      "IPv6",
		"esdb://me:s3cret@db:70000":        "65535",
		"esdb://me:s3cret%@db":             "%25",
		"esdb://:s3cret@db":                "USER:PASSWORD",
		"esdb://db?password=s3cret":        "tlsCaFile",
		"esdb://me:s3cret@db?tlsCa=/a.pem": "tlsCaFile",
	} {
		err := new(config.EventStoreURL).UnmarshalText([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestEventStoreSettingsShowNoPassword(t *testing.T) {
	load := func(text string) (*config.Config, error) {
		return config.LoadText(config.Flags{State: "/state"}, "f", []byte(text))
	}
	settings, err := load("eventstore: {url: esdb://me:s3cret@db}")
	if err != nil {
		t.Fatal(err)
	}
	shown := fmt.Sprintf("%s", settings.Explain())
	if _, password := settings.EventStore.URL.Credentials(); password != "s3cret" || settings.EventStore.Backlog != config.DefaultBacklog ||
		!strings.Contains(shown, "esdb://db") || strings.Contains(shown, "s3cret") {
		t.Error(shown)
	}
	for text, want := range map[string]string{
		"eventstore: esdb://me:s3cret@db":                           "a URL",
		"eventstore: {url:esdb://me:s3cret@db}":                     "unknown key",
		"eventstore: {url: esdb://me:a,s3cret@db}":                  "unknown key",
		"eventstore: {url: esdb://me:s3cret@db?tls=false}":          "quotes",
		"eventstore: {url: esdb://me:s3cret@db, password_file: /p}": "no password",
		"eventstore: {url: esdb://me@db}":                           "password_file",
		"eventstore: {url: esdb://db, backlog: 5}":                  "from 100",
		"eventstore: {}": "url: is missing",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzEventStoreURL(f *testing.F) {
	f.Add("esdb://me:s3cret@a:1,b:2?tls=false")
	f.Fuzz(func(t *testing.T, text string) {
		var first, second config.EventStoreURL
		if first.UnmarshalText([]byte(text)) != nil {
			return
		}
		err := second.UnmarshalText([]byte(first.String()))
		if user, _ := second.Credentials(); err != nil || user != "" || second.String() != first.String() {
			t.Fatalf("%q prints as %q, which reads as %q with the user %q: %v", text, first, second, user, err)
		}
	})
}
