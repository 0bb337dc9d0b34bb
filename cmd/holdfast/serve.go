package main

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/daemon"
)

func (a *app) serve() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon",
		Long: `Run the daemon: schedules, retention and the HTTPS API.

It stays in the foreground and logs to stderr, as JSON with --json. SIGHUP reloads the configuration file.`,
		Args: exactly(),
		RunE: func(command *cobra.Command, _ []string) error {
			if a.parsed = true; command.Flags().Changed("server") || a.on != "" {
				return usageError("serve takes no --server or --on; host.listen in the configuration says where it listens")
			}
			var log slog.Handler = slog.NewTextHandler(os.Stderr, nil)
			if a.json {
				log = slog.NewJSONHandler(os.Stderr, nil)
			}
			return daemon.Run(command.Context(), daemon.Options{Flags: a.flags, Version: version, Log: slog.New(log)})
		},
	}
}
