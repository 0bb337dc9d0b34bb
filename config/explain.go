package config

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// Explain lists the host's own keys, with the origin of each. Where messages go is
// left out, since a URL or a command may hold a secret.
func (c *Config) Explain() []Value {
	origin := func(key, flag, variable string) string {
		switch {
		case flag != "":
			return "--" + strings.ReplaceAll(key, "_", "-")
		case variable != "" && os.Getenv(variable) != "":
			return variable
		case c.lines[key] > 0:
			return fmt.Sprintf("%s:%d", c.File, c.lines[key])
		default:
			return OriginBuiltIn
		}
	}
	fromFile := func(key string, value []byte) Value { return Value{key, value, origin(key, "", "")} }
	minFree := encode("1% of the disk, at most 2GiB")
	if c.MinFree != nil {
		minFree = encode(c.MinFree)
	}
	values := []Value{
		{"state", encode(c.State), origin("state", c.Flags.State, "HOLDFAST_STATE")},
		{"store", encode(c.Store), origin("store", c.Flags.Store, "")},
		fromFile("min_free", minFree),
		fromFile("host.name", encode(c.Host.Name)),
		fromFile("host.listen", encode(c.Host.Listen)),
		fromFile("host.cert_file", encode(cmp.Or(c.Host.CertFile, "self-signed"))),
		fromFile("agent.workers", encode(c.Agent.Workers)),
		fromFile("agent.context_lifetime", encode(c.Agent.ContextLimit())),
		fromFile("agent.allowed_paths", encode(append([]string{}, c.Agent.AllowedPaths...))),
		fromFile("agent.allowed_commands", encode(append([]string{}, c.Agent.AllowedCommands...))),
		fromFile("verify.schedule", encode(c.Verify.Schedule)),
		fromFile("verify.parts", encode(c.Verify.Parts)),
		fromFile("notify", encode(fmt.Sprintf("%d recipients", len(c.Notify)))),
	}
	if c.KeyFile != "" {
		values = append(values, Value{"key_file", encode(c.KeyFile), origin("key_file", c.Flags.KeyFile, "")})
	}
	if c.Host.Advertise != "" {
		values = append(values, fromFile("host.advertise", encode(c.Host.Advertise)))
	}
	if e := c.EventStore; e != nil {
		values = append(values, fromFile("eventstore.url", encode(e.URL)), fromFile("eventstore.backlog", encode(e.Backlog)))
	}
	return values
}
