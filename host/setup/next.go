package setup

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/host/console"
)

// consequences says what a new file means for snapshots, of which there may be some already.
func consequences(settings *config.Config) (notes []string) {
	if keep := settings.Defaults.Keep; len(settings.Datasets) > 0 {
		notes = append(notes, fmt.Sprintf("each dataset is backed up %s; it keeps its last %d snapshots, %d daily, %d weekly and %d monthly, and others are pruned",
			strings.TrimPrefix(string(*settings.Defaults.Schedule), "@"), keep.Last, keep.Daily, keep.Weekly, keep.Monthly))
	}
	unconfigured, err := config.LoadText(config.Flags{State: settings.State}, "", nil)
	if err != nil || unconfigured.Store == settings.Store {
		return notes
	}
	if _, err := os.Stat(unconfigured.Store); err == nil {
		notes = append(notes, "earlier snapshots stay where they are; to reach them, give --store "+ShellWord(unconfigured.Store))
	}
	return notes
}

// nextSteps says what is left to do. A daemon that is running is first given a new file.
func (w Wish) nextSteps(ctx context.Context, settings *config.Config, written bool) (steps []string) {
	command := "holdfast"
	if settings.Flags.Config != "" {
		command += " --config " + ShellWord(settings.File)
	}
	if len(settings.Datasets) == 0 {
		steps = append(steps, "name what to protect, under \"datasets\" in "+settings.File)
	} else {
		steps = append(steps, fmt.Sprintf("take a first snapshot: %s backup %s", command, ShellWord(settings.Datasets[0].Name)))
	}
	switch {
	case !host.HasDaemon(settings.State):
		steps = append(steps, "start the daemon, which runs the schedules: "+HowToStart(settings))
	case written && !w.takesUp(ctx, settings):
		steps = append([]string{"restart the daemon, which cannot take up these settings as it runs"}, steps...)
	}
	if address, port, err := net.SplitHostPort(settings.Host.Listen); err == nil && port != "0" {
		steps = append(steps, "open the console: "+console.Address("https://"+net.JoinHostPort(cmp.Or(address, "localhost"), port)))
	}
	return append(steps, "check it all: "+command+" doctor")
}

func (w Wish) takesUp(ctx context.Context, settings *config.Config) (taken bool) {
	err := w.connected(ctx, host.Manage, func(c *client.Client) error {
		reloaded, err := c.Reload(ctx)
		taken = string(reloaded.Config) == settings.File
		return err
	})
	return err == nil && taken
}

// HowToStart returns the command that starts a daemon with these settings.
func HowToStart(settings *config.Config) string {
	switch {
	case settings.Flags.Config != "":
		return "holdfast --config " + ShellWord(settings.File) + " serve"
	case os.Geteuid() == 0 && cmp.Or(settings.Flags.State, os.Getenv("HOLDFAST_CONFIG"), os.Getenv("HOLDFAST_STATE")) == "" && hasUnit():
		return "systemctl enable --now holdfast"
	default:
		return "holdfast serve"
	}
}

// hasUnit says whether systemd is running, and has Holdfast's unit.
func hasUnit() bool {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return false
	}
	for _, prefix := range []string{"/etc", "/usr/local/lib", "/usr/lib", "/lib"} {
		if _, err := os.Stat(prefix + "/systemd/system/holdfast.service"); err == nil {
			return true
		}
	}
	return false
}

var plainWord = regexp.MustCompile(`^[\pL\pN_@%+=:,./-]+$`)

// ShellWord quotes text, if need be, for a command that somebody will paste.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
