package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/host/console"
)

func (a *app) status() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the daemon, the datasets and the queue; exit with 1 if something needs a person",
		Args:  exactly(),
		RunE: show(a, host.ReadJournal, func(ctx context.Context, c *client.Client, _ []string) (api.Status, error) {
			status, err := c.Status(ctx)
			if c.DaemonIsDown() {
				down := api.Attention{Kind: "daemon", Text: "the daemon cannot start its host, and keeps trying; its log says why"}
				status.Healthy, status.Attention = false, append([]api.Attention{down}, status.Attention...)
			}
			return status, err
		}, a.printStatus),
	}
}

func (a *app) printStatus(status api.Status) error {
	if err := emit(a, status, func() string { return statusText(status) }); err != nil {
		return err
	}
	if !a.json && len(status.Datasets) > 0 {
		fmt.Fprintln(a.out)
		if err := a.printDatasets(status.Datasets); err != nil {
			return err
		}
	}
	if status.Healthy {
		return nil
	}
	if !a.json {
		fmt.Fprintln(a.out)
		for _, item := range status.Attention {
			fmt.Fprintln(a.out, "!", strings.ReplaceAll(api.Printable(item.Text), "\n", "\n  "))
		}
	}
	return fmt.Errorf("%s a person", count(uint64(len(status.Attention)), "thing needs", "things need"))
}

func statusText(status api.Status) string {
	lines := []string{"daemon   not running"}
	if status.Daemon {
		var modules []string
		for _, module := range status.Modules {
			modules = append(modules, module.Module+" ("+module.Phase+")")
		}
		lines = []string{
			fmt.Sprintf("daemon   running: version %s, pid %d", status.Version, status.PID),
			"modules  " + strings.Join(modules, ", "),
		}
		if status.URL != "" {
			lines = append(lines, "console  "+console.Address(status.URL))
		}
	}
	q := status.Queue
	lines = append(lines, fmt.Sprintf("queue    %d running, %d queued, %d waiting, %d paused", q.Running, q.Queued, q.Waiting, q.Paused))
	if status.StoreFreeBytes != nil {
		lines = append(lines, "store    "+humanize.IBytes(*status.StoreFreeBytes)+" free")
	}
	if status.System != nil {
		lines = append(lines, "system   "+systemText(status.System))
	}
	for _, replica := range status.Replicas {
		lines = append(lines, "replica  "+replicaText(replica))
	}
	lines = append(lines, vaultLines(status.Vaults)...)
	if status.EventStore != nil {
		lines = append(lines, "copy     "+eventStoreText(status.EventStore))
	}
	return strings.Join(lines, "\n")
}
