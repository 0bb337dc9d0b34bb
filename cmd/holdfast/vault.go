package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) vault() *cobra.Command {
	senders := &cobra.Command{
		Use: "senders", Short: "List the hosts whose snapshots this one keeps", Args: exactly(),
		RunE: show(a, host.ReadJournal, func(ctx context.Context, c *client.Client, _ []string) ([]api.Sender, error) { return c.Senders(ctx) }, a.printSenders),
	}
	command := family(a, "vault", "List vaults; create, update or eject them", (*client.Client).Vaults, a.printVaults, a.vaultInit(), senders,
		a.vaultUpdate("sync", "Bring a vault up to date now", false),
		a.vaultUpdate("eject", "Bring a removable vault up to date, and leave its disk alone until it is plugged in again", true))
	command.Aliases = []string{"vaults"}
	return command
}

// addVaultFlags lets the commands that read snapshots read a vault's.
func (a *app) addVaultFlags(root *cobra.Command) {
	for _, command := range root.Commands() {
		if slices.Contains([]string{"snapshots", "diff", "ls", "cat", "export", "restore", "verify"}, command.Name()) {
			command.Flags().StringVar(&a.fromVault, "vault", "", "use the snapshots in the vault `NAME`, and not those in the store")
			_ = command.RegisterFlagCompletionFunc("vault", a.completeVaults) // fails only for an unknown flag
		}
	}
}

func (a *app) completeVaults(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	if settings, err := config.Load(a.flags); err == nil {
		for _, each := range settings.Vaults {
			names = append(names, each.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) vaultInit() *cobra.Command {
	return &cobra.Command{
		Use:   "init NAME",
		Short: "Create a vault, and its key",
		Long: `Create a vault that the configuration names, and its key if key_file does not exist yet.

Nothing else creates a vault, so an unmounted disk is never written to as a plain directory. Run it once for each disk of a
removable vault, with that disk mounted. A vault or a key that exists is left as it is.`,
		Args: exactly("NAME"), ValidArgsFunction: a.completeVaults,
		RunE: a.with(host.RunJobs, func(ctx context.Context, c *client.Client, args []string) error {
			made, err := c.InitVault(ctx, args[0])
			if err != nil {
				return err
			}
			if made.SharesDisk {
				note("warning: %s is on the same disk as the store or the state, and would be lost with it; is its own disk mounted?", made.Place)
			}
			if made.NewKey && a.json {
				note("%s", keyAdvice(made))
			}
			return emit(a, made, func() string {
				switch {
				case !made.Created:
					return fmt.Sprintf("vault %s is at %s already", made.Vault, made.Place)
				case made.NewKey:
					return fmt.Sprintf("created vault %s at %s\n%s", made.Vault, made.Place, keyAdvice(made))
				default:
					return fmt.Sprintf("created vault %s at %s", made.Vault, made.Place)
				}
			})
		}),
	}
}

func keyAdvice(made api.VaultMade) string {
	return fmt.Sprintf("Its new key is in %s. Keep a copy elsewhere, away from this machine: without it, nobody can read the vault.", made.KeyFile)
}

func (a *app) vaultUpdate(verb, short string, eject bool) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Args: exactly("NAME"), ValidArgsFunction: a.completeVaults,
		RunE: a.with(host.RunJobs, func(ctx context.Context, c *client.Client, args []string) error {
			return a.runJob(ctx, c, func(id string) error {
				_, err := c.StartVaultUpdate(ctx, api.VaultRequest{Job: id, Vault: args[0], Eject: eject})
				return err
			})
		}),
	}
}

func (a *app) printVaultResult(r api.VaultResult) error {
	return emit(a, r, func() string {
		if r.Disk == "" {
			return fmt.Sprintf("vault %s is away", r.Vault)
		}
		text := fmt.Sprintf("vault %s is up to date: sent %s, %s", r.Vault, count(uint64(r.Sent), "snapshot", "snapshots"), humanize.IBytes(r.SentBytes))
		if r.Dropped > 0 || r.FreedBytes > 0 {
			text += fmt.Sprintf("; dropped %d, and freed %s", r.Dropped, humanize.IBytes(r.FreedBytes))
		}
		if r.Ejected {
			text += "\nits disk can be unmounted and unplugged"
		}
		return text
	})
}

func vaultLag(v api.Vault) string { return (time.Duration(v.LagSeconds) * time.Second).String() }

func (a *app) printVaults(vaults []api.Vault) error {
	if len(vaults) == 0 && !a.json {
		note(`There are no vaults; add one to "vaults" in the configuration.`)
	}
	return emitTable(a, vaults, []string{"VAULT", "PLACE", "STATE", "UPDATED", "LAG", "DISKS", "HAS", "NOTE"}, func(v api.Vault) []string {
		var has []string
		for _, dataset := range v.Datasets {
			has = append(has, cmp.Or(dataset.Snapshot, dataset.Dataset+" not yet sent"))
		}
		return []string{v.Vault, quoted(v.Place), v.State, localTime(v.Updated), vaultLag(v), strconv.Itoa(len(v.Disks)), cmp.Or(strings.Join(has, " "), "-"), v.Error}
	})
}

func vaultLines(vaults []api.Vault) (lines []string) {
	for _, v := range vaults {
		line := fmt.Sprintf("vault    %s: %s", v.Vault, v.State)
		if v.LagSeconds > 0 {
			line += ", lag " + vaultLag(v)
		}
		lines = append(lines, line)
	}
	return lines
}

func (a *app) printSenders(senders []api.Sender) error {
	if len(senders) == 0 && !a.json {
		note(`No host has a vault here; "holdfast invite vault" lets one.`)
	}
	return emitTable(a, senders, []string{"SENDER", "SNAPSHOTS", "SIZE", "LAST ARRIVAL", "PATH"}, func(s api.Sender) []string {
		return []string{s.Sender, strconv.Itoa(s.Snapshots), humanize.IBytes(s.Bytes), localTime(s.LastArrival), quoted(s.Path)}
	})
}

func repairText(r api.Repair) string {
	if r.Error != "" {
		return fmt.Sprintf("no repair from %s: %s", r.From, r.Error)
	}
	text := fmt.Sprintf("repaired from %s: %s, %s", r.From, count(r.Objects, "object", "objects"), humanize.IBytes(r.Bytes))
	if len(r.Files) > 0 {
		text += "; wrote " + strings.Join(r.Files, ", ") + " again"
	}
	if len(r.Unmended) > 0 {
		text += "; it cannot complete " + strings.Join(r.Unmended, ", ")
	}
	return text
}
