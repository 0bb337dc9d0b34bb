package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/setup"
)

func (a *app) init() *cobra.Command {
	var (
		wish         setup.Wish
		passwordFile string
	)
	command := &cobra.Command{
		Use:   "init [DIR...]",
		Short: "Write a commented configuration, and make the first administrator",
		Long: `Write a commented configuration file, and make the first administrator of the console and the API.

Each DIR becomes a dataset that is backed up hourly. --store, --state and --key-file are written to the file too.

On a terminal it asks for the directory, the store and the password, unless they were given. Elsewhere it asks nothing,
and without --password-file it makes up a password and prints that once.

It is safe to run again: a file that exists is never changed, and neither is an administrator. It fails, and says what
to add, if that file lacks something that was asked for.`,
		Example: "  holdfast init /srv/projects --store /backup/holdfast",
		Args:    exactly("[DIR...]"),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if a.parsed = true; a.isForAnotherHost() {
				return usageError("a host is set up on its own machine, and not through --server or --on")
			}
			ctx, asks := command.Context(), isTerminal(os.Stdin) && !a.json
			if asks {
				if args, err = a.askWhatAndWhere(ctx, args); err != nil {
					return err
				}
			}
			for _, typed := range args {
				dir, err := absolute(typed)
				if err != nil {
					return err
				}
				wish.Directories = append(wish.Directories, dir)
			}
			if wish.Options = a.hostOptions(nil); asks || passwordFile != "" {
				wish.Password = func() (string, error) {
					if passwordFile == "" {
						note("Choose a password for the administrator %q, or press Enter to have one made up.", wish.Administrator)
					}
					password, err := readPassword(passwordFile, true)
					if err == nil && password == "" && passwordFile != "" {
						err = usageError("the password in %s is empty", quoted(passwordFile))
					}
					return password, err
				}
			}
			done, err := setup.Run(ctx, a.flags, wish)
			if done.Config == "" {
				return err
			}
			return errors.Join(err, emit(a, done, func() string { return setupText(done, err == nil) }))
		},
	}
	flags := command.Flags()
	flags.StringVar(&wish.Administrator, "admin", "admin", "call the administrator `NAME`")
	flags.StringVar(&passwordFile, "password-file", "", "read the administrator's password from `FILE`, or from stdin for -")
	flags.StringVar(&wish.Listen, "listen", "", "serve the console and the API at `ADDRESS` (default 127.0.0.1:7420)")
	return command
}

// askWhatAndWhere asks for what the command line leaves open, if a file is to be written.
func (a *app) askWhatAndWhere(ctx context.Context, dirs []string) ([]string, error) {
	file, err := config.FileOf(a.flags)
	if _, statErr := os.Lstat(file); err != nil || !errors.Is(statErr, fs.ErrNotExist) {
		return dirs, err
	}
	if len(dirs) == 0 {
		dir, err := askPath(ctx, "Which directory is to be protected? [none yet] ")
		if err != nil {
			return nil, err
		}
		if dir != "" {
			dirs = []string{dir}
		}
	}
	if a.flags.Store == "" {
		a.flags.Store, err = askPath(ctx, "Where do the snapshots go? Another disk is best. [the state directory] ")
	}
	return dirs, err
}

// askPath expands a leading "~", since no shell has seen the answer.
func askPath(ctx context.Context, prompt string) (string, error) {
	path, err := askLine(ctx, prompt)
	if home, unknown := os.UserHomeDir(); unknown == nil && strings.HasPrefix(path+"/", "~/") {
		path = home + path[1:]
	}
	return path, err
}

func setupText(done api.Setup, whole bool) string {
	lines := []string{"kept the settings in " + quoted(done.Config)}
	if done.ConfigWritten {
		lines[0] = "wrote the settings to " + quoted(done.Config)
	}
	lines = append(lines, "snapshots go to "+quoted(done.Store))
	lines = append(lines, done.Notes...)
	switch {
	case !whole:
		return strings.Join(lines, "\n")
	case done.Password != "":
		lines = append(lines, fmt.Sprintf("made the administrator %q, with this password, which is not shown again: %s", done.Administrator, done.Password))
	case done.AdministratorMade:
		lines = append(lines, fmt.Sprintf("made the administrator %q", done.Administrator))
	default:
		lines = append(lines, fmt.Sprintf("kept the administrator %q, with the password from before", done.Administrator))
	}
	lines = append(lines, "", "Next:")
	for i, step := range done.Next {
		lines = append(lines, fmt.Sprintf("  %d. %s", i+1, step))
	}
	return strings.Join(lines, "\n")
}
