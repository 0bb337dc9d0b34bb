// Package config turns flags, the environment and a YAML file into one Config.
//
// It is strict. A file is either understood in full or refused, with every
// problem reported at once as an *Error that gives its line and key. No value
// is converted behind the writer's back: "name: 1.10" stays "1.10".
//
// The structs in this file and settings.go are the schema, of the file and of
// the API alike, so a new key is one new field:
//
//	json:"name"     the key; a field with "-" is derived
//	required:"true" the key must be there, and not be an empty list
//	check:"path"    a further test of the text, or of each item: see checkText
//	minimum:"0"     with maximum, the range of an int, by default 1 to 1024
//	doc:"..."       its meaning, for the API's description and for "make reference"
//	unset:"1h"      what leaving it out means, where loading fills nothing in
//
// A field is a string, a bool, an int, a type with UnmarshalText, a struct, a
// list of these, or a pointer where unset differs from zero.
package config

import "slices"

// Config is the settings of one host, with defaults filled in. Every path in it
// is absolute and clean.
type Config struct {
	// File is the file that was read, or empty if there was none, and Text what
	// it held.
	File string `json:"-"`
	Text []byte `json:"-"`
	// Flags are those that it was loaded with.
	Flags Flags `json:"-"`
	// lines holds the line of each key in the file.
	lines map[string]int

	// State is the state directory. It is empty only for a user who has no home
	// directory and named nothing but a store.
	State string `json:"state" check:"path" unset:"see above" doc:"The directory for the journal, the users and the caches."`
	Store string `json:"store" check:"path" unset:"store/ in the state directory" doc:"The directory for packs and snapshot records."`
	// MinFree is the free space at which a backup stops. Nil leaves that to the
	// store, which knows the size of its file system.
	MinFree     *Size       `json:"min_free,omitempty" unset:"1% of the disk, at most 2GiB" doc:"A backup stops rather than leave less free; 0 keeps nothing free."`
	Host        Host        `json:"host" doc:"How this host presents itself."`
	Agent       Agent       `json:"agent" doc:"How this host runs jobs, and what remote callers may ask of it."`
	Verify      Verify      `json:"verify" doc:"How the daemon reads its store back."`
	Notify      []Notify    `json:"notify,omitempty" doc:"Who hears of failures and recoveries; each has one of its keys."`
	Indexes     []Index     `json:"indexes,omitempty" doc:"Elasticsearch or OpenSearch indexes."`
	Replicas    []Replica   `json:"replicas,omitempty" doc:"What this host accepts while it is a standby."`
	Vaults      []Vault     `json:"vaults,omitempty" doc:"Second stores; each has one of path, host and url."`
	Receive     Receive     `json:"receive,omitzero" doc:"How a vault host keeps what it is sent."`
	Policies    []Policy    `json:"policies,omitempty" doc:"What storage users and groups are given."`
	Directories []Directory `json:"directories,omitempty" doc:"The LDAP servers that the policies follow."`
	KeyFile     string      `json:"key_file,omitempty" check:"path" doc:"The key with which the store is encrypted."`
	Bucket      Bucket      `json:"-"`
	// EventStore is nil unless the journal is copied.
	EventStore *EventStore `json:"eventstore,omitempty" doc:"Where the daemon copies its journal; a change takes a restart."`
	Catalog
}

// Catalog is what is protected, and how. It can be exported and imported.
type Catalog struct {
	Defaults Settings  `json:"defaults,omitzero" doc:"Settings for every dataset."`
	Profiles []Profile `json:"profiles,omitempty" doc:"Settings that datasets share, and the units of access to them."`
	Datasets []Dataset `json:"datasets,omitempty" doc:"What is protected."`
}

// Host is how this host presents itself.
type Host struct {
	Name string `json:"name" check:"name" unset:"the system's host name" doc:"Recorded in each snapshot; a change takes a restart."`
	// Listen is the address of the daemon's HTTPS API, or ListenOff.
	Listen    string `json:"listen" check:"listen" doc:"The address of the console and the HTTPS API, or off; a change takes a restart."`
	Advertise string `json:"advertise,omitempty" check:"advertise" unset:"from listen" doc:"Where other hosts reach this one."`
	CertFile  string `json:"cert_file,omitempty" check:"path" unset:"self-signed" doc:"The API's certificate; give key_file too."`
	KeyFile   string `json:"key_file,omitempty" check:"path" doc:"The key of cert_file."`
}

// ListenOff leaves the daemon with only its local socket.
const ListenOff = "off"

// Agent is how this host runs jobs, and what it lets remote callers ask of it.
type Agent struct {
	Workers int `json:"workers" doc:"How many jobs run at once. As many again may be index transfers, vault updates and notices, and as many operations of plug-ins. A change takes a restart."`
	// ContextLifetime is how long the context of a workflow that has gone silent is kept. Zero is 30 minutes.
	ContextLifetime Duration `json:"context_lifetime,omitempty" unset:"30m" doc:"How long the plug-in context of a silent workflow is kept."`
	AllowedPaths    []string `json:"allowed_paths,omitempty" check:"path" doc:"Where a remote caller may define a dataset, restore, or point a plug-in."`
	AllowedCommands []string `json:"allowed_commands,omitempty" check:"path" doc:"The programs that a remote caller may have run."`
}

// Verify says how the daemon reads its store back.
type Verify struct {
	Schedule Schedule `json:"schedule" doc:"When a part of the store is read back."`
	Parts    int      `json:"parts" doc:"How many runs it takes to read all of it."`
}

// Notify is one recipient of failures and recoveries. It has one of its fields.
type Notify struct {
	URL     string   `json:"url,omitempty" check:"url" doc:"A webhook."`
	URLFile string   `json:"url_file,omitempty" check:"path" doc:"A file that holds a webhook's URL."`
	Command []string `json:"command,omitempty" doc:"A program and its arguments."`
}

// A Profile is settings that datasets share, and the unit of access to them.
type Profile struct {
	Name string `json:"name" required:"true" check:"profile" doc:"Without * or a comma."`
	Settings
}

// DefaultProfile is the profile of a dataset that names none. It need not be
// defined.
const DefaultProfile = "default"

// A Dataset is one or more directories protected together.
type Dataset struct {
	Name    string   `json:"name" required:"true" check:"name" doc:"Unique; the NAME of NAME@N."`
	Paths   []string `json:"paths" required:"true" check:"path" doc:"Its directories. None may lie inside another, and their last elements must differ."`
	Profile string   `json:"profile,omitempty" check:"profile" unset:"default" doc:"A profile of the same file; default need not be defined."`
	Settings
}

// Dataset returns the dataset of that name, if there is one.
func (c *Catalog) Dataset(name string) (Dataset, bool) {
	return find(c.Datasets, func(d Dataset) bool { return d.Name == name })
}

// Profile returns the profile of that name, if there is one.
func (c *Catalog) Profile(name string) (Profile, bool) {
	return find(c.Profiles, func(p Profile) bool { return p.Name == name })
}

func find[T any](list []T, wanted func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(list, wanted); i >= 0 {
		return list[i], true
	}
	return item, false
}
