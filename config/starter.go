package config

import (
	"cmp"
	_ "embed"
	"fmt"
	"strconv"
	"strings"
)

//go:embed starter.yaml.in
var starterText string

// Starter is what a first configuration file says. Whatever is empty stays in it as a commented example.
type Starter struct {
	Store, State, KeyFile, Listen string
	// Datasets have a name and one path.
	Datasets []Dataset
}

// Text returns the file, with its comments. Go's quoting of valid UTF-8 is also YAML's.
func (s Starter) Text() []byte {
	line := func(key, value, example string) string {
		if value == "" {
			return "#" + key + ": " + example
		}
		return key + ": " + strconv.Quote(value)
	}
	datasets := "datasets:"
	for _, dataset := range s.Datasets {
		datasets += "\n" + dataset.StarterLines()
	}
	if len(s.Datasets) == 0 {
		datasets = "#datasets:"
	}
	return []byte(strings.NewReplacer(
		"{store}", line("store", s.Store, "/backup/holdfast"),
		"{state}", line("state", s.State, "/var/lib/holdfast"),
		"{key_file}", line("key_file", s.KeyFile, "/etc/holdfast/store.key"),
		"{listen}", strconv.Quote(cmp.Or(s.Listen, defaultListen)),
		"{datasets}", datasets,
	).Replace(starterText))
}

// StarterLines returns the dataset's name and first path as they stand under "datasets:".
func (d Dataset) StarterLines() string {
	return fmt.Sprintf("  - name: %q\n    paths: [%q]", d.Name, d.Paths[0])
}
