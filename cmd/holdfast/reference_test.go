package main

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holdfast/holdfast/actors/recovery"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/doctor"
	"github.com/holdfast/holdfast/simulations/generated"
)

// An output is the objects that some commands print with --json.
type output struct {
	commands string
	// when tells it from the commands' other outputs.
	when string
	typ  reflect.Type
}

func prints[T any](commands, when string) output { return output{commands, when, reflect.TypeFor[T]()} }

var outputs = []output{
	prints[api.Setup]("init", ""),
	prints[doctor.Finding]("doctor", ""),
	prints[api.BackupResult]("backup", ""),
	prints[api.Snapshot]("snapshots", ""),
	prints[api.Change]("diff", ""),
	prints[api.Entry]("ls", ""),
	prints[api.RestoreResult]("restore", ""),
	prints[api.RestoreAction]("restore", "a dry run"),
	prints[api.Finding]("verify", "each finding"),
	prints[api.Repair]("verify", "each source of a repair"),
	prints[api.VerifyResult]("verify", "the last line"),
	prints[api.Found]("find", ""),
	prints[api.Usage]("du", ""),
	prints[api.Version]("history", ""),
	prints[api.IndexStatus]("index status", ""),
	prints[api.IndexResult]("index check, index rebuild", ""),
	prints[api.Decision]("prune, forget, hold, release, datasets purge", ""),
	prints[api.Discovery]("discover", ""),
	prints[api.Quiescence]("quiesce, unquiesce", ""),
	prints[api.Agent]("agent", ""),
	prints[api.Operation]("agent operations", ""),
	prints[api.Vault]("vault", ""),
	prints[api.VaultMade]("vault init", ""),
	prints[api.VaultResult]("vault sync, vault eject", ""),
	prints[api.Sender]("vault senders", ""),
	prints[api.Recovery]("recover", ""),
	prints[api.Status]("status", ""),
	prints[api.Job]("jobs, jobs abort", ""),
	prints[api.JobDetail]("jobs show", ""),
	prints[api.Schedule]("schedules, schedules pause, schedules resume, schedules set", ""),
	prints[api.KnownHost]("hosts", ""),
	prints[api.Invitation]("invite", ""),
	prints[api.Joined]("join", ""),
	prints[api.Turned]("promote, demote, rejoin", "each dataset"),
	prints[api.Switch]("promote, demote, rejoin", "the last line"),
	prints[api.Replica]("replica, replica pause, replica resume, replica approve, replica adopt", ""),
	prints[api.Home]("provision, policies, policies check, policies approve", ""),
	prints[api.Dataset]("datasets, datasets set", ""),
	prints[api.Profile]("profiles, profiles set", ""),
	prints[api.Setting]("config, config show", ""),
	prints[config.Catalog]("config export", ""),
	prints[api.Imported]("config import", ""),
	prints[api.User]("access users, access users set", ""),
	prints[api.Role]("access roles, access roles set", ""),
	prints[api.Token]("access tokens, access tokens create, access login", ""),
	prints[api.Identity]("access whoami", ""),
	prints[api.Deleted]("hosts revoke, datasets delete, profiles delete, access users delete, access roles delete, access tokens revoke", ""),
	prints[recovery.Report]("events recover", ""),
}

// TestTheReferenceIsCurrent renders every command, from its help.
func TestTheReferenceIsCurrent(t *testing.T) {
	root := newApp().root()
	for _, o := range outputs {
		for name := range strings.SplitSeq(o.commands, ", ") {
			if _, rest, err := root.Find(strings.Fields(name)); err != nil || len(rest) > 0 {
				t.Errorf("there is no command %q", name)
			}
		}
	}
	var page strings.Builder
	page.WriteString("\n## Global flags\n")
	writeFlags(&page, root.PersistentFlags())
	page.WriteString("\n## All commands\n\n| command | does |\n|---|---|\n")
	var ordered []*cobra.Command
	for _, group := range append(root.Groups(), &cobra.Group{}) {
		for _, command := range root.Commands() {
			if command.GroupID == group.ID && command.IsAvailableCommand() {
				ordered = append(ordered, command)
				fmt.Fprintf(&page, "| [%s](#holdfast-%[1]s) | %s |\n", command.Name(), generated.Prose(command.Short))
			}
		}
	}
	for _, command := range ordered {
		writeCommand(&page, command, "##")
	}
	generated.Check(t, "../../docs/commands.md", page.String())
}

func writeCommand(page *strings.Builder, command *cobra.Command, heading string) {
	fmt.Fprintf(page, "\n%s %s\n", heading, command.CommandPath())
	if command.Use != command.Name() {
		fmt.Fprintf(page, "\n`%s`\n", strings.TrimSuffix(command.UseLine(), " [flags]"))
	}
	for paragraph := range strings.SplitSeq(cmp.Or(command.Long, command.Short+"."), "\n\n") {
		if strings.HasPrefix(paragraph, "  ") {
			fmt.Fprintf(page, "\n```\n%s\n```\n", outdent(paragraph))
		} else if paragraph = strings.TrimSpace(paragraph); paragraph != "" {
			fmt.Fprintf(page, "\n%s\n", generated.Prose(paragraph))
		}
	}
	writeFlags(page, command.LocalFlags())
	if command.Example != "" {
		fmt.Fprintf(page, "\n```sh\n%s\n```\n", outdent(command.Example))
	}
	for _, o := range outputs {
		if slices.Contains(strings.Split(o.commands, ", "), strings.TrimPrefix(command.CommandPath(), "holdfast ")) {
			fmt.Fprintf(page, "\nJSON of %s: `%s`\n", cmp.Or(o.when, "each line"), strings.Join(keysOf(o.typ), " "))
		}
	}
	// A "list" is its parent over again, and the shells' pages are about installing what the package installs.
	for _, below := range command.Commands() {
		if below.IsAvailableCommand() && below.Name() != "list" && command.Name() != "completion" {
			writeCommand(page, below, "###")
		}
	}
}

func outdent(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "  "), "\n  ", "\n")
}

func writeFlags(page *strings.Builder, flags *pflag.FlagSet) {
	if flags.HasAvailableFlags() {
		page.WriteString("\n| flag | meaning |\n|---|---|\n")
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		argument, meaning := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + argument)
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		// A default that comes from the environment is this machine's.
		if !slices.Contains([]string{"", "false", "0", "[]"}, flag.DefValue) && !strings.Contains(meaning, "HOLDFAST_") {
			meaning += " (default " + flag.DefValue + ")"
		}
		if !flag.Hidden {
			fmt.Fprintf(page, "| `%s` | %s |\n", name, generated.Prose(meaning))
		}
	})
}

// keysOf leaves out the keys that end in _base64, which the page explains once.
func keysOf(typ reflect.Type) (keys []string) {
	for _, f := range reflect.VisibleFields(typ) {
		if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" && key != "-" && !strings.HasSuffix(key, "_base64") {
			keys = append(keys, key)
		}
	}
	return keys
}
