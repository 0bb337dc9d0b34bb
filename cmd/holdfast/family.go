package main

import (
	"context"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

// show makes a command's RunE that fetches something and then prints it. It lets go of the host in between, so that a
// pager does not keep the journal from other commands.
func show[T any](a *app, purpose host.Purpose, fetch func(context.Context, *client.Client, []string) (T, error), printer func(T) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		var fetched T
		if err := a.connected(command.Context(), purpose, func(ctx context.Context, c *client.Client) (err error) {
			fetched, err = fetch(ctx, c, args)
			return err
		}); err != nil {
			return err
		}
		return printer(fetched)
	}
}

// family makes a command that lists things, by itself or as "list", and has other commands about them. What its summary
// has before a semicolon is that of "list".
func family[T any](a *app, name, short string, list func(*client.Client, context.Context) ([]T, error), printer func([]T) error, others ...*cobra.Command) *cobra.Command {
	run := show(a, host.ReadJournal, func(ctx context.Context, c *client.Client, _ []string) ([]T, error) { return list(c, ctx) }, printer)
	command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: run}
	listing, _, _ := strings.Cut(short, ";")
	command.AddCommand(&cobra.Command{Use: "list", Short: listing, Args: exactly(), RunE: run})
	command.AddCommand(others...)
	return command
}

// untilNotStale has a command that amends a definition read it again, if another has changed it in between.
func untilNotStale[T any](amend func(context.Context, *client.Client, []string) (T, error)) func(context.Context, *client.Client, []string) (T, error) {
	const attemptsMax = 100
	return func(ctx context.Context, c *client.Client, args []string) (amended T, err error) {
		for range attemptsMax {
			if amended, err = amend(ctx, c, args); !client.HasStatus(err, http.StatusPreconditionFailed) {
				break
			}
		}
		return amended, err
	}
}

// one adapts a printer of lists to a single item.
func one[T any](printer func([]T) error) func(T) error {
	return func(item T) error { return printer([]T{item}) }
}

// deletion makes a command that removes one thing by its name.
func (a *app) deletion(verb, argument, short, done string, remove func(*client.Client, context.Context, string) (api.Deleted, error)) *cobra.Command {
	return &cobra.Command{
		Use: verb + " " + argument, Short: short, Args: exactly(argument), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: show(a, host.Manage, func(ctx context.Context, c *client.Client, args []string) (api.Deleted, error) {
			return remove(c, ctx, args[0])
		}, func(deleted api.Deleted) error {
			return emit(a, deleted, func() string { return deleted.Deleted + " " + done })
		}),
	}
}
