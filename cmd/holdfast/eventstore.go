package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/replay"
)

// elsewhere names a journal that is not this host's own: an export, or a copy in EventStoreDB.
type elsewhere struct{ from, host, passwordFile string }

func (e *elsewhere) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&e.from, "from", "", "read `SOURCE`: an esdb:// URL, or a file from \"events --json\"; - is stdin")
	flags.StringVar(&e.host, "host", "", "read the copy that the host `NAME` made in EventStoreDB (default: host.name)")
	flags.StringVar(&e.passwordFile, "password-file", "", "read the password of the URL's user from `FILE`")
}

func (e *elsewhere) check() error {
	// Taken for a file's name, a mistyped URL would be repeated in the error, password and all.
	if strings.HasPrefix(e.from, "esdb:") && !config.IsEventStoreURL(e.from) {
		return usageError("--from takes a URL that begins with esdb://")
	}
	if !config.IsEventStoreURL(e.from) && (e.host != "" || e.passwordFile != "") {
		return usageError("--host and --password-file go with --from esdb://...")
	}
	return nil
}

// open returns a source that reaches back to until, if it can.
func (e *elsewhere) open(ctx context.Context, flags config.Flags, until replay.Until) (events.Source, error) {
	if !config.IsEventStoreURL(e.from) {
		return replay.OpenFile(e.from)
	}
	server := config.EventStore{PasswordFile: e.passwordFile}
	if err := server.URL.UnmarshalText([]byte(e.from)); err != nil {
		return nil, usageError("--from %w", err)
	}
	settings, err := config.Load(flags)
	if err != nil {
		return nil, err
	}
	// Every user of the machine can see arguments, so the file's credentials are lent, though only to their own server.
	if own := settings.EventStore; own != nil && own.URL.String() == e.from && e.passwordFile == "" {
		server = *own
	}
	if err := eventstore.Check(server); err != nil {
		return nil, usageError("--from: %w", err)
	}
	client := eventstore.NewClient(server)
	opened, err := eventstore.OpenCopy(ctx, client, cmp.Or(e.host, settings.Host.Name))
	if err == nil {
		err = opened.Rewind(until.Position, until.Time)
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	return opened, nil
}

func eventStoreText(copied *api.EventStore) string {
	text := fmt.Sprintf("%s, %s behind at %s", copied.State, count(copied.Lag, "event", "events"), copied.URL)
	if copied.GapLast > 0 {
		text += fmt.Sprintf("; positions %d to %d were given up for a new base", copied.GapFirst, copied.GapLast)
	}
	// Why it is blocked is told among the things that need a person.
	if copied.State == string(eventstore.Waiting) {
		text += ": " + copied.Error
	}
	return text
}
