package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/host/list"
)

func (a *app) provision() *cobra.Command {
	request := api.ProvisionRequest{Events: []api.IdentityEvent{}, Wait: true}
	command := &cobra.Command{
		Use:   "provision FILE",
		Short: "Apply the policies to a CSV or JSON Lines list of users",
		Long: `Apply the policies to a list of users and groups, or with "-" to standard input.

The columns are event (create, update or delete), id, name, uid, gid and groups, and optionally kind, dn and sequence. A
list with any bad row queues nothing. The command returns when each job has ended or is waiting.`,
		Example: `  echo '{"event":"create","id":"7f3a","name":"user1","uid":2001,"gid":2001,"groups":["staff"]}' | holdfast provision -`,
		Args:    exactly("FILE"),
		RunE: func(command *cobra.Command, args []string) error {
			a.parsed = true
			read, err := readList(args[0])
			if err != nil {
				return usageError("%s: nothing is queued:\n%w", args[0], err)
			}
			if len(read.Ignored) > 0 {
				note("warning: these columns mean nothing here: %q", read.Ignored)
			}
			request.Events = append(request.Events, read.Events...)
			return a.changeHomes(func(ctx context.Context, c *client.Client, _ []string) ([]api.Home, error) {
				return c.Provision(ctx, request)
			})(command, args)
		},
	}
	command.Flags().BoolVarP(&request.DryRun, "dry-run", "n", false, "show the plan, and change nothing")
	return command
}

func readList(path string) (list.List, error) {
	file, err := openInput(path)
	if err != nil {
		return list.List{}, err
	}
	defer file.Close()
	return list.Read(file)
}

// changeHomes makes the RunE of a command that may queue jobs, and fails if one of those does.
func (a *app) changeHomes(change func(context.Context, *client.Client, []string) ([]api.Home, error)) func(*cobra.Command, []string) error {
	return show(a, host.RunJobs, change, func(homes []api.Home) error { return errors.Join(a.printHomes(homes), sumUp(homes)) })
}

func sumUp(homes []api.Home) error {
	var waiting, failed []api.Home
	for _, home := range homes {
		switch home.Status {
		case "waiting":
			waiting = append(waiting, home)
		case "failed", "aborted":
			failed = append(failed, home)
		}
	}
	if len(waiting) > 0 {
		note("warning: %s, such as %s\nA daemon goes on with what waits, and so does running this again.",
			count(uint64(len(waiting)), "job is waiting", "jobs are waiting"), waiting[0].Reason)
	}
	if len(failed) > 0 {
		return fmt.Errorf("%s failed, such as %s", count(uint64(len(failed)), "job", "jobs"), cmp.Or(failed[0].Reason, failed[0].Job))
	}
	return nil
}

func (a *app) printHomes(homes []api.Home) error {
	return emitTable(a, homes, []string{"NAME", "ID", "POLICY", "HOME", "ACTION", "STATUS"}, func(home api.Home) []string {
		var remarks []string
		remark := func(applies bool, text string) {
			if applies {
				remarks = append(remarks, text)
			}
		}
		remark(home.Status != "", home.Status)
		remark(home.State == "unmatched", "no policy matches")
		remark(home.State == "deleted" || home.State == "missing", home.State)
		remark(home.From != "", "from "+home.From)
		remark(home.Archive != "", "archived as "+home.Archive)
		remark(!home.RemoveAt.IsZero(), "to be removed "+localTime(home.RemoveAt))
		remark(home.Reason != "" && !slices.Contains(home.Notes, home.Reason), home.Reason)
		return []string{home.Name, home.ID, cmp.Or(home.Policy, "-"), cmp.Or(home.Path, "-"), home.Action, strings.Join(append(remarks, home.Notes...), "; ")}
	})
}
