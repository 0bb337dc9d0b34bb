package setup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/storage/durable"
	"github.com/holdfast/holdfast/storage/seal"
	"github.com/holdfast/holdfast/storage/snapshot"
)

// ensureFile writes the file if there is none, and otherwise checks that it has what was asked for.
func ensureFile(flags config.Flags, wish Wish) (settings *config.Config, written bool, err error) {
	file, err := config.FileOf(flags)
	if err != nil {
		return nil, false, err
	}
	starter, err := plan(flags, wish)
	if err != nil {
		return nil, false, err
	}
	// The file is judged without the flags that would override it.
	flags.Store, flags.KeyFile = "", ""
	if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) {
		if settings, err = config.Load(flags); err != nil {
			return nil, false, err
		}
		return settings, false, checkCovers(settings, starter)
	}
	if settings, err = config.LoadText(flags, file, starter.Text()); err != nil {
		return nil, false, withoutPlace(err)
	}
	if err := durable.Create(file, settings.Text); err != nil {
		return nil, false, fmt.Errorf("write %s: %w", file, err)
	}
	return settings, true, nil
}

func plan(flags config.Flags, wish Wish) (config.Starter, error) {
	located, err := config.LoadText(flags, "", nil)
	if err != nil {
		return config.Starter{}, err
	}
	starter := config.Starter{Listen: wish.Listen, KeyFile: located.KeyFile}
	if flags.Store != "" {
		starter.Store = located.Store
	}
	if strings.Contains(flags.Store, "://") {
		return starter, &config.Error{Key: "store", Err: errors.New("a host's own store is a directory; a bucket or another host can be its vault")}
	}
	if cmp.Or(flags.State, os.Getenv("HOLDFAST_STATE")) != "" {
		starter.State = located.State
	}
	if starter.KeyFile != "" {
		if _, err := seal.ReadKeyFile(starter.KeyFile); err != nil {
			return starter, err
		}
	}
	for _, dir := range wish.Directories {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return starter, fmt.Errorf("%q is no directory that can be protected: %w", dir, cmp.Or(errors.Unwrap(err), errors.New("it is a file")))
		}
		if strings.ToValidUTF8(dir, "") != dir {
			return starter, &config.Error{Err: fmt.Errorf("%q is not UTF-8, which the file must be; name a link to it", dir)}
		}
		name := snapshot.RootName(dir)
		if i := slices.IndexFunc(starter.Datasets, func(d config.Dataset) bool { return d.Name == name }); i >= 0 {
			return starter, &config.Error{Err: fmt.Errorf("%q and %q would both be the dataset %q; give one, and add the other to the file",
				starter.Datasets[i].Paths[0], dir, name)}
		}
		starter.Datasets = append(starter.Datasets, config.Dataset{Name: name, Paths: []string{dir}})
	}
	return starter, nil
}

// withoutPlace keeps an error from pointing into a file that has not been written.
func withoutPlace(err error) error {
	if problem, ok := errors.AsType[*config.Error](err); ok {
		return &config.Error{Key: problem.Key, Err: problem.Err}
	}
	return err
}

// checkCovers keeps a second run from seeming to protect a directory that the file does not name.
func checkCovers(settings *config.Config, wanted config.Starter) error {
	var lacking []string
	for _, key := range []struct{ name, wanted, has string }{
		{"store", wanted.Store, settings.Store},
		{"key_file", wanted.KeyFile, settings.KeyFile},
		{"host.listen", wanted.Listen, settings.Host.Listen},
	} {
		if key.wanted != "" && key.wanted != key.has {
			lacking = append(lacking, fmt.Sprintf("set %s to %q", key.name, key.wanted))
		}
	}
	for _, dataset := range wanted.Datasets {
		if !slices.ContainsFunc(settings.Datasets, func(d config.Dataset) bool { return slices.Contains(d.Paths, dataset.Paths[0]) }) {
			lacking = append(lacking, "add under \"datasets:\"\n"+dataset.StarterLines())
		}
	}
	if len(lacking) > 0 {
		return fmt.Errorf("%s exists, and is never changed; edit it, and\n%s", settings.File, strings.Join(lacking, "\n"))
	}
	return nil
}
