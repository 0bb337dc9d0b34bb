package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) replica() *cobra.Command {
	isSent := func(r api.Replica) bool { return r.Role == "primary" }
	var approval api.ReplicaApproval
	approve := a.toReplicas("approve [DATASET]", "Let through a mass deletion or rewriting that the guard holds",
		func(r api.Replica) bool { return r.State == "held" && !approval.AcceptVolume },
		func(c *client.Client, ctx context.Context, dataset string) (api.Replica, error) {
			return c.ApproveReplica(ctx, dataset, approval)
		})
	approve.Flags().BoolVar(&approval.AcceptVolume, "accept-volume", false, "instead, take the dataset's directories on whichever file systems they are now")
	adopt := a.toReplicas("adopt DATASET", "On a standby, take over a directory that is not empty; what the dataset lacks is deleted", nil, (*client.Client).AdoptReplica)
	adopt.Args = exactly("DATASET")

	command := family(a, "replica", "List the replicas and their lag; pause, resume or approve them", (*client.Client).Replicas, a.printReplicas,
		a.toReplicas("pause [DATASET]", "Stop sending changes to the standby", isSent, (*client.Client).PauseReplica),
		a.toReplicas("resume [DATASET]", "Send them again, with all that has changed meanwhile", isSent, (*client.Client).ResumeReplica),
		approve, adopt,
	)
	command.Aliases = []string{"replicas"}
	return command
}

// toReplicas makes a command about one dataset's replica or, if none is named, about all to which it applies.
func (a *app) toReplicas(use, short string, applies func(api.Replica) bool, act func(*client.Client, context.Context, string) (api.Replica, error)) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: exactly("[DATASET]"), ValidArgsFunction: a.completeDatasets(cobra.ShellCompDirectiveNoFileComp),
		RunE: show(a, host.ReadJournal, func(ctx context.Context, c *client.Client, datasets []string) (changed []api.Replica, err error) {
			if len(datasets) == 0 {
				if datasets, err = replicasThat(ctx, c, applies); err != nil {
					return nil, err
				}
			}
			for _, dataset := range datasets {
				one, err := act(c, ctx, dataset)
				if err != nil {
					return nil, err
				}
				if changed = append(changed, one); one.Approved != nil {
					note("%s: approved removing or rewriting %s", dataset, count(*one.Approved, "file", "files"))
				}
			}
			return changed, nil
		}, a.printReplicas),
	}
}

func replicasThat(ctx context.Context, c *client.Client, applies func(api.Replica) bool) (datasets []string, err error) {
	replicas, err := c.Replicas(ctx)
	for _, r := range replicas {
		if applies(r) {
			datasets = append(datasets, r.Dataset)
		}
	}
	if err == nil && len(datasets) == 0 {
		err = errors.New(`that applies to no replica of this host; "holdfast replica" lists them`)
	}
	return datasets, err
}

func lagText(r api.Replica) string {
	return time.Duration(r.LagSeconds * float64(time.Second)).Round(time.Millisecond).String()
}

// replicaText is a replica's line in the status.
func replicaText(r api.Replica) string {
	direction := "to"
	if r.Role == "standby" {
		direction = "from"
	}
	return fmt.Sprintf("%s %s %s: %s, lag %s", api.Printable(r.Dataset), direction, cmp.Or(r.Peer, "no host yet"), r.State, lagText(r))
}

func (a *app) printReplicas(replicas []api.Replica) error {
	err := emitTable(a, replicas, []string{"DATASET", "ROLE", "PEER", "STATE", "LAG", "PENDING", "CURRENT AS OF"}, func(r api.Replica) []string {
		return []string{r.Dataset, r.Role, cmp.Or(r.Peer, "-"), r.State, lagText(r), strconv.Itoa(r.Pending), cmp.Or(r.Snapshot, localTime(r.CurrentAsOf))}
	})
	if a.json {
		return err
	}
	for _, r := range replicas {
		for _, text := range []string{r.Error, r.Unwatched} {
			if text != "" {
				fmt.Fprintf(a.out, "! %s: %s\n", api.Printable(r.Dataset), text)
			}
		}
		for _, p := range r.Problems {
			fmt.Fprintf(a.out, "! %s: %q is %s: %s\n", api.Printable(r.Dataset), p.Raw(), p.Problem, p.Reason)
		}
	}
	return err
}
