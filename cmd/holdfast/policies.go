package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) policies() *cobra.Command {
	return family(a, "policies", "List the homes that the policies give; check or approve them", (*client.Client).Homes, a.printHomes, a.policiesCheck(), a.policiesApprove())
}

func (a *app) policiesCheck() *cobra.Command {
	var request api.HomeCheckRequest
	check := func(ctx context.Context, c *client.Client, names []string) ([]api.Home, error) {
		request.Names = names
		return c.CheckHomes(ctx, request)
	}
	command := &cobra.Command{
		Use:   "check [NAME...]",
		Short: "Compare homes with their policies",
		Long:  "List the homes that differ from their policies, and exit with 1 if there are any. A NAME may also be an id.",
		RunE: show(a, host.RunJobs, check, func(homes []api.Home) error {
			err := a.printHomes(homes)
			switch {
			case len(homes) == 0:
				note("Every home is as its policy says.")
				return err
			case request.Repair || request.Adopt || request.AcceptVolume:
				return errors.Join(err, sumUp(homes))
			default:
				return errors.Join(err, fmt.Errorf("%s from the policies; add --repair to mend that", count(uint64(len(homes)), "home differs", "homes differ")))
			}
		}),
	}
	command.Flags().BoolVar(&request.Repair, "repair", false, "queue a job for each, which also adopts a directory that has the right owner")
	command.Flags().BoolVar(&request.Adopt, "adopt", false, "repair, and hand each NAME the directory in its place, whoever owns that")
	command.Flags().BoolVar(&request.AcceptVolume, "accept-volume", false, "repair, and take the file systems that are mounted now for the right ones")
	return command
}

func (a *app) policiesApprove() *cobra.Command {
	var (
		request api.HomeApproval
		all     bool
	)
	command := &cobra.Command{
		Use:   "approve [NAME...]",
		Short: "Let homes move to another file system or host, or confirm a mass deletion",
		Args: func(_ *cobra.Command, names []string) error {
			if all == (len(names) > 0) && (all || !request.Deletions) {
				return errors.New("name users or groups, or else add --all or --deletions")
			}
			return nil
		},
		RunE: a.changeHomes(func(ctx context.Context, c *client.Client, names []string) ([]api.Home, error) {
			request.Names = names
			homes, err := c.ApproveHomes(ctx, request)
			if err == nil && len(homes) == 0 {
				note("Nothing waits for approval.")
			}
			return homes, err
		}),
	}
	command.Flags().BoolVar(&all, "all", false, "approve every move that waits")
	command.Flags().BoolVar(&request.Deletions, "deletions", false, "delete those who are missing from their directory")
	return command
}
