package main

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/host/revision"
)

func (a *app) profiles() *cobra.Command {
	set := &cobra.Command{
		Use:     "set NAME [KEY=VALUE...]",
		Short:   "Create or change a profile that is not in the configuration file",
		Example: `  holdfast profiles set finance schedule=@daily 'keep={daily: 30, yearly: 10}'`,
		Args:    exactly("NAME", "[KEY=VALUE...]"),
		RunE:    show(a, host.Manage, untilNotStale(a.setProfile), one(a.printProfiles)),
	}
	return family(a, "profiles", "List profiles; set or delete them", (*client.Client).Profiles, a.printProfiles,
		set, a.deletion("delete", "NAME", "Remove a profile that no dataset uses", "is deleted", (*client.Client).DeleteProfile))
}

func (a *app) setProfile(ctx context.Context, c *client.Client, args []string) (api.Profile, error) {
	profiles, err := c.Profiles(ctx)
	if err != nil {
		return api.Profile{}, err
	}
	was := api.Profile{Definition: config.Profile{Name: args[0]}}
	for _, profile := range profiles {
		if profile.Profile == args[0] {
			was = profile
		}
	}
	amended, err := a.flags.Amend(config.Catalog{Profiles: []config.Profile{was.Definition}}, args[1:])
	if err != nil {
		return api.Profile{}, err
	}
	return c.SetProfile(ctx, amended.Profiles[0], revision.Of(was.Revision))
}

func (a *app) printProfiles(profiles []api.Profile) error {
	return emitTable(a, profiles, []string{"PROFILE", "FROM", "SETTINGS"}, func(p api.Profile) []string {
		settings, _ := json.Marshal(p.Definition.Settings) // it has just been decoded
		return []string{p.Profile, p.Origin, string(settings)}
	})
}
