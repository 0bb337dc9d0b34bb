package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/client"
)

// version is set by the Makefile.
var version = "devel"

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  exactly(),
		RunE: func(*cobra.Command, []string) error {
			a.parsed = true
			build := struct {
				Version string `json:"version"`
				Go      string `json:"go"`
			}{version, runtime.Version()}
			return emit(a, build, func() string { return fmt.Sprintf("holdfast %s (%s)", build.Version, build.Go) })
		},
	}
}

// noteOtherVersion explains beforehand why a flag may be passed over, or a route be unknown.
func noteOtherVersion(c *client.Client) {
	daemon, met := c.Daemon()
	if !met || daemon.Version == version {
		return
	}
	remedy := "after an upgrade, restart the daemon"
	if c.IsRemote() {
		remedy = "use the same version on both machines"
	}
	note("warning: this command is version %s, and the daemon is %s; %s", version, daemon.Version, remedy)
}
