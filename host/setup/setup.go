// Package setup is "holdfast init": a first configuration file, and a first administrator.
//
// It only adds what is missing. No file is replaced and no user is changed, so it can be run again after any failure.
package setup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

const adminRole = "admin"

// Wish is what the host is to have, beside the locations in the global flags.
type Wish struct {
	// Directories are absolute, and each becomes a dataset.
	Directories   []string
	Listen        string
	Administrator string
	// Password is called only if an administrator is made. If it is nil or returns nothing, one is made up.
	Password func() (string, error)
	// Options are those of a host that is started for the purpose, but for its settings.
	Options host.Options
}

// Run sets a host up. Once there is a file, the result says so, even beside an error.
func Run(ctx context.Context, flags config.Flags, wish Wish) (api.Setup, error) {
	settings, written, err := ensureFile(flags, wish)
	if err != nil {
		return api.Setup{}, err
	}
	done := api.Setup{Config: api.Bytes(settings.File), ConfigWritten: written, Store: api.Bytes(settings.Store)}
	if written {
		done.Notes = consequences(settings)
	}
	// Users belong to the state alone, and a daemon that was started before there was a file has another store.
	if wish.Options.Config, err = config.LoadText(config.Flags{State: settings.State}, "", nil); err != nil {
		return done, err
	}
	if !host.HasDaemon(settings.State) {
		wish.Options.Config = settings
	}
	if err := wish.ensureAdministrator(ctx, &done); err != nil {
		return done, err
	}
	done.Next = wish.nextSteps(ctx, settings, written)
	return done, nil
}

func (w Wish) ensureAdministrator(ctx context.Context, done *api.Setup) error {
	var users []api.User
	if err := w.connected(ctx, host.ReadJournal, func(c *client.Client) (err error) {
		users, err = c.Users(ctx)
		return err
	}); err != nil {
		return err
	}
	if i := slices.IndexFunc(users, func(u api.User) bool { return slices.Contains(u.Roles, adminRole) }); i >= 0 {
		done.Administrator = users[i].User
		return nil
	}
	if slices.ContainsFunc(users, func(u api.User) bool { return u.User == w.Administrator }) {
		return fmt.Errorf("the user %q exists, and is no administrator; choose another name with --admin", w.Administrator)
	}
	// No host is running meanwhile, which would hold the journal while somebody types.
	var password, madeUp string
	if w.Password != nil {
		var err error
		if password, err = w.Password(); err != nil {
			return err
		}
	}
	if password == "" {
		madeUp = strings.ToLower(rand.Text())
		password = madeUp
	}
	return w.connected(ctx, host.Manage, func(c *client.Client) error {
		if _, err := c.SetUser(ctx, w.Administrator, api.UserRequest{Roles: []string{adminRole}, Password: &password}); err != nil {
			return fmt.Errorf("make the administrator: %w", err)
		}
		done.Administrator, done.AdministratorMade, done.Password = w.Administrator, true, madeUp
		return nil
	})
}

// connected does not fail an act that was done: the result may hold the only copy of a password.
func (w Wish) connected(ctx context.Context, purpose host.Purpose, act func(*client.Client) error) error {
	w.Options.Purpose = purpose
	c, err := client.Connect(ctx, w.Options)
	if err != nil {
		return err
	}
	err = act(c)
	closeErr := c.Close(ctx)
	if err != nil {
		return errors.Join(err, closeErr)
	}
	if closeErr != nil {
		w.Options.Log.Warn("warning", "error", closeErr)
	}
	return nil
}
