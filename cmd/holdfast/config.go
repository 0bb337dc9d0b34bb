package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/certificate"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) config() *cobra.Command {
	shown := a.configShow()
	command := &cobra.Command{Use: "config", Short: "Show, check, reload, export or import the settings", Args: cobra.NoArgs, RunE: shown.RunE}
	command.AddCommand(shown, a.configCheck(), a.configReload(), a.configExport(), a.configImport())
	return command
}

func (a *app) configShow() *cobra.Command {
	return &cobra.Command{
		Use:               "show [DATASET]",
		Short:             "Show the settings in effect, and where each came from",
		Args:              exactly("[DATASET]"),
		ValidArgsFunction: a.completeDatasets(cobra.ShellCompDirectiveNoFileComp),
		RunE: show(a, host.ReadJournal, func(ctx context.Context, c *client.Client, args []string) ([]api.Setting, error) {
			return c.Settings(ctx, optional(args, 0))
		}, func(settings []api.Setting) error {
			return emitTable(a, settings, []string{"DATASET", "KEY", "FROM", "VALUE"}, func(s api.Setting) []string {
				return []string{cmp.Or(s.Dataset, "-"), s.Key, s.Origin, string(s.Value)}
			})
		}),
	}
}

func (a *app) configCheck() *cobra.Command {
	return &cobra.Command{
		Use:   "check [FILE]",
		Short: "Say what is wrong with a configuration file on this machine",
		Args:  exactly("[FILE]"),
		RunE: func(_ *cobra.Command, args []string) error {
			a.parsed, a.flags.Config = true, cmp.Or(optional(args, 0), a.flags.Config)
			settings, err := config.Load(a.flags)
			if err != nil {
				return err
			}
			if settings.Host.CertFile != "" {
				if _, err := certificate.Load(settings); err != nil {
					return &config.Error{File: settings.File, Key: "host.cert_file", Err: err}
				}
			}
			if settings.EventStore != nil {
				if err := eventstore.Check(*settings.EventStore); err != nil {
					return &config.Error{File: settings.File, Key: "eventstore", Err: err}
				}
			}
			checked := struct {
				File     api.Bytes `json:"file"`
				Datasets int       `json:"datasets"`
			}{api.Bytes(settings.File), len(settings.Datasets)}
			return emit(a, checked, func() string {
				if settings.File == "" {
					return "there is no configuration file, and none is needed"
				}
				return fmt.Sprintf("%s is valid, with %s", quoted(settings.File), count(uint64(checked.Datasets), "dataset", "datasets"))
			})
		},
	}
}

func (a *app) configReload() *cobra.Command {
	return &cobra.Command{
		Use:   "reload",
		Short: "Have the daemon read its file again, as SIGHUP does, and say how that went",
		Args:  exactly(),
		RunE: show(a, host.Manage, func(ctx context.Context, c *client.Client, _ []string) (api.Host, error) {
			return c.Reload(ctx)
		}, func(reloaded api.Host) error { return emit(a, reloaded, func() string { return "reloaded" }) }),
	}
}

func (a *app) configExport() *cobra.Command {
	return &cobra.Command{
		Use:   "export",
		Short: "Print the defaults, profiles and datasets as they would stand in a configuration file",
		Args:  exactly(),
		RunE: show(a, host.ReadJournal, func(ctx context.Context, c *client.Client, _ []string) (config.Catalog, error) {
			return c.Export(ctx)
		}, func(catalog config.Catalog) error {
			if a.json {
				return emit(a, catalog, nil)
			}
			text, err := catalog.YAML()
			if err == nil {
				_, err = a.out.Write(text)
			}
			return err
		}),
	}
}

// importBytesMax lets the parser see that a file is over its own limit.
const importBytesMax = 2 << 20

func (a *app) configImport() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Create or replace the profiles and datasets of an export, all or none; - is stdin",
		Args:  exactly("FILE"),
		RunE: show(a, host.Manage, func(ctx context.Context, c *client.Client, args []string) (api.Imported, error) {
			text, err := readInput(args[0], importBytesMax)
			if err != nil {
				return api.Imported{}, err
			}
			catalog, err := a.flags.ParseCatalog(args[0], text)
			if err != nil {
				return api.Imported{}, err
			}
			return c.Import(ctx, catalog)
		}, func(imported api.Imported) error {
			return emit(a, imported, func() string {
				return "created or changed " + count(uint64(imported.Changed), "definition", "definitions")
			})
		}),
	}
}
