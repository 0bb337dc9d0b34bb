package main

import (
	"encoding"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holdfast/holdfast/host/client"
)

// exactly checks a command's arguments against their names, where "[NAME]" is optional and "[NAME...]" any number.
// None may be empty: that is a variable which a script forgot to set, and would mean "here" or "everything".
func exactly(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return fmt.Errorf("%s is missing", names[len(args)])
		}
		if len(args) > len(names) && (len(names) == 0 || !strings.HasSuffix(names[len(names)-1], "...]")) {
			return fmt.Errorf("%q is one argument too many", args[len(names)])
		}
		for i, argument := range args {
			if argument == "" {
				return fmt.Errorf("%s is empty", strings.Trim(names[min(i, len(names)-1)], "[.]"))
			}
		}
		return nil
	}
}

// refuseEmptyFlags does the same for flags: an empty --store would mean the default one, and an empty --dataset all.
func refuseEmptyFlags(command *cobra.Command, _ []string) (err error) {
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && flag.Value.String() == "" {
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
}

// refuseUnknownTopics makes cobra's own commands fail on a wrong argument. They would print their help and exit with 0,
// and a script would install that as its completion.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "completion":
			command.RunE = func(*cobra.Command, []string) error { return errors.New("name a shell: bash, zsh, fish or powershell") }
		case "help":
			command.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		}
	}
}

// optional returns an argument, or "" if it was left out.
func optional(args []string, index int) string {
	if index < len(args) {
		return args[index]
	}
	return ""
}

// parseInto reads a flag as the configuration reads the same setting.
func parseInto(value encoding.TextUnmarshaler) func(string) error {
	return func(text string) error { return value.UnmarshalText([]byte(text)) }
}

// hostPath returns a path as the host is to be told it.
func hostPath(c *client.Client, path string) (string, error) {
	switch {
	case !c.IsRemote():
		return absolute(path)
	case !filepath.IsAbs(path):
		return "", usageError("%q is a path on the server, and must be absolute", path)
	default:
		return filepath.Clean(path), nil
	}
}

// absolute is filepath.Abs, except that ".." leads where the kernel takes it, also after a link.
func absolute(path string) (string, error) {
	if strings.Contains("/"+path+"/", "/../") {
		cut := strings.LastIndex("/"+path+"/", "/../") + len("..")
		here, err := os.Getwd()
		if filepath.IsAbs(path) {
			here, err = "", nil
		}
		if err != nil {
			return "", err
		}
		above, err := filepath.EvalSymlinks(here + "/" + path[:cut])
		return filepath.Join(above, path[cut:]), err
	}
	return filepath.Abs(path)
}
