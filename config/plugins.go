package config

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Plugin holds one application of a dataset while its files are frozen. Its keys have further tags:
//
//	types:"a,b"     the types that have the key; without it, all do
//	needed:"a"      the types that must be given it
//	runs:"true"     it is a program, or a command line, which a remote caller may name only if that is allowed
//	secret:"true"   its text is kept out of the journal, the API's replies and messages
//
// A remote caller may name only allowed paths in a key with check:"path".
type Plugin struct {
	Type string `json:"type" required:"true" doc:"exec, external, postgres, mysql, sqlite, redis, libvirt or fsfreeze."`
	// Name tells it from the dataset's others, in messages and in a snapshot's record. See PluginNames.
	Name string `json:"name,omitempty" check:"name" unset:"the type; exec-2 for the second" doc:"Names it in messages and in a snapshot's record."`
	// Timeout is the longest that the application is held. Zero leaves that to the kind of hold.
	Timeout Duration `json:"timeout,omitempty" unset:"60s; 24h for a hold that blocks no writer" doc:"The longest that the application is held."`
	// WorkTimeout is the longest that an operation outside the window may take. Zero leaves that to the operation.
	WorkTimeout Duration     `json:"work_timeout,omitempty" unset:"30s to 24h, by operation" doc:"The longest that an operation outside the window takes."`
	Agent       *RemoteAgent `json:"agent,omitempty" doc:"Another host that runs it."`
	Storage     []Grant      `json:"storage,omitempty" doc:"What it may ask of the storage proxy: snapshot, clone, read and write."`
	// Changes says what becomes of the changes of settings that it proposes, by default ChangesForRun.
	Changes Changes `json:"changes,omitempty" unset:"run" doc:"refuse, run or keep: what becomes of the changes that it proposes."`

	PasswordFile string `json:"password_file,omitempty" check:"path" types:"external,postgres,mysql,redis" doc:"Holds the application's password."`

	Quiesce         []string `json:"quiesce,omitempty" types:"exec" needed:"exec" runs:"true" doc:"The command that holds the application."`
	Unquiesce       []string `json:"unquiesce,omitempty" types:"exec" needed:"exec" runs:"true" doc:"The command that releases it, which must succeed when nothing is held."`
	TrimLogs        []string `json:"trim_logs,omitempty" types:"exec" runs:"true" doc:"Runs once the snapshot is durable."`
	BeforeRestore   []string `json:"before_restore,omitempty" types:"exec" runs:"true" doc:"Runs before a restore; a failure refuses that."`
	AfterRestore    []string `json:"after_restore,omitempty" types:"exec" runs:"true" doc:"Runs after a restore."`
	NeedsAtomicView bool     `json:"needs_atomic_view,omitempty" types:"exec" doc:"Says that files go on changing while the application is held."`
	FreezesVolume   bool     `json:"freezes_volume,omitempty" types:"exec" doc:"Says that the commands freeze the file system."`

	Files []string `json:"files,omitempty" check:"path" types:"exec,external" doc:"The application's files and directories, besides those that the plug-in finds."`

	Command []string `json:"command,omitempty" types:"external" needed:"external" runs:"true" doc:"The plug-in's program, and its arguments."`
	Options []string `json:"options,omitempty" types:"external" doc:"That program's own settings, each KEY=value."`

	DatabaseKeys
}

// The types of plug-in that run the user's own programs.
const (
	PluginExec     = "exec"
	PluginExternal = "external"
)

const defaultContextLifetime = Duration(30 * time.Minute)

// ContextLimit returns the lifetime of a context that is in effect.
func (a Agent) ContextLimit() Duration { return cmp.Or(a.ContextLifetime, defaultContextLifetime) }

// A RemoteAgent is another host's agent, and how to be let in there.
type RemoteAgent struct {
	URL          string      `json:"url" required:"true" check:"url" doc:"That host's API, as https://HOST:PORT."`
	Fingerprint  Fingerprint `json:"fingerprint" required:"true" doc:"The SHA-256 of its certificate's key, which holdfast agent prints there."`
	User         string      `json:"user" required:"true" doc:"A user there who has the role agent."`
	PasswordFile string      `json:"password_file" required:"true" check:"path" doc:"Holds that user's password."`
	Paths        []string    `json:"paths,omitempty" check:"path" unset:"where this one has" doc:"Where that host has the dataset's directories, in their order."`
}

// A Fingerprint is a SHA-256 in lower-case hexadecimal.
type Fingerprint string

var fingerprintForm = regexp.MustCompile(`^[0-9a-f]{64}$`)

// UnmarshalText also accepts capitals, colons and the prefix "sha256:".
func (f *Fingerprint) UnmarshalText(text []byte) error {
	*f = Fingerprint(strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(string(text)), "sha256:"), ":", ""))
	if !fingerprintForm.MatchString(string(*f)) {
		return errors.New(`is not the 64 hexadecimal digits of a SHA-256; "holdfast agent" on that host prints it`)
	}
	return nil
}

// A Grant is an operation of the storage proxy.
type Grant string

// UnmarshalText accepts only the operations that there are.
func (g *Grant) UnmarshalText(text []byte) error {
	*g = Grant(text)
	return checkOneOf(string(text), "snapshot", "clone", "read", "write")
}

// Changes is what becomes of a plug-in's proposal.
type Changes string

// The values of Changes.
const (
	ChangesRefused Changes = "refuse"
	ChangesForRun  Changes = "run"
	ChangesKept    Changes = "keep"
)

// UnmarshalText accepts only the values above.
func (c *Changes) UnmarshalText(text []byte) error {
	*c = Changes(text)
	return checkOneOf(string(text), string(ChangesRefused), string(ChangesForRun), string(ChangesKept))
}

// pluginsMax bounds the processes of one workflow.
const pluginsMax = 64

// PluginNames returns a name for each plug-in: its own, or its type, with "-2" for the second of a type and so on.
func PluginNames(list []Plugin) []string {
	names, seen := make([]string, len(list)), map[string]int{}
	for i, plugin := range list {
		names[i] = cmp.Or(plugin.Name, plugin.Type)
		if plugin.Name != "" {
			continue
		}
		if seen[plugin.Type]++; seen[plugin.Type] > 1 {
			names[i] = fmt.Sprintf("%s-%d", plugin.Type, seen[plugin.Type])
		}
	}
	return names
}

// keys yields each key of the plug-in with its value, which can be set.
func (p *Plugin) keys() iter.Seq2[reflect.StructField, reflect.Value] {
	return func(yield func(reflect.StructField, reflect.Value) bool) {
		for _, f := range reflect.VisibleFields(reflect.TypeFor[Plugin]()) {
			if !f.Anonymous && !yield(f, reflect.ValueOf(p).Elem().FieldByIndex(f.Index)) {
				return
			}
		}
	}
}

// words returns the text of a key that is a string or a list of them.
func words(value reflect.Value) []string {
	if list, isList := value.Interface().([]string); isList || value.IsZero() {
		return list
	}
	return []string{value.String()}
}

func checkPlugins(catalog *Catalog, r *report) {
	catalog.EachSettings(func(section string, settings Settings) {
		if key := section + ".plugins"; len(settings.Plugins) > pluginsMax {
			r.at(key, fmt.Errorf("has more than %d", pluginsMax))
		}
		names := PluginNames(settings.Plugins)
		for i, plugin := range settings.Plugins {
			fail := r.within(fmt.Sprintf("%s.plugins[%d]", section, i))
			if plugin.Type == "" {
				continue
			}
			if slices.Index(names, names[i]) < i {
				fail("name", fmt.Errorf("%q is taken; choose another", names[i]))
			}
			plugin.check(fail)
		}
	})
}

func (p *Plugin) check(fail func(key string, err error)) {
	if err := checkOneOf(p.Type, append([]string{PluginExec, PluginExternal}, databaseTypes...)...); err != nil {
		fail("type", err)
		return
	}
	for f, value := range p.keys() {
		lists := func(tag string) bool { return slices.Contains(strings.Split(f.Tag.Get(tag), ","), p.Type) }
		switch given := !value.IsZero() && (value.Kind() != reflect.Slice || value.Len() > 0); {
		case given && f.Tag.Get("types") != "" && !lists("types"):
			fail(keyOf(f), fmt.Errorf("is not a key of the type %s, but of %s", p.Type, either(strings.Split(f.Tag.Get("types"), ","))))
		case !given && lists("needed"):
			fail(keyOf(f), fmt.Errorf("is missing; the type %s needs it", p.Type))
		}
	}
	for i, option := range p.Options {
		if key, _, assigns := strings.Cut(option, "="); option != "" && (!assigns || key == "") {
			fail(fmt.Sprintf("options[%d]", i), errors.New("is not KEY=value"))
		}
	}
	if p.Agent != nil && p.Agent.URL != "" {
		if address, err := url.Parse(p.Agent.URL); err != nil || address.Scheme != "https" || address.User != nil || address.RawQuery != "" {
			fail("agent.url", errors.New("must be https://HOST:PORT, without credentials or a query"))
		}
	}
}
