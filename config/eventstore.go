package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// DefaultBacklog is the backlog of an EventStore that states none.
const DefaultBacklog = 500_000

// EventStore says where the daemon copies its journal.
type EventStore struct {
	URL          EventStoreURL `json:"url" required:"true" doc:"The server, as an esdb:// or esdb+discover:// connection string."`
	PasswordFile string        `json:"password_file,omitempty" check:"path" doc:"Holds the password of the URL's user; it is read at each connection."`
	Backlog      int           `json:"backlog,omitempty" minimum:"100" maximum:"2000000000" unset:"500000" doc:"How many events may wait for the server before they are given up for a new base."`
	TakeOver     string        `json:"take_over,omitempty" doc:"Lets this host go on in a stream that another has written, if that ends with the record of this id."`
}

// An EventStoreURL is a connection string. It prints and encodes without its credentials.
type EventStoreURL string

// IsEventStoreURL tells what is meant as a connection string, right or wrong, from the name of a file.
func IsEventStoreURL(text string) bool { return schemePrefix.MatchString(text) }

var (
	schemePrefix = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+]*://`)
	serverName   = regexp.MustCompile(`^[A-Za-z0-9._-]+(?::([0-9]+))?$`)

	// The client only warns of an option that it does not know, and so would take a mistyped tlsCaFile for none.
	eventStoreOptions = []string{
		"tls", "tlsVerifyCert", "tlsCaFile", "userCertFile", "userKeyFile", "nodePreference", "maxDiscoverAttempts",
		"discoveryInterval", "gossipTimeout", "keepAliveInterval", "keepAliveTimeout", "defaultDeadline",
	}
)

// UnmarshalText repeats no part of the text in its errors: in a malformed URL, any part may be the password.
func (u *EventStoreURL) UnmarshalText(text []byte) error {
	given := EventStoreURL(text)
	scheme, credentials, rest := given.split()
	if scheme != "esdb" && scheme != "esdb+discover" {
		return errors.New("is not a URL that begins with esdb:// or esdb+discover://, which also reach KurrentDB")
	}
	user, _ := given.Credentials()
	if _, err := url.PathUnescape(credentials); credentials != "" && (user == "" || err != nil) {
		return errors.New("has credentials that cannot be read; write USER:PASSWORD@, with %25 for a percent sign")
	}
	servers, query, _ := strings.Cut(rest, "?")
	if err := cmp.Or(checkServers(strings.TrimSuffix(servers, "/")), checkEventStoreOptions(query)); err != nil {
		return err
	}
	*u = given
	return nil
}

// split ends the credentials at the last @, so a password may hold a slash or a question mark as it is.
func (u EventStoreURL) split() (scheme, credentials, rest string) {
	scheme, rest, _ = strings.Cut(string(u), "://")
	at := strings.LastIndex(rest, "@")
	return scheme, rest[:max(at, 0)], rest[at+1:]
}

func checkServers(servers string) error {
	for server := range strings.SplitSeq(servers, ",") {
		match := serverName.FindStringSubmatch(server)
		if match == nil {
			return errors.New("does not name its servers as HOST or HOST:PORT, with commas between; an IPv6 address needs a host name")
		}
		if port, err := strconv.ParseUint(match[1], 10, 16); match[1] != "" && (err != nil || port == 0) {
			return errors.New("has a port that is not from 1 to 65535")
		}
	}
	return nil
}

func checkEventStoreOptions(query string) error {
	options, err := url.ParseQuery(query)
	known := err == nil
	for key := range options {
		known = known && slices.ContainsFunc(eventStoreOptions, func(option string) bool { return strings.EqualFold(option, key) })
	}
	if !known {
		return fmt.Errorf("has an option that is not one of %s", strings.Join(eventStoreOptions, ", "))
	}
	return nil
}

// String returns the URL without its credentials.
func (u EventStoreURL) String() string {
	scheme, _, rest := u.split()
	return scheme + "://" + rest
}

// GoString returns what String does.
func (u EventStoreURL) GoString() string { return u.String() }

// MarshalText returns what String does.
func (u EventStoreURL) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// Credentials returns the user and the password, either of which may be empty.
func (u EventStoreURL) Credentials() (user, password string) {
	_, credentials, _ := u.split()
	user, password, _ = strings.Cut(credentials, ":")
	user, _ = url.PathUnescape(user) // UnmarshalText has checked both
	password, _ = url.PathUnescape(password)
	return user, password
}

// checkEventStore also fills in the default.
func checkEventStore(e *EventStore, r *report) {
	if e == nil || e.URL == "" {
		return
	}
	e.Backlog = cmp.Or(e.Backlog, DefaultBacklog)
	switch user, password := e.URL.Credentials(); {
	case e.PasswordFile != "" && (user == "" || password != ""):
		r.at("eventstore.url", errors.New("needs a user and no password, beside a password_file"))
	case e.PasswordFile == "" && user != "" && password == "":
		r.at("eventstore.url", errors.New("has a user and no password; add one, or a password_file"))
	}
}
