// Package config turns flags, the environment and a YAML file into one Config.
//
// It is strict. A file is either understood in full or refused, with every
// problem reported at once as an *Error that gives its line and key. No value
// is converted behind the writer's back: "name: 1.10" stays "1.10".
//
// The structs in this file are the schema, so a new key is one new field:
//
//	key:"name"      the key in the file; a field without one is derived
//	required:"true" the key must be there, and not be an empty list
//	check:"path"    a further test of the text, or of each item: see checkText
//
// A field is a string, a bool, an int (a count, from 1 to 1024), a type with
// UnmarshalText, a struct, a list of these, or a pointer where unset differs
// from zero.
package config

import "slices"

// Config is the settings of one host, with defaults filled in. Every path in it
// is absolute and clean.
type Config struct {
	// File is the file that was read, or empty if there was none.
	File string
	// State is the state directory. It is empty only for a user who has no home
	// directory and named nothing but a store.
	State string `key:"state" check:"path"`
	Store string `key:"store" check:"path"`
	// StoreFlagged says that Store came from the command line.
	StoreFlagged bool
	// MinFree is the free space at which a backup stops. Nil leaves that to the
	// store, which knows the size of its file system.
	MinFree  *Size `key:"min_free"`
	Host     Host  `key:"host"`
	Agent    `key:"agent"`
	Datasets []Dataset `key:"datasets"`
}

// Host is how this host presents itself.
type Host struct {
	Name string `key:"name" check:"name"`
}

// Agent is how this host runs jobs.
type Agent struct {
	// Workers is the number of jobs that run at once.
	Workers int `key:"workers"`
}

// A Dataset is one or more directories protected together.
type Dataset struct {
	Name string `key:"name" required:"true" check:"name"`
	// Paths differ in their last elements, and none lies inside another.
	Paths []string `key:"paths" required:"true" check:"path"`
	// Exclude holds gitignore patterns. Flags.CheckExclude checks their syntax.
	Exclude       []string `key:"exclude"`
	Content       Content  `key:"content"`
	OneFileSystem bool     `key:"one_file_system"`
	// ReadLimit is zero where there is no limit.
	ReadLimit  Rate `key:"read_limit"`
	TrackAtime bool `key:"atime"`
}

// Content says how much of each file a snapshot holds.
type Content string

// The values of Content.
const (
	ContentFull Content = "full"
	ContentNone Content = "none" // metadata only
)

// UnmarshalText accepts only the values above.
func (c *Content) UnmarshalText(text []byte) error {
	*c = Content(text)
	return checkOneOf(string(text), string(ContentFull), string(ContentNone))
}

// Dataset returns the dataset of that name, if the file has one.
func (c *Config) Dataset(name string) (Dataset, bool) {
	i := slices.IndexFunc(c.Datasets, func(d Dataset) bool { return d.Name == name })
	if i < 0 {
		return Dataset{}, false
	}
	return c.Datasets[i], true
}
