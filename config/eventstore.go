package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// DefaultBacklog is the backlog of an EventStore that states none.
const DefaultBacklog = 1_000_000

// EventStore says where the daemon copies its journal.
type EventStore struct {
	URL EventStoreURL `json:"url" required:"true"`
	// PasswordFile holds the password of the URL's user.
	PasswordFile string `json:"password_file,omitempty" check:"path"`
	// Backlog is how many events the journal keeps for a server that is away.
	Backlog int `json:"backlog,omitempty" minimum:"100" maximum:"2000000000"`
	// TakeOver lets this host go on in a stream that another has written, provided that it ends with the record of this id.
	TakeOver string `json:"take_over,omitempty"`
}

// An EventStoreURL is a connection string. It prints and encodes without its credentials.
type EventStoreURL struct {
	address string
	// A pointer, so that not even %#v shows them.
	user *url.Userinfo
}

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
	scheme, rest, _ := strings.Cut(string(text), "://")
	if scheme != "esdb" && scheme != "esdb+discover" {
		return errors.New("is not a URL that begins with esdb:// or esdb+discover://, which also reach KurrentDB")
	}
	var user *url.Userinfo
	// The last @ ends the credentials, so a password may hold a slash or a question mark as it is.
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		escapedName, escapedPassword, _ := strings.Cut(rest[:at], ":")
		name, nameErr := url.PathUnescape(escapedName)
		password, passwordErr := url.PathUnescape(escapedPassword)
		if name == "" || nameErr != nil || passwordErr != nil {
			return errors.New("has credentials that cannot be read; write USER:PASSWORD@, with %25 for a percent sign")
		}
		user, rest = url.UserPassword(name, password), rest[at+1:]
	}
	servers, query, _ := strings.Cut(rest, "?")
	if err := errors.Join(checkServers(strings.TrimSuffix(servers, "/")), checkEventStoreOptions(query)); err != nil {
		return err
	}
	*u = EventStoreURL{address: scheme + "://" + rest, user: user}
	return nil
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
func (u EventStoreURL) String() string { return u.address }

// MarshalText returns what String does.
func (u EventStoreURL) MarshalText() ([]byte, error) { return []byte(u.address), nil }

// Credentials returns the user and the password, either of which may be empty.
func (u EventStoreURL) Credentials() (user, password string) {
	password, _ = u.user.Password()
	return u.user.Username(), password
}
