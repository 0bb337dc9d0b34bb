package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) verify() *cobra.Command {
	var request api.VerifyRequest
	command := &cobra.Command{
		Use:   "verify [SNAPSHOT]",
		Short: "Read everything back, and name the snapshots and files that are damaged",
		Long: `Read everything back, and name the snapshots and files that are damaged.

The exit status is 1 if there is damage. The parts 1/30 to 30/30 together cover all packs. --repair also fetches the
snapshots that the store has lost, and then verifies again.`,
		Args:              exactly("[SNAPSHOT]"),
		ValidArgsFunction: a.completeSnapshots(1),
		RunE: func(command *cobra.Command, args []string) error {
			request.Snapshot = optional(args, 0)
			began := false
			run := func(ctx context.Context, c *client.Client) error {
				began = true
				return a.runVerification(ctx, c, request)
			}
			// Only the journal tells a lost snapshot from a forgotten one. But it may have been damaged along with the store.
			if request.Repair && request.Snapshot == "" && a.fromVault == "" && a.server == "" {
				err := a.connected(command.Context(), host.RunJobs, run)
				if _, wrong := errors.AsType[*config.Error](err); began || wrong || command.Context().Err() != nil {
					return err
				}
				note("warning: snapshots that are missing altogether are not looked for: %v", err)
			}
			return a.connected(command.Context(), host.ReadStore, run)
		},
	}
	command.Flags().BoolVar(&request.Quick, "quick", false, "check listings, and that contents are present, without reading those")
	command.Flags().StringVar(&request.Part, "part", "", "read back only share `N/TOTAL` of the packs, such as 1/30")
	command.Flags().BoolVar(&request.Repair, "repair", false, "mend the store from its vaults or, with --vault, that vault from the store")
	return command
}

func (a *app) runVerification(ctx context.Context, c *client.Client, request api.VerifyRequest) error {
	bar := newProgressBar("packs")
	var result api.VerifyResult
	err := c.Verify(ctx, request, func(update api.VerifyUpdate) error {
		switch {
		case update.Progress != nil:
			bar.update("verify", *update.Progress)
		case update.Result != nil:
			result = *update.Result
		case update.Repair != nil:
			bar.close()
			return emit(a, update.Repair, func() string { return repairText(*update.Repair) })
		case update.Finding != nil:
			bar.close() // findings go to stdout, which may be the same terminal
			return emit(a, update.Finding, func() string { return findingText(*update.Finding) })
		}
		return nil
	})
	if bar.close(); err != nil {
		return err
	}
	return a.printVerification(result)
}

func findingText(found api.Finding) string {
	if found.Path == "" {
		return found.Error
	}
	return fmt.Sprintf("%s  %s: %s", found.Snapshot, quoted(api.Raw(found.Path, found.PathBase64)), found.Error)
}

func (a *app) printVerification(result api.VerifyResult) error {
	err := emit(a, result, func() string {
		text := fmt.Sprintf("checked %s; read back %s, %s",
			count(uint64(result.Snapshots), "snapshot", "snapshots"), count(uint64(result.Packs), "pack", "packs"), humanize.IBytes(result.BytesRead))
		if result.Sound {
			text += "; all is well"
		}
		return text
	})
	switch {
	case err != nil || result.Sound:
		return err
	case len(result.DamagedSnapshots) == 0:
		return errors.New("the store has damage, but no snapshot that was checked has lost a file")
	default:
		return fmt.Errorf("damaged snapshots: %s\nall else in them restores, and the next backup stores again whatever the source still has",
			strings.Join(result.DamagedSnapshots, ", "))
	}
}
