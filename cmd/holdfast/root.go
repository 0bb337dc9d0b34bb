package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/storage/exclude"
)

// app is what all commands share: the global flags, and the output.
type app struct {
	flags config.Flags
	json  bool
	// The daemon to use in place of this machine's host.
	server, tokenFile, caFile string
	// fromVault is the vault that a command reads in place of the store.
	fromVault string
	// on is the satellite that the command is for.
	on string
	// anonymous says that the command logs in, and so needs no token.
	anonymous bool
	// parsed says that the command line was understood, so that an error is no longer one of usage.
	parsed bool
	out    *bufio.Writer
}

func newApp() *app {
	return &app{flags: config.Flags{CheckExclude: exclude.Check}, out: bufio.NewWriterSize(os.Stdout, 64<<10)}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "holdfast",
		Short: "Holdfast protects a Linux file server",
		Long: `Holdfast protects a Linux file server. "holdfast backup DIR" takes a snapshot, and "holdfast init DIR" sets up schedules.

A SNAPSHOT is NAME@N, NAME@latest, or NAME@2027-03-10 for the last of that local day. A PATH is relative to the dataset,
or absolute; put -- before one that begins with a dash.

Exit status: 0 done; 1 failed; 2 wrong usage or configuration; 3 done, but some files could not be read.`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentPreRunE = func(command *cobra.Command, args []string) error {
		a.flags.CAFile = a.caFile
		return refuseEmptyFlags(command, args)
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.flags.Config, "config", "", "read the settings from `FILE` (HOLDFAST_CONFIG)")
	flags.StringVar(&a.flags.State, "state", "", "keep the journal and the cache in `DIR` (HOLDFAST_STATE)")
	flags.StringVar(&a.flags.Store, "store", "", "keep the snapshots in `LOCATION`: a directory or s3://BUCKET/PREFIX (default: store/ in the state directory)")
	flags.StringVar(&a.flags.KeyFile, "key-file", "", "open or create the store with the key in `FILE`; none sets key_file aside")
	flags.StringVar(&a.flags.CredentialsFile, "credentials-file", "", "reach a store in S3 with the credentials in `FILE`")
	flags.BoolVar(&a.json, "json", false, "print one JSON object a line")
	flags.StringVar(&a.server, "server", os.Getenv("HOLDFAST_SERVER"), "use the daemon at `URL` (HOLDFAST_SERVER)")
	flags.StringVar(&a.tokenFile, "token-file", os.Getenv("HOLDFAST_TOKEN_FILE"), "show the server the token in `FILE` (HOLDFAST_TOKEN_FILE)")
	flags.StringVar(&a.caFile, "ca-file", os.Getenv("HOLDFAST_CA_FILE"), "also trust a server with a certificate from `FILE` (HOLDFAST_CA_FILE)")
	flags.StringVar(&a.on, "on", "", "have the server run the command on its satellite `HOST`")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Setting up:", []*cobra.Command{a.init(), a.doctor()}},
		{"Snapshots:", []*cobra.Command{a.backup(), a.snapshots(), a.diff(), a.ls(), a.cat(), a.export(), a.restore(), a.verify()}},
		{"Search:", []*cobra.Command{a.find(), a.du(), a.history(), a.index()}},
		{"Retention:", []*cobra.Command{a.prune(), a.forget(), a.hold(), a.release()}},
		{"Applications:", []*cobra.Command{a.discover(), a.quiesce(), a.unquiesce(), a.agent()}},
		{"Vaults:", []*cobra.Command{a.vault(), a.recover()}},
		{"The daemon:", []*cobra.Command{a.serve(), a.status(), a.wait(), a.jobs(), a.schedules()}},
		{"Several hosts:", append(a.hostCommands(), a.replica())},
		{"Storage policies:", []*cobra.Command{a.provision(), a.policies()}},
		{"Settings:", []*cobra.Command{a.datasets(), a.profiles(), a.config(), a.access(), a.key()}},
		{"The journal:", []*cobra.Command{a.events(), a.replay()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.version())
	a.addVaultFlags(root)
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
	c, err := a.addressed(ctx, purpose)
	if err != nil {
		return err
	}
	noteOtherVersion(c)
	c.ReadFrom(a.fromVault)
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

func (a *app) hostOptions(settings *config.Config) host.Options {
	return host.Options{Config: settings, Version: version, Log: slog.New(plainLog{})}
}

func (a *app) connect(ctx context.Context, purpose host.Purpose) (*client.Client, error) {
	if a.server != "" {
		return a.connectRemote(ctx)
	}
	settings, broken := config.Load(a.flags)
	options := a.hostOptions(settings)
	options.Purpose = purpose
	if broken == nil {
		return client.Connect(ctx, options)
	}
	// A daemon runs on with its old settings while its file is broken. That is when an administrator most wants its
	// status, or a restore.
	var err error
	if options.Config, err = config.Salvage(a.flags); err != nil {
		return nil, broken
	}
	c, err := client.ConnectToDaemon(ctx, options, broken)
	if err == nil {
		note("warning: %v", broken)
	}
	return c, err
}

func (a *app) connectRemote(ctx context.Context) (*client.Client, error) {
	remote := client.Remote{URL: a.server, AuthorityFile: a.caFile}
	switch {
	case a.flags.Store != "":
		return nil, usageError("--store cannot be used with --server, which has its own")
	case a.flags.KeyFile != "":
		return nil, usageError("--key-file cannot be used with --server, which has its own store")
	case a.anonymous:
	case a.tokenFile == "":
		return nil, usageError("--server needs --token-file")
	default:
		text, err := readSecret(a.tokenFile)
		if remote.Token = strings.TrimSpace(text); err != nil || remote.Token == "" {
			return nil, usageError("read the token: %w", cmp.Or(err, errors.New(a.tokenFile+" is empty")))
		}
	}
	return client.ConnectRemote(ctx, remote)
}
