package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) agent() *cobra.Command {
	var status string
	operations := &cobra.Command{
		Use:   "operations",
		Short: "List the operations of plug-ins since the host started",
		Args:  exactly(),
		RunE: show(a, host.Manage, func(ctx context.Context, c *client.Client, _ []string) ([]api.Operation, error) {
			return c.Operations(ctx, status)
		}, a.printOperations),
	}
	operations.Flags().StringVar(&status, "status", "", "list only those whose `STATUS` is incoming, running or finished")
	command := &cobra.Command{
		Use:   "agent",
		Short: "Show what is held, and the fingerprint by which other hosts know this one",
		Args:  exactly(),
		RunE:  show(a, host.Manage, func(ctx context.Context, c *client.Client, _ []string) (api.Agent, error) { return c.Agent(ctx) }, a.printAgent),
	}
	command.AddCommand(operations)
	return command
}

func (a *app) printAgent(agent api.Agent) error {
	err := emit(a, agent, func() string {
		return fmt.Sprintf("fingerprint  %s\noperations   %d running, %d incoming, with %s\nholds        %d",
			cmp.Or(agent.Fingerprint, "none: host.listen is off"), agent.Running, agent.Incoming, count(uint64(agent.Workers), "worker", "workers"), len(agent.Holds))
	})
	if err != nil || a.json {
		return err
	}
	return emitTable(a, agent.Holds, []string{"DATASET", "PLUG-IN", "STATE", "UNTIL", "JOB", "USER", "REASON"}, func(h api.Quiescence) []string {
		return []string{h.Dataset, h.Plugin, h.State, localTime(h.Until), cmp.Or(h.Job, "by hand"), cmp.Or(h.User, "-"), h.Reason}
	})
}

func (a *app) printOperations(operations []api.Operation) error {
	header := []string{"ARRIVED", "DATASET", "PLUG-IN", "OPERATION", "STATUS", "TOOK", "USER", "ERROR"}
	return emitTable(a, operations, header, func(o api.Operation) []string {
		return []string{localTime(o.Arrived), o.Dataset, o.Plugin, o.Operation, o.Status, elapsed(o.Started, o.Ended), cmp.Or(o.User, "-"), o.Error}
	})
}
