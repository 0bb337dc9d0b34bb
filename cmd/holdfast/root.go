package main

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/client"
)

// app is what all commands share: the global flags, and the output.
type app struct {
	flags config.Flags
	json  bool
	// parsed says that the command line was understood, so that an error is no longer one of usage.
	parsed bool
	out    *bufio.Writer
}

func newApp() *app {
	return &app{flags: config.Flags{CheckExclude: checkExclude}, out: bufio.NewWriterSize(os.Stdout, 64<<10)}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "holdfast",
		Short: "Holdfast protects a Linux file server",
		Long: `Holdfast protects a Linux file server.

A snapshot is NAME@N, NAME@latest, or NAME@2027-03-10 for the last of that day.
Exit status: 0 done; 1 failed; 2 wrong usage or configuration; 3 done, but some files could not be read.`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentPreRunE = refuseEmptyFlags
	flags := root.PersistentFlags()
	flags.StringVar(&a.flags.Config, "config", "", "read the settings from `FILE` (HOLDFAST_CONFIG)")
	flags.StringVar(&a.flags.State, "state", "", "keep the journal and the cache in `DIR` (HOLDFAST_STATE)")
	flags.StringVar(&a.flags.Store, "store", "", "keep the snapshots in `DIR` (default: store/ in the state directory)")
	flags.BoolVar(&a.json, "json", false, "print one JSON object a line")
	root.AddCommand(a.backup(), a.snapshots(), a.diff(), a.ls(), a.cat(), a.export(), a.restore(), a.verify(), a.jobs(), a.version())
	refuseUnknownTopics(root)
	return root
}

// action is the body of a command that has a host.
type action func(ctx context.Context, c *client.Client, args []string) error

// with makes a command's RunE from an action, and the least that its host must be able to do.
func (a *app) with(purpose host.Purpose, act action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		return a.connected(command.Context(), purpose, func(ctx context.Context, c *client.Client) error { return act(ctx, c, args) })
	}
}

func (a *app) connected(ctx context.Context, purpose host.Purpose, act func(context.Context, *client.Client) error) error {
	a.parsed = true
	settings, err := config.Load(a.flags)
	if err != nil {
		return err
	}
	c, err := client.Connect(ctx, host.Options{Config: settings, Purpose: purpose, Version: version, Log: slog.New(plainLog{})})
	if err != nil {
		return err
	}
	err = act(ctx, c)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	}
	// The result comes out first: the host may have other commands' jobs to finish.
	flushErr := a.out.Flush()
	if closeErr := c.Close(ctx); closeErr != nil {
		note("warning: %v", closeErr)
	}
	if err == nil {
		return flushErr
	}
	return err
}
